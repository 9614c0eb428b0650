import anndata
import numpy as np
import pytest

import exprkit as ek
from exprkit.study.view import expression_view
from tests.pp.studies import counts, study


def injected_twice(adata):
    adata.obs["vial"] = ["v2", "v2", "v1", "v1", "v3", None, "qc", "qc"]
    adata.obs["sample_role"] = ["study"] * 6 + ["pool"] * 2
    adata.obs["run"], adata.obs["weight"] = np.arange(8), np.arange(8) + 0.5
    adata.obs["thawed"] = np.arange(8) == 0
    return adata


def test_measured_values_are_averaged_and_the_sheet_follows():
    adata = injected_twice(study(40, (4, 4)))
    adata.X[0, :2], adata.X[1, 1] = np.nan, np.nan
    x = adata.X.copy()
    ek.pp.average_replicates(adata, "vial")
    assert list(adata.obs_names) == ["v2", "v1", "v3", "s5", "s6", "s7"]
    np.testing.assert_allclose(adata.X[0], [x[1, 0], np.nan, *x[:2, 2:].mean(axis=0)])
    np.testing.assert_array_equal(adata.X[2:], x[4:])
    assert list(adata.obs["group"]) == list("aabbbb")
    assert list(adata.obs["weight"][:2]) == [1, 3]
    assert list(adata.obs["run"].isna()) == [True] * 2 + [False] * 4
    assert "'run', 'thawed'" in adata.uns["average_replicates"]["note"]


def test_counts_are_summed():
    adata = injected_twice(counts())
    x = adata.X.copy()
    ek.pp.average_replicates(adata, "vial")
    np.testing.assert_array_equal(adata.X[0], x[0] + x[1])
    assert expression_view(adata).scale.name == "counts"


@pytest.mark.parametrize("turned", [False, True])
def test_layers_and_steps_follow_and_the_input_is_restored(turned, tmp_path):
    adata = injected_twice(study(40, (4, 4)))
    adata.X = 2**adata.X
    adata.X[:, 3] = 500
    x, axis = adata.X.copy(), {"gene_axis": "obs"} if turned else {}
    adata = adata.T.copy() if turned else adata
    ek.pp.filter_genes(adata, **axis)
    ek.pp.log2(adata, **axis)
    ek.pp.average_replicates(adata, "vial", **axis)
    ek.write(adata, tmp_path / "result.h5ad")
    adata = anndata.read_h5ad(tmp_path / "result.h5ad")
    np.testing.assert_allclose(adata.X, np.log2(adata.layers["unlogged"]))
    assert [step.name for step in expression_view(adata, **axis).lineage.steps] == ["filter_genes", "log2"]
    restored = ek.get.unprepared(adata, **axis)
    np.testing.assert_array_equal(restored.X, x.T if turned else x)


def test_imputed_data_are_refused():
    adata = injected_twice(study(40, (4, 4)))
    adata.X[0, 0] = np.nan
    ek.pp.impute(adata, "gene_mean")
    with pytest.raises(ek.InputError, match="Average first"):
        ek.pp.average_replicates(adata, "vial")


def test_column_without_repeats_is_said():
    adata = injected_twice(study(40, (4, 4)))
    with pytest.warns(ek.ExprkitWarning, match="nothing was averaged"):
        ek.pp.average_replicates(adata, "run")
    assert adata.obs_names[0] == "s0"

import anndata
import numpy as np
import pytest

import exprkit as ek
from exprkit.core.normalise.counts import expressed
from exprkit.estimators import GeneFilter
from exprkit.study.dropped import dropped_genes, dropped_values
from exprkit.study.view import expression_view
from tests.pp.studies import counts, study, with_gaps

NA = np.nan


def proteins():
    adata = study(30, (3, 3))
    adata.X[:, :5] = np.transpose(
        [[NA, NA, NA, 25, 25, 25], [9, NA, NA, 9.5, NA, NA], [NA] * 6, [7] * 6, [9, 10, NA, NA, NA, NA]]
    )
    adata.var["decoy"], adata.var["contaminant"] = np.arange(30) == 5, np.arange(30) == 6
    adata.var["symbol"] = np.array([None, None, "WT/KO"] + ["x"] * 27, dtype=object)
    return adata


def reasons(adata):
    table, why = dropped_genes(expression_view(adata))
    return dict(zip(table.index, why, strict=True))


def test_untestable_genes_go_and_on_off_genes_stay():
    adata = proteins()
    ek.pp.filter_genes(adata, "group")
    few = "too few values"
    assert reasons(adata) == {"g1": few, "g2": few, "g3": "constant", "g5": "decoy", "g6": "contaminant"}
    assert list(adata.var_names[:3]) == ["g0", "g4", "g7"]
    assert "5 of 30 genes were left out: 1 marked as decoy" in adata.uns["filter_genes"]["note"]


def test_without_classes_all_samples_count_together():
    adata = proteins()
    ek.pp.filter_genes(adata, keep_flagged=True)
    assert list(reasons(adata)) == ["g2", "g3"]


def test_fills_are_no_measurements():
    adata = proteins()
    ek.pp.impute(adata, "sample_mean")
    ek.pp.filter_genes(adata, "group")
    assert reasons(adata)["g1"] == "too few values"
    assert np.isnan(dropped_values(expression_view(adata))[1]).all()


def test_input_is_restored_after_two_filters_other_steps_and_h5ad(tmp_path):
    adata = proteins()
    ek.pp.filter_genes(adata)
    ek.pp.normalize(adata)
    ek.pp.filter_genes(adata, "group", min_measured=3)
    ek.pp.impute(adata, "sample_mean")
    ek.write(adata, tmp_path / "result.h5ad")
    restored = ek.get.unprepared(anndata.read_h5ad(tmp_path / "result.h5ad")[::-1].copy())[::-1]
    np.testing.assert_array_equal(restored.X, proteins().X)
    assert list(restored.var_names) == list(proteins().var_names)
    assert restored.var["symbol"].iloc[2] == "WT/KO"


@pytest.mark.parametrize("logged", [False, True])
def test_counts_follow_filter_by_expr(logged):
    adata = counts(sizes=(3, 5), depths=np.linspace(0.5, 2, 8))
    expected = adata.var_names[expressed(adata.X.T, adata.X.sum(axis=1), 3)]
    if logged:
        ek.pp.log2(adata)
    ek.pp.filter_genes(adata, "group")
    assert list(adata.var_names) == list(expected)
    assert 0 < len(expected) < 600


def test_what_passes_in_a_fold_passes_in_all():
    adata = with_gaps(study(2000, (5, 5)), 0.7)
    x, y = np.round(adata.X), adata.obs["group"].to_numpy()
    whole = GeneFilter(scale="log2").fit(x, y).get_support()
    for fold in range(5):
        train = np.arange(10) % 5 != fold
        assert whole[GeneFilter(scale="log2").fit(x[train], y[train]).get_support()].all()


def test_nothing_left_is_an_error_and_changes_nothing():
    adata = proteins()
    with pytest.raises(ek.InputError, match=r"No gene would be left.*min_measured="):
        ek.pp.filter_genes(adata, min_measured=7)
    assert adata.n_vars == 30

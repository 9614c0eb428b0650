"""A matrix on disk is read from the very file that was opened, or not at all."""

import shutil

import anndata
import numpy as np
import pytest
from scipy import sparse

import exprkit as ek
from tests.properties.forms import assert_same, dense


@pytest.fixture(params=["h5ad", "h5ad with layers", "zarr"])
def stored(request, tmp_path, monkeypatch):
    """A complete study, and its relative path."""
    monkeypatch.chdir(tmp_path)
    adata, name = ek.datasets.simulate(60, (4, 4)), f"data.{request.param[:4]}"
    if "layers" in request.param:
        adata.layers["copy"] = adata.X.copy()
    ek.write(adata, name)
    return adata, name


def test_the_working_folder_may_change(stored, tmp_path, monkeypatch):
    adata, name = stored
    backed = ek.read(name, backed=True)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    ek.write(backed, "copy.tsv")
    np.testing.assert_array_equal(ek.read("copy.tsv").X, adata.X)


def test_a_file_that_has_gone_is_not_read_as_zeros(stored):
    backed = ek.read(stored[1], backed=True)
    shutil.move(stored[1], "moved")
    with pytest.raises(ek.InputError, match="is not there"):
        ek.tl.sam(backed, "group")


def test_a_file_that_was_written_anew_is_not_read_as_the_old(stored):
    adata, name = stored
    backed = ek.read(name, backed=True)
    ek.write(adata[::-1], name)
    with pytest.raises(ek.InputError, match="written anew"):
        ek.tl.sam(backed, "group")


def test_results_may_be_saved_over_their_source(stored):
    adata, name = stored
    adata.X[0, :5] = np.nan
    ek.write(adata, name)
    backed = ek.read(name, backed=True)
    for each in (backed, adata):
        ek.pp.impute(each, "knn")
    ek.write(backed, name)
    np.testing.assert_array_equal(ek.read(name).X, adata.X)


@pytest.mark.parametrize(("convert", "mode"), [(np.asarray, "r"), (sparse.csr_matrix, "r"), (sparse.csc_matrix, "r+")])
def test_imputing_a_backed_h5ad_keeps_raw(convert, mode, tmp_path):
    adata = ek.datasets.simulate(60, (4, 4), missing=0.05)
    adata.raw = anndata.AnnData(convert(adata.layers.pop("truth")), var=adata.var)
    ek.write(adata, tmp_path / "data.h5ad")
    backed = anndata.read_h5ad(tmp_path / "data.h5ad", backed=mode)
    ek.pp.impute(backed, "knn")
    ek.write(backed, tmp_path / "filled.h5ad")
    raw = ek.read(tmp_path / "filled.h5ad").raw
    np.testing.assert_array_equal(dense(raw.X), dense(adata.raw.X))
    assert_same(raw.var, adata.raw.var, "var")


@pytest.mark.parametrize("ending", ["h5ad", "zarr"])
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.filterwarnings("ignore:Did not read zarr as consolidated")
def test_an_anndata_from_read_lazy(ending, turned, tmp_path):
    adata = ek.datasets.simulate(60, (4, 4), missing=0.05)
    adata = adata.T if turned else adata
    ek.tl.select_genes(adata, "group", layer="truth", key_added="before")
    adata.raw = adata.copy()
    adata.obsm["table"], adata.obsm["array"] = adata.obs.copy(), np.ones((adata.n_obs, 2))
    ek.write(adata, tmp_path / f"data.{ending}")
    lazy = anndata.experimental.read_lazy(tmp_path / f"data.{ending}")
    for each in (lazy, adata):
        ek.pp.impute(each, "knn")
        ek.tl.sam(each, "group")
        ek.tl.select_genes(each, "group", method="ks", n_folds=0)
    ek.write(lazy, tmp_path / "result.h5ad")
    ek.write(adata, tmp_path / "expected.h5ad")
    result, expected = (anndata.read_h5ad(tmp_path / f"{name}.h5ad") for name in ("result", "expected"))
    # Only a matrix in memory gets a fingerprint, and a copy of its mask in the record.
    del expected.uns["impute"]["cells"], expected.uns["scale"]["X"]["fingerprint"]
    for part in ("X", "layers", "obs", "var", "obsm", "varm", "uns"):
        assert_same(getattr(result, part), getattr(expected, part), part)

"""Backed h5ad, zarr and Dask give the results of a matrix in memory, and are never read whole."""

from functools import cache

import anndata
import numpy as np
import pytest
from scipy import sparse

import exprkit as ek
from exprkit.cli import main
from tests.properties.forms import assert_same, dense
from tests.scale.small_blocks import stored_as


def analyse(adata, method):
    ek.pp.impute(adata, method, **({"maxp": 1500} if method == "knn" else {}))
    ek.tl.sam(adata, "group", nperms=20)
    ek.tl.select_genes(adata, "group", method="ks", n_folds=0)
    return adata


@pytest.fixture(scope="module")
def in_memory(large_study):
    return cache(lambda method: analyse(large_study.copy(), method))


@pytest.mark.parametrize(
    ("kind", "method"), [("h5ad", "knn"), ("turned h5ad", "mixture"), ("zarr", "knn"), ("dask", "mixture")]
)
def test_same_results_as_in_memory(kind, method, large_study, in_memory, largest_read, tmp_path):
    ek.write(analyse(stored_as(kind, large_study, tmp_path), method), tmp_path / "result.h5ad")
    assert 0 < largest_read() < large_study.X.size
    result = anndata.read_h5ad(tmp_path / "result.h5ad")
    result = result.T if kind == "turned h5ad" else result
    for part in ("X", "layers", "var", "varm"):
        assert_same(getattr(result, part), getattr(in_memory(method), part), part)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_matrix, np.float32])
def test_imputing_leaves_the_backing_file_as_it_was(convert, tmp_path):
    adata = ek.datasets.simulate(60, (4, 4), missing=0.05)
    adata.X = convert(adata.X)
    ek.write(adata, tmp_path / "data.h5ad")
    before = (tmp_path / "data.h5ad").read_bytes()
    backed = anndata.read_h5ad(tmp_path / "data.h5ad", backed="r")
    ek.pp.impute(backed, "knn")
    ek.pp.impute(adata, "knn")
    np.testing.assert_array_equal(backed.X.compute(), dense(adata.X))
    assert (tmp_path / "data.h5ad").read_bytes() == before


def test_a_method_that_needs_memory_says_so(tmp_path):
    with pytest.raises(ek.InputError, match="needs the matrix in memory"):
        ek.pp.impute(stored_as("h5ad", ek.datasets.simulate(60, missing=0.05), tmp_path), "mice")


def test_command_line(tmp_path):
    adata = ek.datasets.simulate(200, missing=0.05)
    ek.write(adata, tmp_path / "data.h5ad")
    with pytest.raises(SystemExit, match="0"):
        main(["sam", str(tmp_path / "data.h5ad"), "--backed", "--group", "group", "-o", str(tmp_path / "out")])
    in_memory = ["sam", str(tmp_path / "data.h5ad"), "--group", "group", "-o", str(tmp_path / "expected")]
    with pytest.raises(SystemExit, match="0"):
        main(in_memory)
    assert_same(*(anndata.read_h5ad(tmp_path / name / "result.h5ad").varm for name in ("out", "expected")))

"""Sparse counts of several blocks give the results of dense ones, and stay sparse."""

import numpy as np
import pytest
from scipy import sparse

import exprkit as ek
from tests.pp.studies import counts


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("depth", [0.01, 1], ids=["cells", "bulk"])
def test_same_lists_as_dense(form, depth, monkeypatch):
    dense = counts(300, (10, 10), depths=depth)
    dense.X[10:, :30] *= 4
    given = dense.copy()
    given.X = form(given.X)
    expected = ek.analyze(dense, "group", n_folds=2, verbose=False)
    monkeypatch.setattr("exprkit.study.matrix.BLOCK_CELLS", 100)
    found = ek.analyze(given, "group", n_folds=2, verbose=False)
    assert isinstance(found.X, form)
    np.testing.assert_allclose(found.X.toarray(), expected.X, rtol=1e-10)
    np.testing.assert_allclose(found.varm["differential_qvalue"], expected.varm["differential_qvalue"], rtol=1e-6)
    np.testing.assert_allclose(found.varm["sam"]["qvalue"], expected.varm["sam"]["qvalue"], rtol=1e-6)
    assert found.uns["analyze"]["skipped"] == expected.uns["analyze"]["skipped"]


def test_sam_of_raw_counts_is_that_of_dense_ones(monkeypatch):
    dense = counts(100)
    given = dense.copy()
    given.X = sparse.csr_matrix(given.X)
    ek.tl.sam(dense, "group")
    monkeypatch.setattr("exprkit.study.matrix.BLOCK_CELLS", 100)
    ek.tl.sam(given, "group")
    np.testing.assert_allclose(given.varm["sam"]["score"], dense.varm["sam"]["score"], rtol=1e-9)


def test_a_report_is_written_of_sparse_logs(tmp_path):
    adata = counts(200, (10, 10), depths=0.01)
    adata.X = sparse.csr_matrix(adata.X)
    ek.analyze(adata, "group", n_folds=2, out=tmp_path, verbose=False)
    assert sparse.issparse(ek.read(tmp_path / "result.h5ad").X)
    assert "thinned to a common depth" in (tmp_path / "report.html").read_text("utf-8")


def test_many_sparse_samples_are_predicted_in_blocks(monkeypatch):
    dense = counts(200, (10, 10), depths=0.05)
    dense.X[10:, :30] *= 4
    model = ek.analyze(dense, "group", n_folds=0, verbose=False)
    expected = ek.predict(model, dense, verbose=False)
    given = dense.copy()
    given.X = sparse.csr_matrix(given.X)
    monkeypatch.setattr("exprkit.study.matrix.MOST_LOADED", 100)
    found = ek.predict(model, given, verbose=False)
    np.testing.assert_array_equal(found.X.toarray(), expected.X)
    np.testing.assert_allclose(found.obsm["probabilities"], expected.obsm["probabilities"], rtol=1e-9)

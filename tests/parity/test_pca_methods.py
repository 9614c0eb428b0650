"""Iterative SVD and Bayesian PCA against pcaMethods."""

import numpy as np
import pytest

import exprkit as ek
from exprkit.estimators import BPCAImputer, SVDImputer
from r_reference._session import call

COMPLETE = "function(x, ...) pcaMethods::completeObs(pcaMethods::pca(x, ...))"


def low_rank(n_genes, n_samples, rate, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n_genes, 3)) @ random.normal(size=(3, n_samples)) + 2
    x += random.normal(0, 0.4, x.shape)
    return np.where(random.random(x.shape) < rate, np.nan, x)


def bpca_in_r(x, **options):
    return {"fills": call(COMPLETE, x, method="bpca", **options)[np.isnan(x)]}


def svd_in_r(x, **options):
    return {"fills": call(COMPLETE, x.T, method="svdImpute", **options).T[np.isnan(x)]}


@pytest.mark.parametrize(
    ("shape", "rate", "rank"),
    [((40, 7), 0.1, 3), ((60, 10), 0.2, 9), ((12, 30), 0.1, 4), ((80, 40), 0.3, 2), ((30, 4), 0.05, 1)],
)
def test_bpca(shape, rate, rank, from_r):
    x = low_rank(*shape, rate)
    expected = from_r(lambda: bpca_in_r(x, nPcs=rank))
    np.testing.assert_allclose(BPCAImputer(n_components=rank).impute(x).fills, expected["fills"], atol=1e-9, rtol=0)


def test_bpca_limits_on_steps(from_r):
    x = low_rank(40, 7, 0.1)
    expected = from_r(lambda: bpca_in_r(x, nPcs=6, maxSteps=13, threshold=1e-9))
    np.testing.assert_allclose(BPCAImputer(max_iter=13, tol=1e-9).impute(x).fills, expected["fills"], atol=1e-9, rtol=0)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(
    ("shape", "rate", "rank", "tol"),
    [((40, 9), 0.1, 2, 0.01), ((60, 14), 0.2, 3, 1e-5), ((12, 30), 0.1, 3, 1e-3), ((80, 40), 0.3, 3, 0.01)],
)
def test_svd(shape, rate, rank, tol, center, from_r):
    x = low_rank(*shape, rate)
    expected = from_r(lambda: svd_in_r(x, nPcs=rank, threshold=tol, center=center))
    ours = SVDImputer(n_components=rank, tol=tol, center=center).impute(x)
    np.testing.assert_allclose(ours.fills, expected["fills"], atol=1e-9, rtol=0)


@pytest.mark.live_r
@pytest.mark.parametrize("seed", range(12))
def test_random_inputs(seed):
    """Ties, a constant gene, a repeated gene, a repeated sample, and large scales."""
    random = np.random.default_rng(seed)
    x = low_rank(random.integers(15, 40), random.integers(10, 16), 0.08, seed).round(seed % 3)
    x[0], x[1], x[:, 0] = 1, x[2], x[:, 1]
    scale = 10.0 ** (seed % 5)
    x *= scale
    for imputer, in_r in ((SVDImputer, svd_in_r), (BPCAImputer, bpca_in_r)):
        ours = imputer(n_components=2).impute(x).fills
        np.testing.assert_allclose(ours, in_r(x, nPcs=2)["fills"], atol=1e-8 * scale, rtol=0)


def test_golub(from_r):
    x = np.array(ek.datasets.golub().X.T[:150, :12], dtype=np.float64)
    x[np.random.default_rng(0).random(x.shape) < 0.05] = np.nan
    expected = from_r(lambda: {"bpca": bpca_in_r(x, nPcs=11)["fills"], "svd": svd_in_r(x, nPcs=2)["fills"]})
    np.testing.assert_allclose(BPCAImputer().impute(x).fills, expected["bpca"], atol=1e-8, rtol=0)
    np.testing.assert_allclose(SVDImputer().impute(x).fills, expected["svd"], atol=1e-9, rtol=0)


def test_svd_does_not_run_away(from_r):
    x = low_rank(150, 8, 0.4)
    x = x[(~np.isnan(x)).sum(axis=1) > 1]
    assert np.nanmax(np.abs(x)) < 15 < 50 < np.abs(from_r(lambda: svd_in_r(x, nPcs=3))["fills"]).max()
    ours = SVDImputer(n_components=3).impute(x)
    assert np.abs(ours.fills).max() < 15
    assert 0 < ours.fallback.mean() < 0.6


@pytest.mark.parametrize(("unit", "shift_in_r"), [(1e-7, 1), (1e9, 1e-3)])
def test_bpca_in_an_extreme_unit(unit, shift_in_r, from_r):
    x = low_rank(40, 7, 0.1)
    in_r = from_r(lambda: {"usual": bpca_in_r(x, nPcs=3)["fills"], "extreme": bpca_in_r(x * unit, nPcs=3)["fills"]})
    assert np.abs(in_r["extreme"] / unit - in_r["usual"]).max() > shift_in_r
    np.testing.assert_allclose(BPCAImputer(n_components=3).impute(x * unit).fills / unit, in_r["usual"], atol=1e-9)


@pytest.mark.parametrize("copies", [3, 7])
def test_bpca_with_repeated_samples(copies, from_r):
    complete = low_rank(200, 7, 0)[:, [*range(7), *range(copies)]]
    x = low_rank(200, 7, 0.1)[:, [*range(7), *range(copies)]]
    source = f"function(x) tryCatch(({COMPLETE})(x, method = 'bpca', nPcs = ncol(x) - 1), error = function(e) x)"
    in_r = from_r(lambda: {"fills": call(source, x)[np.isnan(x)]})
    theirs, ours = (np.std(fills - complete[np.isnan(x)]) for fills in (in_r["fills"], BPCAImputer().impute(x).fills))
    assert ours < 0.8
    assert not theirs < 1.2


def test_gene_without_a_value(from_r):
    x = low_rank(40, 7, 0.1)
    x[0] = np.nan
    source = "function(x) tryCatch(class(pcaMethods::pca(x, method = 'bpca')), error = conditionMessage)"
    in_r = from_r(lambda: {"message": call(source, x), "without": bpca_in_r(x[1:], nPcs=2)["fills"]})
    assert "Invalid data format" in in_r["message"][0]
    ours = BPCAImputer(n_components=2).impute(x)
    np.testing.assert_allclose(ours.fills, [*np.nanmean(x, axis=0), *in_r["without"]], atol=1e-9)

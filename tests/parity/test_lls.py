"""Local least squares against llsImpute of pcaMethods."""

import numpy as np
import pytest

import exprkit as ek
from exprkit.estimators import LLSImputer
from r_reference._session import call

LLS = "function(x, ...) pcaMethods::completeObs(pcaMethods::llsImpute(x, ...))"


@pytest.fixture(scope="module")
def truth():
    return ek.datasets.golub().X[:20, :300]


def masked(x, rate):
    return np.where(np.random.RandomState(0).random_sample(x.shape) < rate, np.nan, x)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("k", [1, 10, 19, 60])
def test_complete_donors(k, center, truth, from_r):
    X = masked(truth, 0.03)
    gaps = np.isnan(X)
    expected = from_r(lambda: {"fills": call(LLS, X, k=k, center=center)[gaps]})
    ours = LLSImputer(k=k, center=center, donors="complete").fit_transform(X)
    np.testing.assert_allclose(ours[gaps], expected["fills"], rtol=1e-8, atol=1e-8)


def test_duplicated_donors(truth, from_r):
    X = np.hstack([masked(truth[:, :40], 0.1), truth[:, 40:80], truth[:, 40:80]])
    gaps = np.isnan(X)
    expected = from_r(lambda: {"fills": call(LLS, X, k=6)[gaps]})
    ours = LLSImputer(k=6, donors="complete").fit_transform(X)
    np.testing.assert_allclose(ours[gaps], expected["fills"], rtol=1e-8, atol=1e-8)


def test_all_donors_are_ranked_by_correlation_with_the_gene(truth, from_r):
    X = truth[:, :50].copy()
    X[:, 30] = 2 * X[:, 40]
    hidden, X[3, 30] = X[3, 30], np.nan
    theirs = from_r(lambda: {"fill": call(LLS, X, k=1, allVariables=True)[3, 30]})["fill"]
    assert (theirs.round(2), hidden.round(2)) == (1.44, 1.53)
    assert LLSImputer(k=1, donors="all").fit_transform(X)[3, 30] == pytest.approx(hidden)

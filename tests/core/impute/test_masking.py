"""Hiding values, and scoring their fills."""

import numpy as np
import pytest

import exprkit as ek
from exprkit.core.impute.masking import PATTERNS, hide
from exprkit.core.impute.scores import clustering_f, fill_errors

X = ek.datasets.simulate(400, [10], missing=0.05).X.T


def hidden(x, rate, pattern):
    return hide(x, rate, pattern, np.random.default_rng(0))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_hides_the_share_asked_for_and_spares_a_value_per_gene(pattern):
    observed, mask = ~np.isnan(X), hidden(X, 0.3, pattern)
    assert mask.sum() == round(0.3 * observed.sum())
    assert observed[mask].all()
    assert (observed & ~mask).any(axis=1).all()


def test_intensity_hides_low_values():
    low, half, any_value = (X[hidden(X, 0.1, pattern)].mean() for pattern in ("intensity", "mixed", "random"))
    assert low + 0.8 < half < any_value - 0.8


def test_observed_pattern_follows_the_samples_with_gaps():
    x = np.ones((100, 5))
    x[:10, [1, 3]] = np.nan
    assert list(np.flatnonzero(hidden(x, 0.1, "observed").any(axis=0))) == [1, 3]


def test_impossible_maskings_are_refused():
    with pytest.raises(ek.InputError, match="there are none"):
        hidden(np.ones((5, 5)), 0.1, "observed")
    with pytest.raises(ek.InputError, match="Lower the rate"):
        hidden(np.ones((5, 2)), 0.7, "random")


def test_errors_by_hand():
    errors = fill_errors(np.array([2.0, 3.0, 6.0]), np.array([1.0, 4.0, 7.0]))
    assert errors == pytest.approx({"rmse": 1, "nrmse": 1 / 3, "nrmse_range": 1 / 4, "bias": -1 / 3})


def test_clustering_f_by_hand():
    reference = np.array([1, 1, 1, 2, 2])
    assert clustering_f(3 - reference, reference) == 1
    # Two of the four pairs found are among the four true ones.
    assert clustering_f(np.array([1, 1, 2, 2, 2]), reference) == 0.5

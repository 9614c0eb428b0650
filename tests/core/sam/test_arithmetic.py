"""The portable sums against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

from exprkit.core.sam.arithmetic import extended_sums, quantile
from exprkit.core.sam.kernels import class_moments, summing_shifts
from exprkit.core.sam.tally import Tally


def round_to_64_bits(value):
    if not value:
        return value
    unit = Fraction(2) ** (int(np.frexp(float(value))[1]) - 64)
    return round(value / unit) * unit


def test_extended_sums_round_each_step_to_64_bits():
    terms = np.random.default_rng(0).lognormal(0, 6, (1, 12, 500))
    expected = []
    for column in terms[0].T:
        total = Fraction(0)
        for term in column:
            total = round_to_64_bits(total + Fraction(term))
        expected.append(float(total))
    np.testing.assert_array_equal(extended_sums(terms)[0], expected)


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
def test_class_means_are_correctly_rounded(scale):
    random = np.random.default_rng(1)
    columns = random.normal(size=(19, 103)).round(1) * scale
    members, bounds = random.permutation(19)[None], np.array([0, 4, 12, 19])
    means, variances = class_moments(columns, summing_shifts(columns), members, bounds)
    for k, chosen in enumerate(np.split(members[0], bounds[1:-1])):
        exact = [float(sum(map(Fraction, gene)) / chosen.size) for gene in columns[chosen].T]
        np.testing.assert_array_equal(means[0, k], exact)
        np.testing.assert_allclose(variances[0, k], columns[chosen].var(axis=0, ddof=1), rtol=1e-13)


def test_quantile():
    values, probabilities = np.sort(np.random.default_rng(2).normal(size=37)), np.linspace(0, 1, 11)
    np.testing.assert_allclose(quantile(values, probabilities), np.quantile(values, probabilities), rtol=1e-14)


@pytest.mark.parametrize("spread", [1e-20, 1, 1e20])
def test_tally_counts_like_a_search(spread):
    random = np.random.default_rng(3)
    tally = Tally(np.unique(np.abs(random.normal(size=300)).round(2) * spread))
    rows = np.sort(random.normal(size=(5, 400)).round(2))
    up_to, equal = tally.count(rows)
    pooled = np.sort(rows, axis=None)
    np.testing.assert_array_equal(np.cumsum(up_to), pooled.searchsorted(tally.grid, side="right"))
    np.testing.assert_array_equal(np.cumsum(up_to) - equal, pooled.searchsorted(tally.grid))

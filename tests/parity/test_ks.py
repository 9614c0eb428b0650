"""K-S statistics and p-values beside R's ks.test."""

import numpy as np
import pytest

from exprkit.core.selection.ks import ks_test
from r_reference._session import call

KS_TEST = """function(x, first) apply(x, 1, function(gene)
  unlist(ks.test(gene[first], gene[!first])[c("statistic", "p.value")]))"""


def assert_agrees(x, first, expected, rtol):
    statistic, pvalue = ks_test(x, first.astype(int))
    np.testing.assert_allclose(statistic, expected[0], rtol=0, atol=1e-15)
    np.testing.assert_allclose(pvalue, expected[1], rtol=rtol)


def awkward_genes(random, first):
    """Continuous, tied, constant and separated genes, on tiny and huge scales."""
    x = random.normal(size=(24, first.size)) + np.linspace(0, 3, 24)[:, None] * first
    x[1::4], x[2::4] = np.round(x[1::4]), np.round(x[2::4], 1)
    x = np.vstack([x, np.ones(first.size), first, x[-1] + 50 * first, np.maximum(x[5], 1), x[3] * 1e-200, x[7] * 1e200])
    return np.ascontiguousarray(x)


@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 6), (3, 3), (5, 8), (52, 50), (31, 150), (100, 99), (3, 900)])
def test_exact_p_values(m, n, from_r):
    random = np.random.default_rng(m + n)
    first = random.permutation(m + n) < m
    x = awkward_genes(random, first)
    expected = from_r(lambda: {"tests": call(KS_TEST, x, first)})["tests"]
    assert_agrees(x, first, expected, rtol=1e-10)


def test_large_samples_get_the_limiting_distribution(from_r):
    first = np.arange(200) < 100
    x = awkward_genes(np.random.default_rng(0), first)
    expected = from_r(lambda: {"tests": call(KS_TEST, x, first)})["tests"]
    assert_agrees(x, first, expected, rtol=1e-10)


@pytest.mark.live_r
def test_random_small_inputs():
    random = np.random.default_rng(1)
    for _ in range(25):
        m, n = random.integers(1, 15, 2)
        first = random.permutation(m + n) < m
        x = awkward_genes(random, first)
        assert_agrees(x, first, call(KS_TEST, x, first), rtol=1e-10)

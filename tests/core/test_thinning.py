import numpy as np
import pytest
from scipy import special, stats

from exprkit.core.differential.thinning import Thinning, rates_of


def harmonic(k):
    return special.digamma(k + 1) + np.euler_gamma


@pytest.mark.parametrize("count", [0, 1, 7, 64, 500])
@pytest.mark.parametrize("chance", [0.2, 1.0])
def test_harmonics_are_the_mean_over_all_ways_to_drop_reads(count, chance):
    kept = np.arange(count + 1)
    expected = stats.binom.pmf(kept, count, chance) @ harmonic(kept)
    found = Thinning(np.array([chance])).harmonics(np.array([[float(count)]]))
    assert found.item() == pytest.approx(expected, abs=1e-9 if count <= 64 else 0.01)


@pytest.mark.parametrize("rate", [0.01, 1.0, 9.0])
@pytest.mark.parametrize("depth", [0.7, 1, 4])
def test_a_rate_comes_back_at_any_depth(rate, depth):
    counts = np.arange(200.0)
    harmonics = Thinning(np.array([1 / depth])).harmonics(counts[:, None])[:, 0]
    assert rates_of(stats.poisson.pmf(counts, rate * depth) @ harmonics) == pytest.approx(rate, rel=1e-3)


def test_a_gap_stays_one():
    logs = Thinning(np.ones(3)).logs(np.array([[1, np.nan, 0]]))
    assert np.isnan(logs).tolist() == [[False, True, False]]

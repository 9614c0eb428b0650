import numpy as np
import pytest

from exprkit.core.impute.conditional import Gaps, correlate, invert


def covariance(size):
    root = np.random.default_rng(size).normal(size=(size, size + 3))
    return root @ root.T


def test_gaps_follow_the_order_of_a_boolean_index():
    gaps = Gaps.of(np.array([[1, np.nan, np.nan], [1, 2, 3], [np.nan, 2, 3]]))
    assert (gaps.rows.tolist(), gaps.columns.tolist()) == ([0, 0, 2], [1, 2, 0])
    assert (gaps.starts.tolist(), gaps.counts.tolist()) == ([0, 2, 2, 3], [2, 0, 1])


@pytest.mark.parametrize(("size", "scale"), [(0, 1), (1, 1), (7, 1), (60, 1e-20), (60, 1e20)])
def test_invert_reads_only_the_lower_triangle_of_its_corner(size, scale):
    matrix = scale * covariance(size)
    block = np.full((size + 2, size + 2), np.nan)
    block[:size, :size] = np.where(np.tri(size, dtype=bool), matrix, np.nan)
    assert invert(block, size, np.empty(size)) == pytest.approx(np.linalg.slogdet(matrix)[1])
    np.testing.assert_allclose(block[:size, :size] @ matrix, np.eye(size), atol=1e-9)


def test_correlate_multiplies_by_the_cholesky_factor():
    matrix, noise = covariance(5), np.arange(5.0)
    expected = np.linalg.cholesky(matrix) @ noise
    correlate(matrix, 5, noise)
    np.testing.assert_allclose(noise, expected)

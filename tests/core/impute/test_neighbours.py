"""The screened search against a search of every pair."""

import numpy as np
import pytest

from exprkit.core.impute.neighbours import nearest, nearest_others, search


def with_gaps(x, rate, rng):
    return np.where(rng.random(x.shape) < rate, np.nan, x)


def every_distance(queries, donors):
    squares = (queries[:, None] - donors) ** 2
    shared = (squares == squares).sum(axis=2)
    return np.where(shared, np.nancumsum(squares, axis=2)[..., -1] / np.maximum(shared, 1), np.inf)


KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "levels": lambda rng, shape: rng.normal(0, 2, (shape[0], 1)) + rng.standard_t(2, shape) / 3,
    "ties": lambda rng, shape: rng.integers(0, 3, shape) / 10,
    "intensities": lambda rng, shape: np.exp(rng.normal(8, 4, (shape[0], 1)) + rng.normal(0, 0.1, shape)),
    "far clusters": lambda rng, shape: rng.normal(size=shape) + 1e7 * rng.integers(0, 2, (shape[0], 1)),
    "outliers": lambda rng, shape: rng.normal(size=shape) * np.where(rng.random(shape) < 0.003, 1e40, 1),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-120,
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e120,
    "zeros": lambda rng, shape: np.zeros(shape),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "rate"), [(1, 0.2), (3, 0.5), (21, 0), (21, 0.05), (21, 0.3)])
@pytest.mark.parametrize("banded", [False, True])
def test_euclidean_gives_the_same_bits(kind, n, rate, banded, monkeypatch):
    if banded:
        monkeypatch.setattr(search, "_BAND_DONORS", 1)
        monkeypatch.setattr(search, "levels_differ", lambda donors: True)
        monkeypatch.setattr(search, "_BAND_QUERIES", 100)
    rng = np.random.default_rng(0)
    x = with_gaps(KINDS[kind](rng, (300, n)), rate, rng)
    distances = every_distance(x, x)
    rows = np.argsort(distances, axis=1, kind="stable")[:, :7]
    found = nearest(x, x, 7)
    np.testing.assert_array_equal(found.rows, rows)
    np.testing.assert_array_equal(found.distances, np.take_along_axis(distances, rows, 1))


@pytest.mark.parametrize("kind", ["normal", "intensities", "far clusters", "tiny", "huge"])
@pytest.mark.parametrize("distance", ["correlation", "absolute_correlation"])
def test_correlation(kind, distance):
    rng = np.random.default_rng(1)
    donors, queries = KINDS[kind](rng, (400, 14)), with_gaps(KINDS[kind](rng, (40, 14)), 0.2, rng)
    donors[::3, 0] *= 1000
    for query, rows, distances in zip(queries, *nearest(queries, donors, 5, distance), strict=True):
        seen = ~np.isnan(query)
        r = np.corrcoef(query[seen], donors[:, seen])[0, 1:]
        expected = 1 - (r if distance == "correlation" else np.abs(r))
        np.testing.assert_allclose(distances, np.sort(expected)[:5], atol=1e-12)
        np.testing.assert_allclose(distances, expected[rows], atol=1e-12)


def test_flat_donors_have_no_correlation():
    donors = np.array([[0.1, 0.1, 0.1, 0.1], [0.1, 0.1, 0.1, 9], [3, 2, 1, 0]])
    found = nearest(np.array([[1, 2, 3, np.nan]]), donors, 5, "correlation")
    assert found.rows.tolist() == [[2, 0, 1]]
    np.testing.assert_allclose(found.distances, [[2, np.inf, np.inf]])


def test_a_row_is_not_its_own_neighbour():
    x = np.array([[0.0], [0], [1], [5]])
    assert nearest_others(x, np.array([0, 1, 2, -1]), x, 1).rows.ravel().tolist() == [1, 0, 0, 3]

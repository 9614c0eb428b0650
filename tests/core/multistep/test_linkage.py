import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist

from exprkit.core.multistep.linkage import complete_linkage, cut_tree


def clouds(name, n=400):
    random = np.random.default_rng(0)
    noise = random.normal(size=(n, 12))
    return {
        "round": noise,
        "steep": noise * 0.4 ** np.arange(12),
        "line": np.cumsum(1.02 ** np.arange(n))[:, None],
        "far from the origin": noise + 1e4,
        "closer than single precision": noise * 1e-4 + 3 * (np.arange(n) % 2)[:, None],
    }[name]


@pytest.mark.parametrize("name", ["round", "steep", "line", "far from the origin", "closer than single precision"])
@pytest.mark.parametrize("matrix_size", [2, 40])
def test_equals_linkage_of_the_full_matrix(name, matrix_size):
    points = clouds(name)
    ours, expected = complete_linkage(points, matrix_size=matrix_size), hierarchy.linkage(pdist(points), "complete")
    np.testing.assert_array_equal(ours[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(ours[:, 2], expected[:, 2], rtol=1e-7)


@pytest.mark.parametrize("levels", [1, 2, 4])
def test_with_ties_every_merge_joins_a_closest_pair(levels):
    points = np.random.default_rng(1).integers(levels, size=(150, 3)).astype(float)
    merges = complete_linkage(points, matrix_size=10)
    assert hierarchy.is_valid_linkage(merges)
    distances = np.full((299, 299), np.inf)
    distances[:150, :150] = cdist(points, points) + np.diag(np.full(150, np.inf))
    for node, (left, right, height, _) in enumerate(merges, 150):
        pair = [int(left), int(right)]
        assert height == pytest.approx(distances[tuple(pair)], abs=1e-6)
        assert height == pytest.approx(distances.min(), abs=1e-6)
        distances[node] = distances[:, node] = distances[pair].max(axis=0)
        distances[pair] = distances[:, pair] = np.inf


def test_threads_change_nothing():
    points = clouds("steep", 900)
    np.testing.assert_array_equal(complete_linkage(points, 1, 100), complete_linkage(points, 3, 100))


def test_cut_numbers_clusters_by_first_appearance():
    merges = complete_linkage(np.array([[50.0], [0], [1], [20], [52], [23]]))
    assert cut_tree(merges, 3).tolist() == [0, 1, 1, 2, 0, 2]
    assert cut_tree(merges, 1).tolist() == [0] * 6
    assert cut_tree(merges, 9).tolist() == list(range(6))
    assert cut_tree(complete_linkage(np.zeros((1, 2))), 6).tolist() == [0]

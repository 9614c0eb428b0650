"""Pattern KNN: the worked example of Lee and Kim (2018), and each case that the paper leaves open."""

import numpy as np
import pytest

from exprkit.core.impute.neighbours import nearest
from exprkit.core.impute.patterns import pattern_indices
from exprkit.core.impute.weighted_knn import neighbour_weights, weighted_knn

NA = np.nan
TIME = np.array([0.0, 3, 6, 9])
COMPLETE = np.array([[2.0, 3, 7, 9], [4, 6, 8, 7], [1, 4, 7, 5], [3, 4, 6, 7], [7, 3, 6, 5]])
INCOMPLETE = np.array([[NA, 3, 5, 7], [4, 5, NA, 8]])


def indices(gene, donor, time):
    arrays = (np.array(values, dtype=float) for values in ([gene], [donor]))
    A, M = pattern_indices(*arrays, np.array([[0]]), np.array(time, dtype=float))
    return A.item(), M.item()


def test_worked_example():
    rows, squares = nearest(INCOMPLETE, COMPLETE, 3)
    A, M = pattern_indices(INCOMPLETE, COMPLETE, rows, TIME)
    weights = [neighbour_weights(np.sqrt(squares[i]), (A[i] + M[i]) / 2) for i in range(2)]

    def by_gene(values):
        return np.take_along_axis(np.array(values), np.argsort(rows), 1)

    assert by_gene(rows + 1).tolist() == [[1, 4, 5], [1, 2, 4]]
    assert by_gene(A).tolist() == [[1, 1, 0.5], [0.5, 0.5, 0.5]]
    assert by_gene(M).tolist() == [[1, 1, 0.5], [1, 1, 1]]
    assert by_gene(weights).round(3).tolist() == [[0.275, 0.551, 0.174], [0.206, 0.437, 0.357]]
    # The paper multiplies out its rounded weights.
    fills = weighted_knn(np.vstack([COMPLETE, INCOMPLETE]), k=3, time=TIME).fills
    np.testing.assert_allclose(fills, [3.421, 7.080], atol=1e-3)


def test_plain_weights():
    fills = weighted_knn(np.vstack([COMPLETE, INCOMPLETE]), k=3).fills
    assert fills[0] == pytest.approx(np.average([2, 3, 7], weights=1 / np.sqrt([8, 2, 5])))


def test_correlation_weights():
    x = np.vstack([COMPLETE, INCOMPLETE[:1]])
    distances = 1 - np.corrcoef(x[:, 1:])[-1, :-1]
    best = np.argsort(distances)[:3]
    expected = np.average(COMPLETE[best, 0], weights=1 / distances[best])
    assert weighted_knn(x, k=3, distance="correlation").fills[0] == pytest.approx(expected)


def test_neighbours_at_distance_zero_share_all_weight():
    assert neighbour_weights(np.array([0.0, 0, 1]), np.array([0.75, 0.25, 1])).tolist() == [0.75, 0.25, 0]


def test_indices_that_are_all_zero_are_left_out():
    assert neighbour_weights(np.array([1.0, 3]), np.zeros(2)).tolist() == [0.75, 0.25]


def test_tied_extremes_need_one_time_in_common():
    assert indices([1, 1, 2, 3], [5, 0, 9, 9], range(4)) == (1 / 3, 1)


def test_level_steps_agree_only_with_level_steps():
    assert indices([1, 1, 1], [4, 4, 5], range(3))[0] == 0.5


def test_replicates_are_averaged_over_those_the_gene_has():
    assert indices([1, 3, NA, 4, 9], [6, 0, -50, 5, 7], [0, 0, 1, 1, 2]) == (1, 1)
    assert indices([0.1, 0.2, 0.3, 0.0], [1, 1, 1, 1], [0, 0, 1, 1])[0] == 1


def test_a_column_without_a_time_takes_no_part():
    assert indices([1, 2, 3, 50], [1, 2, 3, -50], [0, 1, 2, NA]) == (1, 1)


def test_fewer_complete_genes_than_k():
    x = np.vstack([COMPLETE[:2], INCOMPLETE[:1]])
    assert weighted_knn(x, donors="complete").fills[0] == pytest.approx(np.average([2, 4], weights=[8**-0.5, 18**-0.5]))
    assert weighted_knn(INCOMPLETE, donors="complete").fallback.all()

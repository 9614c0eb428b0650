"""The neighbour search, the graph and the solvers beside their plain definitions."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from exprkit.core.nearest import NeighborSearch
from exprkit.core.propagation.graph import SampleGraph
from exprkit.core.propagation.solve import closed_form, gauss_seidel, one_hot, zhu
from exprkit.core.propagation.space import fit_profiles, varying_genes


def problem(n_samples):
    points = np.random.default_rng(0).normal(size=(n_samples, 4))
    codes = np.where(np.arange(n_samples) % 10 == 0, np.arange(n_samples) % 3, -1)
    return SampleGraph(points, 7, bandwidth=1.0).weights, codes


@pytest.mark.parametrize(("n_points", "unit"), [(6, 1e-200), (700, 1e200), (6500, 1.0)])
def test_neighbours_are_exact(n_points, unit):
    points, queries = np.split(np.random.default_rng(0).normal(size=(n_points + 600, 3)) + 50, [n_points])
    search, tree = NeighborSearch(points * unit), KDTree(points)
    for found, (distances, positions) in (
        (search.nearest(None, 5), tree.query(points, range(2, 7))),
        (search.nearest(queries * unit, 5), tree.query(queries, 5)),
    ):
        np.testing.assert_array_equal(found[0], positions)
        np.testing.assert_allclose(found[1] / unit, distances)


def test_the_complete_graph_is_the_papers():
    points = np.random.default_rng(0).normal(size=(15, 6))
    distances = cdist(points, points)
    scales = np.sort(distances)[:, 1:5].mean(axis=1)
    expected = np.exp(-(distances**2) / np.outer(scales, scales)) - np.eye(15)
    np.testing.assert_allclose(SampleGraph(points, 4, bandwidth=1.0, complete=True).weights.toarray(), expected)


def test_the_gene_filter():
    X = np.array([[9.0, 1, 5, -1], [11, 3, 5, 1]])
    assert varying_genes(X, 0).tolist() == [0, 1, 3]
    assert varying_genes(X, 0.5).tolist() == [1, 3]


@pytest.mark.parametrize("shape", [(20, 150), (150, 20)])
def test_profiles_place_their_own_samples_again_whatever_the_unit(shape):
    X = np.random.default_rng(0).lognormal(0, 1.5, shape)
    profiles, points = fit_profiles(X, np.arange(shape[1]))
    np.testing.assert_allclose(profiles(X), points, atol=1e-10)
    rescaled = fit_profiles(X * 1e6, np.arange(shape[1]))[1]
    np.testing.assert_allclose(rescaled @ rescaled.T, points @ points.T, atol=1e-10)


def test_two_sweeps_by_hand():
    path = sparse.csr_array(np.array([[0.0, 1, 0], [1, 0, 1], [0, 1, 0]]))
    history = gauss_seidel(path, np.array([0, -1, 1]), 2, mu=0.5, max_sweeps=2, tol=0).history
    np.testing.assert_allclose(history @ [1, -1], [[2 / 3, -1 / 6, -13 / 18], [11 / 18, -1 / 18, -37 / 54]])


@pytest.mark.parametrize("n_samples", [50, 600])
def test_sweeps_meet_the_closed_form(n_samples):
    weights, codes = problem(n_samples)
    system = np.diag(codes >= 0) + 0.3 * (np.diag(weights.sum(axis=1)) - weights.toarray())
    expected = np.linalg.solve(system, one_hot(codes, 3))
    sweeps = gauss_seidel(weights, codes, 3, mu=0.3, max_sweeps=10_000, tol=1e-13)
    np.testing.assert_allclose(sweeps.scores, expected, atol=1e-10)
    np.testing.assert_allclose(closed_form(weights, codes, 3, mu=0.3, tol=1e-12), expected, atol=1e-10)


def test_zhu_reaches_the_harmonic_scores_in_about_twice_the_sweeps():
    weights, codes = problem(80)
    rounds = zhu(weights, codes, 3, max_sweeps=10_000, tol=1e-10)
    sweeps = gauss_seidel(weights, codes, 3, mu=1e-9, max_sweeps=10_000, tol=1e-10)
    np.testing.assert_allclose(rounds.scores, sweeps.scores, atol=1e-7)
    assert 1.6 < rounds.changes.size / sweeps.changes.size < 2.4


@pytest.mark.parametrize("grouped", [False, True])
def test_a_dominant_gradient_counts_no_more_than_the_next_factor_unless_it_has_groups(grouped):
    random = np.random.default_rng(0)
    first = np.arange(60) // 30 if grouped else np.linspace(0, 2, 60)
    X = np.column_stack([10 * first, 1.2 * random.normal(size=60)]) @ random.normal(size=(2, 200))
    X += random.normal(size=X.shape)
    profiles, points = fit_profiles(X, np.arange(200))
    spreads = (points[:, :2] / points[:, -1:]).std(axis=0)
    assert spreads[0] > 1.2 * spreads[1] if grouped else spreads[0] == pytest.approx(spreads[1])
    np.testing.assert_allclose(profiles(X), points, atol=1e-10)


@pytest.mark.parametrize("step", [1, 7])
def test_a_point_is_not_its_own_neighbour_even_beside_its_copy(step):
    points = np.repeat(np.random.default_rng(0).normal(size=(50, 3)), 2, axis=0)
    rows = np.arange(0, 100, step)
    np.testing.assert_array_equal(NeighborSearch(points).nearest_others(rows, 3)[:, 0], rows ^ 1)

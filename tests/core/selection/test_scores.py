"""Each score beside a peer or its plain definition."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.feature_selection import RFE
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from skrebate import ReliefF

from exprkit.core.selection.choice import best_first, without_redundant
from exprkit.core.selection.ks import ks_test
from exprkit.core.selection.moments import f_scores, signal_to_noise
from exprkit.core.selection.relief import relief_weights
from exprkit.core.selection.svm_rfe import eliminate


def study(sizes, n_genes, seed=0):
    random = np.random.default_rng(seed)
    codes = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = random.normal(size=(codes.size, n_genes)) + random.normal(0, 0.5, (len(sizes), n_genes))[codes]
    return X * random.lognormal(0, 2, n_genes), codes


def test_ks_p_value_counts_the_relabellings_of_tied_values():
    gene = np.array([1.0, 1, 2, 2, 3, 2, 3, 3, 4])
    splits = [np.isin(range(9), first) for first in combinations(range(9), 4)]
    grid = np.unique(gene)[:, None]
    gaps = np.array([np.abs((gene[s] <= grid).mean(axis=1) - (gene[~s] <= grid).mean(axis=1)).max() for s in splits])
    statistic, pvalue = ks_test(gene[None], splits[0].astype(int))
    assert statistic == pytest.approx(gaps[0])
    assert pvalue == pytest.approx(np.mean(gaps >= gaps[0] - 1e-12))


def test_ks_tests_each_of_several_classes_against_the_rest():
    X, codes = study((6, 9, 7), 20)
    codes[:2] = -1
    tests = [ks_2samp(X[codes == code], X[(codes != code) & (codes >= 0)]) for code in range(3)]
    statistic, pvalue = ks_test(X.T, codes)
    np.testing.assert_allclose(statistic, np.max([test.statistic for test in tests], axis=0))
    np.testing.assert_allclose(pvalue, np.minimum(1, 3 * np.min([test.pvalue for test in tests], axis=0)))


@pytest.mark.parametrize(("sizes", "n_neighbors"), [((14, 23), 10), ((9, 14, 7), 5), ((11, 12), 1)])
def test_relieff_agrees_with_skrebate(sizes, n_neighbors):
    X, codes = study(sizes, 30)
    expected = ReliefF(n_neighbors=n_neighbors).fit(X.copy(), codes).feature_importances_
    np.testing.assert_allclose(relief_weights(X, codes, n_neighbors=n_neighbors, metric="manhattan"), expected, 1e-9)


def plain_relief(X, codes, n_neighbors, power):
    Z = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    weights = np.zeros(X.shape[1])
    for i, sample in enumerate(Z):
        order = np.argsort(np.round((np.abs(Z - sample) ** power).sum(axis=1), 10), kind="stable")
        for code in np.unique(codes):
            if near := [j for j in order if codes[j] == code and j != i][:n_neighbors]:
                sign = -1 if code == codes[i] else 1 / codes.max()
                weights += sign * np.abs(Z[near] - sample).mean(axis=0)
    return weights / len(X)


@pytest.mark.parametrize(("metric", "power"), [("euclidean", 2), ("manhattan", 1)])
@pytest.mark.parametrize(("n_genes", "discrete"), [(1, False), (7, True), (900, True), (20_000, False)])
def test_relief_with_ties_small_classes_and_many_tiles(metric, power, n_genes, discrete):
    X, codes = study((1, 3, 26), n_genes)
    if discrete:
        X = np.argsort(X, axis=0) % 4 * 0.1
    weights = relief_weights(X, codes, n_neighbors=4, metric=metric)
    np.testing.assert_allclose(weights, plain_relief(X, codes, 4, power), atol=1e-12)


@pytest.mark.parametrize(("sizes", "step"), [((20, 25), 1), ((12, 15, 10), 1), ((20, 25), 7)])
def test_svm_rfe_ranks_as_scikit_learn(sizes, step):
    X, codes = study(sizes, 80)
    order, _ = eliminate(X, codes, cost=1.0, tol=1e-3, step=step, slow_from=1)
    expected = RFE(SVC(kernel="linear"), n_features_to_select=1, step=step).fit(scale(X), codes).ranking_
    assert sorted(order) == list(range(80))
    assert (np.diff(expected[order]) >= 0).all()


def test_f_score_and_signal_to_noise_by_hand():
    X = np.array([[1.0, 5, 0], [3, 5, 0], [6, 5, 1], [8, 5, 1], [10, 5, 1]])
    codes = np.array([0, 0, 1, 1, 1])
    np.testing.assert_allclose(f_scores(X, codes), [(3.6**2 + 2.4**2) / (2 + 4), np.nan, np.inf])
    np.testing.assert_allclose(signal_to_noise(X, codes), [6 / (np.sqrt(2) + 2), np.nan, np.inf])


def test_best_first_skips_nan_and_keeps_the_earlier_of_equals():
    scores = np.array([1, np.nan, 3, 2, 3, 2])
    assert best_first(scores).tolist() == [2, 4, 3, 5, 0]
    assert best_first(scores, threshold=2).tolist() == [2, 4]


def test_redundant_genes_are_judged_against_kept_ones_only():
    X, _ = study((12,), 700)
    correlation = np.abs(np.corrcoef(X.T))
    kept = []
    for gene in range(700):
        if (correlation[gene, kept] <= 0.7).all():
            kept.append(gene)
    assert without_redundant(X, np.arange(700), 0.7, None).tolist() == kept
    assert without_redundant(X, np.arange(700), 0.7, 9).tolist() == kept[:9]

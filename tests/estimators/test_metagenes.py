import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.utils.estimator_checks import parametrize_with_checks

import exprkit as ek
from exprkit.core.multistep.metagenes import cluster_name, correlation_points
from exprkit.estimators import MetageneTransformer


@pytest.fixture
def X():
    return ek.datasets.simulate(120, (8, 8)).X


@parametrize_with_checks([MetageneTransformer()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_genes", [5, 120])
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_points_lie_as_far_apart_as_rows_of_the_correlation_matrix(X, n_genes, unit):
    X = X[:, :n_genes]
    np.testing.assert_allclose(pdist(correlation_points(X * unit)), pdist(np.corrcoef(X.T)), atol=1e-12)


def test_each_cluster_keeps_the_fewest_components_that_reach_the_share(X):
    fitted = MetageneTransformer(4, variance=0.7).fit(X)
    scores, metagenes = fitted.transform(X), fitted.metagenes_
    for cluster in range(4):
        shares = scores[:, metagenes.metagene_clusters == cluster].var(axis=0)
        shares /= X[:, metagenes.clusters == cluster].var(axis=0).sum()
        assert shares[:-1].sum() < 0.7 <= shares.sum()
        np.testing.assert_allclose(fitted.explained_variance_ratio_[cluster, : shares.size], shares)


def test_scores_of_a_sample_do_not_depend_on_the_others_or_on_storage(X):
    fitted = MetageneTransformer().fit(X)
    alone = np.vstack([fitted.transform(sample[None]) for sample in X])
    for stored in (X, np.asfortranarray(X), sparse.csr_array(X)):
        np.testing.assert_array_equal(MetageneTransformer().fit_transform(stored), alone)


def test_one_gene_and_constant_genes(X):
    np.testing.assert_allclose(MetageneTransformer().fit_transform(X[:, :1]), X[:, :1] - X[:, 0].mean())
    X[:, :3] = 0.1
    assert np.isfinite(MetageneTransformer().fit_transform(X[:, :5])).all()


def test_names(X):
    frame = MetageneTransformer(2, variance=0).set_output(transform="pandas").fit_transform(pd.DataFrame(X))
    assert list(frame.columns) == ["A-1", "B-1"]
    assert [cluster_name(i) for i in (0, 25, 26, 53)] == ["A", "Z", "AA", "BB"]


def test_scores_from_some_genes_are_not_shrunk():
    random = np.random.default_rng(0)
    X = random.normal(size=(12, 1)) * random.uniform(1, 2, 40) + 8
    metagenes = MetageneTransformer(1).fit(X).metagenes_
    holed = X.copy()
    holed[0, :10] = holed[1, :35] = np.nan
    expected = metagenes.scores(X)
    expected[1] = np.nan
    np.testing.assert_allclose(metagenes.scores_with_gaps(holed, 0.5), expected)


def test_gaps_and_infinities_are_named(X):
    X[1, 2] = -np.inf
    with pytest.raises(ek.InputError, match="gene '2', sample '1' is -Inf"):
        MetageneTransformer().fit(pd.DataFrame(X))
    X[1, 2] = np.nan
    with pytest.raises(ek.InputError, match="imputer"):
        MetageneTransformer().fit(X)

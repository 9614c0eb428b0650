"""SAMSelector, and how far its list can be trusted."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import exprkit as ek
from exprkit.estimators import SAMSelector


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([SAMSelector(nperms=20)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline():
    adata = ek.datasets.simulate(600, (12, 12))
    pipeline = make_pipeline(SAMSelector(), LogisticRegression())
    assert cross_val_score(pipeline, adata.X, adata.obs["group"], cv=3).mean() > 0.9


def fits(matrices):
    return [SAMSelector(random_state=i).fit(X, np.arange(len(X)) % 2) for i, X in enumerate(matrices)]


def test_noise_gives_an_empty_list():
    random = np.random.default_rng(0)
    runs = fits(random.normal(size=(20, 1000)) for _ in range(200))
    assert np.mean([not run.get_support().any() for run in runs]) >= 0.9
    assert np.mean([(run.qvalues_ <= 0.05).any() for run in runs]) > 0.3


@pytest.mark.parametrize("samples", [6, 38])
def test_correlated_data_with_shuffled_labels_give_an_empty_list(samples):
    X, random = ek.datasets.golub().X[:, ::5], np.random.default_rng(1)
    runs = fits(X[random.permutation(38)[:samples]] for _ in range(150))
    assert np.mean([not run.get_support().any() for run in runs]) >= 0.9


def test_strong_genes_are_found_at_three_against_three():
    X = np.random.default_rng(2).normal(size=(10, 6, 1000))
    X[:, 1::2, :4] += 7
    for run in fits(X):
        assert run.get_support()[:4].sum() >= 3
        assert run.get_support()[4:].sum() <= 3


def test_a_gene_that_no_delta_calls_is_not_selected():
    """With changes in one direction only, samr lends the other side the q-value of the strongest gene."""
    X = np.array([np.random.default_rng(seed).normal(size=(10, 600)) for seed in range(20)])
    X[:, 1::2, :200] += 3
    runs = fits(X)
    assert any((run.qvalues_[run.scores_ < 0] == 0).all() for run in runs)
    for run in runs:
        assert not run.get_support()[run.scores_ < 0].any()
        assert run.get_support()[:200].mean() > 0.9

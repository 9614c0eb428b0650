"""The selectors as scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import exprkit as ek
from exprkit.estimators import SELECTORS

every_selector = pytest.mark.parametrize("selector", SELECTORS.values(), ids=SELECTORS)


@pytest.fixture(scope="module")
def data():
    adata = ek.datasets.simulate(150, (12, 9, 10), changed=0.1, effect=2.5)
    return adata.X, adata.obs["group"].to_numpy(dtype=str), adata.var["changed"].to_numpy()


@every_selector
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learn_checks(selector):
    check_estimator(selector(), on_skip=None)


@every_selector
def test_changed_genes_are_chosen_whatever_their_unit(selector, data):
    X, y, changed = data
    fitted = selector(n_genes=4).fit(X, y)
    assert fitted.get_support().sum() == 4
    assert changed[fitted.selected_].all()
    units = 10.0 ** np.random.default_rng(0).integers(-150, 150, X.shape[1])
    if selector is ek.estimators.ForwardSelector:
        # It compares the spreads of genes, so they must share a unit.
        units = units[0]
    rescaled = selector(n_genes=4).fit((X + 100) * units, y)
    np.testing.assert_array_equal(rescaled.selected_, fitted.selected_)
    np.testing.assert_allclose(rescaled.scores_, fitted.scores_, atol=1e-6)


@every_selector
def test_one_gene_ten_sd_apart_comes_first_in_five_against_five(selector):
    X = np.random.default_rng(0).normal(size=(10, 100))
    X[5:, 42] += 10
    assert selector(n_genes=3).fit(X, np.arange(10) // 5).selected_[0] == 42


@every_selector
def test_constant_genes_are_never_chosen(selector, data):
    X, y, _ = data
    X = np.where(np.arange(X.shape[1]) % 3, X, 0.1)
    assert (selector(n_genes=X.shape[1]).fit(X, y).selected_ % 3).all()
    assert selector().fit(np.ones_like(X), y).selected_.size == 0


@pytest.mark.parametrize("method", ["ks", "relief", "relieff", "fscore", "s2n"])
def test_threshold_keeps_the_scores_above_it(method, data):
    X, y, _ = data
    scores = SELECTORS[method]().fit(X, y).scores_
    threshold = np.sort(scores)[-20]
    np.testing.assert_array_equal(SELECTORS[method](threshold=threshold).fit(X, y).get_support(), scores > threshold)
    assert SELECTORS[method](threshold=threshold, n_genes=3).fit(X, y).selected_.size == 3


def test_svm_rfe_stops_when_every_weight_is_above_the_threshold(data):
    X, y, _ = data
    fitted = ek.estimators.SVMRFESelector(threshold=0.15).fit(X, y)
    assert 1 < fitted.selected_.size < 100
    assert fitted.scores_[fitted.selected_[-1]] > 0.15 >= fitted.scores_[~fitted.get_support()].max()


def test_ks_relief_screens_then_drops_redundant_genes(data):
    X, y, _ = data
    best = ek.estimators.KSReliefSelector(n_genes=1).fit(X, y).selected_[0]
    X = np.column_stack([X, -3 * X[:, best]])
    fitted = ek.estimators.KSReliefSelector(threshold=-1).fit(X, y)
    np.testing.assert_array_equal(~np.isnan(fitted.scores_), fitted.stage_scores_["ks_pval"] <= 0.05)
    assert fitted.get_support()[[best, -1]].sum() == 1
    assert np.abs(np.triu(np.corrcoef(fitted.transform(X).T), 1)).max() <= 0.9
    assert ek.estimators.KSReliefSelector(threshold=-1, max_correlation=1).fit(X, y).get_support()[[best, -1]].all()


def test_three_against_three_still_gives_a_signature():
    X = np.random.default_rng(0).normal(size=(6, 60))
    X[3:, 7] += 20
    assert ek.estimators.KSReliefSelector().fit(X, [0, 0, 0, 1, 1, 1]).selected_[0] == 7


def test_relief_draws_follow_the_seed(data):
    X, y, _ = data
    scores = [ek.estimators.ReliefSelector(n_draws=10, random_state=seed).fit(X, y).scores_ for seed in (1, 1, 2)]
    np.testing.assert_array_equal(scores[0], scores[1])
    assert not np.allclose(scores[0], scores[2])


def test_in_a_pipeline_with_gene_names(data):
    X, y, _ = data
    frame = pd.DataFrame(X).add_prefix("gene")
    pipeline = make_pipeline(ek.estimators.KSReliefSelector(n_genes=6), SVC(kernel="linear"))
    assert cross_val_score(pipeline, frame, y, cv=3).mean() > 0.9
    selector = pipeline.fit(frame, y)[0]
    assert set(selector.get_feature_names_out()) == {f"gene{gene}" for gene in selector.selected_}


@pytest.mark.parametrize(
    ("method", "option", "value"),
    [
        ("ks", "alpha", 5),
        ("ks_relief", "max_correlation", -1),
        ("relief", "metric", "cosine"),
        ("relieff", "n_neighbors", 0),
        ("fscore", "n_genes", 0),
        ("s2n", "threshold", "high"),
        ("svm_rfe", "step", 1.5),
        ("fscore_svm_rfe", "C", 0),
    ],
)
def test_bad_options_are_named(method, option, value, data):
    with pytest.raises(ek.InputError, match=option):
        SELECTORS[method](**{option: value}).fit(*data[:2])


@pytest.mark.parametrize("name", ["forward", "ks", "fscore", "s2n"])
def test_a_gene_is_not_chosen_for_its_smooth_fills(name):
    selector = SELECTORS[name]
    random, y = np.random.default_rng(0), np.repeat([0, 1], 10)
    X, filled = random.normal(size=(20, 30)), np.zeros((20, 30), dtype=bool)
    X[:, 0] += 3 * y
    filled[np.arange(20) % 10 > 1, 1] = True
    X[:, 1] = np.where(filled[:, 1], 0.05, 1) * X[:, 1] + 2.5 * y
    assert selector(n_genes=1).fit(X, y).selected_.tolist() == [1]
    assert selector(n_genes=1).fit(X, y, filled=filled).selected_.tolist() == [0]

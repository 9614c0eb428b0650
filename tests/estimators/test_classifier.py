import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.estimator_checks import check_estimator

import exprkit as ek
from exprkit.estimators import ExpressionClassifier


def study(sizes, n_genes=300, effect=0.8, seed=0):
    """Each class has ten genes of its own, and every sample its own loading."""
    random = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = random.normal(size=(y.size, n_genes)) + np.linspace(4, 12, n_genes) + random.normal(size=(y.size, 1))
    return X + effect * (np.arange(n_genes) // 10 == y[:, None]), y


def test_it_passes_the_checks_of_scikit_learn():
    check_estimator(ExpressionClassifier(), on_skip=None)


@pytest.mark.parametrize("sizes", [(3, 3), (60, 6), (8, 30, 4, 12), (400, 500)])
def test_classes_of_any_size_are_found(sizes):
    new, truth = study([50] * len(sizes), effect=2.5, seed=1)
    fitted = ExpressionClassifier().fit(*study(sizes, effect=2.5))
    assert balanced_accuracy_score(truth, fitted.predict(new)) > 0.9
    assert list(np.argmax(fitted.contributions_[2:], axis=1) // 10) == list(range(2, len(sizes)))
    np.testing.assert_allclose(fitted.contributions_.sum(axis=1), 1)


@pytest.mark.parametrize(("n_classes", "effect"), [(2, 0.0), (2, 0.5), (3, 0.8)])
def test_confidence_matches_accuracy_on_new_samples(n_classes, effect):
    new, truth = study([300] * n_classes, effect=effect, seed=99)
    excess = []
    for seed in range(25):
        found = ExpressionClassifier().fit(*study([40] * n_classes, effect=effect, seed=seed)).predict_proba(new)
        excess.append(found.max(axis=1).mean() - np.mean(found.argmax(axis=1) == truth))
    assert abs(np.mean(excess)) < 0.05


def test_repeats_of_a_subject_give_no_false_confidence():
    X, y = study((15, 15), effect=0)
    subjects, new = np.tile(np.arange(30), 2), study((50, 50), effect=0, seed=1)[0]
    assert ExpressionClassifier().fit(X[subjects], y[subjects], subjects).predict_proba(new).max(axis=1).mean() < 0.62


def test_level_unit_and_constant_genes_change_nothing():
    (X, y), new = study((15, 20)), study((5, 5), seed=1)[0]
    fitted = ExpressionClassifier().fit(X, y)
    expected = fitted.predict_proba(new)
    np.testing.assert_allclose(fitted.predict_proba(new + np.arange(10)[:, None]), expected)
    np.testing.assert_allclose(ExpressionClassifier().fit(X * 1e-6, y).predict_proba(new * 1e-6), expected)
    padded = ExpressionClassifier().fit(np.pad(X, [(0, 0), (0, 900)]), y)
    np.testing.assert_allclose(padded.predict_proba(np.pad(new + 3, [(0, 0), (0, 900)])), expected)


@pytest.mark.parametrize("n_genes", [1, 10, 80])
def test_a_level_that_is_the_signal_is_used(n_genes):
    y = np.repeat([0, 1, 2], 30)
    X = np.random.default_rng(0).normal(size=(90, n_genes)) + 5 * y[:, None]
    assert ExpressionClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95


def test_gaps_count_for_no_class():
    X, y = study((20, 20), effect=2)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    X[:, -1] = np.nan
    fitted = ExpressionClassifier().fit(X[::2], y[::2])
    assert fitted.score(X[1::2], y[1::2]) > 0.9
    np.testing.assert_allclose(fitted.predict_proba(np.full((1, 300), np.nan)), 0.5)


def test_one_class_is_refused():
    with pytest.raises(ek.InputError, match="one class: '0'"):
        ExpressionClassifier().fit(*study((5,)))

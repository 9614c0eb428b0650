"""Label propagation and its rivals as scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import balanced_accuracy_score
from sklearn.semi_supervised import LabelSpreading
from sklearn.utils.estimator_checks import check_estimator

import exprkit as ek
from exprkit.estimators import LLEKNN, NormalizedCut, SignalToNoiseKNN, ZhuLabelPropagation
from exprkit.estimators import GaussSeidelLabelPropagation as Propagation

every_method = pytest.mark.parametrize(
    "method", [Propagation, ZhuLabelPropagation, NormalizedCut, SignalToNoiseKNN, LLEKNN]
)


def clusters(sizes, shift=3.0, seed=0):
    """Samples x 500 genes, where each class raises 50 genes of its own."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(y.size, 500)) + shift * (np.arange(500) // 50 == y[:, None]), y


def first_of_each(y, counts=1):
    """The labels of the first samples of each class."""
    place = np.arange(y.size) - np.searchsorted(y, y)
    return np.where(place < np.broadcast_to(counts, y.max() + 1)[y], y, -1)


@every_method
def test_scikit_learn_checks(method):
    check_estimator(method(), on_skip=None)


@every_method
@pytest.mark.parametrize("sizes", [(10, 10), (14, 12, 13)])
def test_well_separated_classes_from_one_label_each(method, sizes):
    X, y = clusters(sizes)
    model = method(**{LLEKNN: {"n_components": len(sizes) - 1}, SignalToNoiseKNN: {"n_genes": 150}}.get(method, {}))
    np.testing.assert_array_equal(model.fit(X, first_of_each(y)).transduction_, y)
    np.testing.assert_array_equal(model.predict(clusters(sizes, seed=1)[0]), y)


@pytest.mark.parametrize("shift", [1, 3, 1000])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_classes_that_differ_in_all_genes_alike(shift, n_classes):
    X, y = clusters((10,) * n_classes, shift=0)
    np.testing.assert_array_equal(Propagation().fit(X + shift * y[:, None], first_of_each(y)).transduction_, y)


@pytest.mark.parametrize("shift", [4, 10])
def test_a_class_between_two_others_is_not_overlooked(shift):
    X, y = clusters((12, 12, 12), shift=0)
    X[:, :50] += shift * y[:, None]
    np.testing.assert_array_equal(Propagation().fit(X, first_of_each(y)).transduction_, y)


def test_the_brightness_of_an_array_is_ignored():
    X, y = clusters((15, 15), shift=1.5)
    random = np.random.default_rng(0)
    intensities = 2 ** (X + random.normal(8, 2, 500) + random.normal(0, 1, (30, 1)))
    np.testing.assert_array_equal(Propagation().fit(intensities, first_of_each(y)).transduction_, y)


def test_few_features_keep_their_geometry():
    X, y = make_moons(600, noise=0.05, shuffle=False, random_state=0)
    np.testing.assert_array_equal(Propagation().fit(X, first_of_each(y)).transduction_, y)


@pytest.mark.parametrize("sizes", [(60, 60), (150, 20)])
@pytest.mark.parametrize("counts", [(1, 1), (15, 1), (1, 15)])
def test_unequal_classes_or_labels_do_not_collapse(sizes, counts):
    X, y = clusters(sizes, shift=0.9)
    assert balanced_accuracy_score(y, Propagation().fit(X, first_of_each(y, counts)).transduction_) > 0.95


def test_without_balance_the_highest_score_wins():
    X, y = clusters((60, 60), shift=0.7)
    model = Propagation(balance=False).fit(X, first_of_each(y, (15, 1)))
    np.testing.assert_array_equal(model.transduction_, model.scores_.argmax(axis=1))
    assert np.mean(model.transduction_ == 0) > 0.9


def test_beats_label_spreading_on_golub():
    adata = ek.datasets.golub()
    y, random, scores = adata.obs["group"].cat.codes.to_numpy(), np.random.default_rng(0), []
    for _ in range(15):
        known = np.where(np.isin(range(y.size), [random.choice(np.flatnonzero(y == code)) for code in (0, 1)]), y, -1)
        models = Propagation(), LabelSpreading(kernel="knn")
        scores.append([balanced_accuracy_score(y, model.fit(adata.X, known).transduction_) for model in models])
    ours, theirs = np.mean(scores, axis=0)
    assert ours > max(0.9, theirs)


@pytest.mark.parametrize("method", [Propagation, ZhuLabelPropagation])
def test_unreachable_samples_stay_unlabelled(method):
    X, y = clusters((12, 12, 12))
    known = np.where(y < 2, first_of_each(y), -1)
    model = method().fit(X, known)
    np.testing.assert_array_equal(model.transduction_, np.where(y < 2, y, -1))
    np.testing.assert_array_equal(model.confidence_ > 0, y < 2)
    np.testing.assert_array_equal(model.predict(clusters((12, 12, 12), seed=1)[0]), model.transduction_)


def test_a_far_outlier_stays_unlabelled_and_copies_do_no_harm():
    X = np.array([[0.0, 0]] * 6 + [[1, 0], [1, 1], [9, 9], [9, 10], [10, 9], [10, 10], [1e6, 0]])
    labels = Propagation().fit(X, ["a", *[None] * 7, "b", *[None] * 4]).transduction_
    assert labels.tolist() == ["a"] * 8 + ["b"] * 4 + [None]


@pytest.mark.parametrize("blank", [None, np.nan, "", -1])
@pytest.mark.parametrize("container", [list, pd.Series, pd.Categorical])
def test_ways_to_say_unlabelled(blank, container):
    X, y = clusters((10, 10))
    labels = container(["WT/KO", *[blank] * 18, "other"])
    assert Propagation().fit(X, labels).transduction_.tolist() == np.array(["WT/KO", "other"])[y].tolist()


def test_new_samples_are_labelled_each_on_its_own():
    X, y = clusters((20, 20), shift=0.5)
    model, new = Propagation().fit(X, first_of_each(y, 2)), clusters((3, 3), shift=0.5, seed=1)[0]
    np.testing.assert_allclose(model.predict_proba(new), [model.predict_proba([sample])[0] for sample in new])
    np.testing.assert_allclose(model.predict_proba(X), model.label_distributions_)


def test_wrong_labels_have_less_confidence():
    X, y = clusters((60, 60), shift=0.55)
    model = Propagation().fit(X, first_of_each(y, 3))
    right = model.transduction_ == y
    assert model.confidence_[right].mean() > 1.5 * model.confidence_[~right].mean()


def test_history_runs_towards_the_limit():
    X, y = clusters((20, 20), shift=0.5)
    limit, early = (Propagation(n_sweeps=count).fit(X, first_of_each(y, 3)) for count in (None, 5))
    np.testing.assert_array_equal(early.scores_, limit.history_[4])
    np.testing.assert_allclose(limit.history_[-1], limit.scores_, atol=1e-6)


@pytest.mark.parametrize("size", [20, 1100])
def test_a_bad_label_is_flagged_and_can_be_dropped(size):
    y = np.repeat([0, 1], size)
    X = np.random.default_rng(0).normal(size=(y.size, 10)) + 2.5 * y[:, None]
    known = first_of_each(y, 3)
    known[-1] = 0
    assert np.flatnonzero(Propagation().fit(X, known).label_support() < -0.2).tolist() == [y.size - 1]
    np.testing.assert_array_equal(Propagation(drop_flagged=True).fit(X, known).transduction_, y)


def test_the_only_label_of_a_class_is_not_judged():
    X, y = clusters((10, 10))
    support = Propagation().fit(X, first_of_each(y, (2, 1))).label_support()
    assert np.flatnonzero(~np.isnan(support)).tolist() == [0, 1]
    assert (support[:2] > 0.9).all()


def test_suggestions_start_where_no_label_reaches():
    X, y = clusters((17, 17, 17, 20))
    model = Propagation().fit(X, np.where(y < 2, first_of_each(y), -1))
    assert y[model.suggest(2)].tolist() == [3, 2]
    assert sorted(model.suggest(100)) == [sample for sample in range(71) if sample not in (0, 17)]


@pytest.mark.parametrize(
    ("option", "value"),
    [("mu", 1), ("n_sweeps", 0), ("tol", -1), ("graph", "star"), ("bandwidth", 0), ("space", 1), ("min_spread", 1e9)],
)
def test_bad_options_are_named(option, value):
    X, y = clusters((5, 5))
    with pytest.raises(ek.InputError, match=option):
        Propagation(**{option: value}).fit(X, y)

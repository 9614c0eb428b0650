"""C45Classifier."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

import exprkit as ek
from exprkit.errors import ExprkitWarning, InputError
from exprkit.estimators import C45Classifier

X, Y = load_iris(return_X_y=True)


@parametrize_with_checks([C45Classifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("options", "control"),
    [
        ({}, {}),
        ({"min_samples_leaf": 0.1}, {"M": 15}),
        ({"pruning": None, "collapse": False, "laplace": True}, {"U": True, "O": True, "A": True}),
        ({"confidence": 0.01, "subtree_raising": False}, {"C": 0.01, "S": True}),
        ({"pruning": "reduced_error", "pruning_folds": 4, "random_state": 7}, {"R": True, "N": 4, "Q": 7}),
        ({"binary_splits": True, "mdl_correction": False}, {"B": True, "J": True}),
        ({"observed_thresholds": False}, {"doNotMakeSplitPointActualValue": True}),
    ],
)
def test_equals_j48(options, control):
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(d=pd.cut(X[:, 3], 4, labels=list("wxyz")))
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    model = C45Classifier(**options).fit(frame, Y)
    tree = ek.r.J48("factor(y) ~ .", frame.assign(y=Y), na_action="na.pass", control=control)
    assert model.export_text() == str(tree)
    np.testing.assert_array_equal(model.predict_proba(frame), tree.predict(type="probability"))


@pytest.mark.parametrize("unit", [1e-4, 1e-6, 1e-30, 1e-300, 1e300])
def test_the_unit_does_not_matter(unit):
    expected = C45Classifier().fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(C45Classifier().fit(X * unit, Y).predict_proba(X * unit), expected)


def test_rounding_noise_is_not_split():
    noise = np.where(Y == 0, 0.1 + 0.2, 0.3)[:, None]
    assert C45Classifier().fit(noise, Y).tree_.used_features.size == 0


def test_storage_does_not_matter():
    whole = (X * 10).round()
    frozen = np.asfortranarray(whole)
    frozen.flags.writeable = False
    forms = [frozen, whole.astype(np.float32), sparse.csr_array(whole), pd.DataFrame(whole).astype("Int64")]
    assert {C45Classifier().fit(form, Y).export_text() for form in forms} == {
        C45Classifier().fit(whole, Y).export_text()
    }


@pytest.mark.parametrize("gap", [0.0, np.nan])
def test_threads_change_nothing(gap):
    random = np.random.default_rng(0)
    wide, labels = random.normal(size=(40, 9000)), random.integers(3, size=40)
    wide[0, 0] = gap
    one, two = (C45Classifier(n_jobs=n_jobs).fit(wide, labels).export_text() for n_jobs in (1, 2))
    assert one == two


def test_a_tree_deeper_than_the_recursion_limit():
    """Runs of 25 rows alternate between the classes, and each test peels one off."""
    position = np.arange(25 * 1020.0)[:, None]
    labels = position[:, 0] // 25 % 2
    model = C45Classifier(mdl_correction=False, subtree_raising=False).fit(position, labels)
    assert "|   " * 1001 in model.export_text()
    np.testing.assert_array_equal(model.predict(position[::25]), labels[::25])


def test_categories_are_matched_by_label():
    model = C45Classifier().fit(pd.DataFrame({"colour": pd.Categorical(["blue", "red", "red"] * 4)}), [0, 1, 1] * 4)
    for column in (pd.Categorical(["red", "blue"], ["red", "unused", "blue"]), ["red", "blue"]):
        assert model.predict(pd.DataFrame({"colour": column})).tolist() == [1, 0]
    with pytest.warns(ExprkitWarning, match="'green'"):
        np.testing.assert_allclose(model.predict_proba(pd.DataFrame({"colour": ["green", None]})), [[1 / 3, 2 / 3]] * 2)


def test_fitted_state_is_plain():
    model = C45Classifier().fit(pd.DataFrame({"a": X[:, 3], "b": ["x", "y"] * 75}), Y)
    arrays = [*dataclasses.asdict(model.tree_).values(), model.classes_, model.levels_, model.n_levels_]
    assert {array.dtype.kind for array in arrays} == {"i", "f", "U"}


def test_feature_names():
    model = C45Classifier().fit(X, Y)
    assert "\nx3 <= 0.6: 0 (50.0)\n" in model.export_text()
    assert "\nwidth <= 0.6: 0 (50.0)\n" in model.export_text(["a", "b", "c", "width"])
    with pytest.raises(InputError, match="4 features"):
        model.export_text(["a"])


@pytest.mark.parametrize(
    ("options", "x", "y", "message"),
    [
        ({"confidence": 1}, X, Y, "confidence"),
        ({"min_samples_leaf": 2.5}, X, Y, "min_samples_leaf"),
        ({"pruning": "yes"}, X, Y, "pruning"),
        ({"laplace": "no"}, X, Y, "laplace"),
        ({"n_jobs": 0}, X, Y, "n_jobs"),
        ({"pruning": "reduced_error"}, X[:2], Y[:2], "fewer folds"),
        ({}, np.where(X == 3.5, -np.inf, X), Y, "row 1, column 2 is -Inf"),
        ({}, X, np.where(Y == 0, None, "a"), "missing"),
        ({}, pd.DataFrame({"day": pd.to_datetime(Y)}), Y, "'day' holds datetime"),
    ],
)
def test_bad_input(options, x, y, message):
    with pytest.raises(InputError, match=message):
        C45Classifier(**options).fit(x, y)

"""What J48 and evaluate_Weka_classifier accept and refuse."""

import inspect

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import exprkit as ek
import r_reference
from exprkit.errors import InputError
from exprkit.r._formula import parse_formula

pytestmark = pytest.mark.filterwarnings("ignore:.*row (rows_with_gaps_are_kept|text_columns_are)")


@pytest.fixture
def frame():
    values = {"a": np.arange(12.0), "b-c": np.arange(12) % 3, "id": list("uvwxyzUVWXYZ")}
    return pd.DataFrame(values).assign(y=["WT/KO"] * 6 + ["other"] * 6).set_index(np.arange(100, 112))


@pytest.mark.parametrize("name", ["J48", "evaluate_Weka_classifier"])
def test_twins_have_one_signature(name):
    assert inspect.signature(getattr(ek.r, name)) == inspect.signature(getattr(r_reference, name))


@pytest.mark.parametrize(
    ("formula", "predictors"),
    [
        ("y~.", [0, 1, 2]),
        ("y ~ id + a + a", [2, 0]),
        (" `y` ~ . - `b-c` ", [0, 2]),
        ("as.factor(y) ~ id + . - a", [2, 1]),
    ],
)
def test_formulas(formula, predictors):
    assert parse_formula(formula, ["a", "b-c", "id", "y"]).predictors == predictors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"formula": "y ~ log(a)"}, "Transformations"),
        ({"formula": "y ~ a * id"}, "interactions"),
        ({"formula": "y ~ a id"}, "Cannot read"),
        ({"formula": "~ a"}, "Cannot read"),
        ({"formula": "y ~ b"}, "no column 'b'"),
        ({"formula": "y ~ a - a"}, "leaves no column"),
        ({"formula": "a ~ ."}, r"factor\(a\)"),
        ({"data": np.zeros((3, 3))}, "DataFrame"),
        ({"subset": [0, 1]}, "True or False for each"),
        ({"subset": np.zeros(12, bool)}, "No row"),
        ({"na_action": "drop"}, "na.omit"),
        ({"options": {"instances": True}}, "'instances'"),
        ({"control": {"U": True, "C": 0.1}}, "'C' has no meaning together with 'U'"),
        ({"control": {"U": True, "S": True}}, "'S' has no meaning"),
        ({"control": {"N": 3}}, "Add 'R'"),
        ({"control": {"C": 1}}, "control 'C'"),
        ({"control": {"M": 2.5}}, "control 'M'"),
        ({"control": {"Q": "a"}}, "control 'Q'"),
        ({"control": {"U": "yes"}}, "True or False"),
        ({"control": {"Z": 1}}, "no control 'Z'"),
        ({"control": {"batch-size": 5}}, "'batch-size' is not supported"),
    ],
)
def test_refused_fits(frame, arguments, message):
    with pytest.raises(InputError, match=message):
        ek.r.J48(**{"formula": "y ~ .", "data": frame} | arguments)


def test_na_fail_names_the_rows(frame):
    frame.loc[103, "a"] = np.nan
    with pytest.raises(InputError, match="'103'"):
        ek.r.J48("y ~ .", frame, na_action="na.fail")


def test_prediction_finds_columns_by_name(frame):
    tree = ek.r.J48("y ~ . - id", frame)
    assert tree.predict(frame[["b-c", "a"]]).to_dict() == frame["y"].to_dict()
    assert tree.predict(frame[:0], type="probability").shape == (0, 2)
    assert tree.predict(frame.assign(a=None), type="probability").iloc[0].tolist() == [0.5, 0.5]
    with pytest.raises(InputError, match="no column 'a'"):
        tree.predict(frame[["b-c"]])
    with pytest.raises(InputError, match="were numeric"):
        tree.predict(frame.assign(a="text"))
    with pytest.raises(InputError, match="type must"):
        tree.predict(type="response")


def test_repeated_gene_names(frame):
    repeated = frame.set_axis(["a", "a", "id", "y"], axis=1)
    tree = ek.r.J48("y ~ . - id", repeated)
    assert list(tree.predict(repeated)) == list(frame["y"])
    with pytest.raises(InputError, match="several columns named 'a'"):
        tree.predict(repeated.iloc[:, ::-1])


def test_later_changes_to_the_data_do_not_reach_the_fit(frame):
    tree = ek.r.J48("y ~ a", frame)
    frame.loc[:, "a"] = 0.0
    assert list(tree.predictions) == list(frame["y"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"numFolds": 1}, "at least 2"),
        ({"numFolds": 13}, "fewer folds"),
        ({"cost": np.ones((3, 3))}, "2 x 2"),
        ({"normalize": True}, "cost is not given"),
        ({"newdata": pd.DataFrame({"a": [1.0], "y": ["new"]})}, "but not 'new'"),
        ({"newdata": pd.DataFrame({"a": [1.0], "y": [None]})}, "No row"),
        ({"object": "tree"}, "result of"),
    ],
)
def test_refused_evaluations(frame, arguments, message):
    with pytest.raises(InputError, match=message):
        ek.r.evaluate_Weka_classifier(**{"object": ek.r.J48("y ~ a", frame)} | arguments)


def test_plot_shows_what_the_text_says():
    frame = pd.DataFrame({"$a$": np.arange(12.0), "cls": pd.Categorical(["low one"] * 6 + ["high"] * 6)})
    ax = Figure().add_subplot()
    assert ek.r.J48("cls ~ .", frame).plot(ax=ax) is ax
    places = {text.get_text(): text.get_position() for text in ax.texts}
    assert set(places) == {"$a$", "<= 5", "> 5", "low one\n(6.0)", "high\n(6.0)"}
    assert places["low one\n(6.0)"][0] < places["<= 5"][0] < places["$a$"][0] < places["high\n(6.0)"][0]

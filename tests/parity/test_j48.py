"""J48 and its evaluation against RWeka."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import exprkit as ek
import r_reference
from exprkit.core.rng.java import JavaRandom
from r_reference._session import call
from r_reference.crosscheck.j48 import crosscheck

pytestmark = pytest.mark.filterwarnings("ignore:.*row (rows_with_gaps_are_kept|text_columns_are)")

CONTROLS = [
    {},
    {"U": True},
    {"C": 0.05},
    {"M": 5, "A": True},
    {"S": True, "C": 0.5},
    {"B": True},
    {"R": True},
    {"R": True, "N": 4, "Q": 9, "B": True, "A": True},
    {"J": True, "M": 1},
    {"O": True, "U": True, "A": True},
    {"O": True, "J": True, "B": True, "M": 1},
    {"doNotMakeSplitPointActualValue": True, "J": True},
    {"M": 0, "C": 0.4},
]


def iris():
    data = load_iris()
    frame = pd.DataFrame(data.data, columns=["Sepal.Length", "Sepal.Width", "Petal.Length", "Petal.Width"])
    return frame.assign(cls=pd.Categorical.from_codes(data.target, data.target_names))


def random_table(seed):
    """Ties, constants, duplicates, signed zeros, tiny and huge scales, unused levels, gaps and unknown classes."""
    random = np.random.default_rng(seed)
    n_rows, n_classes = int(random.choice([12, 30, 70, 160])), int(random.integers(2, 5))
    codes = random.integers(n_classes, size=n_rows)
    gap_rate = random.choice([0, 0, 0.05, 0.3])
    categorical_rate = random.choice([0, 0.4, 0.4, 1])
    columns = {}
    for number in range(random.integers(1, 8)):
        signal = random.normal(size=n_classes)[codes] * random.choice([0.3, 1, 2]) + random.normal(size=n_rows)
        gaps = random.random(n_rows) < gap_rate
        if random.random() < categorical_rate:
            n_levels = int(random.choice([2, 3, 5, 10]))
            levels = np.digitize(signal, np.sort(random.normal(size=n_levels - 1)))
            column = pd.Categorical.from_codes(np.where(gaps, -1, levels), [f"l{i}" for i in range(n_levels)])
        else:
            shapes = [signal, signal.round(), signal.round(1), signal * 1e9, (signal * 0.01).round(4), signal * 0 + 3]
            column = np.where(gaps, np.nan, shapes[random.integers(len(shapes))])
        columns[f"v{number}"] = column
        if random.random() < 0.15:
            columns[f"copy of v{number}"] = column
    if random.random() < 0.2:
        codes[random.choice(n_rows, 2)] = -1
    declared = [f"c{i}" for i in range(n_classes + (random.random() < 0.2))]
    return pd.DataFrame(columns).assign(cls=pd.Categorical.from_codes(codes, declared))


def with_more_gaps(frame, seed):
    hidden = np.random.default_rng(seed).random(frame.shape) < 0.2
    return frame.mask(hidden).drop(columns="cls")


def outcome(interface, frame, control, seed, numFolds=3):
    """Everything that can be compared, from either interface."""
    tree = interface.J48("cls ~ .", frame, control=control)
    new = with_more_gaps(frame, seed)
    # Weka's curves count a row of unknown class as a negative.
    by_class = bool(frame["cls"].notna().all())
    result = interface.evaluate_Weka_classifier(tree, numFolds=numFolds, seed=seed, complexity=True, class_=by_class)
    return {
        "text": str(tree),
        "probabilities": tree.predict(new, type="probability").to_numpy(),
        "classes": tree.predict(new).cat.codes.to_numpy(),
        "confusion": result.confusionMatrix.to_numpy(),
        "scores": np.concatenate([result.details, result.detailsComplexity]),
        "rates": result.detailsClass.to_numpy() if by_class else np.empty(0),
        "report": result.string,
    }


def assert_same(ours, theirs):
    assert ours["text"] == str(theirs["text"])
    for name in ("probabilities", "classes", "confusion"):
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)
    for name in ("scores", "rates"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-12, atol=1e-12, err_msg=name)
    assert ours["report"] == str(theirs["report"])


@pytest.mark.parametrize("seed", [1, -5, 2**31 - 1])
def test_java_generator(seed, from_r):
    bounds = [1, 2, 7, 64, 1000, 2**30 + 1, 2**31 - 1] * 20
    source = """function(seed, bounds) {
      loadNamespace("RWeka")
      random <- rJava::.jnew("java/util/Random", rJava::.jlong(seed))
      vapply(bounds, function(bound) rJava::.jcall(random, "I", "nextInt", bound), 1L)
    }"""
    random = JavaRandom(seed)
    assert [random.below(bound) for bound in bounds] == from_r(lambda: {"n": call(source, seed, bounds)})["n"].tolist()


@pytest.mark.parametrize("number", range(len(CONTROLS)))
def test_iris(number, from_r):
    case = (iris(), CONTROLS[number], 1, 10)
    assert_same(outcome(ek.r, *case), from_r(lambda: outcome(r_reference, *case)))


def test_golub(from_r):
    golub = ek.datasets.golub()
    frame = golub.to_df().assign(cls=golub.obs["group"])

    def run(interface):
        tree = interface.J48("cls ~ .", frame)
        result = interface.evaluate_Weka_classifier(tree, numFolds=10, seed=1, complexity=True)
        return {"text": str(tree), "report": result.string, "probabilities": tree.predict(type="prob").to_numpy()}

    expected = from_r(lambda: run(r_reference))
    for name, value in run(ek.r).items():
        np.testing.assert_array_equal(value, expected[name])


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.live_r] * (seed >= 26)) for seed in range(208)])
def test_random_table(seed, from_r):
    case = (random_table(seed), CONTROLS[seed % len(CONTROLS)], seed)
    expected = from_r(lambda: outcome(r_reference, *case)) if seed < 26 else outcome(r_reference, *case)
    assert_same(outcome(ek.r, *case), expected)


def test_large_table_with_gaps(from_r):
    """Large enough for the cap on the smallest branch, and for raising deep subtrees."""
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 5)).round(2)
    codes = np.digitize(x[:, 0] * x[:, 1] + x[:, 2] + random.normal(size=1500), [0])
    frame = pd.DataFrame(np.where(random.random(x.shape) < 0.05, np.nan, x), columns=list("abcde"))
    frame["cls"] = pd.Categorical.from_codes(codes, ["low", "high"])
    case = (frame, {"J": True}, 3)
    assert_same(outcome(ek.r, *case), from_r(lambda: outcome(r_reference, *case)))


def test_printed_thresholds(from_r):
    values = [
        1 / 128,
        5e-7,
        1.5e-6,
        2.5e-6,
        0.1234565,
        -1 / 128,
        -1e-8,
        -0.0,
        1.5e-4,
        1e7,
        123456789.125,
        1e15,
        2.0**70,
    ]

    def run(interface):
        frames = [pd.DataFrame({"x": [v, v, 2 * abs(v) + 1, 2 * abs(v) + 1], "y": list("aabb")}) for v in values]
        return [
            str(interface.J48("y ~ x", frame, control={"B": binary})) for frame in frames for binary in (False, True)
        ]

    assert run(ek.r) == from_r(lambda: {"texts": run(r_reference)})["texts"].tolist()


# The twin hands R only the chosen columns, so it does not meet this defect.
@pytest.mark.filterwarnings("ignore:.*row a_removed_column")
def test_help_page_workflow(from_r):
    """Fit, print, summarise, predict, and cross-validate with costs."""
    frame = iris().assign(wide=lambda d: d["Sepal.Width"] > 3, note=["x", "y", "z"] * 50)
    frame.iloc[::9, 3] = np.nan
    cost = [[1, 2, 1], [3, 0, -1.5], [1, 50, 0]]

    def run(interface):
        even = np.arange(150) % 2 == 0
        tree = interface.J48("cls ~ . - Petal.Length", frame, subset=even, na_action="na.omit", control={"M": 1})
        evaluate = interface.evaluate_Weka_classifier
        results = [
            evaluate(tree),
            evaluate(tree, frame[~even], class_=True, complexity=True),
            evaluate(tree, frame[:50], class_=True),
            evaluate(tree, frame, cost, numFolds=10, complexity=True, seed=123, class_=True),
            evaluate(tree, cost=cost, normalize=True),
        ]
        costs = [result.detailsCost["avgCost"] for result in results[3:]]
        return {"texts": [str(tree), *map(str, results)], "costs": costs, "predictions": list(tree.predictions)}

    expected = from_r(lambda: run(r_reference))
    for name, value in run(ek.r).items():
        assert value == expected[name].tolist()


def test_small_unit_gives_the_same_tree(from_r):
    small = iris()
    small.iloc[:, :4] *= 1e-6
    assert "Number of Leaves  : \t1\n" in str(from_r(lambda: {"text": str(r_reference.J48("cls ~ .", small))})["text"])
    with pytest.warns(ek.DiffersFromRWarning, match="small_unit"):
        tree = ek.r.J48("cls ~ .", small)
    assert "Petal.Width <= 0.0000006: setosa (50.0)" in str(tree)
    pd.testing.assert_frame_equal(tree.predict(type="prob"), ek.r.J48("cls ~ .", iris()).predict(type="prob"))


def test_rows_with_gaps_are_kept(from_r):
    frame = iris()
    frame.iloc[:30, 0] = np.nan
    source = "function(d) length(RWeka::J48(cls ~ ., d)$predictions)"
    assert from_r(lambda: {"rows": call(source, frame)})["rows"] == 120
    with pytest.warns(ek.DiffersFromRWarning, match="rows_with_gaps"):
        assert len(ek.r.J48("cls ~ .", frame).predictions) == 150
    assert len(ek.r.J48("cls ~ .", frame, na_action="na.pass").predictions) == 150


def test_categories_are_matched_by_label(from_r):
    frame = pd.DataFrame({"colour": pd.Categorical(["blue", "red"] * 5), "cls": pd.Categorical(["cold", "warm"] * 5)})
    new = pd.DataFrame({"colour": pd.Categorical(["blue", "red"], ["red", "blue"])})
    in_r = from_r(lambda: {"classes": list(r_reference.J48("cls ~ .", frame).predict(new))})
    assert in_r["classes"].tolist() == ["warm", "cold"]
    with pytest.warns(ek.DiffersFromRWarning, match="matched_by_label"):
        assert list(ek.r.J48("cls ~ .", frame).predict(new)) == ["cold", "warm"]


def test_unused_levels_do_not_spoil_the_evaluation(from_r):
    colour = pd.Categorical(["green", "red"] * 5, ["blue", "green", "red"])
    frame = pd.DataFrame({"colour": colour, "cls": pd.Categorical(["cold", "warm"] * 5)})

    def correct(interface):
        return interface.evaluate_Weka_classifier(interface.J48("cls ~ .", frame)).details["pctCorrect"]

    assert from_r(lambda: {"correct": correct(r_reference)})["correct"] == 50
    with pytest.warns(ek.DiffersFromRWarning, match="unused_levels"):
        assert correct(ek.r) == 100


def test_unlabelled_rows_do_not_enter_the_curves(from_r):
    frame = iris()
    frame.loc[:9, "cls"] = np.nan

    def area(interface):
        result = interface.evaluate_Weka_classifier(interface.J48("cls ~ .", frame), class_=True)
        return result.detailsClass.loc["setosa", "areaUnderROC"]

    assert from_r(lambda: {"area": area(r_reference)})["area"] == pytest.approx(1 - 5 / 110)
    with pytest.warns(ek.DiffersFromRWarning, match="unlabelled_rows"):
        assert area(ek.r) == 1


def test_text_columns_are_categories(from_r):
    frame = pd.DataFrame({"colour": ["red", "blue"] * 5, "cls": pd.Categorical(["warm", "cold"] * 5)})
    source = "function(d) tryCatch(class(RWeka::J48(cls ~ ., d))[1], error = conditionMessage)"
    assert "string attributes" in from_r(lambda: {"message": call(source, frame)})["message"][0]
    with pytest.warns(ek.DiffersFromRWarning, match="text_columns"):
        assert "colour = blue: cold (5.0)\ncolour = red: warm (5.0)" in str(ek.r.J48("cls ~ .", frame))


def test_fifty_thousand_columns(from_r):
    source = (
        "function() tryCatch(length(terms(y ~ ., data = as.data.frame(matrix(0, 2, 17000)))), error = conditionMessage)"
    )
    assert "stack overflow" in from_r(lambda: {"message": call(source)})["message"][0]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 50_000))).add_prefix("g")
    frame = pd.concat([frame, pd.Series(np.where(frame["g49999"] > 0, "up", "down"), name="cls")], axis=1)
    with pytest.warns(ek.DiffersFromRWarning, match="fifty_thousand"):
        tree = ek.r.J48("cls ~ .", frame)
    assert "\ng49999 <= " in str(tree)
    assert list(tree.predict(frame)) == list(frame["cls"])


@pytest.mark.live_r
@pytest.mark.parametrize("unit", [1, 1e-7])
def test_crosscheck(unit):
    golub = ek.datasets.golub()
    comparison = crosscheck(golub.to_df().T[:60] * unit, golub.obs["group"].array, 1)
    assert comparison.unexplained == []
    assert bool(comparison.explained) == (comparison.largest_difference > 0) == (unit < 1)


def test_a_removed_column_stays_out_of_the_folds(from_r):
    noise = np.random.default_rng(0).normal(size=60)
    frame = pd.DataFrame({"a": noise, "id": np.arange(60), "cls": pd.Categorical(np.repeat(["n", "t"], 30))})
    tree = "do.call(RWeka::J48, list(cls ~ . - id, d))"
    source = f"function(d) RWeka::evaluate_Weka_classifier({tree}, numFolds = 5, seed = 1)$details[1]"
    assert from_r(lambda: {"correct": call(source, frame)})["correct"] > 95
    with pytest.warns(ek.DiffersFromRWarning, match="a_removed_column"):
        found = ek.r.evaluate_Weka_classifier(ek.r.J48("cls ~ . - id", frame), numFolds=5, seed=1)
    assert found.details["pctCorrect"] == 50

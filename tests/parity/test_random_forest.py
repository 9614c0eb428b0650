"""randomForest against R: the same predictions to the bit, and the same stream afterwards."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
import r_reference
from exprkit.errors import InputError
from r_reference._session import call


def table(n_classes=0, levels=(), *, n=90, digits=3, seed=0):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=n)
    frame = pd.DataFrame((shared[:, None] + rng.normal(size=(n, 4))).round(digits)).add_prefix("x")
    for j, count in enumerate(levels):
        codes = (shared * count / 3 + rng.normal(size=n)).round().astype(int) % count
        frame[f"f{j}"] = pd.Categorical(codes, range(count), ordered=j == 2)
    return frame.assign(y=pd.qcut(shared, n_classes, list("abcd")[:n_classes]) if n_classes else shared.round(digits))


def numbers(series):
    return series.cat.codes if series.dtype == "category" else series


def outcome(side, frame, **options):
    stream = ek.r.set_seed(5)
    fit = side.randomForest("y ~ .", frame[15:], ntree=12, seed=stream, **options)
    found = {"oob": numbers(fit.predicted), "new": numbers(fit.predict(frame)), "times": fit.oob_times}
    found |= {"errors": fit.errors, "importance": side.importance(fit), "raw": fit.importance}
    if fit.classes:
        found |= {"votes": fit.votes, "shares": fit.predict(frame[:9], "prob")}
    return found | {"next": stream.runif(2)}


def assert_same(ours, theirs):
    for name, value in ours.items():
        rounding = 1e-9 * (name in ("errors", "importance", "raw"))
        np.testing.assert_allclose(value, theirs[name], rtol=rounding, atol=rounding / 100, err_msg=name)


CASES = {
    "regression": (table(n=300), {}),
    "regression ties": (table(digits=0, n=200), {"nodesize": 1, "mtry": 2}),
    "regression factors": (table(0, [3, 14, 4], digits=0), {"nodesize": 2, "importance": True, "nPerm": 2}),
    "regression options": (table(), {"replace": False, "maxnodes": 6, "importance": True}),
    "classes": (table(3), {"importance": True}),
    "classes ties": (table(4, digits=0), {"nodesize": 3, "classwt": [1, 2.5, 0.3, 1], "replace": False}),
    "classes factors": (table(3, [4, 12, 5]), {"classwt": [1, 1, 1], "cutoff": [0.2, 0.5, 0.3]}),
    "two classes": (table(2, [3, 13]), {"sampsize": [20, 11], "maxnodes": 7, "importance": True}),
    "text and logicals": (table().assign(t=list("bAc") * 30, z=np.arange(90) % 4 == 0), {"sampsize": 40}),
}


@pytest.mark.parametrize("case", CASES)
def test_same_as_r(case, from_r):
    frame, options = CASES[case]
    expected = from_r(lambda: outcome(r_reference, frame, **options))
    assert_same(outcome(ek.r, frame, **options), expected)


@pytest.mark.live_r
@pytest.mark.parametrize("seed", range(24))
def test_random_inputs(seed):
    rng = np.random.default_rng(seed)
    levels, n = rng.choice([2, 5, 11, 20], seed % 4), rng.choice([40, 150, 700])
    frame = table([0, 2, 3][seed % 3], levels, n=n, digits=rng.choice([0, 1, 9]), seed=seed)
    options = {"nodesize": int(rng.choice([1, 5])), "replace": seed % 5 > 0, "importance": seed % 2 > 0}
    assert_same(outcome(ek.r, frame, **options), outcome(r_reference, frame, **options))


def test_a_script_that_predicts_twice(from_r):
    script = """function(d) {
      set.seed(3); train <- sample(90, 60)
      fit <- randomForest::randomForest(y ~ ., d[train, ], ntree = 2)
      list(first = as.integer(predict(fit, d)) - 1, second = as.integer(predict(fit, d)) - 1, u = runif(1),
           confusion = fit$confusion)
    }"""
    frame, stream = table(3), ek.r.set_seed(3)
    fit = ek.r.randomForest("y ~ .", frame.iloc[stream.sample(range(90), 60)], ntree=2, seed=stream)
    ours = {"first": fit.predict(frame).cat.codes, "second": fit.predict(frame).cat.codes, "u": stream.runif(1)}
    expected = from_r(lambda: call(script, frame))
    assert_same(ours, expected)
    np.testing.assert_allclose(fit.confusion, expected["confusion"], rtol=1e-12)


@pytest.mark.parametrize("ordered", [False, True])
def test_a_forest_matches_categories_by_label(ordered, from_r):
    x = pd.DataFrame({"f": pd.Categorical(list("abc") * 20, ordered=ordered)})
    new = pd.DataFrame({"f": pd.Categorical(list("bc"), list("bc" if ordered else "bca"), ordered=ordered)})

    def predicted(side):
        return side.randomForest(x, [1.0, 2, 3] * 20, ntree=5).predict(new).round().tolist()

    assert from_r(lambda: {"y": predicted(r_reference)})["y"].tolist() != [2, 3]
    with pytest.warns(ek.DiffersFromRWarning, match="a_forest_matches_categories_by_label"):
        assert predicted(ek.r) == [2, 3]
    new = new.assign(f=new["f"].cat.remove_unused_categories())
    with pytest.warns(ek.DiffersFromRWarning, match="a_forest_matches_categories_by_label"):
        assert predicted(ek.r) == [2, 3]


def test_constant_predictors_do_not_hang():
    """R is not asked: it never returns."""
    with pytest.raises(InputError, match="predictors are constant"):
        ek.r.randomForest(np.ones((10, 2)), list("ab") * 5)


def test_the_bias_correction_is_refused(from_r):
    frame = table().assign(y=lambda frame: frame["y"] + 100)
    in_r = from_r(lambda: {"y": r_reference.randomForest("y ~ .", frame, ntree=20, corr_bias=True).predict(frame)})
    assert abs(in_r["y"].mean() - 100) > 1
    with pytest.raises(InputError, match="does not support 'corr_bias'"):
        ek.r.randomForest("y ~ .", frame, corr_bias=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": table(2).assign(x0=np.nan)}, "rows have gaps"),
        ({"data": table(2, [54])}, "at most 53 levels"),
        ({"subset": table(2)["y"] == "a"}, "a row in each"),
        ({"classwt": {"a": 1}}, "each of the classes"),
        ({"sampsize": [46, 3]}, "at most the number of rows"),
        ({"ntree": 0}, "ntree must be"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        ek.r.randomForest("y ~ .", **{"data": table(2)} | options)

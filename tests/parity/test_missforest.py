"""missForest against R with ranger: every cell must have the same bits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import exprkit as ek
import r_reference
from exprkit.errors import InputError
from exprkit.estimators import MissForestImputer
from r_reference._session import RError, call
from r_reference.crosscheck.missforest import crosscheck


def table(n_rows, n_numeric, levels=(), *, seed=0, digits=3):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(n_rows, 1))
    frame = pd.DataFrame((shared + rng.normal(size=(n_rows, n_numeric))).round(digits)).add_prefix("x")
    for j, count in enumerate(levels):
        codes = (shared[:, 0] * count / 3 + rng.normal(size=n_rows)).round().astype(int) % count
        frame[f"f{j}"] = pd.Categorical(codes, ordered=j == 2)
    return frame


def outcome(side, truth, gaps, **options):
    stream = ek.r.set_seed(7)
    found = side.missForest(truth.mask(gaps), xtrue=truth, seed=stream, **options)
    errors = pd.concat([found.OOBerror, found.error])
    fills = found.ximp.astype(float).to_numpy()[gaps]
    return {"fills": fills, "errors": errors.to_numpy(), "names": list(errors.index), "stream": stream.state[:3]}


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours.pop("errors"), theirs["errors"], rtol=1e-12)
    for name, value in ours.items():
        np.testing.assert_array_equal(value, theirs[name], err_msg=name)


CASES = {
    "defaults": (table(120, 5), {}),
    "ties": (table(300, 4, digits=0), {"ntree": 10}),
    "wide": (table(30, 130), {"ntree": 3, "maxiter": 1, "mtry": 9}),
    "options": (table(90, 6), {"ntree": 9, "mtry": 5, "nodesize": (2, 1), "decreasing": True, "variablewise": True}),
    "without replacement": (table(91, 4, [3]), {"ntree": 9, "replace": False, "maxiter": 3}),
    "sample sizes": (table(90, 2, [3]), {"ntree": 9, "sampsize": [30, 61, 47], "maxiter": 2}),
    "categories": (table(150, 2, [2, 5, 4, 11]), {"ntree": 6, "maxiter": 4}),
    "only categories": (table(80, 0, [2, 3, 4]), {"ntree": 4}),
    "class weights": (table(100, 2, [3]), {"ntree": 7, "classwt": {"f0": [0.7, 3, 1.1]}, "maxiter": 2}),
    "randomForest": (table(90, 3, [2, 5, 4]), {"ntree": 6, "backend": "randomForest", "maxnodes": 9}),
    "version 1.5": (table(90, 3, [3, 12, 4], digits=0), {"ntree": 6, "backend": "randomForest", "nodesize": (1, 5)}),
}


@pytest.mark.parametrize("case", CASES)
def test_same_as_r(case, from_r):
    truth, options = CASES[case]
    gaps = np.random.default_rng(1).random(truth.shape) < 0.12
    gaps[:, 8:] = False
    expected = from_r(lambda: outcome(r_reference, truth, gaps, **options))
    assert_same(outcome(ek.r, truth, gaps, **options), expected)


def test_more_than_32767_rows(from_r):
    truth = table(40_000, 3, digits=9)
    gaps = np.zeros(truth.shape, bool)
    gaps[::200, 0] = True
    expected = from_r(lambda: outcome(r_reference, truth, gaps, ntree=2, maxiter=1))
    assert_same(outcome(ek.r, truth, gaps, ntree=2, maxiter=1), expected)


def test_help_page_workflow(from_r):
    iris = load_iris(as_frame=True).frame.astype({"target": "category"}).set_axis(list("abcde"), axis=1)
    script = """function(iris) {
      set.seed(81)
      iris.mis <- missForest::prodNA(iris, noNA = 0.2)
      imp <- missForest::missForest(iris.mis, xtrue = iris)
      list(ximp = data.matrix(imp$ximp), errors = c(imp$OOBerror, imp$error,
           missForest::mixError(imp$ximp, iris.mis, iris), missForest::nrmse(imp$ximp[1:4], iris.mis[1:4], iris[1:4])),
           again = is.na(missForest::prodNA(iris, noNA = 0.05)))
    }"""
    expected = from_r(lambda: call(script, iris))
    stream = ek.r.set_seed(81)
    holey = ek.r.prodNA(iris, noNA=0.2, seed=stream)
    imp = ek.r.missForest(holey, xtrue=iris, seed=stream)
    numeric = [frame.iloc[:, :4] for frame in (imp.ximp, holey, iris)]
    errors = [*imp.OOBerror, *imp.error, *ek.r.mixError(imp.ximp, holey, iris), ek.r.nrmse(*numeric)]
    ximp = imp.ximp.assign(e=imp.ximp["e"].cat.codes + 1)
    assert_same({"ximp": ximp, "errors": errors, "again": ek.r.prodNA(iris, 0.05, seed=stream).isna()}, expected)


def test_an_empty_column_does_not_vanish(from_r):
    x = ek.r.prodNA(table(40, 4).to_numpy())
    x[:, 1] = np.nan
    in_r = from_r(lambda: {"ximp": r_reference.missForest(x, ntree=5, seed=1).ximp})["ximp"]
    assert in_r.shape == (40, 3)
    with pytest.raises(InputError, match="no value at all: '2'"):
        ek.r.missForest(x)
    with pytest.warns(ek.ExprkitWarning, match="fills are invented: '2'"):
        filled = MissForestImputer(ntree=5, rows="samples", random_state=1).fit_transform(x)
    np.testing.assert_array_equal(filled[:, [0, 2, 3]], in_r)


def test_a_larger_leaf_for_classes_keeps_the_best_cut(from_r):
    """One tree on 100 rows, with room for one cut. A gap between each two rows shows where the cut is."""
    labels = np.random.default_rng(3).random(100) < np.linspace(0.15, 0.85, 100)
    truth = pd.DataFrame({"x": np.arange(200.0), "y": pd.Categorical(labels.repeat(2))})
    gaps = np.zeros(truth.shape, bool)
    gaps[1::2, 1] = True
    options = {"nodesize": (5, 35), "maxiter": 1, "ntree": 1, "replace": False, "sampsize": [200, 100]}
    best = min(range(35, 66), key=lambda cut: cut * labels[:cut].var() + (100 - cut) * labels[cut:].var())
    in_r = from_r(lambda: outcome(r_reference, truth, gaps, **options))
    with pytest.warns(ek.DiffersFromRWarning, match="a_larger_leaf_for_classes"):
        assert outcome(ek.r, truth, gaps, **options)["fills"].argmax() == best != in_r["fills"].argmax()


def test_a_tiny_unit_changes_nothing(from_r):
    x, unit = ek.r.prodNA(table(60, 3).to_numpy()), 2.0**-600

    def run():
        try:
            return {"outcome": str(r_reference.missForest(x * unit, ntree=5).ximp / unit)}
        except RError as error:
            return {"outcome": str(error)}

    assert "missing value where TRUE/FALSE needed" in str(from_r(run)["outcome"])
    with pytest.warns(ek.DiffersFromRWarning, match="a_tiny_unit"):
        tiny = ek.r.missForest(x * unit, ntree=5)
    np.testing.assert_array_equal(tiny.ximp / unit, ek.r.missForest(x, ntree=5).ximp)


@pytest.mark.live_r
@pytest.mark.parametrize("seed", range(30))
def test_random_inputs(seed):
    rng = np.random.default_rng(seed)
    levels = rng.choice([2, 3, 7], seed % 3)
    truth = table(rng.choice([8, 40, 150]), rng.integers(2, 7), levels, seed=seed, digits=rng.choice([0, 1, 12]))
    truth["x0"] = [truth["x0"], truth["x1"], 3.0, truth["x0"] * 1e12, truth["x0"] * 1e-12][seed % 5]
    truth = truth.iloc[rng.integers(len(truth), size=len(truth))].reset_index(drop=True)
    gaps = rng.random(truth.shape) < rng.choice([0.15, 0.4])
    gaps[:2] = [[False], [True]]
    options = {"ntree": 4, "maxiter": 4, "replace": seed % 4 > 0}
    assert_same(outcome(ek.r, truth, gaps, **options), outcome(r_reference, truth, gaps, **options))


@pytest.mark.live_r
def test_the_twins_of_the_small_functions():
    truth = table(30, 2, [3])
    holey = ek.r.prodNA(truth, 0.3, seed=2)
    pd.testing.assert_frame_equal(holey, r_reference.prodNA(truth, 0.3, seed=2))
    frames = (holey.fillna(truth.iloc[0]), holey, truth)
    pd.testing.assert_series_equal(ek.r.mixError(*frames), r_reference.mixError(*frames))
    numeric = [frame.iloc[:, :2] for frame in frames]
    assert ek.r.nrmse(*numeric) == pytest.approx(r_reference.nrmse(*numeric), rel=1e-12)


@pytest.mark.live_r
def test_crosscheck():
    found = crosscheck(ek.r.prodNA(table(40, 3)), None, 1)
    assert (found.compared, found.largest_difference, found.unexplained) == (12, 0, [])

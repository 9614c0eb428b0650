"""mice against R: pmm and sample exactly, the other methods within 1e-9 of a column's standard deviation."""

import dataclasses
import warnings

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
import r_reference
from exprkit.core.impute.mice import matching
from exprkit.core.impute.mice.plan import METHODS
from r_reference._session import RError, call
from r_reference.crosscheck import mice as checked


def matrix(n_rows=50, n_columns=6, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n_rows, 2)) @ rng.uniform(0.5, 1.5, size=(2, n_columns))
    return (3 + signal + rng.normal(size=signal.shape) / 2).round(6)


def holey(truth, rate=0.15):
    return np.where(np.random.default_rng(1).random(truth.shape) < rate, np.nan, truth)


def with_column(truth, column):
    return np.column_stack([truth[:, :-1], column])


def outcome(side, x, **options):
    stream = ek.r.set_seed(3)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ek.DiffersFromRWarning)
            found = side.mice(x, seed=stream, **{"m": 2, "maxit": 2} | options)
    except RError as error:
        return {"error": str(error)}
    events = found.loggedEvents[~found.loggedEvents["out"].astype(str).str.contains("ridge")]
    return {
        "fills": np.vstack(list(found.imp.values())),
        "traces": np.array([found.chainMean, found.chainVar]),
        "events": str(events.to_numpy().tolist()),
        "predictors": found.predictorMatrix.to_numpy(),
        "stream": stream.state[:3],
        "notices": [row for warning in caught for row in warning.message.rows],
    }


def assert_same(x, ours, theirs, *, exact, holes=False):
    deviations = np.nanstd(x, axis=0)
    compared = ~np.isnan(theirs["fills"]) if holes else ...
    tolerance = 0 if exact else 1e-9 * deviations[deviations > 0].min()
    np.testing.assert_allclose(ours["fills"][compared], theirs["fills"][compared], rtol=0, atol=tolerance)
    np.testing.assert_allclose(ours["traces"], theirs["traces"], rtol=1e-8, atol=1e-20)
    for name in ("events", "predictors", "stream"):
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)


TRUTH = matrix()
X = holey(TRUTH)
NOISE = np.random.default_rng(2).normal(size=TRUTH.shape)
DEPENDENT = np.column_stack([X[:, :2], TRUTH[:, 2:], TRUTH[:, 2:4].sum(axis=1), TRUTH[:, 3:].sum(axis=1)])
DEPENDENT[:, -2:] += NOISE[:, :2] * [0.01, 0.03]
REPLICATES = holey(with_column(TRUTH, TRUTH[:, 0] + NOISE[:, 0] / 10))
OUTLIER = X.copy()
OUTLIER[np.isnan(X[:, 0]).argmax(), 1] = 1e4
CASES = {
    **{method: (X, {"method": method}) for method in METHODS},
    "defaults": (X, {"m": 5, "maxit": 5}),
    "ties": (X.round(), {}),
    "matchtype 0": (X.round(), {"matchtype": 0, "donors": 1}),
    "matchtype 2": (X, {"matchtype": 2, "donors": 100}),
    "by column": (X, {"method": ["norm", "pmm", "mean", "sample", "norm.boot", "norm.nob"]}),
    "predictors": (X, {"method": "norm", "predictorMatrix": NOISE[:6] > 0.5}),
    "no predictors": (X, {"predictorMatrix": np.eye(6, k=1)}),
    "where": (X, {"method": "norm", "where": np.isnan(X) | (NOISE > 1.5)}),
    "ignore": (X, {"ignore": NOISE[:, 0] > 0.5}),
    "start": (X, {"data_init": TRUTH}),
    "no iteration": (X, {"maxit": 0}),
    "arabic": (X, {"visitSequence": "arabic"}),
    "monotone once": (X, {"visitSequence": "monotone", "maxit": 1}),
    "revmonotone": (X, {"visitSequence": "revmonotone"}),
    "visited twice": (X, {"visitSequence": ["V3", "V1", "V3", "V2", "V4", "V5", "V6"]}),
    "ridge": (X, {"method": "norm", "ls_meth": "ridge", "ridge": 0.01}),
    "nearly singular": (X + 1e5, {"method": "norm"}),
    "replicates": (REPLICATES, {"method": "norm"}),
    "replicates kept": (REPLICATES, {"method": "norm", "maxcor": 0.9999}),
    "dependent predictors": (DEPENDENT, {"method": "norm"}),
    "an outlier in a left out row": (OUTLIER, {"method": "norm"}),
}


@pytest.fixture
def ties_as_in_r(monkeypatch):
    """Without the second draw among tied donors, all that is left must be R's."""
    monkeypatch.setattr(matching, "_spread_over_ties", lambda *_: False)


@pytest.mark.parametrize("case", CASES)
def test_same_as_r(case, from_r, request):
    if case in ("matchtype 0", "no predictors", "monotone once"):
        request.getfixturevalue("ties_as_in_r")
    x, options = CASES[case]
    expected = from_r(lambda: outcome(r_reference, x, **options))
    ours = outcome(ek.r, x, **options)
    assert_same(x, ours, expected, exact=options.get("method", "pmm") in ("pmm", "sample"))
    assert ours["notices"] == []


def test_tied_donors_are_all_used(from_r):
    sex = np.arange(1000) % 2
    y = 10 + sex + np.random.default_rng(0).normal(size=1000)
    x = np.column_stack([np.where(np.arange(1000) < 300, np.nan, y), sex])

    def figures(side):
        found = outcome(side, x, m=20, maxit=1)
        sets = np.vstack([found["fills"], np.tile(y[300:, None], 20)])
        men, women = sets[sex == 1], sets[sex == 0]
        pooled = ek.r.pool_scalar(men.mean(0) - women.mean(0), (men.var(0) + women.var(0)) / 499)
        distinct = np.unique(found["fills"][:, 0]).size
        return {"distinct": distinct, "error": pooled.t**0.5, "stream": found["stream"], "notices": found["notices"]}

    in_r, ours = from_r(lambda: figures(r_reference)), figures(ek.r)
    assert in_r["distinct"] == 10
    assert in_r["error"] > 0.15
    assert ours["distinct"] > 220
    assert ours["error"] == pytest.approx(0.075, abs=0.01)
    assert ours["notices"] == ["tied_donors_are_all_used"]
    np.testing.assert_array_equal(ours["stream"], in_r["stream"])


def test_only_recipients_that_share_many_tied_donors_draw_again():
    scores = np.repeat([0.0, 10, 20], [5, 40, 40])
    wanted = np.repeat([0.0, 10, 20], [30, 1, 30])
    ours, widened = matching.match_donors(ek.r.set_seed(1).state, scores, wanted, 5)
    without_the_last, unchanged = matching.match_donors(ek.r.set_seed(1).state, scores, wanted[:31], 5)
    assert (widened, unchanged) == (True, False)
    np.testing.assert_array_equal(ours[:31], without_the_last)
    np.testing.assert_array_equal(scores[ours], wanted)


def test_exactly_dependent_columns(from_r):
    x = with_column(TRUTH.round(1), TRUTH.round(1)[:, :2].sum(axis=1))
    x[:15, -1] = np.nan
    in_r, ours = from_r(lambda: outcome(r_reference, x)), outcome(ek.r, x)
    assert "exactly_dependent_columns" in ours["notices"]
    truth = x[:15, :2].sum(axis=1, keepdims=True)
    assert np.abs(ours["fills"] - truth).mean() == pytest.approx(np.abs(in_r["fills"] - truth).mean(), rel=0.2)


@pytest.mark.parametrize("kind", ["collinear", "constant"])
def test_columns_set_aside_have_no_holes(kind, from_r):
    truth = with_column(TRUTH, 2 * TRUTH[:, 0] if kind == "collinear" else np.full(50, 7.0))
    x = holey(truth)
    x[:8, -1] = np.nan
    in_r, ours = from_r(lambda: outcome(r_reference, x, method="norm")), outcome(ek.r, x, method="norm")
    gaps = np.isnan(x[:, -1])
    assert np.isnan(in_r["fills"][-gaps.sum() :]).all()
    assert_same(x, ours, in_r, exact=False, holes=True)
    twin_seen = ~np.isnan(x[gaps, 0])
    np.testing.assert_allclose(ours["fills"][-gaps.sum() :, 0][twin_seen], truth[gaps, -1][twin_seen], atol=1e-9)
    assert not np.isnan(ours["fills"]).any()
    assert ours["notices"] == ["columns_set_aside_have_no_holes"]


def test_a_skipped_predictor_leaves_no_holes_elsewhere(from_r):
    options = {"method": ["pmm"] * 5 + [""]}
    in_r, ours = from_r(lambda: outcome(r_reference, X, **options)), outcome(ek.r, X, **options)
    others = slice(-np.isnan(X[:, -1]).sum())
    assert np.isnan(in_r["fills"][others]).any()
    assert not np.isnan(ours["fills"][others]).any()
    assert_same(X, ours, in_r, exact=True, holes=True)
    assert ours["notices"] == ["a_skipped_predictor_leaves_no_holes_elsewhere"]


def error(fills, x, truth):
    return np.sqrt(np.mean((fills.mean(axis=1) - truth.T[np.isnan(x.T)]) ** 2)) / truth.std()


def test_a_small_unit_keeps_the_model(from_r):
    in_r = from_r(lambda: outcome(r_reference, X / 1000, method="norm.predict"))
    ours = outcome(ek.r, X / 1000, method="norm.predict")
    assert ours["notices"] == ["a_small_unit_keeps_the_model"]
    assert error(in_r["fills"] * 1000, X, TRUTH) > 0.9 > 0.5 > error(ours["fills"] * 1000, X, TRUTH)
    np.testing.assert_allclose(ours["fills"] * 1000, outcome(ek.r, X, method="norm.predict")["fills"], rtol=1e-9)


STOPPING = {
    "large offset": (TRUTH + 1e8, "singular"),
    "large unit": (TRUTH * 1e12, "singular"),
    "two collinear columns": (TRUTH[:, [0, 0]], "No predictors were left"),
}


@pytest.mark.parametrize("case", STOPPING)
def test_a_result_where_r_stops(case, from_r):
    truth, message = STOPPING[case]
    x = holey(truth)
    assert message in str(from_r(lambda: outcome(r_reference, x))["error"])
    ours = outcome(ek.r, x, m=10)
    assert error(ours["fills"], x, truth) < 0.9
    assert "a_result_where_r_stops" in ours["notices"]


def test_more_predictors_than_rows(from_r):
    truth = matrix(10, 30)
    x, options = holey(truth), {"method": "norm", "m": 1, "maxit": 1}
    in_r = from_r(lambda: outcome(r_reference, x, **options))
    true = truth.T[np.isnan(x.T)]
    r_error = np.nanstd(in_r["fills"][:, 0] - true) / truth.std()
    assert r_error > 3 * error(outcome(ek.r, x, **options)["fills"], x, truth)
    assert error(outcome(ek.r, x, method="norm", m=5, maxit=5)["fills"], x, truth) < 0.7
    assert "more_predictors_than_rows" in outcome(ek.r, x, **options)["notices"]


def test_bootstrap_without_predictors(from_r):
    options = {"method": "norm.boot", "predictorMatrix": np.eye(6, k=1)}
    assert "error" in from_r(lambda: outcome(r_reference, X, **options))
    ours = outcome(ek.r, X, **options)
    assert np.isfinite(ours["fills"]).all()
    assert ours["notices"] == ["bootstrap_without_predictors"]


def test_help_page_workflow(from_r):
    script = """function(x) {
      set.seed(123)
      imp <- mice::mice(as.data.frame(x), printFlag = FALSE)
      again <- mice::mice(as.data.frame(x), method = "norm", m = 2, maxit = 1, printFlag = FALSE)
      pooled <- mice::pool(with(imp, lm(V1 ~ V2 + V5)))
      list(first = as.matrix(mice::complete(imp)), long = as.matrix(mice::complete(again, "long")),
           pooled = as.matrix(pooled$pooled[-1]), summary = as.matrix(summary(pooled, conf.int = TRUE)[2:8]))
    }"""
    expected = from_r(lambda: call(script, X))
    stream = ek.r.set_seed(123)
    imp = ek.r.mice(X, seed=stream)
    again = ek.r.mice(X, method="norm", m=2, maxit=1, seed=stream)
    pooled = ek.r.pool(ek.r.with_lm(imp, "V1 ~ V2 + V5"))
    np.testing.assert_array_equal(ek.r.complete(imp), expected["first"])
    np.testing.assert_allclose(ek.r.complete(again, "long").iloc[:, :-1], expected["long"][:, :-1], rtol=1e-10)
    np.testing.assert_allclose(pooled.pooled.iloc[:, 1:], expected["pooled"], rtol=1e-9)
    np.testing.assert_allclose(pooled.summary(conf_int=True).iloc[:, 1:], expected["summary"], rtol=1e-9)


def test_pool_scalar(from_r):
    calls = [([1, 2, 4], 20, "rubin1987"), ([1, 1, 1], 20, "rubin1987"), ([1, 2, 4], np.inf, "rubin1987")]
    calls += [([1, 1, 1], np.inf, "rubin1987"), ([1, 2, 4], 20, "reiter2003")]

    def figures(side):
        return [dataclasses.astuple(side.pool_scalar(q, [1, 1, 2], n, 2, rule))[3:] for q, n, rule in calls]

    np.testing.assert_allclose(figures(ek.r), from_r(lambda: {"figures": figures(r_reference)})["figures"], rtol=1e-12)


@pytest.mark.live_r
def test_the_twins_of_complete_and_pool():
    imp = ek.r.mice(pd.DataFrame(X, [f"g{i}" for i in range(50)], ["a", "b/c", "01005", "d", "e", "f"]), m=3)
    for action, options in [(2, {}), (0, {}), ([3, 1], {}), ("long", {"order": "first"}), ("long", {"include": True})]:
        ours, theirs = (side.complete(imp, action, **options) for side in (ek.r, r_reference))
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, check_column_type=False)
    for action in ("stacked", "broad", "repeated"):
        pd.testing.assert_frame_equal(ek.r.complete(imp, action), r_reference.complete(imp, action))
    assert list(ek.r.complete(imp, "all", include=True)) == list(r_reference.complete(imp, "all", include=True))
    for rule in ("rubin1987", "reiter2003"):
        ours, theirs = (side.pool(side.with_lm(imp, "a ~ . - `b/c`"), rule=rule) for side in (ek.r, r_reference))
        pd.testing.assert_frame_equal(ours.pooled, theirs.pooled, rtol=1e-9, check_dtype=False)


@pytest.mark.live_r
@pytest.mark.parametrize("seed", range(42))
def test_random_inputs(seed, ties_as_in_r):
    rng = np.random.default_rng(seed)
    truth = matrix(rng.choice([24, 64, 200]), rng.integers(4, 8), seed).round(rng.choice([0, 1, 6]))
    truth[:, 0] = [truth[:, 0], truth[:, 1], 3, truth[:, 0] * 1e5, truth[:, 0] + 1e3, -truth[:, 1]][seed % 6]
    truth[-8:] = truth[:8]
    x = np.where(rng.random(truth.shape) < 0.15, np.nan, truth)
    x[3] = np.nan
    method = METHODS[seed % 7]
    with checked.without_blas_products():
        ours, theirs = (outcome(side, x, method=method) for side in (ek.r, r_reference))
    sizes = np.repeat(np.nanstd(x, axis=0).clip(1e-3), np.isnan(x).sum(axis=0))[:, None]
    difference = np.abs(ours["fills"] - theirs["fills"]) / sizes
    assert np.nanmax(difference) <= (0 if method in ("pmm", "sample") else 1e-9)
    assert not np.isnan(ours["fills"]).any()
    np.testing.assert_array_equal(ours["stream"], theirs["stream"])


@pytest.mark.live_r
@pytest.mark.parametrize(
    ("x", "causes"),
    [
        (X[:, :3], set()),
        (holey(TRUTH[:, [0, 1, 1]]), {checked.HOLES}),
        (np.column_stack([X[:, 0], np.arange(50) % 2]), {checked.FEW_DONORS}),
        (X[:, :3] / 1000, {checked.SMALL_UNIT}),
        (X[:, :3] + 1e9, {checked.STOPS}),
    ],
)
def test_crosscheck(x, causes):
    found = checked.crosscheck(pd.DataFrame(x), None, 1)
    assert (set(found.explained), found.unexplained) == (causes, [])

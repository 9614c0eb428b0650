"""mice on factors, ordered factors and truth values, and by trees: every cell is R's."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
import r_reference
from r_reference._session import RError, call
from tests.parity.mice_cases import assert_same, in_r, mixed_table, run

TABLE = mixed_table()
LONE_GAPS = mixed_table(rate=0).mask(np.eye(80, 6, k=1, dtype=bool))
UNUSED = TABLE.assign(site=TABLE["site"].cat.add_categories("moon"), stage=TABLE["stage"].cat.add_categories("over"))
CASES = {
    "defaults": (TABLE, {"m": 5, "maxit": 5}),
    "pmm": (TABLE, {"method": "pmm"}),
    "pmm on the numbers of the levels": (TABLE, {"method": "pmm", "quantify": False}),
    "sample": (TABLE, {"method": "sample"}),
    "polr for all": (TABLE, {"method": {"sex": "polr", "site": "polr"}}),
    "polyreg for all": (TABLE, {"method": {"sex": "polyreg", "stage": "polyreg"}}),
    "logreg on 0 and 1": (TABLE.astype({"smokes": float}), {"method": {"smokes": "logreg"}}),
    "ignore": (TABLE, {"ignore": np.arange(80) % 4 == 0}),
    "where": (TABLE, {"where": TABLE.isna() | (np.arange(80) % 9 == 0)[:, None]}),
    "start": (TABLE, {"data_init": mixed_table(rate=0)}),
    "text": (TABLE.assign(name=[f"s{i}" for i in range(80)]), {}),
    "one gap in a column": (LONE_GAPS, {"m": 10}),
    "unused levels": (UNUSED, {}),
    "no predictors": (TABLE, {"predictorMatrix": np.outer([0, 0, 1, 0, 1, 0], np.ones(6))}),
    "badly scaled": (TABLE.assign(age=TABLE["age"] * 100, bmi=TABLE["bmi"] / 200), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_same_as_r(case, from_r):
    table, options = CASES[case]
    assert_same(run(ek.r, table, **options), from_r(lambda: in_r(table, **options)))


UNORDERED = mixed_table(150).assign(stage=lambda table: table["stage"].cat.as_unordered())
TREES = {
    "rf": (UNORDERED, {"method": "rf", "ntree": 4}),
    "cart for numbers": (UNORDERED, {"method": {"bmi": "cart"}, "minbucket": 8, "cp": 0.01}),
    "cart for classes": (UNORDERED, {"method": {"site": "cart", "stage": "cart"}, "minbucket": 12}),
    "cart without predictors": (UNORDERED, {"method": "cart", "predictorMatrix": np.eye(6, k=-5)}),
}


@pytest.mark.parametrize("case", TREES)
def test_trees_are_the_same_as_r(case, from_r):
    table, options = TREES[case]
    assert_same(run(ek.r, table, **options), from_r(lambda: in_r(table, **options)))


@pytest.mark.parametrize("method", ["cart", "rf"])
def test_rounding_chooses_no_split(method, from_r):
    table, gaps = mixed_table(400), mixed_table(400)["bmi"].isna()
    options = {"method": ["", "sample", method, "sample", "sample", "sample"], "m": 5, "maxit": 1}
    theirs = from_r(lambda: in_r(table, **options))
    with pytest.warns(ek.DiffersFromRWarning, match="rounding_chooses_no_split"):
        ours = run(ek.r, table, **options)
    truth, first = mixed_table(400, rate=0)["bmi"][gaps].to_numpy()[:, None], table["sex"].isna().sum()
    our_error, their_error = (np.abs(side["fills"][first:][: len(truth)] - truth).mean() for side in (ours, theirs))
    assert our_error == pytest.approx(their_error, rel=0.15)


def test_an_ordered_factor_without_predictors(from_r):
    options = {"predictorMatrix": np.outer([0, 1, 1, 1, 0, 1], np.ones(6))}

    def stops():
        with pytest.raises(RError) as error:
            in_r(TABLE, **options)
        return {"error": str(error.value)}

    assert str(from_r(stops)["error"])
    with pytest.warns(ek.DiffersFromRWarning, match="'stage'.*a_result_where_r_stops"):
        fills = ek.r.mice(TABLE, m=20, maxit=1, **options).imp["stage"]
    shares = pd.Series(fills.to_numpy().ravel()).value_counts(normalize=True)
    np.testing.assert_allclose(shares, 0.25, atol=0.1)


def test_matching_a_factor_on_few_predictors(from_r):
    table = mixed_table(400)[["age", "bmi", "stage"]]
    theirs = from_r(lambda: in_r(table, method="pmm", m=5))
    with pytest.warns(ek.DiffersFromRWarning, match="matching_a_factor_on_few_predictors"):
        ours = run(ek.r, table, method="pmm", m=5)
    gaps = table["stage"].isna()
    truth = mixed_table(400, rate=0)["stage"].cat.codes[gaps].to_numpy()[:, None]
    our_error, their_error = (np.abs(side["fills"][-gaps.sum() :] - truth).mean() for side in (ours, theirs))
    assert our_error == pytest.approx(their_error, rel=0.15)
    np.testing.assert_array_equal(ours["stream"], theirs["stream"])


@pytest.mark.live_r
@pytest.mark.parametrize(("name", "options"), [("nhanes2", {"m": 5, "maxit": 5}), ("boys", {})])
def test_the_tables_of_mice(name, options):
    table = call(f"function() mice::{name}")
    assert_same(run(ek.r, table, **options), in_r(table, **options))


@pytest.mark.live_r
@pytest.mark.parametrize("seed", range(1, 6))
def test_random_tables(seed):
    table = mixed_table(40 * seed, seed, rate=0.05 * seed)
    assert_same(run(ek.r, table, seed), in_r(table, seed))


@pytest.mark.live_r
def test_the_twin_of_complete():
    imp = ek.r.mice(TABLE, m=2, maxit=1)
    pd.testing.assert_frame_equal(ek.r.complete(imp, 2), r_reference.complete(imp, 2), check_categorical=False)

"""Passive imputation, formulas and blocks, and the functions around mice, against R."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
import r_reference
from tests.parity.mice_cases import assert_same, figures, in_r, mixed_table, run

TABLE = mixed_table()
DERIVED = pd.concat([(TABLE["bmi"] ** 2 / TABLE["age"]).rename("ratio"), TABLE], axis=1)
PASSIVE = {"ratio": "~I(bmi^2 / age)"}
BLOCKS = {"body": ["smokes", "bmi"], "where": ["site"], "rest": ["sex", "stage"]}
CASES = {
    "passive": (DERIVED, {"method": PASSIVE}),
    "passive in its turn": (DERIVED, {"method": PASSIVE, "visitSequence": "roman"}),
    "passive without values": (DERIVED.assign(ratio=np.nan), {"method": PASSIVE}),
    "formulas": (TABLE, {"formulas": ["sex ~ bmi", "bmi ~ age:sex + I(age^2) + sex + site", "site ~ log(age) + bmi"]}),
    "a dot": (TABLE, {"formulas": [f"{name} ~ ." for name in TABLE.columns[::-1]]}),
    "a formula for two": (TABLE, {"formulas": ["bmi + sex ~ age"]}),
    "blocks": (TABLE, {"blocks": BLOCKS}),
    "blocks without names": (
        TABLE,
        {"blocks": [["sex", "smokes"], "bmi", ["stage", "site"]], "visitSequence": "monotone"},
    ),
    "by block": (
        TABLE,
        {
            "blocks": BLOCKS,
            "method": ["pmm", "polyreg", "sample"],
            "visitSequence": ["where", "rest", "body"],
            "predictorMatrix": pd.DataFrame(1 - np.eye(3, 6, k=3), list(BLOCKS), TABLE.columns),
        },
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_same_as_r(case, from_r):
    table, options = CASES[case]
    assert_same(run(ek.r, table, **options), from_r(lambda: in_r(table, **options)))


def test_a_predictor_without_a_formula(from_r):
    theirs = from_r(lambda: in_r(TABLE, formulas=["bmi ~ age + sex"]))["fills"]
    with pytest.warns(ek.DiffersFromRWarning, match="a_skipped_predictor_leaves_no_holes_elsewhere"):
        imp = ek.r.mice(TABLE, m=2, maxit=2, formulas=["bmi ~ age + sex"], seed=3)
    assert np.isnan(theirs).any()
    assert imp.imp["bmi"].notna().all(axis=None)
    np.testing.assert_array_equal(imp.imp["bmi"].mask(np.isnan(theirs)), theirs)


def test_going_on_from_long_data(from_r):
    long = ek.r.complete(ek.r.mice(TABLE, m=2, maxit=1), "long", include=True)

    def go_on(side):
        imp = side.mice_mids(side.as_mids(long, seed=5), maxit=2, donors=3)
        return figures(imp, imp.lastSeedValue)

    assert_same(go_on(ek.r), from_r(lambda: go_on(r_reference)))


def test_quickpred_and_md_pattern(from_r):
    table = TABLE.assign(name=[f"s{i % 7}" for i in range(80)])
    calls = [{}, {"mincor": 0.4, "minpuc": 0.85}, {"mincor": np.arange(7) / 10, "method": "spearman"}]
    calls += [{"include": "name", "exclude": ["age", "name"], "method": "kendall"}]

    def tables(side):
        pattern = side.md_pattern(table)
        found = {"pattern": pattern.to_numpy(), "rows": list(pattern.index), "columns": list(pattern.columns)}
        return found | {"predictors": np.array([side.quickpred(table, **options) for options in calls])}

    theirs = from_r(lambda: tables(r_reference))
    for name, ours in tables(ek.r).items():
        np.testing.assert_array_equal(ours, theirs[name], err_msg=name)

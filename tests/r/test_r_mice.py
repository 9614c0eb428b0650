"""mice, complete and pool, as a user calls them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import exprkit as ek
from exprkit.core.impute.mice.plan import METHODS
from exprkit.errors import InputError
from tests.parity.mice_cases import mixed_table

departing = pytest.mark.filterwarnings("ignore::exprkit.errors.DiffersFromRWarning")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 1)) + rng.normal(size=(60, 3)) / 2
    return ek.r.prodNA(pd.DataFrame(values, [f"r{i}" for i in range(60)], ["y", "a", "b"]), 0.15)


def test_complete_in_each_shape(data):
    imp = ek.r.mice(data, m=2, method={"y": "norm"})
    assert imp.method.tolist() == ["norm", "pmm", "pmm"]
    second = ek.r.complete(imp, 2)
    pd.testing.assert_frame_equal(second.mask(data.isna()), data)
    pd.testing.assert_frame_equal(ek.r.complete(imp, 0), data)
    np.testing.assert_array_equal(second["y"][data["y"].isna()], imp.imp["y"][2])
    assert list(ek.r.complete(imp, [2], include=True, mild=True)) == [0, 2]
    assert ek.r.complete(imp, "long").iloc[-1].tolist() == [*second.iloc[-1], 2, "r59"]
    assert list(ek.r.complete(imp, "repeated")) == ["y.1", "y.2", "a.1", "a.2", "b.1", "b.2"]
    with pytest.raises(InputError, match="between 0 and m = 2"):
        ek.r.complete(imp, 3)


def test_a_labelled_predictor_matrix_is_matched_by_name(data):
    matrix = pd.DataFrame([[0, 1, 0], [0, 0, 1], [0, 1, 0]], data.columns, data.columns)
    assert ek.r.mice(data, predictorMatrix=matrix.iloc[::-1, [1, 2, 0]]).predictorMatrix.eq(matrix).all(axis=None)


@departing
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(2, 1), (2, 2), (3, 2), (4, 4), (5, 4), (6, 20)])
def test_no_holes_in_tiny_inputs(shape, method):
    x = np.random.default_rng(0).normal(size=shape)
    x[np.arange(shape[1]) % shape[0], np.arange(shape[1])] = np.nan
    assert np.isfinite(ek.r.complete(ek.r.mice(x, m=2, maxit=2, method=method), "stacked")).all(axis=None)


@departing
def test_more_variables_than_rows_records_the_ridge():
    rng = np.random.default_rng(0)
    truth = 3 * rng.normal(size=(10, 1)) + rng.normal(size=(10, 50))
    x = ek.r.prodNA(truth)
    imp = ek.r.mice(x, m=10, maxit=3, method="norm")
    sets = np.array(list(ek.r.complete(imp, "all").values()))[:, np.isnan(x)]
    misses = sets.mean(axis=0) - truth[np.isnan(x)]
    assert misses.std() < 1.6
    assert 0.6 < misses.std() / sets.std(axis=0, ddof=1).mean() < 1.6
    assert imp.loggedEvents["out"].str.contains("Bayesian ridge with penalty").any()


@departing
@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e200])
def test_the_unit_does_not_matter(data, unit):
    scaled, plain = (ek.r.complete(ek.r.mice(x, m=1, method="norm")) for x in (data * unit, data))
    np.testing.assert_allclose(scaled / unit, plain, rtol=1e-8)


def test_pool_takes_statsmodels_fits_and_pairs(data):
    imp = ek.r.mice(data)
    own = ek.r.pool(ek.r.with_lm(imp, "y ~ .")).pooled.drop(columns="term")
    fits = [smf.ols("y ~ a + b", one).fit() for one in ek.r.complete(imp, "all").values()]
    pd.testing.assert_frame_equal(ek.r.pool(fits).pooled.drop(columns="term"), own)
    pairs = [(fit.params[:: (-1) ** i], fit.bse**2) for i, fit in enumerate(fits)]
    pd.testing.assert_frame_equal(ek.r.pool(pairs, dfcom=57).pooled.drop(columns="term"), own)


def test_rubins_rules_by_hand():
    row = ek.r.pool([(1, 2), (2, 2), (3, 2)]).pooled.iloc[0]
    assert row[["estimate", "ubar", "b", "t", "lambda", "df"]].tolist() == pytest.approx([2, 2, 1, 10 / 3, 0.4, 12.5])


def test_pooled_intervals_cover_the_slope():
    rng, covered = np.random.default_rng(0), 0
    for seed in range(100):
        a = rng.normal(size=80)
        data = pd.DataFrame({"y": np.where((a > 0) & (rng.random(80) < 0.7), np.nan, a + rng.normal(size=80)), "a": a})
        fits = ek.r.with_lm(ek.r.mice(data, method="norm", maxit=1, seed=seed), "y ~ a")
        slope = ek.r.pool(fits).summary(conf_int=True).iloc[1]
        covered += slope["conf_low"] < 1 < slope["conf_high"]
    assert 89 <= covered <= 99


def test_pool_refuses_what_is_no_set_of_analyses(data):
    imp = ek.r.mice(data)
    fits = ek.r.with_lm(imp, "y ~ a")
    for wrong, message in [
        (imp, "analysis of each imputation"),
        (ek.r.complete(imp, "all"), "analysis of each imputation"),
        (fits[:1], "at least two"),
        (fits + ek.r.with_lm(imp, "y ~ b"), "same terms"),
        ([([1, 2], [1]), ([1, 2], [1])], "2 estimates but 1 variances"),
        ([(1, -1), (2, 1)], "negative"),
    ]:
        with pytest.raises(InputError, match=message):
            ek.r.pool(wrong)
    with pytest.raises(InputError, match="custom_t"):
        ek.r.pool(fits, custom_t=".data$ubar")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({name: ["y"]}, name) for name in ("calltype", "blots", "post", "exclude")),
        ({"method": "lda"}, "'lda'"),
        ({"method": ["pmm"]}, "each of the 3 columns"),
        ({"method": {"z": "pmm"}}, "'z'"),
        ({"blocks": ["y", ["y", "a"]]}, "one block"),
        ({"blocks": [["y", "z"]]}, "'z'"),
        ({"formulas": ["y ~ z"]}, "no column 'z'"),
        ({"blocks": 3}, "blocks names"),
        ({"formulas": ["y"]}, "one tilde"),
        ({"formulas": ["y ~ a"], "blocks": ["y"]}, "Leave out blocks"),
        ({"method": {"y": "~I(a / 0)"}}, "infinite"),
        ({"method": {"y": "~system('ls')"}}, "no function 'system'"),
        ({"method": {"y": 3}}, "A method is a name"),
        ({"m": 0}, "m must"),
        ({"ls_meth": "svd"}, "ls_meth"),
        ({"ridge": -1}, "ridge"),
        ({"predictorMatrix": np.full((3, 3), 2)}, "predictorMatrix"),
        ({"where": np.ones((2, 2))}, "where"),
        ({"ignore": np.ones(60)}, "no value to learn from"),
        ({"visitSequence": "random"}, "visitSequence"),
        ({"data_init": np.ones((2, 2))}, "data_init"),
    ],
)
def test_refused_options(data, options, message):
    with pytest.raises(InputError, match=message):
        ek.r.mice(data, **options)


def test_refused_columns(data):
    with pytest.raises(InputError, match="'day' hold neither"):
        ek.r.mice(data.assign(day=pd.Timestamp("2020-01-01")))
    with pytest.raises(InputError, match="learn from: 'empty'"):
        ek.r.mice(data.assign(empty=np.nan))
    with pytest.raises(InputError, match="repeat: 'y'"):
        ek.r.mice(data.set_axis(["y", "y", "b"], axis=1))


def test_a_sample_sheet_keeps_its_types_and_labels():
    sheet = mixed_table().assign(name=[f"s{i}" for i in range(80)], kept=True).set_axis(list(range(100, 180)))
    sheet["smokes"] = sheet["smokes"].astype(object)
    imp = ek.r.mice(sheet, m=2, maxit=2)
    assert imp.method.tolist() == ["", "logreg", "pmm", "polyreg", "polr", "logreg", "", ""]
    filled = ek.r.complete(imp, 2)
    assert filled.notna().all(axis=None)
    same = ["age", "sex", "bmi", "site", "stage", "name"]
    pd.testing.assert_frame_equal(filled.mask(sheet.isna())[same], sheet[same])
    assert set(filled["smokes"]) == {0, 1}
    pd.testing.assert_series_equal(filled["site"][sheet["site"].isna()], imp.imp["site"][2], check_names=False)
    assert ek.r.complete(imp, "long", include=True)["stage"].dtype == sheet["stage"].dtype


def test_text_with_gaps_is_left_with_a_warning(data):
    with pytest.warns(UserWarning, match="gaps of 'note' stay.*category"):
        imp = ek.r.mice(data.assign(note=["x", "y", None] * 20), m=1)
    assert ek.r.complete(imp).isna().sum().tolist() == [0, 0, 0, 20]


@departing
@pytest.mark.parametrize("n_rows", [4, 6, 12])
@pytest.mark.parametrize("method", [None, "pmm", "cart", "rf"])
def test_no_holes_in_tiny_sheets(n_rows, method):
    sheet = mixed_table(n_rows, rate=0).assign(one=pd.Categorical(["x"] * n_rows), twin=lambda table: table["site"])
    sheet = sheet.mask(np.arange(n_rows)[:, None] == np.arange(8) % n_rows)
    assert ek.r.complete(ek.r.mice(sheet, m=2, maxit=2, method=method), "stacked").notna().all(axis=None)


@pytest.mark.parametrize(
    ("method", "message"),
    [({"site": "norm"}, "gives numbers"), ({"site": "logreg"}, "two levels"), ({"bmi": "polr"}, "needs categories")],
)
def test_a_method_must_suit_its_column(method, message):
    with pytest.raises(InputError, match=message):
        ek.r.mice(mixed_table(), method=method)


@pytest.mark.parametrize(
    ("function", "formula", "options", "message"),
    [
        (ek.r.with_lm, "site ~ age", {}, "numeric response"),
        (ek.r.with_lm, "~ age", {}, "needs a response"),
        (ek.r.with_lm, "bmi ~ factor(age)", {}, "80 rows cannot determine"),
        (ek.r.with_glm, "bmi ~ age", {"family": "binomial"}, "from 0 to 1"),
        (ek.r.with_glm, "bmi ~ age", {"family": "Gamma"}, "family"),
        (ek.r.with_coxph, "age ~ bmi", {}, "must be Surv"),
        (ek.r.with_coxph, "Surv(age, bmi) ~ sex", {}, "status must be"),
        (ek.r.with_coxph, "Surv(age, smokes) ~ bmi * strata(sex)", {}, "with strata"),
    ],
)
def test_refused_models(function, formula, options, message):
    with pytest.raises(InputError, match=message):
        function(ek.r.mice(mixed_table(), m=1, maxit=0), formula, **options)


@departing
@pytest.mark.parametrize("options", [{}, {"method": {"bmi": ""}}, {"formulas": ["bmi ~ age * sex", "sex ~ bmi"]}])
def test_going_on_equals_a_longer_run(options):
    sheet = mixed_table().assign(twin=lambda table: 2 * table["bmi"])
    shorter = pickle.loads(pickle.dumps(ek.r.mice(sheet, m=2, maxit=1, **options)))
    ours, longer = ek.r.mice_mids(shorter, maxit=2), ek.r.mice(sheet, m=2, maxit=3, **options)
    pd.testing.assert_frame_equal(ek.r.complete(ours, "long"), ek.r.complete(longer, "long"))
    pd.testing.assert_frame_equal(ours.loggedEvents, longer.loggedEvents)
    np.testing.assert_array_equal(ours.chainMean, longer.chainMean)
    assert ours.iteration == 3


def test_as_mids_reverses_complete():
    sheet = mixed_table().set_axis([f"s{i}" for i in range(80)])
    long = ek.r.complete(ek.r.mice(sheet, m=2, maxit=1), "long", include=True)
    long.insert(0, "heavy", pd.cut(long["bmi"], [0, 25, 99], labels=["no", "yes"]))
    pd.testing.assert_frame_equal(ek.r.complete(ek.r.as_mids(long), "long", include=True), long)
    with pytest.raises(InputError, match="include=True"):
        ek.r.as_mids(long[long[".imp"] > 0])

"""with and pool for lm, glm and coxph against R."""

from functools import cache

import numpy as np
import pytest
from statsmodels.duration.hazard_regression import PHReg

import exprkit as ek
import r_reference
from r_reference._session import call
from tests.parity.mice_cases import mixed_table


@cache
def imputed():
    rng, table = np.random.default_rng(1), mixed_table(120)
    time = rng.exponential(30 * np.exp((50 - table["age"]) / 30)).round() + 1
    table = table.assign(time=time, status=1 + (rng.random(120) < 0.7), visits=rng.poisson(table["age"] / 20))
    table = table.assign(entry=(time * rng.random(120) / 2).astype(int), **{"left.out": rng.normal(size=120)})
    table.loc[:9, "left.out"] = np.nan
    predictors = np.ones((11, 11)) * (table.columns != "left.out")
    return ek.r.mice(table, m=3, maxit=2, method={"left.out": ""}, predictorMatrix=predictors)


MODELS = {
    "factors": ("with_lm", "log(bmi) ~ age * sex + stage + smokes", {}),
    "dot": ("with_lm", "bmi ~ . - time", {}),
    "no intercept": ("with_lm", "bmi ~ 0 + site + I(age^2)", {}),
    "aliased": ("with_lm", "bmi ~ age + I(2 * age) + sex", {}),
    "gaussian": ("with_glm", "bmi ~ age + site", {}),
    "binomial": ("with_glm", "sex ~ age + site", {"family": "binomial"}),
    "comparison": ("with_glm", "I(bmi > 25) ~ age + stage", {"family": "quasibinomial"}),
    "poisson": ("with_glm", "visits ~ age + sex", {"family": "poisson"}),
    "quasipoisson": ("with_glm", "visits ~ age + sex", {"family": "quasipoisson"}),
    "cox": ("with_coxph", "Surv(time, status) ~ age + bmi + site", {}),
    "strata": ("with_coxph", "Surv(time, status == 2) ~ bmi + left.out + strata(sex)", {"ties": "breslow"}),
    "late entry": ("with_coxph", "Surv(entry, time, status) ~ age + sex", {}),
}


def pooled(side, function, formula, options):
    table = side.pool(getattr(side, function)(imputed(), formula, **options)).pooled
    return {"terms": table["term"].tolist(), "figures": table[["estimate", "t", "dfcom", "df", "fmi"]].to_numpy(float)}


@pytest.mark.parametrize("model", MODELS)
def test_same_as_r(model, from_r):
    theirs, ours = from_r(lambda: pooled(r_reference, *MODELS[model])), pooled(ek.r, *MODELS[model])
    assert ours["terms"] == theirs["terms"].tolist()
    # R's glm takes its standard errors from the step before the last, when the deviance has settled to 1e-8.
    tolerance = {"with_lm": 1e-9, "with_glm": 2e-4, "with_coxph": 1e-6}[MODELS[model][0]]
    np.testing.assert_allclose(ours["figures"], theirs["figures"], rtol=tolerance)


def test_pool_names_and_counts_cox_fits_of_statsmodels():
    sets = ek.r.complete(imputed(), "all").values()
    fits = [PHReg(one["time"], one[["age", "bmi"]], one["status"] - 1, ties="efron").fit() for one in sets]
    ours, expected = ek.r.pool(fits).pooled, pooled(ek.r, "with_coxph", "Surv(time, status) ~ age + bmi", {})
    assert ours["term"].tolist() == ["age", "bmi"]
    np.testing.assert_allclose(ours[["estimate", "t", "dfcom", "df", "fmi"]], expected["figures"], rtol=1e-6)


@pytest.mark.live_r
def test_a_script_on_lung():
    script = """function(lung) {
      fits <- with(mice::mice(lung, seed = 1), survival::coxph(survival::Surv(time, status) ~ age + sex + wt.loss))
      summary(mice::pool(fits))
    }"""
    lung = call("function() survival::lung[c('time', 'status', 'age', 'sex', 'meal.cal', 'wt.loss')]")
    ours = ek.r.pool(ek.r.with_coxph(ek.r.mice(lung, seed=1), "Surv(time, status) ~ age + sex + wt.loss")).summary()
    np.testing.assert_allclose(ours.iloc[:, 1:], call(script, lung).iloc[:, 1:], rtol=1e-6)

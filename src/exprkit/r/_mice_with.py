"""``with`` of R's mice package for ``lm``, ``glm`` and ``coxph``: statsmodels fits each completed set."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats
from exprkit.core.linear.design import independent_columns
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.r._expressions import evaluate
from exprkit.r._factors import factor
from exprkit.r._mice import Mids, complete
from exprkit.r._model_matrix import FUNCTIONS, INTERCEPT, Model

FAMILIES = ("gaussian", "binomial", "quasibinomial", "poisson", "quasipoisson")


@dataclass(frozen=True)
class ModelFit:
    """One analysis, with R's names for the terms. A term that repeats earlier ones has NaN."""

    params: pd.Series
    bse: pd.Series
    #: What `pool` takes as the complete-data degrees of freedom.
    df_resid: float
    #: The result of statsmodels, for all else.
    result: Any = field(default=None, repr=False)


class _Sample(NamedTuple):
    """The rows of a completed set that a model can use."""

    #: Rows x the response's columns.
    response: Floats
    design: pd.DataFrame
    strata: Any


def _surv(time: Any, time2: Any = None, event: Any = None) -> Floats:
    """Rows x (entry, exit, event). Events are TRUE, 1 beside 0, or 2 beside 1."""
    start, stop, status = (time, time2, event) if time2 is not None and event is not None else (0, time, time2)
    status = event if status is None else status
    if status is None or isinstance(getattr(status, "dtype", None), pd.CategoricalDtype):
        raise InputError("Surv needs a time and a numeric or logical status, such as Surv(time, status == 'dead').")
    status = pd.Series(status).to_numpy(dtype=np.float64, na_value=np.nan)
    status = status - (np.nanmax(status) == 2)
    if not np.isin(status[~np.isnan(status)], (0, 1)).all():
        raise InputError("The status must be 0 and 1, or 1 and 2, with the larger for an event.")
    entry = np.asarray(start, dtype=np.float64) if np.ndim(start) else np.full(status.size, np.nanmin(stop) - 1)
    return np.column_stack((entry, stop, status))


def _strata(*columns: Any) -> pd.Series:
    return pd.DataFrame(dict(enumerate(columns))).groupby(list(range(len(columns))), observed=True).ngroup()


def _response(formula: str, frame: pd.DataFrame, takes_factor: bool) -> Floats:
    left = formula.partition("~")[0]
    if not left.strip():
        raise InputError(f"The formula {formula!r} needs a response before the tilde.")
    with np.errstate(all="ignore"):
        found = evaluate(left, {str(name): column for name, column in frame.items()}, FUNCTIONS | {"Surv": _surv})
    if isinstance(getattr(found, "dtype", None), pd.CategoricalDtype) and takes_factor:
        codes = factor(found).codes
        found = np.where(codes < 0, np.nan, codes > 0)
    values = pd.DataFrame(found if np.ndim(found) else [found])
    if len(values) != len(frame) or any(dtype.kind not in "biuf" for dtype in values.dtypes):
        raise InputError(f"This model needs a numeric response, with a value for each row; got {left.strip()!r}.")
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def _sample(formula: str, frame: pd.DataFrame, *, survival: bool = False, takes_factor: bool = False) -> _Sample:
    """The response and the design of a formula, in the rows that are complete."""
    model = Model.read(formula, frame, {"strata": _strata} if survival else {})
    response = _response(formula, frame, takes_factor)
    if response.shape[1] != (3 if survival else 1):
        raise InputError(f"The response must be {'Surv(time, status)' if survival else 'one column'}; got {formula!r}.")
    if np.isinf(response).any():
        raise InputError(f"The response of {formula!r} is infinite for some rows.")
    rows = model.complete_rows() & ~np.isnan(response).any(axis=1)
    if not survival:
        return _Sample(response[rows], model.matrix(rows, drop_unused=True), None)
    layers = [name for name in model.values if name.startswith("strata(")]
    model = model._replace(intercept=True, terms=[term for term in model.terms if not set(term) <= set(layers)])
    if any(set(term) & set(layers) for term in model.terms):
        raise InputError(f"Interactions with strata are not supported; got {formula!r}.")
    strata = _strata(*(np.ravel(model.values[name]) for name in layers)).to_numpy()[rows] if layers else None
    return _Sample(response[rows], model.matrix(rows), strata)


def _each(data: Mids, sample_of: Callable[[pd.DataFrame], _Sample], fit: Callable[[_Sample], Any]) -> list[ModelFit]:
    """Fit a model to each completed data set."""
    if not isinstance(data, Mids):
        raise InputError(f"The data must be the result of mice; got {type(data).__name__}.")
    fits = []
    for frame in complete(data, "all").values():
        sample = sample_of(frame)
        terms, n_rows = sample.design.columns, len(sample.design)
        independent = independent_columns(sample.design.to_numpy())
        if n_rows <= independent.sum():
            raise InputError(f"{n_rows} rows cannot determine {quote_some(terms)}. Use fewer terms.")
        design, df = sample.design.loc[:, independent], n_rows - independent.sum()
        if sample.response.shape[1] > 1:
            design, terms = design.drop(columns=INTERCEPT), terms.drop(INTERCEPT)
            df = cox_df(sample.response[:, -1], len(terms))
        result = fit(sample._replace(design=design))
        params, bse = (pd.Series(np.asarray(x), design.columns).reindex(terms) for x in (result.params, result.bse))
        fits.append(ModelFit(params, bse, float(df), result))
    return fits


def cox_df(events: Floats, n_terms: int) -> float:
    """The complete-data degrees of freedom of a Cox model, which count events, not rows."""
    return max(float(np.sum(events)) - n_terms, 1)


def with_lm(data: Mids, formula: str) -> list[ModelFit]:
    """R's ``with(data, lm(formula))``: a fit for each imputation.

    The formula is that of `model_matrix`, with a response: ``"log(y) ~ a * b"``. Rows that keep a gap are left out.
    """
    from statsmodels.regression.linear_model import OLS

    return _each(data, partial(_sample, formula), lambda sample: OLS(sample.response[:, 0], sample.design).fit("qr"))


def with_glm(data: Mids, formula: str, family: str = "gaussian") -> list[ModelFit]:
    """R's ``with(data, glm(formula, family))``; see `with_lm`.

    ``family`` is "gaussian", "binomial", "quasibinomial", "poisson" or "quasipoisson", with its usual link. For the
    binomial families, a factor's first level is failure and the others are success.
    """
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    check_choice("family", family, FAMILIES)
    plain = family.removeprefix("quasi")
    low, high = {"gaussian": (-np.inf, np.inf), "binomial": (0, 1), "poisson": (0, np.inf)}[plain]

    def fit(sample: _Sample) -> Any:
        if sample.response.min() < low or sample.response.max() > high:
            raise InputError(f"The {family} family needs a response from {low} to {high}; got {formula!r}.")
        model = GLM(sample.response[:, 0], sample.design, getattr(families, plain.title())())
        result = model.fit(atol=1e-9, rtol=1e-8)
        return result if plain == family else model.fit(result.params, scale=result.pearson_chi2 / result.df_resid)

    return _each(data, partial(_sample, formula, takes_factor=plain == "binomial"), fit)


def with_coxph(data: Mids, formula: str, ties: str = "efron") -> list[ModelFit]:
    """R's ``with(data, coxph(formula))``, as in ``"Surv(time, status) ~ age + strata(sex)"``; see `with_lm`.

    ``Surv(start, stop, status)`` gives late entry. ``ties`` is "efron" or "breslow".
    """
    from statsmodels.duration.hazard_regression import PHReg

    check_choice("ties", ties, ("efron", "breslow"))

    def fit(sample: _Sample) -> Any:
        start, stop, events = sample.response.T
        if not events.any() or not sample.design.shape[1] or (start >= stop).any():
            raise InputError(
                f"A Cox model needs an event, a term, and times that end after they start; got {formula!r}."
            )
        # Only the order of the times counts. R puts a row at risk after its start, statsmodels from it on.
        entry, end = np.unique([start, stop], return_inverse=True)[1].reshape(2, -1)
        return PHReg(end, sample.design - sample.design.mean(), events, entry + 0.5, sample.strata, ties=ties).fit()

    return _each(data, partial(_sample, formula, survival=True), fit)

"""One visit: new values for some rows of one column, by one of mice's methods."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mice import regression
from exprkit.core.impute.mice.matching import match_donors
from exprkit.core.impute.mice.plan import Departure, Tuning
from exprkit.core.impute.mice.regression import Fit, Moments, predict
from exprkit.core.impute.mice.screening import Standardised
from exprkit.core.jit import kernel
from exprkit.core.rng.distributions import gamma, normal
from exprkit.core.rng.uniform import State, sample_with_replacement


@dataclass
class Visit:
    """A column to impute, and what there is to learn from."""

    table: Standardised
    #: The predictors, then the target.
    variables: Ints
    training: Ints
    #: The target's values, as they were given.
    column: Floats
    #: The table's values in the rows to impute.
    recipients: Floats
    tuning: Tuning
    #: The moments of the training rows, if they are at hand.
    moments: Moments | None = None
    #: Filled by `impute_column` with the kind, others and penalty of each event.
    events: list[tuple[Any, ...]] = field(default_factory=list)
    departures: set[Departure] = field(default_factory=set)


@kernel
def _normals(state: State, size: int) -> Floats:
    out = np.empty(size)
    for i in range(size):
        out[i] = normal(state)
    return out


def _fit(visit: Visit, rows: Ints) -> Fit:
    """The model on these rows, which are the training rows or a resample. The latter choose no predictors."""
    values, variables, fit = visit.table.values, visit.variables, None
    if variables.size <= visit.training.size:
        moments = visit.moments or regression.moments_of_rows(values, variables, visit.training)
        kept, by_rounding = regression.useful_predictors(moments, visit.tuning.maxcor)
        if by_rounding:
            visit.departures.add(Departure.ROUNDING)
        if kept.size < variables.size - 1:
            visit.events.append(("dropped", tuple(np.delete(variables[:-1], kept).tolist())))
            variables = variables[np.append(kept, -1)]
        resampled = rows is not visit.training
        moments = regression.moments_of_rows(values, variables, rows) if resampled else moments.subset(kept)
        fit = regression.least_squares(visit.table, variables, rows, moments, visit.tuning)
    if fit is None:
        fit = regression.bayesian_ridge(values, variables, rows)
        visit.departures.add(Departure.RIDGE)
    if fit.beyond_r:
        visit.departures.add(Departure.UNSOLVABLE)
    if fit.regularised:
        visit.events.append((fit.regularised, (), fit.penalty))
    return fit


def _draw_parameters(fit: Fit, state: State) -> tuple[Floats, float]:
    """Coefficients and the errors' standard deviation, from their posterior."""
    deviation = (fit.residual_squares / (2 * gamma(state, max(fit.residual_df, 1) / 2))) ** 0.5
    return fit.coefficients + deviation * fit.spread(_normals(state, fit.coefficients.size)), deviation


def _match(visit: Visit, fit: Fit, state: State) -> Floats:
    drawn, matchtype = _draw_parameters(fit, state)[0], visit.tuning.matchtype
    scores = predict(visit.table.values, fit.predictors, drawn if matchtype == 2 else fit.coefficients)
    wanted = predict(visit.recipients, fit.predictors, fit.coefficients if matchtype == 0 else drawn)
    donors, widened = match_donors(state, scores.take(visit.training), wanted, int(visit.tuning.donors))
    if widened:
        visit.departures.add(Departure.TIED_DONORS)
    if fit.exact:
        visit.departures.add(Departure.ROUNDING)
    return visit.column[visit.training[donors]]


def impute_column(method: str, visit: Visit, state: State) -> Floats:
    """A value for each recipient, in the column's own unit."""
    rows, n_recipients = visit.training, visit.recipients.shape[1]
    if method == "mean":
        return np.full(n_recipients, visit.column[rows].mean())
    if method == "sample":
        return visit.column[rows[sample_with_replacement(state, rows.size, n_recipients)]]
    if method == "norm.boot":
        rows = rows[sample_with_replacement(state, rows.size, rows.size)]
    fit = _fit(visit, rows)
    if method == "pmm":
        return _match(visit, fit, state)
    if method == "norm.boot" and not fit.predictors.size:
        visit.departures.add(Departure.EMPTY_BOOTSTRAP)
    if method == "norm":
        coefficients, deviation = _draw_parameters(fit, state)
    else:
        # R counts the intercept twice here.
        coefficients, deviation = fit.coefficients, (fit.residual_squares / max(fit.residual_df - 1, 1)) ** 0.5
    fills = predict(visit.recipients, fit.predictors, coefficients)
    if method != "norm.predict":
        fills += deviation * _normals(state, n_recipients)
    target = visit.variables[-1]
    return visit.table.centre[target] + visit.table.unit[target] * fills

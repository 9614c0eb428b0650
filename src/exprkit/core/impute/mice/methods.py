"""One visit: new values for some rows of one column, by one of mice's methods."""

from dataclasses import replace

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mice import regression
from exprkit.core.impute.mice.categorical import draw_categories
from exprkit.core.impute.mice.factors import canonical_scores, has_settled_sign
from exprkit.core.impute.mice.leaves import draw_from_leaves
from exprkit.core.impute.mice.matching import match_donors
from exprkit.core.impute.mice.plan import LOGISTIC_METHODS, TREE_METHODS, Departure
from exprkit.core.impute.mice.regression import Fit, predict
from exprkit.core.impute.mice.screening import Standardised
from exprkit.core.impute.mice.visit import Visit, normals
from exprkit.core.rng.distributions import gamma
from exprkit.core.rng.uniform import State, sample_with_replacement


def _quantified(visit: Visit, variables: Ints) -> Standardised:
    """The table with scores in place of the numbers of the target's levels."""
    table, target, rows = visit.table, variables[-1], visit.training
    values, centre = table.values.copy(), table.centre.copy()
    predictors = table.uncentred(values.take(rows, axis=1), variables[:-1])
    values[target, rows] = canonical_scores(visit.column[rows], predictors)
    centre[target] = 0
    if not has_settled_sign(np.unique(visit.column[rows]).size, len(predictors)):
        visit.departures.add(Departure.SIGN)
    return replace(table, values=values, centre=centre)


def _fit(visit: Visit, rows: Ints) -> Fit:
    """The model on these rows, which are the training rows or a resample. The latter choose no predictors."""
    table, variables, fit = visit.table, visit.variables, None
    if variables.size <= visit.training.size:
        variables, moments = visit.screened()
        if visit.factor is not None and visit.tuning.quantify:
            table = _quantified(visit, variables)
        if rows is not visit.training or table is not visit.table:
            moments = regression.moments_of_rows(table.values, variables, rows)
        fit = regression.least_squares(table, variables, rows, moments, visit.tuning)
    if fit is None:
        fit = regression.bayesian_ridge(table.values, variables, rows)
        visit.departures.add(Departure.RIDGE)
    if fit.beyond_r:
        visit.departures.add(Departure.UNSOLVABLE)
    if fit.regularised:
        visit.events.append((fit.regularised, (), fit.penalty))
    return fit


def _draw_parameters(fit: Fit, state: State) -> tuple[Floats, float]:
    """Coefficients and the errors' standard deviation, from their posterior."""
    deviation = (fit.residual_squares / (2 * gamma(state, max(fit.residual_df, 1) / 2))) ** 0.5
    return fit.coefficients + deviation * fit.spread(normals(state, fit.coefficients.size)), deviation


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
    rows, n_recipients = visit.training, visit.rows.size
    if method in LOGISTIC_METHODS:
        return draw_categories(method, visit, state)
    if method in TREE_METHODS:
        return draw_from_leaves(method, visit, state)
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
        coefficients = fit.coefficients
        deviation = (fit.residual_squares / max(fit.residual_df - 1, 1)) ** 0.5
    fills = predict(visit.recipients, fit.predictors, coefficients)
    if method != "norm.predict":
        fills += deviation * normals(state, n_recipients)
    target = visit.variables[-1]
    return visit.table.centre[target] + visit.table.unit[target] * fills

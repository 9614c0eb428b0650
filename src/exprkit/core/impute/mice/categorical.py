"""The methods logreg, polyreg and polr, which draw a category from a logistic model."""

import numpy as np
from scipy.special import expit

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mice import logistic
from exprkit.core.impute.mice.logistic import Cases
from exprkit.core.impute.mice.plan import Departure
from exprkit.core.impute.mice.visit import Visit, normals
from exprkit.core.rng.uniform import State, uniforms

#: R's multinomial model refuses to have more weights.
_MOST_WEIGHTS_IN_R = 1500


def _pseudo_observations(predictors: Floats, n_categories: int) -> tuple[Floats, Ints]:
    """Rows that keep a model finite when it separates perfectly (White, Daniel and Royston 2010), and their categories.

    Each has one predictor half a standard deviation from its mean, and the others at theirs.
    """
    p = len(predictors)
    seen = np.ma.masked_invalid(predictors) if np.isnan(predictors).any() else predictors
    means = np.asarray(seen.mean(axis=1))
    half = np.asarray(seen.std(axis=1, ddof=1)) / 2
    points = means + np.vstack((np.diag(half), -np.diag(half)))
    points = points.clip(np.asarray(seen.min(axis=1)), np.asarray(seen.max(axis=1)))
    return np.tile(points.T, n_categories), np.repeat(np.arange(n_categories), 2 * p)


def _with_intercept(predictors: Floats) -> Floats:
    design = np.ones((len(predictors) + 1, predictors.shape[1]))
    design[1:] = predictors
    return design


def _cases(visit: Visit, kept: Ints, method: str) -> tuple[Cases, Floats]:
    """What the model learns from, and the value that each of its classes stands for."""
    table, factor, target = visit.table, visit.factor, visit.variables[-1]
    predictors, values = table.uncentred(table.values, kept), visit.column[visit.training]
    design, weights = predictors.take(visit.training, axis=1), np.ones(values.size)
    levels: Ints = np.arange(2) if factor is None else np.arange(1, factor.model_order.size + 1)
    if kept.size and values.size != predictors.shape[1] - 1:
        present = np.unique(np.rint(table.centre[target] + table.unit[target] * table.values[target]))
        present = present[~np.isnan(present)]
        points, categories = _pseudo_observations(predictors, present.size)
        design = np.hstack((design, points))
        values = np.append(values, present[categories])
        weights = np.append(weights, np.full(categories.size, (kept.size + 1) / categories.size))
        levels = levels if factor is None else factor.model_order
    if method == "polyreg" or (method == "polr" and factor is not None and not factor.ordered):
        levels = levels[np.isin(levels, values)]
    classes = np.zeros(levels.max() + 1, np.int64)
    classes[levels] = np.arange(levels.size)
    return Cases(_with_intercept(design), classes[values.astype(np.intp)], weights, levels.size), levels.astype(float)


def draw_categories(method: str, visit: Visit, state: State) -> Floats:
    """A category for each recipient."""
    kept = visit.screened()[0][:-1]
    cases, levels = _cases(visit, kept, method)
    design = _with_intercept(visit.table.uncentred(visit.recipients, kept))
    if method == "logreg":
        coefficients = logistic.draw_binary(logistic.fit_binary(cases), normals(state, len(design)))
        return levels[(uniforms(state, design.shape[1]) <= expit(coefficients @ design)).astype(np.intp)]
    ordinal = method == "polr" and levels.size > 2
    chances = logistic.ordinal_chances(cases, design) if ordinal and kept.size else None
    if chances is None:
        chances = logistic.multinomial_chances(cases, design)
        too_large = (kept.size + 2) * levels.size > _MOST_WEIGHTS_IN_R
        lone_gap = design.shape[1] == 1 and visit.factor is not None and levels.size < visit.factor.model_order.size
        if too_large or (ordinal and not kept.size) or (lone_gap and visit.training.size == visit.column.size - 1):
            visit.departures.add(Departure.UNSOLVABLE)
    return levels[(uniforms(state, design.shape[1]) > chances).sum(axis=0)]

"""Fitting a model to the rows and columns that can carry it, and giving the others a fallback."""

from collections.abc import Callable

import numpy as np

from exprkit.core.arrays import Bools, Floats, as_floats
from exprkit.core.impute.result import Imputation
from exprkit.core.impute.simple import level_fills


def impute_within(x: Floats, rows: Bools, columns: Bools, method: Callable[[Floats], Imputation]) -> Imputation:
    """Impute these rows and columns by the method, if they are at least two each.

    The other gaps, and those that the method marks as its fallback, take `level_fills`.
    """
    gaps = np.isnan(x)
    inside = (rows[:, None] & columns)[gaps]
    fills = np.empty(inside.size)
    fallback = np.ones(inside.size, bool)
    info = {}
    if inside.any() and min(rows.sum(), columns.sum()) >= 2:
        result = method(x if rows.all() and columns.all() else as_floats(x[np.ix_(rows, columns)]))
        fills[inside], info = result.fills, result.info
        fallback[inside] = False if result.fallback is None else result.fallback
    if fallback.any():
        fills[fallback] = level_fills(x)[fallback]
    return Imputation(fills, fallback, info=info)

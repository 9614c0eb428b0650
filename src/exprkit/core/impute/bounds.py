"""Keeping the fills of any method possible on the scale of the data."""

from dataclasses import replace

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.impute.result import Imputation
from exprkit.core.scale import Scale


def _extremes(block: Floats, rows: slice) -> tuple[float, float]:
    return np.fmin.reduce(block, None), np.fmax.reduce(block, None)


def within_bounds(result: Imputation, x: RowSource, scale: Scale, n_jobs: int | None = 1) -> Imputation:
    """The result with its fills and draws inside the scale's bounds, except a bound that x itself breaks.

    Values that need logs are not negative either, unless a background was taken off them. A negative fill among them
    becomes their least value, since zero would have no log.
    """
    lower, upper = scale.bounds
    lower = 0.0 if scale.needs_logs else lower
    parts = [part for part in (result.fills, result.draws) if part is not None and part.size]
    if all(lower <= part.min() and part.max() <= upper for part in parts):
        return result
    extremes = np.array(map_blocks(_extremes, x, n_jobs))
    least, most = np.nanmin(extremes), np.nanmax(extremes)
    lower = -np.inf if least < lower else lower
    upper = np.inf if most > upper else upper

    def bounded(values: Floats) -> Floats:
        return np.minimum(np.where(values < lower, least if scale.needs_logs else lower, values), upper)

    fills = bounded(result.fills)
    draws = None if result.draws is None else bounded(result.draws)
    moved = int(np.count_nonzero(fills != result.fills))
    return replace(result, fills=fills, draws=draws, info=result.info | {"n_bounded": moved})

"""The drift of an instrument over a run, read from injections of one pooled sample."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import DerivedRows, RowSource, map_blocks

LEAST_POOLS = 3
#: The widths of the smoothers that each gene chooses from, as shares of the run. A level without drift is a choice too.
_WIDTHS = (np.inf, 0.3, 0.15, 0.08)
#: Each smoother must predict left-out pools this much better than the stiffer ones, in mean square.
_BETTER = 0.9
#: With fewer pools in a batch, only its level is taken from them.
_LEAST_FOR_CURVE = 4
#: A pool counts for nothing this many robust standard deviations from the other pools' curve.
_REACH = 6.0
#: Keeps a line through pools that lie close together from swinging far.
_SLOPE_RIDGE = 1e-3
_BLOCK_CELLS = 2**17


def _smooth(logs: Floats, weights: Floats, order: Floats, width: float | None, *, leave_out: bool) -> Floats:
    """Genes x pools: at each pool a weighted line through the nearby ones, or with no width the level of all."""
    apart = (order[:, None] - order) / (np.ptp(order) or 1)
    kernel = np.ones_like(apart) if width is None else np.exp(-0.5 * np.square(apart / width)) + 1e-9
    if leave_out:
        np.fill_diagonal(kernel, 0)
    total = weights @ kernel
    weighted = weights * np.nan_to_num(logs)
    level = gappy.quotient(weighted @ kernel, total)
    if width is None or order.size < _LEAST_FOR_CURVE:
        return level
    centre = gappy.quotient(weights @ (kernel * apart), total)
    variance = gappy.quotient(weights @ (kernel * np.square(apart)), total) - np.square(centre)
    covariance = gappy.quotient(weighted @ (kernel * apart), total) - centre * level
    return level - centre * covariance / (variance + _SLOPE_RIDGE)


def _smooth_batches(
    logs: Floats, weights: Floats, order: Floats, batches: Ints, width: float | None, *, leave_out: bool
) -> Floats:
    curves = np.empty_like(logs)
    for batch in np.unique(batches):
        own = batches == batch
        curves[:, own] = _smooth(logs[:, own], weights[:, own], order[own], width, leave_out=leave_out)
    return curves


def _robust_weights(logs: Floats, order: Floats, batches: Ints) -> Floats:
    """Less for a pool that strays from its neighbours in the run, as a failed injection does."""
    strays = np.empty_like(logs)
    for pool, batch in enumerate(batches):
        peers = np.flatnonzero(batches == batch)
        nearest = peers[np.argsort(np.abs(order[peers] - order[pool]), kind="stable")[: _LEAST_FOR_CURVE + 1]]
        strays[:, pool] = np.abs(logs[:, pool] - gappy.median(logs[:, nearest], axis=1))
    typical = gappy.MAD_TO_SD * gappy.median(np.where(strays > 0, strays, np.nan), axis=1)
    scaled = np.nan_to_num(gappy.quotient(strays, _REACH * typical[:, None]))
    return np.where(np.isnan(logs), 0, np.square(np.maximum(1 - np.square(scaled), 0)) + 1e-6)


def _best_curves(order: Floats, batches: Ints, logs: Floats, rows: slice) -> tuple[Floats, Floats]:
    """Each gene's curve by the smoother that predicts left-out pools best, and the size of its errors."""
    weights = _robust_weights(logs, order, batches)
    curves = np.zeros_like(logs)
    errors = np.zeros_like(logs)
    least = np.full(len(logs), np.inf)
    for width in (None, *_WIDTHS):
        missed = logs - _smooth_batches(logs, weights, order, batches, width, leave_out=True)
        loss = np.nansum(weights * np.square(missed), axis=1)
        better = loss < _BETTER * least
        least[better], errors[better] = loss[better], missed[better]
        curves[better] = _smooth_batches(logs[better], weights[better], order, batches, width, leave_out=False)
    counted = np.where(np.isnan(errors), 0, weights).sum(axis=1)
    pool_sd = np.sqrt(gappy.quotient(least, np.where(counted > 1, counted, 0)))
    return np.nan_to_num(gappy.centred(curves, axis=1)), pool_sd


@dataclass(frozen=True)
class Drift:
    """Each gene's departure from its usual level at each pool, in the order of injection within each batch."""

    order: Floats
    batches: Ints
    #: Genes x pools, in log2 units.
    curves: Floats
    #: Each gene's standard deviation among pools that were corrected by the other pools alone.
    pool_sd: Floats

    @classmethod
    def fit(cls, logs: RowSource, order: Floats, batches: Ints) -> Self:
        """Fit to genes x pools of log2 values, given each pool's place in the run and its batch."""
        in_turn = np.lexsort((order, batches))
        order, batches = order[in_turn], batches[in_turn]
        sorted_logs = DerivedRows(logs, lambda block, rows: block[:, in_turn])
        parts = map_blocks(partial(_best_curves, order, batches), sorted_logs, 1, cells=_BLOCK_CELLS)
        curves, pool_sd = (np.concatenate(part) for part in zip(*parts, strict=True))
        return cls(order, batches, curves, pool_sd)

    def shares(self, order: Floats, batches: Ints) -> Floats:
        """Pools x samples: ``curves @ shares`` is the drift, which is level before the first pool and after the last.

        A sample without a place in the run gets its batch's mean, and one from a batch without pools gets nothing.
        """
        shares = np.zeros((self.order.size, order.size))
        for batch in np.unique(self.batches):
            pools = np.flatnonzero(self.batches == batch)
            samples = batches == batch
            for pool, at_pool in zip(pools, np.eye(pools.size), strict=True):
                share = np.interp(order[samples], self.order[pools], at_pool)
                shares[pool, samples] = np.where(np.isnan(order[samples]), 1 / pools.size, share)
        return shares

    @property
    def pool_cv(self) -> Floats:
        """`pool_sd` as a coefficient of variation."""
        return np.sqrt(np.expm1(np.square(np.log(2) * self.pool_sd)))

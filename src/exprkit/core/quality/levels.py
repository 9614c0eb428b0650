"""Samples whose numbers are of another size than the rest: unlogged among logs, or from a run that failed."""

from functools import partial

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.scale import Scale

#: An unlogged sample's values spread over this many times the range of the typical sample's.
_UNLOGGED_RANGE = 8
_LARGEST_LOG = 50
#: A logged sample follows the logs of the others with this correlation,
_AS_LOGS = 0.8
#: over at least this many genes.
_LEAST_GENES = 20
#: A failed sample's number of values, or its level, is so many log2 units below its peers',
_FEW_VALUES = 1.0
_LOW_LEVEL = 2.5
#: and this many times as far from them as four in five samples stray.
_FAR_STRAYS = 2.5
_LEAST_PEERS = 3


def unlogged_samples(x: Floats) -> Bools:
    """The columns that are unlogged, where most columns hold logs."""
    highest = np.fmax.reduce(x, axis=0, initial=np.nan)
    lowest = np.fmin.reduce(x, axis=0, initial=np.nan)
    if not gappy.median(highest, axis=0) < _LARGEST_LOG:
        return np.zeros(x.shape[1], dtype=bool)
    # By medians, so that one stray cell does not decide.
    spreads = gappy.median(np.abs(x - gappy.median(x, axis=0)), axis=0)
    typical = gappy.median(spreads, axis=0)
    return (spreads > _UNLOGGED_RANGE * typical) & (typical > 0) & (highest - lowest > _LARGEST_LOG)


def logged_samples(x: Floats) -> Bools:
    """The columns that hold logs, where half or more are unlogged.

    A run that failed has small values too, but they are whole, as far apart in ratio as any, or unrelated to the genes.
    """
    x = np.where(np.isfinite(x), x, np.nan)
    highest = np.fmax.reduce(x, axis=0, initial=np.nan)
    is_small = (highest < _LARGEST_LOG) & (x % 1 > 0).any(axis=0)
    is_large = highest > _LARGEST_LOG
    logged = np.zeros(x.shape[1], dtype=bool)
    if not (is_small.any() and is_large.any()):
        return logged
    typical = gappy.median(gappy.positive_logs(x[:, is_large]), axis=1)
    for sample in np.flatnonzero(is_small):
        known = np.isfinite(typical) & (x[:, sample] > 0)
        values, logs = x[known, sample], typical[known]
        if known.sum() >= _LEAST_GENES and np.ptp(values) and np.ptp(logs):
            is_narrow = np.std(np.log2(values)) < np.std(logs) / 2
            logged[sample] = is_narrow and np.corrcoef(values, logs)[0, 1] > _AS_LOGS
    return logged


def among_peers(values: Floats, classes: Ints) -> Floats:
    """For each sample the median of its class, or of all samples if the class is too small to have one."""
    typical = np.full(values.shape, gappy.median(values, axis=0))
    for code in np.flatnonzero(np.bincount(classes[classes >= 0]) >= _LEAST_PEERS):
        typical[classes == code] = gappy.median(values[classes == code], axis=0)
    return typical


def _far_below(logs: Floats, classes: Ints, least: float) -> Bools:
    below = among_peers(logs, classes) - logs
    usual = np.quantile(np.abs(np.nan_to_num(below)), 0.8, method="lower")
    return below > max(least, _FAR_STRAYS * usual)


def failed_samples(measured: Ints, levels: Floats, classes: Ints) -> Bools:
    """The samples with far fewer measured values than their class, or a far lower level in log2 units.

    The whole class may have few, as a pull-down's controls have.
    """
    is_sparse = _far_below(np.log2(np.maximum(measured, 1)), classes, _FEW_VALUES)
    return is_sparse | _far_below(levels, classes, _LOW_LEVEL) | (measured == 0)


def _measured_in(zeros_count: bool, block: Floats, rows: slice) -> Ints:
    return np.count_nonzero(~np.isnan(block) & (zeros_count | (block != 0)), axis=0)


def count_measured(source: RowSource, *, zeros_count: bool) -> Ints:
    """How many values each sample has."""
    return np.sum(map_blocks(partial(_measured_in, zeros_count), source, 1), axis=0)


def sample_levels(x: Floats, scale: Scale) -> Floats:
    """How far each sample lies above the typical one, in log2 units; NaN on a scale that has no such level."""
    logs = gappy.positive_logs(x) if scale.needs_logs else x * scale.to_log2
    levels = gappy.median(logs - gappy.median(logs, axis=1)[:, None], axis=0)
    return levels - gappy.median(levels, axis=0)

"""Ranks and trimmed means, without the time that importing scipy.stats takes."""

import numpy as np

from exprkit.core.arrays import Floats


def sorted_ranks(ordered: Floats) -> Floats:
    """The ranks, from 1, of values in rising order. Ties share their mean rank."""
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    sizes = np.diff(starts, append=len(ordered))
    return np.repeat(starts + (sizes + 1) / 2, sizes)


def average_ranks(values: Floats) -> Floats:
    """R's ``rank``."""
    order = np.argsort(values)
    ranks = np.empty(len(values))
    ranks[order] = sorted_ranks(values[order])
    return ranks


def trimmed_mean(values: Floats, trim: float) -> float:
    """The mean without this share of the values at each end, as in R; from one half on, the median."""
    cut = min(int(len(values) * trim), (len(values) - 1) // 2)
    return float(np.sort(values)[cut : len(values) - cut].mean())

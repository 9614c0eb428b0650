"""Telling the genes that can show a difference from those that are constant or nearly empty.

Such rows have no variance to speak of and tie under every labelling, so many of them distort what is estimated from
all genes together. The rule does not look at which sample has which label, so permutation tests stay valid.
"""

from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks

#: The least and the most values that a gene is asked to have beside its usual one.
_FEWEST_NEEDED = 3
_MOST_NEEDED = 10
#: The share of rows at every sample's lowest value which shows that empty rows were never filtered out.
_UNFILTERED = 0.02


def informative_rows(
    source: RowSource, smallest_class: int, filled: RowSource | None = None, n_jobs: int | None = None
) -> Ints:
    """The rows of a complete genes x samples matrix that may be tested or chosen.

    A row is left out if most of its measured values are one and the same, and the others are too few to be most of
    the smallest class. That includes every row with under two measured values.
    """
    most_of_class = min(max(smallest_class // 2 + 1, _FEWEST_NEEDED), _MOST_NEEDED)
    needed = max(1, min(most_of_class, smallest_class, source.shape[1] // 2))
    floor = _floor(source, n_jobs)
    return np.flatnonzero(np.concatenate(map_blocks(partial(_informative, needed, floor, filled), source, n_jobs)))


def _floor(source: RowSource, n_jobs: int | None) -> Floats | None:
    """What zero has become in each sample, if many rows lie at the lowest value of every sample.

    After normalisation, as in log counts per million, the rows of zeros are still equal but no longer constant.
    """
    minima, counts = map(np.array, zip(*map_blocks(_lowest, source, n_jobs), strict=True))
    floor = minima.min(axis=0)
    on_floor = counts[(minima == floor).all(axis=1)].sum()
    return floor if floor.min() < floor.max() and on_floor > max(1, _UNFILTERED * source.shape[0]) else None


def _lowest(block: Floats, rows: slice) -> tuple[Floats, int]:
    minima = block.min(axis=0)
    return minima, int((block[block[:, 0] == minima[0]] == minima).all(axis=1).sum())


def _informative(needed: int, floor: Floats | None, filled: RowSource | None, block: Floats, rows: slice) -> Bools:
    """Which rows of a block have enough values beside their usual one."""
    if floor is not None:
        block = np.where(block == floor, floor.min(), block)
    # A row with fewer than `needed` unusual values has two equal neighbours among twice as many.
    head = block[:, : 2 * needed]
    suspect = (head[:, 1:] == head[:, :-1]).any(axis=1)
    if filled is not None:
        fills = filled[rows] > 0
        suspect |= fills.any(axis=1)
        block = np.where(fills, np.nan, block)
    ascending = np.sort(block[suspect], axis=1)
    measured = np.count_nonzero(~np.isnan(ascending), axis=1)
    usual = np.count_nonzero(ascending == ascending[np.arange(len(ascending)), measured // 2, None], axis=1)
    informative = ~suspect
    informative[suspect] = (measured > 1) & ((2 * usual <= measured) | (measured - usual >= needed))
    return informative

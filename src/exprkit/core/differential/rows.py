"""Matrices that are derived from others as their rows are read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints, as_floats
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.normalise.replicates import average_rows


@dataclass(frozen=True)
class _Derived:
    function: Callable[..., Floats]
    sources: tuple[RowSource, ...]
    shape: tuple[int, ...]

    def __getitem__(self, rows: slice, /) -> Floats:
        return as_floats(self.function(*(source[rows] for source in self.sources)))


def derived(function: Callable[..., Floats], *sources: RowSource, width: int | None = None) -> RowSource:
    """``function`` of the same rows of each source: an array if they all are."""
    rows, columns = sources[0].shape
    lazy = _Derived(function, sources, (rows, width or columns))
    return lazy[:] if all(isinstance(source, np.ndarray) for source in sources) else lazy


def unit_means(source: RowSource, units: Ints) -> RowSource:
    """The mean of each unit's measured values; a gap if it has none."""
    if np.array_equal(units, np.arange(len(units))):
        return source
    return derived(partial(_column_means, units), source, width=int(units.max()) + 1)


def _column_means(units: Ints, block: Floats) -> Floats:
    return average_rows(block.T, units).T


@dataclass(frozen=True)
class _InGaps:
    source: RowSource
    starts: Ints
    per_gap: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __getitem__(self, rows: slice, /) -> Floats:
        first, end, _ = rows.indices(self.shape[0])
        block = self.source[rows].copy()
        block[np.isnan(block)] = self.per_gap[self.starts[first] : self.starts[end]]
        return block


def in_gaps(source: RowSource, gaps_per_row: Ints, per_gap: Floats) -> RowSource:
    """The source with these values in its gaps."""
    lazy = _InGaps(source, np.concatenate([[0], np.cumsum(gaps_per_row)]), per_gap)
    return lazy[:] if isinstance(source, np.ndarray) else lazy


def class_moments(source: RowSource, membership: Floats, n_jobs: int | None) -> tuple[Floats, Ints]:
    """Genes x classes: the mean and the number of the measured values. ``membership`` is samples x classes."""
    sums, counts = map(np.concatenate, zip(*map_blocks(partial(_sums, membership), source, n_jobs), strict=True))
    return sums / np.where(counts > 0, counts, np.nan), counts.astype(np.int64)


def _sums(membership: Floats, block: Floats, rows: slice) -> tuple[Floats, Floats]:
    gaps = np.isnan(block)
    return np.where(gaps, 0, block) @ membership, ~gaps @ membership

"""Some rows or columns of a `RowSource`, read in bounded memory although only runs of rows can be read."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource, row_blocks
from exprkit.core.scratch import ScratchRows

#: A subset of at most this many cells is held in memory.
MEMORY_CELLS = 2**23


@dataclass(frozen=True)
class RowSubset:
    """These rows of the source, which must be in increasing order. It is a `RowSource` itself."""

    source: RowSource
    rows: Ints

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), self.source.shape[1]

    def __getitem__(self, places: slice, /) -> Floats:
        return RowSubset(self.source, self.rows[places]).load()

    def pieces(self) -> Iterator[tuple[Floats, Ints, slice]]:
        """In order: a block of the source, the subset's rows in that block, and their places in the subset."""
        if isinstance(self.source, np.ndarray):
            yield self.source, self.rows, slice(0, len(self.rows))
            return
        for block in row_blocks(self.source.shape):
            first, last = np.searchsorted(self.rows, (block.start, block.stop))
            if first < last:
                start = int(self.rows[first])
                stop = int(self.rows[last - 1]) + 1
                yield self.source[start:stop], self.rows[first:last] - start, slice(first, last)

    def load(self) -> Floats:
        """The rows as a new array."""
        values = np.empty((len(self.rows), self.source.shape[1]))
        for block, rows, places in self.pieces():
            if block.dtype == values.dtype and block.flags.c_contiguous:
                # Only a mode other than "raise" lets numpy write straight to the output.
                np.take(block, rows, axis=0, out=values[places], mode="clip")
            else:
                values[places] = block[rows]
        return values

    def row(self, place: int) -> Floats:
        """One row, by its place in the subset."""
        row = int(self.rows[place])
        return self.source[row : row + 1][0]

    def where(self, keep: Bools | Ints) -> "RowSubset":
        """Part of this subset."""
        return RowSubset(self.source, self.rows[keep])

    def compacted(self) -> "RowSubset":
        """The same values, moved if need be so that a pass over them reads little else."""
        if isinstance(self.source, np.ndarray):
            return self
        if len(self.rows) * self.source.shape[1] <= MEMORY_CELLS:
            return RowSubset(self.load(), np.arange(len(self.rows)))
        if 2 * len(self.rows) <= self.source.shape[0]:
            return RowSubset(ScratchRows(block[rows] for block, rows, _ in self.pieces()), np.arange(len(self.rows)))
        return self


@dataclass(frozen=True)
class ColumnGroups:
    """A `RowSource` with the mean, or the sum, of each group of the source's columns."""

    source: RowSource
    #: Each column's group, counted from 0; -1 leaves it out.
    codes: Ints
    summed: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape[0], int(self.codes.max()) + 1

    def __getitem__(self, rows: slice, /) -> Floats:
        order = np.argsort(self.codes, kind="stable")[np.count_nonzero(self.codes < 0) :]
        start, stop, _ = rows.indices(self.shape[0])
        block = np.empty((stop - start, order.size))
        # The source may be far wider than the result.
        for run in row_blocks((stop - start, self.source.shape[1])):
            block[run] = self.source[start + run.start : start + run.stop][:, order]
        if order.size == self.shape[1]:
            return block
        sizes = np.bincount(self.codes[order])
        sums = np.add.reduceat(block, np.cumsum(sizes) - sizes, axis=1)
        return sums if self.summed else sums / sizes


def take_rows(source: RowSource, rows: Ints) -> RowSource:
    """These rows, in increasing order: the source itself if they are all, an array if it is one."""
    if len(rows) == source.shape[0]:
        return source
    return source[rows] if isinstance(source, np.ndarray) else RowSubset(source, rows)


def spaced_rows(source: RowSource, count: int) -> Floats:
    """At most so many evenly spaced rows, as a new array."""
    return RowSubset(source, np.arange(0, source.shape[0], -(-source.shape[0] // count))).load()


def group_columns(source: RowSource, codes: Ints, *, summed: bool = False) -> RowSource:
    """`ColumnGroups`: the source itself if they change nothing, an array if it is one."""
    if np.array_equal(codes, np.arange(source.shape[1])):
        return source
    groups = ColumnGroups(source, codes, summed)
    return groups[:] if isinstance(source, np.ndarray) else groups


def take_columns(source: RowSource, columns: Ints) -> RowSource:
    """These columns, in increasing order: the source itself if they are all, an array if it is one."""
    if isinstance(source, np.ndarray) and len(columns) < source.shape[1]:
        return source[:, columns]
    codes = np.full(source.shape[1], -1)
    codes[columns] = np.arange(len(columns))
    return group_columns(source, codes)

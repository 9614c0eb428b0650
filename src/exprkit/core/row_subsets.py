"""Some rows of a `RowSource`, read in bounded memory although only runs of rows can be read."""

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
    """These rows of the source, which must be in increasing order."""

    source: RowSource
    rows: Ints

    def pieces(self) -> Iterator[tuple[Floats, Ints, slice]]:
        """In order: a block of the source, the subset's rows in that block, and their places in the subset."""
        if isinstance(self.source, np.ndarray):
            yield self.source, self.rows, slice(0, len(self.rows))
            return
        for block in row_blocks(self.source.shape):
            first, last = np.searchsorted(self.rows, (block.start, block.stop))
            if first < last:
                start, stop = int(self.rows[first]), int(self.rows[last - 1]) + 1
                yield self.source[start:stop], self.rows[first:last] - start, slice(first, last)

    def load(self) -> Floats:
        """The rows as a new array."""
        values = np.empty((len(self.rows), self.source.shape[1]))
        for block, rows, places in self.pieces():
            # Only a mode other than "raise" lets numpy write straight to the output.
            np.take(block, rows, axis=0, out=values[places], mode="clip")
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

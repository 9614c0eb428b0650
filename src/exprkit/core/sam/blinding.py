"""Taking out of filled values what they borrowed from other genes.

A fill carries the pattern of other genes across the samples, and no noise of its own. Tested as if measured, it makes
unchanged genes with many gaps look changed; shuffled labels do not reveal that.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.blocks import RowSource, map_blocks

#: A cell takes its noise from a table of this prime length by its position, so any run of rows can be read alone.
_TABLE = 65_521


def _measured_sd(filled: RowSource, block: Floats, rows: slice) -> Floats:
    return np.std(np.ascontiguousarray(block, dtype=np.float64), axis=1, ddof=1, where=~(filled[rows] > 0))


@dataclass(frozen=True)
class Blinded:
    """A `RowSource` in which each fill is the mean of its gene's fills, plus noise.

    Fills that lie under a detection limit stay low, so a gene that is on in one class and off in another still shows.
    """

    source: RowSource
    filled: RowSource
    noise: Floats

    @classmethod
    def of(cls, source: RowSource, filled: RowSource, generator: np.random.Generator, n_jobs: int | None) -> "Blinded":
        """Prepare to blind the fills of these genes.

        With the SD of the median gene's measured values as noise. Each gene must have two of those.
        """
        spread = np.median(np.concatenate(map_blocks(partial(_measured_sd, filled), source, n_jobs)))
        return cls(source, filled, generator.normal(0, spread, _TABLE))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __getitem__(self, rows: slice, /) -> Floats:
        block = np.array(self.source[rows], dtype=np.float64, order="C")
        genes, samples = np.nonzero(self.filled[rows] > 0)
        means = np.bincount(genes, block[genes, samples])[genes] / np.bincount(genes)[genes]
        position = (genes + (rows.start or 0)) * self.shape[1] + samples
        block[genes, samples] = means + self.noise[position % _TABLE]
        return block

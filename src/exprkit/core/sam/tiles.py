"""Applying a measure to every gene under many labellings, a cache-sized tile of genes at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from exprkit.core.arrays import Floats, as_floats
from exprkit.core.blocks import BLOCK_CELLS, RowSource, map_blocks
from exprkit.core.parallel import thread_count
from exprkit.core.sam.design import Design, mid_ranks
from exprkit.core.sam.estimates import mean_and_variance
from exprkit.core.sam.kernels import class_moments, summing_shifts
from exprkit.core.sam.labellings import Labellings

_TILE_CELLS = 2**15
_SCORES_PER_CALL = 2**15
#: Below this many genes x labellings x samples, starting threads costs more than it saves.
_WORTH_THREADS = 2**20


@dataclass(frozen=True)
class Tile:
    """Some neighbouring genes, in the forms that the scores need."""

    design: Design
    #: Genes x samples.
    values: Floats
    #: Where these genes lie in the matrix.
    rows: slice

    @cached_property
    def summaries(self) -> tuple[Floats, Floats | None]:
        """Genes x samples, or x series in a time course; and then also each gene's standard error."""
        return (self.values, None) if self.design.courses is None else self.design.courses.summarise(self.values)

    @cached_property
    def columns(self) -> Floats:
        """Samples x genes."""
        return as_floats(self.summaries[0].T)

    @cached_property
    def remainders(self) -> tuple[Floats, Floats]:
        """What the design's adjustment leaves of `columns`, and each gene's sum of squares beside it."""
        assert self.design.adjustment is not None
        shifted = self.columns - self.columns[0]
        remainders = self.design.adjustment.remainder(shifted)
        return remainders, np.einsum("ij,ij->j", remainders, shifted)

    @cached_property
    def differences(self) -> Floats:
        """What a permutation gives a sign to: the differences within pairs, or the samples of one class."""
        if self.design.kind == "one class":
            return self.columns
        first, second = self.design.pairs
        return self.columns[second] - self.columns[first]

    @cached_property
    def ranks(self) -> Floats:
        """Mid-ranks within each gene; when signs flip, the ranks of the absolute differences, with their signs."""
        if self.design.sign_flipping:
            return np.sign(self.differences) * mid_ranks(np.abs(self.differences))
        return mid_ranks(self.columns)

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        table = np.vstack([self.differences, -self.differences]) if self.design.sign_flipping else self.columns
        return table, summing_shifts(table)

    @cached_property
    def mean(self) -> Floats:
        return mean_and_variance(self.columns)[0]

    def moments(self, labels: Labellings) -> tuple[Floats, Floats]:
        """Means and variances, labellings x classes x genes. When signs flip, there is one class."""
        return class_moments(*self._table, labels.members, labels.bounds)


#: Gives an array whose first axis is the labellings and whose last is the genes.
Measure = Callable[[Tile, Labellings], Floats]


def measure_blocks(
    measure: Measure, source: RowSource, labels: Labellings, n_jobs: int | None, label: str | None = None
) -> list[Floats]:
    """The measure for each block of genes. Blocks and tiles start at multiples of four, so sizes change no bit."""
    genes, samples = source.shape
    threads = thread_count(n_jobs)
    if genes * samples * len(labels) < _WORTH_THREADS:
        n_jobs = threads = 1
    width = min(max(_TILE_CELLS // samples // 16, 4), 32) * 16
    tiles = max(1, min(BLOCK_CELLS // samples, genes // (4 * threads)) // width)
    step = max(1, _SCORES_PER_CALL // width)
    parts = [labels[start : start + step] for start in range(0, len(labels), step)]
    work = partial(_measure_block, measure, parts, width)
    return map_blocks(work, source, n_jobs, cells=tiles * width * samples, label=label)


def measure_all(measure: Measure, source: RowSource, labels: Labellings, n_jobs: int | None) -> Floats:
    """The measure for all genes."""
    return np.concatenate(measure_blocks(measure, source, labels, n_jobs), axis=-1)


def _measure_block(measure: Measure, parts: list[Labellings], width: int, block: Floats, rows: slice) -> Floats:
    out = np.empty(0)
    with np.errstate(all="ignore"):
        for start in range(0, len(block), width):
            stop = min(start + width, len(block))
            tile = Tile(parts[0].design, block[start:stop], slice(rows.start + start, rows.start + stop))
            done = 0
            for part in parts:
                values = measure(tile, part)
                if not out.size:
                    out = np.empty((sum(map(len, parts)), *values.shape[1:-1], len(block)))
                out[done : done + len(part), ..., start:stop] = values
                done += len(part)
    return out

"""What the page says of every gene and sample, gathered in one pass over the matrix."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.scale import Scale
from exprkit.pl.shown.values import Values, spreads
from exprkit.study.blocks import filled_rows, finite_rows
from exprkit.study.design import Design
from exprkit.study.view import ExpressionView


@dataclass(frozen=True)
class Tallies:
    """Means and counts of the measured values, on the scale of `Values`."""

    #: For each gene: its mean in the samples of the design, its standard deviation, and its gaps, filled or not.
    levels: Floats
    spreads: Floats
    gaps_per_gene: Ints
    #: Genes x classes.
    class_means: Floats
    class_counts: Ints
    gaps_per_sample: Ints
    n_filled: int

    @classmethod
    def of(cls, view: ExpressionView, design: Design) -> "Tallies":
        classes = [design.codes == code for code in range(len(design.class_names))]
        tally = partial(_of_block, view.scale, filled_rows(view), design.samples, classes)
        *per_gene, per_sample, n_filled = zip(*map_blocks(tally, finite_rows(view), 1), strict=True)
        levels, deviations, gaps, means, counts = map(np.concatenate, per_gene)
        return cls(levels, deviations, gaps, means, counts, np.sum(per_sample, axis=0), sum(n_filled))

    @property
    def n_gaps(self) -> int:
        return int(self.gaps_per_sample.sum())


def _of_block(
    scale: Scale, filled: RowSource | None, samples: Ints, classes: list[Any], block: Floats, rows: slice
) -> tuple[Any, ...]:
    values = Values.on_scale(block, scale, None if filled is None else filled[rows] > 0)
    x = values.measured()
    gaps = np.isnan(x)
    means = np.empty((len(x), len(classes)))
    counts = np.empty((len(x), len(classes)), dtype=np.int32)
    for code, members in enumerate(classes):
        means[:, code] = gappy.mean(x[:, members], axis=1)
        counts[:, code] = (~gaps[:, members]).sum(axis=1)
    levels = gappy.mean(x[:, samples], axis=1)
    return levels, spreads(x), gaps.sum(axis=1), means, counts, gaps.sum(axis=0), int(values.filled.sum())

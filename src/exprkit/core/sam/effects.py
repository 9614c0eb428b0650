"""The size of a difference: class levels and fold changes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.core.sam.labellings import Labellings
from exprkit.core.sam.tiles import Tile

#: Added to mean counts before they are compared, so that none against a few is no vast change.
PRIOR_COUNT = 0.5


class Effects(Protocol):
    """A way to measure the change between two classes."""

    def fold_changes(self, tile: Tile, labels: Labellings) -> Floats:
        """Labellings x genes: the second class over the first."""


@dataclass(frozen=True)
class MeanEffects:
    """Fold changes of the class means, beside any covariates."""

    #: For logs, the factor that makes them log2; None for unlogged values.
    to_log2: float | None
    #: For counts, each sample's sequencing depth.
    depth: Floats | None = None
    #: For `LoggedCounts`, what was added to the counts. It steadies the scores, but would shrink the fold changes.
    offset: float | None = None

    def levels(self, tile: Tile, labels: Labellings) -> Floats:
        """Labellings x classes x genes."""
        design = labels.design
        columns = tile.columns if self.depth is None else tile.columns / self.depth[:, None] + PRIOR_COUNT
        if self.offset is not None:
            columns = np.log2(2**columns - self.offset + PRIOR_COUNT)
        if design.adjustment is not None:
            columns = design.adjustment.removed_from(columns)
        members = labels.y[:, None] == np.arange(design.sizes.size)[:, None]
        return members.astype(np.float64) @ columns / design.sizes[:, None]

    def fold_changes(self, tile: Tile, labels: Labellings) -> Floats:
        first, second = self.levels(tile, labels).swapaxes(0, 1)
        return second / first if self.to_log2 is None else 2 ** ((second - first) * self.to_log2)

    def log2(self, levels: Floats) -> Floats:
        """Levels on a log2 scale; NaN where there is no such value."""
        return np.log2(np.where(levels > 0, levels, np.nan)) if self.to_log2 is None else levels * self.to_log2


@dataclass(frozen=True)
class SamrEffects:
    """samr's fold changes: of log2 values, of values as they are, or of counts with a sequencing depth per sample."""

    logged2: bool
    depth: Floats | None = None

    def levels(self, tile: Tile, labels: Labellings) -> Floats:
        """Labellings x classes x genes: means, or medians of counts. Pairs give their mean difference or ratio."""
        paired = labels.design.kind == "paired"
        if self.depth is None and (self.logged2 or not paired):
            return tile.moments(labels)[0]
        table = tile.columns if self.depth is None else tile.columns / self.depth[:, None] + 1e-8
        if paired:
            first, second = table[labels.design.pairs]
            table = np.vstack([second / first, first / second])
        average = np.mean if self.depth is None else np.median
        cuts = labels.bounds[1:-1]
        return np.array([[average(table[chosen], axis=0) for chosen in np.split(row, cuts)] for row in labels.members])

    def fold_changes(self, tile: Tile, labels: Labellings) -> Floats:
        levels = self.levels(tile, labels)
        if labels.design.kind == "paired":
            return 2 ** levels[:, 0] if self.logged2 else levels[:, 0]
        return 2 ** (levels[:, 1] - levels[:, 0]) if self.logged2 else levels[:, 1] / levels[:, 0]


def changes_enough(scores: Floats, fold_changes: Floats, least: float) -> Bools:
    """Whether each gene changes at least ``least``-fold, in the direction of its score."""
    return np.where(scores >= 0, fold_changes >= least, fold_changes <= 1 / least)

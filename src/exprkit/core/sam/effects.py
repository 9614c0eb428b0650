"""The size of a difference: class levels and fold changes."""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.core.sam.labellings import Labellings
from exprkit.core.sam.tiles import Tile


@dataclass(frozen=True)
class Scale:
    """How the values are to be read: as log2, as they are, or as counts with a sequencing depth per sample."""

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
        """Labellings x genes: the second class over the first."""
        levels = self.levels(tile, labels)
        if labels.design.kind == "paired":
            return 2 ** levels[:, 0] if self.logged2 else levels[:, 0]
        return 2 ** (levels[:, 1] - levels[:, 0]) if self.logged2 else levels[:, 1] / levels[:, 0]

    def log2(self, levels: Floats) -> Floats:
        """Levels on a log2 scale; NaN where there is no such value."""
        return levels if self.logged2 else np.log2(np.where(np.isfinite(levels) & (levels > 0), levels, np.nan))


def changes_enough(scores: Floats, fold_changes: Floats, least: float) -> Bools:
    """Whether each gene changes at least ``least``-fold, in the direction of its score."""
    return np.where(scores >= 0, fold_changes >= least, fold_changes <= 1 / least)

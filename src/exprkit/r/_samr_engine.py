"""A fit of the core behind the fields of samr's list."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.rng.uniform import State
from exprkit.core.sam.fit import Fit
from exprkit.core.sam.labellings import Labellings
from exprkit.core.sam.scores import Statistic
from exprkit.core.sam.tiles import Tile


@dataclass(frozen=True)
class Engine:
    """What later calls need of a run of `samr`."""

    fit: Fit
    y: Floats
    #: The random stream as the run left it.
    state: State

    def large_field(self, name: str) -> np.ndarray | None:
        """A field with an entry per permutation. Genes come first and permutations last, as in R."""
        fit, kind = self.fit, self.fit.design.kind
        by_position = kind in ("multiclass", "quantitative", "survival")
        match name:
            case "perms" if by_position:
                return fit.null.labels.orders.astype(np.int64) + 1
            case "permsy" if not by_position:
                return np.concatenate([self.y, -self.y])[fit.null.labels.orders]
            case "ttstar0":
                return fit.permuted(fit.score).T
            case "ttstar":
                # R sorts the rows as well, so a column is not one permutation.
                return np.sort(np.sort(fit.permuted(fit.score)), axis=0)[:, ::-1].T
            case "foldchange_star" if fit.design.two_class:
                return fit.permuted(fit.effects.fold_changes).T
            case "sdstar_keep" if not fit.of_counts:
                return fit.permuted(partial(_standard_errors, fit.score.statistic)).T
            case "stand_contrasts_star" if kind == "multiclass":
                return fit.permuted(fit.contrasts).T
            case "stand_contrasts_95" if kind == "multiclass":
                return np.quantile(fit.permuted(fit.contrasts), [0.025, 0.975], overwrite_input=True)
        return None


def _standard_errors(statistic: Statistic, tile: Tile, labels: Labellings) -> Floats:
    return statistic(tile, labels)[1]

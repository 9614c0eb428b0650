"""A fit of the core behind the fields of samr's list."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.rng.uniform import State
from exprkit.core.sam.fit import Fit
from exprkit.core.sam.labellings import Labellings
from exprkit.core.sam.patterns import PatternFit
from exprkit.core.sam.scores import Statistic
from exprkit.core.sam.tiles import Tile
from exprkit.core.selection.choice import spread
from exprkit.r._notices import differs_from_r


@dataclass(frozen=True)
class Engine:
    """What later calls need of a run of `samr`."""

    fit: Fit
    y: Floats
    #: The random stream as the run left it.
    state: State
    pattern: PatternFit | None = None
    #: The rows that took no part, and so are not in `fit`.
    set_aside: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def without(self, rows: Ints) -> "Engine":
        """This run, as one on a matrix that also had these rows."""
        return replace(self, set_aside=rows)

    @property
    def n_genes(self) -> int:
        return self.fit.scores.size + self.set_aside.size

    @property
    def tested(self) -> Ints:
        return np.delete(np.arange(self.n_genes), self.set_aside)

    def per_gene(self, values: Floats, others: float) -> Floats:
        """A new array with an entry for every row of the matrix along the first axis."""
        return spread(values, self.tested, self.n_genes, others)

    def large_field(self, name: str) -> np.ndarray | None:
        """A field with an entry per permutation. Genes come first and permutations last, as in R."""
        fit, kind = self.fit, self.fit.design.kind
        by_position = kind in ("multiclass", "quantitative", "survival")
        match name:
            case "perms" if by_position and self.pattern is None:
                return fit.null.labels.orders.astype(np.int64) + 1
            case "permsy" if not by_position:
                return np.concatenate([self.y, -self.y])[fit.null.labels.orders]
            case "ttstar0":
                return self._null_scores()
            case "ttstar":
                # R sorts the rows as well, so a column is not one permutation.
                return np.sort(np.sort(self._null_scores(), axis=0))[::-1]
            case "foldchange_star" if fit.design.two_class:
                return self.per_gene(fit.permuted(fit.effects.fold_changes).T, np.nan)
            case "sdstar_keep" if self.pattern is not None:
                return self.per_gene(self.pattern.null_errors.T, 0)
            case "sdstar_keep" if not fit.of_counts:
                if fit.design.sign_flipping or kind == "survival":
                    differs_from_r("standard_errors_of_the_permutations_are_kept", "R leaves sdstar.keep at zero")
                return self.per_gene(fit.permuted(partial(_standard_errors, fit.score.statistic)).T, 0)
            case "stand_contrasts_star" if kind == "multiclass":
                return self.per_gene(fit.permuted(fit.contrasts).T, 0)
            case "stand_contrasts_95" if kind == "multiclass":
                return np.quantile(fit.permuted(fit.contrasts), [0.025, 0.975], overwrite_input=True)
        return None

    def _null_scores(self) -> Floats:
        scores = self.fit.permuted(self.fit.score) if self.pattern is None else self.pattern.null_scores
        return self.per_gene(scores.T, 0)


def _standard_errors(statistic: Statistic, tile: Tile, labels: Labellings) -> Floats:
    return statistic(tile, labels)[1]

"""From scores to a signature."""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.selection.moments import standardised

_BATCH = 256


@dataclass(frozen=True)
class Selection:
    """What every selector returns."""

    #: The chosen genes, best first.
    chosen: Ints
    #: One value per gene for each stage, in order; NaN where a gene did not get that far. The last one ranks.
    scores: dict[str, Floats]

    def among(self, genes: Ints, n_genes: int) -> "Selection":
        """The choice among all genes, if it was made among those at these positions."""
        return Selection(genes[self.chosen], {name: spread(own, genes, n_genes) for name, own in self.scores.items()})


def first_of_each(order: Ints, names: Ints) -> Ints:
    """These genes without those whose name, given as a code for every gene, came earlier."""
    if np.bincount(names).max(initial=0) < 2:
        return order
    return order[np.sort(np.unique(names[order], return_index=True)[1])]


def spread(values: Floats, genes: Ints, n_genes: int, others: float = np.nan) -> Floats:
    """One value or row per gene, from those of some."""
    everywhere = np.full((n_genes, *values.shape[1:]), others, dtype=float)
    everywhere[genes] = values
    return everywhere


def best_first(scores: Floats, threshold: float | None = None) -> Ints:
    """The positions of the scores above the threshold, highest first. The earlier of equals comes first."""
    kept = np.flatnonzero(~np.isnan(scores) if threshold is None else scores > threshold)
    return kept[np.argsort(-scores[kept], kind="stable")]


def without_redundant(X: Floats, order: Ints, max_correlation: float, limit: int | None) -> Ints:
    """Go down these columns, and keep each unless its absolute correlation with a kept one exceeds the maximum."""
    if max_correlation == 1:
        return order[:limit]
    kept: list[int] = []
    profiles = np.empty((len(X), 0))
    for start in range(0, order.size, _BATCH):
        batch = order[start : start + _BATCH]
        Z = standardised(X[:, batch]) / np.sqrt(len(X))
        free = (np.abs(profiles.T @ Z) <= max_correlation).all(axis=0)
        for position, gene in enumerate(batch):
            if free[position]:
                kept.append(gene)
                if len(kept) == limit:
                    return np.array(kept)
                free[position + 1 :] &= np.abs(Z[:, position] @ Z[:, position + 1 :]) <= max_correlation
        profiles = np.hstack([profiles, Z[:, free]])
    return np.array(kept, dtype=np.int64)

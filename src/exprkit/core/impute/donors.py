"""For the methods that need complete neighbours: which genes give, which receive, and what becomes of the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.knn import R_SEED, impute_knn
from exprkit.core.impute.neighbours import Distance, Neighbours, nearest_others
from exprkit.core.impute.result import Imputation
from exprkit.core.impute.simple import level_fills
from exprkit.core.rng.stream import as_stream
from exprkit.errors import check_choice


@dataclass(frozen=True)
class DonorPool:
    """Genes without gaps, or with their gaps provisionally filled."""

    values: Floats
    #: For each row of the matrix its place among the donors, or -1.
    places: Ints
    kind: str

    def neighbours(self, queries: Floats, rows: Ints, k: int, distance: Distance, n_jobs: int | None) -> Neighbours:
        """The nearest donors of the queries, which stand for these rows of the matrix."""
        return nearest_others(queries, self.places[rows], self.values, k, distance, n_jobs, "Finding neighbours")


def provisional(x: Floats, n_jobs: int | None) -> Floats:
    """x completed by plain kNN."""
    return impute_knn(x, as_stream(R_SEED), rowmax=1.0, maxp=None, n_jobs=n_jobs).complete(x)


def donor_pool(x: Floats, donors: str, k: int, n_jobs: int | None) -> DonorPool:
    """The ``"complete"`` genes, or ``"all"`` that are at most half missing.

    ``"auto"`` takes the complete ones if they are at least k and at least half of those.
    """
    check_choice("donors", donors, ("auto", "complete", "all"))
    gaps = np.count_nonzero(np.isnan(x), axis=1)
    complete = gaps == 0
    usable = 2 * gaps <= x.shape[1]
    if donors == "auto":
        donors = "complete" if complete.sum() >= max(k, usable.sum() / 2) else "all"
    chosen = complete if donors == "complete" else usable
    values = provisional(x[chosen], n_jobs) if gaps[chosen].any() else x[chosen]
    return DonorPool(values, np.where(chosen, np.cumsum(chosen) - 1, -1), donors)


def receivers(x: Floats, distance: Distance) -> Ints:
    """The incomplete rows that can be compared: with two values, or for a correlation three that are not all equal."""
    observed = np.count_nonzero(x == x, axis=1)
    enough = observed >= 2
    if distance != "euclidean":
        enough = (observed >= 3) & (np.fmax.reduce(x, axis=1) > np.fmin.reduce(x, axis=1))
    return np.flatnonzero(enough & (observed < x.shape[1]))


def with_fallback(x: Floats, rows: Ints, completed: Floats, info: dict[str, Any]) -> Imputation:
    """The fills of these rows of x, in increasing order. Other rows, and cells still NaN, take `level_fills`."""
    gaps = np.isnan(x)
    served = np.zeros(len(x), np.bool_)
    served[rows] = True
    fills = np.full(np.count_nonzero(gaps), np.nan)
    fills[np.repeat(served, np.count_nonzero(gaps, axis=1))] = completed[gaps[rows]]
    if (fallback := ~np.isfinite(fills)).any():
        fills[fallback] = level_fills(x)[fallback]
    return Imputation(fills, fallback, info=info)

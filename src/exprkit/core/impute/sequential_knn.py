"""Sequential KNN (Kim, Kim and Yi 2004): genes are filled in order of their number of gaps, then give in turn."""

import numpy as np

from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.impute.donors import provisional, receivers, with_fallback
from exprkit.core.impute.neighbours import nearest
from exprkit.core.impute.neighbours.euclidean import mean_squared_differences
from exprkit.core.impute.neighbours.search import offer
from exprkit.core.impute.result import Imputation
from exprkit.core.impute.weighted_knn import fill_gene
from exprkit.core.jit import kernel
from exprkit.core.progress import progress

_BATCH = 512


@kernel
def _fill_in_turn(genes: Floats, start: int, rows: Ints, distances: Floats) -> None:
    """Fill a batch from ``start`` on. The neighbours given, all before the batch, compete with its earlier genes."""
    k = rows.shape[1]
    ones = np.ones(k)
    for i in range(len(rows)):
        earlier = np.arange(start, start + i)
        found = mean_squared_differences(genes, genes, np.full(i, start + i), earlier)
        for place in range(i):
            offer(rows, distances, i, earlier[place], found[place])
        for place in range(k):
            distances[i, place] = np.sqrt(distances[i, place])
        fill_gene(genes[start + i], genes, rows[i], distances[i], ones)


def sequential_knn(x: Floats, *, k: int = 10, n_jobs: int | None = None) -> Imputation:
    """The mean of the k nearest complete or already filled genes, weighted by 1 / Euclidean distance.

    If fewer than k genes are complete, the k with the fewest gaps start the sequence, filled by plain kNN.
    """
    k = check_count("k", k)
    gaps = np.count_nonzero(np.isnan(x), axis=1)
    complete = np.flatnonzero(gaps == 0)
    wanted = receivers(x, "euclidean")
    turn = np.argsort(gaps[wanted], kind="stable")
    genes = x[np.concatenate([complete, wanted[turn]])]
    first = max(len(complete), min(k, len(genes)))
    if first > len(complete):
        genes[:first] = provisional(genes, n_jobs)[:first]
    with progress("Sequential KNN", len(genes) - first) as advance:
        for start in range(first, len(genes), _BATCH):
            batch = genes[start : start + _BATCH]
            _fill_in_turn(genes, start, *nearest(batch, genes[:start], k, n_jobs=n_jobs))
            advance(len(batch))
    # A lone gene had nothing to borrow from.
    completed = genes[len(complete) + np.argsort(turn)] if len(genes) > 1 else x[wanted]
    return with_fallback(x, wanted, completed, {})

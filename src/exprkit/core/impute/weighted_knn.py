"""Neighbour averaging with weights 1 / d, or P / d for the pattern KNN of Lee and Kim (2018)."""

import numpy as np

from exprkit.core.arrays import Floats, Ints, check_count, check_fraction
from exprkit.core.impute.donors import donor_pool, receivers, with_fallback
from exprkit.core.impute.neighbours import Distance
from exprkit.core.impute.patterns import pattern_indices
from exprkit.core.impute.result import Imputation
from exprkit.core.jit import kernel
from exprkit.errors import check_choice


@kernel
def neighbour_weights(distances: Floats, indices: Floats) -> Floats:
    """Weights in proportion to index / distance, for distances in increasing order. They sum to 1, or are NaN.

    Neighbours at distance 0 share all the weight. If every index that counts is 0, the indices are left out.
    """
    closeness = np.empty(len(distances))
    plain = indexed = 0.0
    for place in range(len(distances)):
        closeness[place] = distances[0] / distances[place] if distances[place] > 0 else 1.0
        plain += closeness[place]
        indexed += closeness[place] * indices[place]
    for place in range(len(distances)):
        closeness[place] *= indices[place] / indexed if indexed > 0 else 1 / plain
    return closeness


@kernel
def fill_gene(gene: Floats, donors: Floats, rows: Ints, distances: Floats, indices: Floats) -> None:
    """Fill the gene's gaps in place with the weighted mean of these donors. Without a usable one they stay NaN."""
    weights = neighbour_weights(distances, indices)
    for column in range(len(gene)):
        if gene[column] != gene[column] and len(rows):
            total = 0.0
            for place in range(len(rows)):
                total += weights[place] * donors[rows[place], column]
            gene[column] = total


@kernel
def _fill_genes(genes: Floats, donors: Floats, rows: Ints, distances: Floats, indices: Floats) -> None:
    for i in range(len(genes)):
        fill_gene(genes[i], donors, rows[i], distances[i], indices[i])


def weighted_knn(
    x: Floats,
    *,
    k: int = 10,
    distance: Distance = "euclidean",
    donors: str = "auto",
    time: Floats | None = None,
    w1: float = 0.5,
    n_jobs: int | None = None,
) -> Imputation:
    """The mean of the k nearest donors, weighted by 1 / d; given the columns' times, by (w1 A + (1 - w1) M) / d."""
    k, w1 = check_count("k", k), check_fraction("w1", w1)
    check_choice("distance", distance, ("euclidean", "correlation"))
    if time is not None and (np.diff(order := np.argsort(time, kind="stable")) < 0).any():
        # Sums then run in the order of time, so not even a tie between neighbours depends on the order of columns.
        ordered = weighted_knn(
            x.take(order, axis=1), k=k, distance=distance, donors=donors, time=time[order], w1=w1, n_jobs=n_jobs
        )
        gap_rows, gap_columns = np.nonzero(np.isnan(x)[:, order])
        back = np.lexsort((order[gap_columns], gap_rows))
        return Imputation(ordered.fills[back], np.asarray(ordered.fallback)[back], info=ordered.info)
    pool = donor_pool(x, donors, k, n_jobs)
    wanted = receivers(x, distance)
    genes = x[wanted]
    rows, distances = pool.neighbours(genes, wanted, k, distance, n_jobs)
    indices = np.ones(rows.shape)
    if time is not None:
        A, M = pattern_indices(genes, pool.values, rows, time)
        indices = w1 * A + (1 - w1) * M
    _fill_genes(genes, pool.values, rows, np.sqrt(distances) if distance == "euclidean" else distances, indices)
    return with_fallback(x, wanted, genes, {"donors": pool.kind, "n_donors": len(pool.values)})

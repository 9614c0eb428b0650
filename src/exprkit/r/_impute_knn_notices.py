"""Where the fills of `impute_knn` depart from R's."""

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.knn import R_INFINITY, Trace
from exprkit.r._notices import differs_from_r


def r_neighbours(block: Floats, row: int, k: int) -> tuple[Ints, Bools]:
    """The k rows that R takes as this row's neighbours, and whether each shares a sample with it."""
    squares = (block - block[row]) ** 2
    shared = np.count_nonzero(squares == squares, axis=1)
    sums = np.nancumsum(squares, axis=1)[:, -1]
    chosen = np.argsort(np.where(shared, sums / np.maximum(shared, 1), R_INFINITY), kind="stable")[1 : k + 1]
    return chosen, shared[chosen] > 0


def _other_fills(x: Floats, completed: Floats, fallback: Bools, rows: Ints, gene: int, k: int) -> tuple[bool, bool]:
    """Whether R's neighbours in this block fill the gene otherwise, and whether they all share a sample with it."""
    chosen, share = r_neighbours(x[rows], int(rows.searchsorted(gene)), k)
    gaps = np.isnan(x[gene])
    given = x[rows[chosen]][:, gaps]
    counts = np.count_nonzero(given == given, axis=0)
    means = np.nancumsum(given, axis=0)[-1] / np.maximum(counts, 1)
    return bool(np.where(counts, means != completed[gene, gaps], ~fallback[gene, gaps]).any()), bool(share.all())


def _with_a_stranger(x: Floats, rows: Ints, genes: Ints) -> Ints:
    """Those of the genes with which some row shares no sample."""
    if not genes.size:
        return genes
    others, own = ((~np.isnan(x[which])).astype(np.float32) for which in (rows, genes))
    others = others[others.sum(axis=1) + own.sum(axis=1).min() <= x.shape[1]]
    return genes[[(others @ observed == 0).any() for observed in own]]


def _note_neighbours(x: Floats, completed: Floats, fallback: Bools, trace: Trace, k: int) -> None:
    for rows in (rows for rows in trace.blocks if len(rows) > k):
        for genes, of_strangers in (
            (rows[trace.shadowed[rows]], False),
            (_with_a_stranger(x, rows, rows[trace.remote[rows]]), True),
        ):
            if (True, not of_strangers) not in (_other_fills(x, completed, fallback, rows, g, k) for g in genes):
                continue
            if of_strangers:
                differs_from_r("gene_without_a_shared_sample_is_no_neighbour", "R uses genes that share no sample")
            else:
                differs_from_r("best_neighbour_is_kept", "A neighbour at distance 0 is used, which R drops")


def _has_identical_rows(x: Floats, rows: Ints, more_than: int) -> bool:
    """Whether some rows are identical, with gaps as zeros, as the split sees them."""
    for column in range(x.shape[1]):
        values = np.nan_to_num(x[rows, column])
        _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if not (rows := rows[sizes[group] > more_than]).size:
            return False
    return bool(np.unique(np.nan_to_num(x[rows]), axis=0, return_counts=True)[1].max() > more_than)


def _note_means(x: Floats, completed: Floats, fallback: Bools, trace: Trace, k: int) -> None:
    kept, sparse = np.flatnonzero(trace.retained), np.flatnonzero(~trace.retained)
    served = np.concatenate([sparse[: len(sparse) * (len(sparse) > 1)], *(b for b in trace.blocks if len(b) > k)])
    if len(sparse) == 1 and completed[sparse][fallback[sparse]].any():
        differs_from_r("single_sparse_gene_takes_the_means", "The one gene over rowmax gets means, and in R zeros")
    if x.shape[1] > 2 and abs(x[kept[0], 0]) > 0 and fallback[served, 0].any() and np.isnan(x[kept]).any():
        differs_from_r("mean_of_the_first_column", "R's mean of the first column leaves out a value")
    if np.isnan(x[np.ix_(kept, np.isnan(x[kept[0]]))]).all(axis=0).any():
        differs_from_r("sample_observed_only_in_sparse_genes", "R leaves gaps in a sample that only sparse genes have")


def note_departures(x: Floats, completed: Floats, fallback: Bools, trace: Trace, k: int, maxp: int) -> None:
    """Note each defect of R's that this call has met."""
    kept = np.flatnonzero(trace.retained)
    if not kept.size:
        differs_from_r("no_usable_gene", "All genes are over rowmax and get means, and in R arbitrary numbers")
    elif kept.size == 1:
        differs_from_r("one_usable_gene", "Only one gene is within rowmax, where R stops")
    elif kept.size > maxp and _has_identical_rows(x, kept, max(maxp, k)):
        differs_from_r("more_identical_genes_than_maxp", "More than maxp genes are identical, where R never ends")
    else:
        small = [rows for rows in trace.blocks if len(rows) <= k and np.isnan(x[rows]).any()]
        if small and kept.size <= maxp:
            differs_from_r("fewer_genes_than_k", "There are at most k genes, where R reads outside the data")
        elif any(completed[rows][np.isnan(x[rows])].any() for rows in small):
            differs_from_r("small_cluster_borrows_from_all_genes", "R fills zeros in a cluster of at most k genes")
        _note_means(x, completed, fallback, trace, k)
        _note_neighbours(x, completed, fallback, trace, k)

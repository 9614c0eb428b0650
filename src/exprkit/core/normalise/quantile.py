"""Giving every sample the same distribution: limma's ``normalizeQuantiles``. Gaps stay gaps."""

from functools import partial

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.normalise.columns import column_groups, transform_columns
from exprkit.core.parallel import thread_map
from exprkit.core.ranks import sorted_ranks
from exprkit.errors import InputError


def _read(ordered: Floats, places: Floats) -> Floats:
    """Sorted values at positions from 0 that need not be whole."""
    below = places.astype(np.intp)
    low = ordered[below]
    return low + (places - below) * (ordered[np.minimum(below + 1, len(ordered) - 1)] - low)


def quantile_target(x: Floats, n_jobs: int | None = None) -> Floats:
    """The mean of the samples' sorted values, each stretched to the number of genes."""
    n_genes = len(x)

    def total(group: slice) -> tuple[Floats, int]:
        columns = np.array(x[:, group].T, order="C")
        columns.sort(axis=1)
        sums, count = np.zeros(n_genes), 0
        for ordered, m in zip(columns, np.count_nonzero(~np.isnan(columns), axis=1), strict=True):
            if m >= min(2, n_genes):
                sums += ordered if m == n_genes else _read(ordered[:m], np.arange(n_genes) * (m - 1) / (n_genes - 1))
                count += 1
        return sums, count

    sums, counts = zip(*thread_map(total, column_groups(x.shape[1]), n_jobs), strict=True)
    if not sum(counts):
        raise InputError("Quantile normalisation needs a sample with at least two values.")
    return np.sum(sums, axis=0) / sum(counts)


def _to_target(target: Floats, column: Floats) -> Floats:
    gaps = np.isnan(column)
    m = len(column) - np.count_nonzero(gaps)
    # numpy sorts several times faster without NaN.
    order = np.argsort(column if m == len(column) else np.where(gaps, np.inf, column))[:m]
    ordered = column[order]
    if m == len(target) and (ordered[1:] > ordered[:-1]).all():
        column[order] = target
    elif m > 1:
        column[order] = _read(target, (sorted_ranks(ordered) - 1) * (len(target) - 1) / (m - 1))
    else:
        column[order] = np.median(target)
    return column


def to_target(x: Floats, target: Floats, n_jobs: int | None = None) -> Floats:
    """Replace each value by the target's at the same relative rank within its sample; ties take their mean rank."""
    return transform_columns(partial(_to_target, target), x, n_jobs)


def normalise_quantiles(x: Floats, n_jobs: int | None = None) -> Floats:
    """Give each sample the mean distribution of all."""
    return to_target(x, quantile_target(x, n_jobs), n_jobs)

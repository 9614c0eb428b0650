"""Counts per million, and which genes have enough of them: edgeR's ``cpm`` and ``filterByExpr``."""

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.linear.design import leverages

MILLION = 1e6
_ROUNDING = 1e-14


def cpm(counts: Floats, library_sizes: Floats) -> Floats:
    """Counts per million."""
    return counts * (MILLION / library_sizes)


def log_cpm(
    counts: Floats, library_sizes: Floats, prior_count: float = 2.0, mean_library_size: float | None = None
) -> Floats:
    """log2 counts per million after adding ``prior_count`` to a library of the mean size, in proportion to others."""
    added = prior_count * library_sizes / (library_sizes.mean() if mean_library_size is None else mean_library_size)
    values = counts + added
    values *= MILLION / (library_sizes + 2 * added)
    with np.errstate(divide="ignore"):
        return np.log2(values, out=values)


def smallest_group(n_samples: int, groups: Ints | None = None, design: Floats | None = None) -> float:
    """The size of the smallest group, or what amounts to it in a design; with neither, all samples."""
    if groups is not None:
        return float(np.unique(groups, return_counts=True)[1].min())
    if design is not None:
        return 1 / leverages(np.column_stack([np.ones(n_samples), design])).max()
    return float(n_samples)


def samples_needed(group_size: float, large_n: float = 10, min_prop: float = 0.7) -> float:
    """In how many samples a gene must be expressed: a whole group, but only a share of those beyond ``large_n``."""
    return (large_n + (group_size - large_n) * min_prop if group_size > large_n else group_size) - _ROUNDING


def expressed(
    counts: Floats,
    library_sizes: Floats,
    group_size: float,
    *,
    min_count: float = 10,
    min_total_count: float = 15,
    large_n: float = 10,
    min_prop: float = 0.7,
) -> Bools:
    """Whether each gene reaches, in enough samples, what ``min_count`` is in the median library."""
    reached = np.count_nonzero(counts >= min_count * (library_sizes / np.median(library_sizes)), axis=1)
    total = np.sum(counts, axis=1, where=counts > 0)
    return (reached >= samples_needed(group_size, large_n, min_prop)) & (total >= min_total_count - _ROUNDING)

"""Choosing s0, the constant in the denominator that keeps genes with little variance from the top of the list."""

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.sam.arithmetic import quantile

_CANDIDATES = np.arange(21) * 0.05
_CELLS = 2**16
#: With fewer genes, the bins of the search would be too small.
LEAST_GENES = 500
#: Among genes of equal variance, no standard error is this many times their 95% quantile.
_STRAY = 2.5


def low_quantile(s: Floats) -> float:
    """The 5% quantile of the standard errors; of those above 0 if it would be 0."""
    ascending = np.sort(s)
    return float(quantile(ascending, 0.05)) or _positive_quantile(ascending, 0.05)


def without_strays(r: Floats, s: Floats, found: float) -> float:
    """What `search` found, unless that is the standard error of a gene with a stray value: then that of the others.

    With equal variances the largest standard error is often the best, and one cell would then set s0 for all genes.
    """
    limit = _STRAY * _positive_quantile(np.sort(s), 0.95)
    return found if found <= limit else search(r[s <= limit], s[s <= limit])


def search(r: Floats, s: Floats) -> float:
    """The quantile of s under which the spread of the scores depends least on s."""
    order = np.argsort(s)
    r, s = r[order], s[order]
    offsets = quantile(s, _CANDIDATES)
    offsets[0] = 0
    # Genes without variance have no score yet. Bins that hold nothing else, or nothing, are left out.
    ends = np.searchsorted(s, np.unique(quantile(s, np.arange(101) * 0.01))[1:], side="right")
    bounds = np.unique([np.searchsorted(s, 0, side="right"), *ends])
    starts, sizes = bounds[:-1], np.diff(bounds)
    if starts.size < 2:
        return _positive_quantile(s, 0)
    spreads = np.empty((starts.size, offsets.size))
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        for bins in np.array_split(alike, min(alike.size, 1 + alike.size * size * offsets.size // _CELLS)):
            genes = (starts[bins, None] + np.arange(size))[:, None]
            scores = r[genes] / s[genes] * s[genes] / (s[genes] + offsets[:, None])
            scores -= _sort_for_median(scores)[..., None]
            spreads[bins] = _sort_for_median(np.abs(scores, out=scores))
    variation = spreads.std(axis=0) / np.maximum(spreads.mean(axis=0), np.finfo(float).tiny)
    return _positive_quantile(s, _CANDIDATES[variation.argmin()])


def _sort_for_median(values: Floats) -> Floats:
    values.sort(axis=-1)
    size = values.shape[-1]
    return (values[..., (size - 1) // 2] + values[..., size // 2]) / 2


def _positive_quantile(ascending: Floats, probability: float) -> float:
    positive = ascending[ascending > 0]
    return float(quantile(positive, probability)) if positive.size else 0.0

"""What a gene's twins tell of its gaps: second spots or probes, isotopes, and others that share its very noise.

A mixture knows only what many genes have in common. A twin follows a gene more closely than that allows.
"""

import math

import numpy as np
from scipy.special import expit

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import row_blocks
from exprkit.core.impute.mixture.genes import LEAST_VARIANCE, Genes
from exprkit.core.jit import fast_lean_kernel
from exprkit.core.nearest import NeighborSearch

#: Each gene's twins are looked for among this many of its nearest genes.
_CANDIDATES = 8
#: Those are found within a run of at most this many genes, by at most `_SEARCH_SAMPLES` evenly spaced samples.
_POOL = 16_384
_SEARCH_SAMPLES = 32
#: Fewer samples than this leave no evidence of twins.
_FEWEST_SAMPLES = 6
#: The log odds against a candidate being a twin.
_LOG_ODDS = 2.5
#: The degrees of freedom that a sample adds to the evidence, and those that the comparison itself uses up.
_EVIDENCE = 0.6
_USED_UP = 2
#: Twins differ by at least this share of the variance by which unrelated genes do.
_LEAST_RATIO = 0.005


def from_twins(
    genes: Genes, completed: Floats, mean: Floats, variance: Floats, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """How far each gap's mean moves, and the share of its variance that is left."""
    n_genes, n_samples = completed.shape
    shift, left = np.zeros(mean.size), np.ones(mean.size)
    if n_genes <= 2 * _CANDIDATES or n_samples < _FEWEST_SAMPLES:
        return shift, left
    gaps = genes.gaps
    gappy = np.flatnonzero(gaps.counts)
    candidates = _nearest(completed, gappy, n_jobs)
    n_shared, offsets, spreads = np.empty((3, *candidates.shape))
    _compare(genes.values, gappy, candidates, n_shared, offsets, spreads)
    noise = np.add.reduceat(variance, gaps.starts[gappy]) / gaps.counts[gappy]
    weights = _weights(n_shared, spreads, noise)
    _average(genes.values, gaps.starts, gaps.columns, gappy, candidates, offsets, weights, mean, shift, left)
    return shift, left


def _nearest(completed: Floats, rows: Ints, n_jobs: int | None) -> Ints:
    """For each of these ascending rows, the other rows that are most like it but for their level."""
    n_genes, n_samples = completed.shape
    profiles = completed[:, :: math.ceil(n_samples / _SEARCH_SAMPLES)]
    profiles = profiles - profiles.mean(axis=1, keepdims=True)
    n_pools = math.ceil(n_genes / _POOL)
    nearest = np.empty((rows.size, _CANDIDATES), dtype=np.int64)
    for pool in row_blocks((n_genes, 1), math.ceil(n_genes / n_pools)):
        inside = (rows >= pool.start) & (rows < pool.stop)
        if inside.any():
            search = NeighborSearch(profiles[pool])
            nearest[inside] = pool.start + search.nearest_others(rows[inside] - pool.start, _CANDIDATES, n_jobs)
    return nearest


@fast_lean_kernel
def _compare(values: Floats, rows: Ints, candidates: Ints, n_shared: Floats, offsets: Floats, spreads: Floats) -> None:
    """For each row and candidate, write the number, the mean and the variance of their measured differences."""
    for place in range(len(rows)):
        for i in range(_CANDIDATES):
            own, other = values[rows[place]], values[candidates[place, i]]
            count = total = squares = 0.0
            for j in range(len(own)):
                difference = own[j] - other[j]
                is_shared = not math.isnan(difference)
                count += is_shared
                total += difference if is_shared else 0.0
                squares += difference * difference if is_shared else 0.0
            offset = total / max(count, 1.0)
            n_shared[place, i] = count
            offsets[place, i] = offset
            spreads[place, i] = (squares - total * offset) / max(count - 1, 1.0) + LEAST_VARIANCE


def _weights(n_shared: Floats, spreads: Floats, noise: Floats) -> Floats:
    """What each candidate counts for as a replicate, the more the less it differs from the gene."""
    # Genes that share all but their noise differ by twice its variance, or by less where genes lie close together.
    middle = np.sort(spreads, axis=1)[:, _CANDIDATES // 2]
    unrelated = np.minimum(2 * noise, middle)
    ratio = np.clip(spreads / unrelated[:, None], _LEAST_RATIO, 1)
    freedom = _EVIDENCE * n_shared - _USED_UP
    is_twin = expit(-_LOG_ODDS - 0.5 * freedom * (np.log(ratio) + 1 - ratio))
    correlation = np.where(freedom > 0, (1 - ratio) * is_twin, 0)
    return correlation / (1 - correlation)


@fast_lean_kernel
def _average(
    values: Floats,
    starts: Ints,
    columns: Ints,
    rows: Ints,
    candidates: Ints,
    offsets: Floats,
    weights: Floats,
    mean: Floats,
    shift: Floats,
    left: Floats,
) -> None:
    """Write ``shift`` and ``left`` from the weighted mean of each gap's own mean and its candidates' values."""
    for place in range(len(rows)):
        for gap in range(starts[rows[place]], starts[rows[place] + 1]):
            total = unshared = 1.0
            told = 0.0
            for i in range(_CANDIDATES):
                value, weight = values[candidates[place, i], columns[gap]], weights[place, i]
                if not math.isnan(value):
                    total += weight
                    told += weight * (value + offsets[place, i] - mean[gap])
                    unshared += weight / (1 + weight)
            shift[gap] = told / total
            left[gap] = unshared / total

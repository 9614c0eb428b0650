"""What a gene's twins tell of its gaps: second spots or probes, isotopes, and others that share its very noise.

A mixture knows only what many genes have in common. A twin follows a gene more closely than that allows.
"""

import math

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import row_blocks
from exprkit.core.impute.mixture.genes import LEAST_VARIANCE, Genes
from exprkit.core.jit import fast_kernel
from exprkit.core.nearest import NeighborSearch

#: Each gene has this many candidates, found among at most this many genes and by at most this many samples.
_CANDIDATES, _POOL, _SEARCH_SAMPLES = 8, 16_384, 32
#: The log odds against a candidate being a twin, and what one sample counts for as evidence that it is.
_LOG_ODDS, _EVIDENCE = 2.5, 0.6
#: The samples' worth of evidence that the comparison itself uses up, and the fewest samples that leave enough.
_USED_UP, _FEWEST_SAMPLES = 2, 6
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
    profiles = completed[:, :: math.ceil(n_samples / _SEARCH_SAMPLES)]
    profiles = profiles - profiles.mean(axis=1, keepdims=True)
    n_pools = math.ceil(n_genes / _POOL)
    for pool in row_blocks((n_genes, 1), math.ceil(n_genes / n_pools)):
        gappy = np.flatnonzero(genes.gaps.counts[pool])
        if gappy.size:
            candidates = NeighborSearch(profiles[pool]).nearest_others(gappy, _CANDIDATES, n_jobs)
            _weigh(*genes.arrays, gappy + pool.start, candidates + pool.start, mean, variance, shift, left)
    return shift, left


@fast_kernel
def _weigh(
    values: Floats, starts: Ints, columns: Ints, genes: Ints, candidates: Ints, mean: Floats, variance: Floats,
    shift: Floats, left: Floats,
) -> None:  # fmt: skip
    """Treat candidates as replicates, as far as they differ less from the gene than its other candidates do."""
    count = candidates.shape[1]
    shared, offsets, spreads, weights = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for place in range(len(genes)):
        gene, others = genes[place], candidates[place]
        first, last = starts[gene], starts[gene + 1]
        for i in range(count):
            both, total, squares = 0.0, 0.0, 0.0
            for j in range(values.shape[1]):
                difference = values[gene, j] - values[others[i], j]
                seen = difference == difference
                both += seen
                total += difference if seen else 0.0
                squares += difference * difference if seen else 0.0
            shared[i], offsets[i] = both, total / max(both, 1)
            spreads[i] = (squares - total * offsets[i]) / max(both - 1, 1) + LEAST_VARIANCE

        # Genes that share all but their noise differ by twice its variance, or by less where genes lie close together.
        unrelated = 0.0
        for gap in range(first, last):
            unrelated += 2 * variance[gap] / (last - first)
        for i in range(count):
            closer = 0
            for other in range(count):
                closer += spreads[other] <= spreads[i]
            if closer > count // 2:
                unrelated = min(unrelated, spreads[i])
        for i in range(count):
            ratio = min(max(spreads[i] / unrelated, _LEAST_RATIO), 1.0)
            freedom = _EVIDENCE * shared[i] - _USED_UP
            log_odds = _LOG_ODDS + 0.5 * freedom * (math.log(ratio) + 1 - ratio)
            correlation = (1 - ratio) / (1 + math.exp(log_odds)) if freedom > 0 else 0.0
            weights[i] = correlation / (1 - correlation)

        for gap in range(first, last):
            total, told, unshared = 1.0, 0.0, 1.0
            for i in range(count):
                value = values[others[i], columns[gap]]
                if value == value:
                    total += weights[i]
                    told += weights[i] * (value + offsets[i] - mean[gap])
                    unshared += weights[i] / (1 + weights[i])
            shift[gap], left[gap] = told / total, unshared / total

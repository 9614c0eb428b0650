"""Forward selection: each gene in turn is the one that adds most to the distance between the classes.

The distance is Mahalanobis's, so a gene that repeats those before it adds less, and one that cancels their noise
adds more. Each gene's standard deviation is raised by the typical one, since few samples can make it small by chance.
"""

from itertools import combinations
from statistics import NormalDist

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints

#: Only so many of the best single genes for each pair of classes are tried, as the others could fit only noise.
CANDIDATES = 500
#: Classes that lie a squared distance D apart are confused at most ``exp(-D / 8)`` of the time (Bhattacharyya).
_BOUND = 8
#: The level of the test of a pair's best gene: low, as the effects have longer tails than normal ones.
_LEVEL = 0.001
#: How far a pair's noise may exceed that of independent samples, as it does once subjects are taken out.
_MOST_INFLATION = 2.5
_NORMAL = NormalDist()


def _separation(squared_distances: Floats) -> Floats:
    """One squared distance for all pairs of classes (the first axis): that with the same mean bound on the error."""
    nearest = squared_distances.min(axis=0)
    return nearest - _BOUND * np.log(np.exp((nearest - squared_distances) / _BOUND).mean(axis=0))


def _distinct_pairs(effects: Floats, sizes: Ints) -> Bools:
    """The pairs of classes whose best gene stands out from chance; all if none has one.

    A pair that does not differ would stay the nearest, and fill the signature with genes that fit its noise.
    """
    if len(effects) == 1:
        return np.ones(1, dtype=bool)
    independent = np.sqrt([1 / first + 1 / second for first, second in combinations(sizes, 2)])
    # Most genes show what chance is, unless most differ.
    chance = np.minimum(np.median(np.abs(effects), axis=1) / _NORMAL.inv_cdf(0.75), _MOST_INFLATION * independent)
    distinct = np.abs(effects).max(axis=1) > chance * _NORMAL.inv_cdf(1 - _LEVEL / 2 / effects.shape[1])
    return distinct | ~distinct.any()


def select_forward(
    X: Floats, codes: Ints, names: Ints, limit: int | None, threshold: float | None
) -> tuple[Ints, Floats, Floats]:
    """The chosen columns of samples x genes in order, each gene's separation alone, and what each chosen one added.

    Of columns that share a code in ``names``, one at most is chosen. Classes count alike, whatever their size.
    """
    if not X.shape[1]:
        return np.empty(0, np.int64), np.empty(0), np.empty(0)
    sizes = np.bincount(codes)
    residuals = np.subtract(X, X[0], dtype=np.float64, order="C")
    residuals /= max(residuals.max(), -residuals.min()) or 1.0
    means = np.array([residuals[codes == code].mean(axis=0) for code in range(sizes.size)])
    residuals -= means[codes]
    residuals /= np.sqrt(sizes.size * sizes[codes])[:, None]
    spreads = np.sqrt(np.einsum("ij,ij->j", residuals, residuals))
    variances = (spreads + (np.median(spreads) or spreads.max() or 1.0)) ** 2
    # Raising the spreads halves the distances of a typical gene, which the bound needs at their true size.
    differences = np.array([2 * (first - second) for first, second in combinations(means, 2)])
    differences = differences[_distinct_pairs(differences / np.sqrt(variances), sizes)]
    alone = differences**2 / variances

    best = np.argsort(-alone, axis=1, kind="stable")[:, : max(CANDIDATES, limit or 0)]
    tried = np.unique(best)
    order, gains = _steps(differences[:, tried], residuals[:, tried], variances[tried], names[tried], limit, threshold)
    return tried[order], _separation(alone), gains


def _steps(
    differences: Floats, residuals: Floats, variances: Floats, names: Ints, limit: int | None, threshold: float | None
) -> tuple[Ints, Floats]:
    """A pivoted Cholesky factorisation. ``differences`` and ``variances`` become those beside the genes chosen."""
    order: list[int] = []
    gains: list[float] = []
    factors = np.empty((0, names.size))
    distances = np.zeros((len(differences), 1))
    free = np.ones(names.size, dtype=bool)
    while free.any() and len(order) != limit:
        added = _separation(distances + differences**2 / variances) - _separation(distances)
        gene = int(np.where(free, added, -np.inf).argmax())
        if threshold is not None and added[gene] <= threshold:
            break
        order.append(gene)
        gains.append(added[gene])
        free &= names != names[gene]
        spread = np.sqrt(variances[gene])
        factor = free * (residuals[:, gene] @ residuals - factors[:, gene] @ factors) / spread
        step = differences[:, [gene]] / spread
        distances = distances + step**2
        differences = differences - step * factor
        variances = variances - factor**2
        factors = np.vstack([factors, factor])
    return np.array(order, dtype=np.int64), np.array(gains)

"""Relief and ReliefF: a gene gains where it differs from near samples of other classes, and loses within a class."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import fast_kernel, inlined, kernel
from exprkit.core.parallel import thread_map

METRICS = ("euclidean", "manhattan")

_TILE_GENES = 384
#: The kernels work on this many samples at once.
_LANES = 4


@inlined
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # One instruction, whereas max() also looks for NaN


@kernel
def _rescale(tile: Floats, n_samples: int, low: Floats, span: Floats) -> None:
    """Put each column on 0..1 and its range in ``span``."""
    for gene in range(span.size):
        low[gene] = span[gene] = tile[0, gene]
    for sample in range(1, n_samples):
        row = tile[sample]
        for gene in range(span.size):
            value, least = row[gene], low[gene]
            low[gene] = value if value < least else least
            span[gene] = _larger(value, span[gene])
    factor = np.empty(span.size)
    for gene in range(span.size):
        span[gene] -= low[gene]
        factor[gene] = 1 / span[gene] if span[gene] > 1e-300 else 0.0
    for sample in range(n_samples):
        row = tile[sample]
        for gene in range(span.size):
            row[gene] = (row[gene] - low[gene]) * factor[gene]


@fast_kernel
def _add_maxima(tile: Floats, sums: Floats) -> None:
    """Add the sum of the larger value of each gene, for each pair of samples on or above the diagonal."""
    for i in range(0, tile.shape[0], _LANES):
        a, b, c, d = tile[i], tile[i + 1], tile[i + 2], tile[i + 3]
        for j in range(i, tile.shape[0], 2):
            u, v = tile[j], tile[j + 1]
            au = bu = cu = du = av = bv = cv = dv = 0.0
            for gene in range(tile.shape[1]):
                au += _larger(a[gene], u[gene])
                bu += _larger(b[gene], u[gene])
                cu += _larger(c[gene], u[gene])
                du += _larger(d[gene], u[gene])
                av += _larger(a[gene], v[gene])
                bv += _larger(b[gene], v[gene])
                cv += _larger(c[gene], v[gene])
                dv += _larger(d[gene], v[gene])
            sums[i, j] += au
            sums[i + 1, j] += bu
            sums[i + 2, j] += cu
            sums[i + 3, j] += du
            sums[i, j + 1] += av
            sums[i + 1, j + 1] += bv
            sums[i + 2, j + 1] += cv
            sums[i + 3, j + 1] += dv


@fast_kernel
def _add_differences(tile: Floats, drawn: Ints, neighbors: Ints, shares: Floats, weights: Floats) -> None:
    for row in range(drawn.size):
        own, near, share = tile[drawn[row]], neighbors[row], shares[row]
        for k in range(0, near.size, _LANES):
            a, b, c, d = tile[near[k]], tile[near[k + 1]], tile[near[k + 2]], tile[near[k + 3]]
            of_a, of_b, of_c, of_d = share[k], share[k + 1], share[k + 2], share[k + 3]
            for gene in range(weights.size):
                value = own[gene]
                weights[gene] += (
                    of_a * abs(value - a[gene])
                    + of_b * abs(value - b[gene])
                    + of_c * abs(value - c[gene])
                    + of_d * abs(value - d[gene])
                )


def _tiles(X: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Runs of genes that fit the cache, on 0..1 and padded with rows of zeros, each with the genes' ranges."""
    n_samples = len(X)
    tile = np.empty((0, 0))
    for start in range(0, X.shape[1], _TILE_GENES):
        values = X[:, start : start + _TILE_GENES]
        if tile.shape[1] != values.shape[1]:
            tile = np.zeros((n_samples + -n_samples % _LANES, values.shape[1]))
        tile[:n_samples] = values
        low, span = np.empty((2, values.shape[1]))
        _rescale(tile, n_samples, low, span)
        yield tile, span


def _pair_sums(metric: str, X: Floats) -> Floats:
    size = len(X) + -len(X) % _LANES
    sums = np.zeros((size, size))
    for tile, _ in _tiles(X):
        if metric == "manhattan":
            _add_maxima(tile, sums)
        else:
            sums -= tile @ tile.T
    return sums[: len(X), : len(X)]


def _distances(parts: list[Floats], metric: str, n_jobs: int | None) -> Floats:
    """From |a - b| = 2 max(a, b) - a - b, and (a - b)^2 = -2ab + aa + bb."""
    sums = np.triu(np.sum(thread_map(partial(_pair_sums, metric), parts, n_jobs, label="Relief distances"), axis=0))
    own = sums.diagonal()
    distances = 2 * (sums + np.triu(sums, 1).T) - own - own[:, None]
    # Equal distances must stay equal whatever a gene's unit does to their last bits.
    return np.round(distances, 8)


def _neighbors(distances: Floats, codes: Ints, drawn: Ints, n_neighbors: int) -> tuple[Ints, Floats]:
    """The nearest samples of each class to each drawn one, and the signed share of each in the weights."""
    distances = distances[drawn]
    distances[np.arange(drawn.size), drawn] = np.inf
    classes = np.unique(codes)
    neighbors, shares = [], []
    for code in classes:
        members = np.flatnonzero(codes == code)
        nearest = members[np.argsort(distances[:, members], axis=1, kind="stable")[:, :n_neighbors]]
        others = nearest != drawn[:, None]
        sign = np.where(codes[drawn] == code, -1.0, 1 / (classes.size - 1))
        neighbors.append(nearest)
        shares.append(others * (sign / np.maximum(others.sum(axis=1), 1) / drawn.size)[:, None])
    padding = np.zeros((drawn.size, -sum(part.shape[1] for part in neighbors) % _LANES), dtype=np.int64)
    return np.ascontiguousarray(np.hstack([*neighbors, padding])), np.ascontiguousarray(np.hstack([*shares, padding]))


def _weigh(drawn: Ints, neighbors: Ints, shares: Floats, X: Floats) -> Floats:
    pieces = []
    for tile, span in _tiles(X):
        pieces.append(np.where(span > 0, 0.0, np.nan))
        _add_differences(tile, drawn, neighbors, shares, pieces[-1])
    return np.concatenate(pieces)


def relief_weights(
    X: Floats, codes: Ints, *, n_neighbors: int, metric: str, drawn: Ints | None = None, n_jobs: int | None = None
) -> Floats:
    """The weight of each column of samples x genes, between -1 and 1; NaN for a constant gene.

    Genes are scaled to their range. Every other class has an equal share in the misses. ``drawn`` are the samples
    whose neighbours count, by default all.
    """
    if not X.shape[1]:
        return np.empty(0)
    # Each part holds a samples x samples matrix, and should be worth a thread's start.
    n_parts = max(1, min(X.size // 2**18, X.shape[1] // _TILE_GENES, 2**26 // len(X) ** 2, 32))
    parts = np.array_split(X, n_parts, axis=1)
    drawn = np.arange(len(X)) if drawn is None else drawn
    neighbors, shares = _neighbors(_distances(parts, metric, n_jobs), codes, drawn, n_neighbors)
    return np.concatenate(thread_map(partial(_weigh, drawn, neighbors, shares), parts, n_jobs))

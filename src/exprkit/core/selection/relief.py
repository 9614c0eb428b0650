"""Relief and ReliefF: a gene gains where it differs from near samples of other classes, and loses within a class."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from exprkit.core.arrays import TINY, Floats, Ints, as_floats
from exprkit.core.jit import fast_kernel, inlined, kernel
from exprkit.core.parallel import thread_map

METRICS = ("euclidean", "manhattan")

_TILE_GENES = 384
#: The kernels work on this many samples at once.
_LANES = 4


@inlined
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # One instruction, whereas max() also looks for NaN


@inlined
def _larger_of_bits(a: int, b: int) -> Any:
    """Floats of at least 0 order as their bits do, and comparing integers leaves the adders free for the sums."""
    return np.int32(max(a, b)).view(np.float32)


@kernel
def _rescale(X: Floats, start: int, stop: int, spans: Floats, tile: Any) -> None:
    """Write these genes to the tile on 0..1, followed by zeros, and their ranges to ``spans``."""
    low = X[0, start:stop].copy()
    high = X[0, start:stop].copy()
    factor = np.empty(stop - start)
    for sample in range(1, X.shape[0]):
        row = X[sample, start:stop]
        for gene in range(row.size):
            value, least = row[gene], low[gene]
            low[gene] = value if value < least else least
            high[gene] = _larger(value, high[gene])
    for gene in range(factor.size):
        span = high[gene] - low[gene]
        spans[start + gene] = span if span > TINY else np.nan
        factor[gene] = 1 / span if span > TINY else 0.0
    for sample in range(X.shape[0]):
        row, scaled = X[sample, start:stop], tile[sample]
        for gene in range(row.size):
            scaled[gene] = abs(row[gene] - low[gene]) * factor[gene]
        for gene in range(row.size, scaled.size):
            scaled[gene] = 0


@fast_kernel
def _add_maxima(tile: Ints, sums: Floats) -> None:
    """Add the sum of the larger value of each gene, for each pair of samples on or above the diagonal."""
    for i in range(0, tile.shape[0], _LANES):
        a = tile[i]
        b = tile[i + 1]
        c = tile[i + 2]
        d = tile[i + 3]
        for j in range(i, tile.shape[0], 2):
            u, v = tile[j], tile[j + 1]
            au = bu = cu = du = av = bv = cv = dv = np.float32(0)
            for gene in range(tile.shape[1]):
                au += _larger_of_bits(a[gene], u[gene])
                bu += _larger_of_bits(b[gene], u[gene])
                cu += _larger_of_bits(c[gene], u[gene])
                du += _larger_of_bits(d[gene], u[gene])
                av += _larger_of_bits(a[gene], v[gene])
                bv += _larger_of_bits(b[gene], v[gene])
                cv += _larger_of_bits(c[gene], v[gene])
                dv += _larger_of_bits(d[gene], v[gene])
            sums[i, j] += au
            sums[i + 1, j] += bu
            sums[i + 2, j] += cu
            sums[i + 3, j] += du
            sums[i, j + 1] += av
            sums[i + 1, j + 1] += bv
            sums[i + 2, j + 1] += cv
            sums[i + 3, j + 1] += dv


@kernel
def _sum_maxima(X: Floats, first: int, end: int, spans: Floats, tile: Any, sums: Floats) -> None:
    for start in range(first, end, _TILE_GENES):
        _rescale(X, start, min(start + _TILE_GENES, end), spans, tile)
        _add_maxima(tile.view(np.int32), sums)


@fast_kernel
def _add_differences(X: Floats, drawn: Ints, neighbors: Ints, shares: Floats, start: int, sums: Floats) -> None:
    """Add to each gene's sum its weighted differences between the drawn samples and their neighbours."""
    stop = start + sums.size
    for row in range(drawn.size):
        own, near, share = X[drawn[row], start:stop], neighbors[row], shares[row]
        for k in range(0, near.size, _LANES):
            a, b = X[near[k], start:stop], X[near[k + 1], start:stop]
            c, d = X[near[k + 2], start:stop], X[near[k + 3], start:stop]
            of_a = share[k]
            of_b = share[k + 1]
            of_c = share[k + 2]
            of_d = share[k + 3]
            for gene in range(sums.size):
                value = own[gene]
                sums[gene] += (
                    of_a * abs(value - a[gene])
                    + of_b * abs(value - b[gene])
                    + of_c * abs(value - c[gene])
                    + of_d * abs(value - d[gene])
                )


@kernel
def _sum_differences(
    X: Floats, drawn: Ints, neighbors: Ints, shares: Floats, sums: Floats, first: int, end: int
) -> None:
    for start in range(first, end, _TILE_GENES):
        _add_differences(X, drawn, neighbors, shares, start, sums[start : min(start + _TILE_GENES, end)])


def _pair_sums(X: Floats, metric: str, spans: Floats, genes: range) -> Floats:
    size = len(X) + -len(X) % _LANES
    sums = np.zeros((size, size))
    tile = np.zeros((size, min(_TILE_GENES, len(genes))), np.float32)
    if metric == "manhattan":
        _sum_maxima(X, genes.start, genes.stop, spans, tile, sums)
    else:
        for start in genes[::_TILE_GENES]:
            _rescale(X, start, min(start + _TILE_GENES, genes.stop), spans, tile)
            sums -= tile @ tile.T
    return sums[: len(X), : len(X)]


class _Distances:
    """Between samples, over genes scaled to their range: in single precision, and in double for close calls."""

    def __init__(self, X: Floats, metric: str, parts: list[range], n_jobs: int | None) -> None:
        self.X, self.power = X, 1 if metric == "manhattan" else 2
        #: NaN for a constant gene.
        self.spans = np.empty(X.shape[1])
        sums = sum(thread_map(partial(_pair_sums, X, metric, self.spans), parts, n_jobs, label="Relief distances"))
        own = np.diagonal(sums)
        upper = np.triu(sums)
        # |a - b| = 2 max(a, b) - a - b, and (a - b)^2 = -2ab + aa + bb.
        self.rough = 2 * (upper + upper.T) - own - own[:, None]
        np.fill_diagonal(self.rough, np.inf)

    def nearest(self, samples: Ints, members: Ints, count: int) -> Ints:
        """The nearest members to each sample; of equals, the earlier. A member is farthest from itself."""
        distances = self.rough[samples][:, members]
        order = np.argsort(distances, axis=1)
        if count < members.size:
            last, runner_up = np.take_along_axis(distances, order[:, count - 1 : count + 1], 1).T
            error = 2e-6 * self.spans.size
            for row in np.flatnonzero(runner_up - last < error):
                close = np.flatnonzero(np.abs(distances[row] - last[row]) < error)
                differences = np.abs(self.X[members[close]] - self.X[samples[row]]) / self.spans
                # Equal distances must stay equal whatever a gene's unit does to their last bits.
                exact = np.round(np.nansum(differences**self.power, axis=1), 10)
                first = np.count_nonzero(distances[row] - last[row] <= -error)
                order[row, first : first + close.size] = close[np.argsort(exact, kind="stable")]
        return members[np.sort(order[:, :count], axis=1)]


def _neighbors(distances: _Distances, codes: Ints, drawn: Ints, n_neighbors: int) -> tuple[Ints, Floats]:
    """The nearest samples of each class to each drawn one, and the signed share of each in the weights."""
    classes = np.unique(codes)
    neighbors, shares = [], []
    for code in classes:
        nearest = distances.nearest(drawn, np.flatnonzero(codes == code), n_neighbors)
        others = nearest != drawn[:, None]
        sign = np.where(codes[drawn] == code, -1.0, 1 / (classes.size - 1))
        neighbors.append(nearest)
        shares.append(others * (sign / np.maximum(others.sum(axis=1), 1) / drawn.size)[:, None])
    padding = np.zeros((drawn.size, -sum(part.shape[1] for part in neighbors) % _LANES), dtype=np.int64)
    return np.ascontiguousarray(np.hstack([*neighbors, padding])), np.ascontiguousarray(np.hstack([*shares, padding]))


def relief_weights(
    X: Floats, codes: Ints, *, n_neighbors: int, metric: str, drawn: Ints | None = None, n_jobs: int | None = None
) -> Floats:
    """The weight of each column of samples x genes, between -1 and 1; NaN for a constant gene.

    Genes are scaled to their range. Every other class has an equal share in the misses. ``drawn`` are the samples
    whose neighbours count, by default all.
    """
    X = as_floats(X)
    drawn = np.arange(len(X)) if drawn is None else drawn
    n_tiles = -(-X.shape[1] // _TILE_GENES)
    # Each part holds a samples x samples matrix, and should be worth a thread's start.
    n_parts = max(1, min(X.size // 2**18, n_tiles, 2**26 // len(X) ** 2, 32))
    edges = [min(n_tiles * part // n_parts * _TILE_GENES, X.shape[1]) for part in range(n_parts + 1)]
    parts = [range(*pair) for pair in pairwise(edges)]
    distances = _Distances(X, metric, parts, n_jobs)
    sums = np.zeros(X.shape[1])
    weigh = partial(_sum_differences, X, drawn, *_neighbors(distances, codes, drawn, n_neighbors), sums)
    thread_map(lambda genes: weigh(genes.start, genes.stop), parts, n_jobs)
    return sums / distances.spans

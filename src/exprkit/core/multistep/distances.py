"""Complete-linkage distances between clusters of points, through matrix products in small tiles."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.jit import fast_lean_kernel, inlined, lean_kernel
from exprkit.core.parallel import thread_map

_TILE_ROWS = 128
#: Candidates are passed over in runs of this length.
_RUN = 64


def moments(points: Floats) -> Floats:
    """Each point followed by its squared length and 1. The moments of a cluster are the mean of its points'."""
    return np.column_stack([points, np.einsum("ij,ij->i", points, points), np.ones(len(points))])


def _partners(of: NDArray[np.floating]) -> NDArray[np.floating]:
    """The matrix for which ``of @ partners.T`` holds the mean squared distances, given moments."""
    return np.column_stack([-2 * of[:, :-2], of[:, -1], of[:, -2]])


@inlined
def _distance(points: Floats, members: Ints, starts: Ints, first: int, second: int, limit: float) -> float:
    """The squared distance between two clusters, or any value above ``limit`` if it is above."""
    largest = 0.0
    for i in range(starts[first], starts[first + 1]):
        for j in range(starts[second], starts[second + 1]):
            one, other, total = members[i], members[j], 0.0
            for axis in range(points.shape[1]):
                difference = points[one, axis] - points[other, axis]
                total += difference * difference
            if total > limit:
                return total
            if total > largest:
                largest = total
    return largest


@fast_lean_kernel
def _search(
    tile: NDArray[np.float32],
    run_floors: NDArray[np.float32],
    slack: float,
    asking: Ints,
    candidates: Ints,
    names: Ints,
    points: Floats,
    members: Ints,
    starts: Ints,
    nearest: Ints,
    gaps: Floats,
) -> None:
    """Replace the nearest cluster of each one asking by any nearer candidate. An infinite gap is yet to be measured.

    An entry of the tile (asking x candidates), less the slack, is a floor to their distance. ``run_floors``
    holds the least entry of each run.
    """
    for row in range(asking.size):
        own = asking[row]
        best, gap = nearest[own], gaps[own]
        if gap == np.inf:
            gap = _distance(points, members, starts, own, best, gap)
        for run in range(run_floors.shape[1]):
            if run_floors[row, run] > gap + slack:
                continue
            for column in range(run * _RUN, (run + 1) * _RUN):
                if column < tile.shape[1] and tile[row, column] <= gap + slack:
                    other = candidates[column]
                    distance = _distance(points, members, starts, own, other, gap)
                    if distance < gap or (distance == gap and names[own] ^ names[other] < names[own] ^ names[best]):
                        best, gap = other, distance
        nearest[own], gaps[own] = best, gap


def _run_minima(tile: NDArray[np.float32]) -> NDArray[np.float32]:
    """The least entry in each run of each row, or else one below zero, which passes any test for nearness too."""
    # A minimum of whole numbers is vectorised, and positive floats are ordered like their bits.
    minima = np.empty((len(tile), -(-tile.shape[1] // _RUN)), np.int32)
    _fill_run_minima(tile.view(np.int32), minima)
    return minima.view(np.float32)


@lean_kernel
def _fill_run_minima(bits: NDArray[np.int32], minima: NDArray[np.int32]) -> None:
    for row in range(minima.shape[0]):
        for run in range(minima.shape[1]):
            part = bits[row, run * _RUN : (run + 1) * _RUN]
            least = part[0]
            for position in range(part.size):
                least = part[position] if part[position] < least else least
            minima[row, run] = least


def find_nearest(
    points: Floats,
    clusters: Ints,
    cluster_moments: Floats,
    names: Ints,
    stale: Bools,
    nearest: Ints,
    gaps: Floats,
    n_jobs: int | None,
) -> None:
    """For each stale cluster, write its nearest other cluster and their squared distance.

    The mean squared distance between two clusters is a floor to the largest. Even in single precision it rules out
    nearly every candidate; the rest are measured exactly. A tie goes to the least exclusive-or of the two ``names``,
    a rule on which both sides agree and which pairs off any number of equal points at once.
    """
    members = np.argsort(clusters, kind="stable")
    starts = np.concatenate([[0], np.bincount(clusters).cumsum()])
    order = np.argsort(cluster_moments[:, 0])
    along = cluster_moments[order, 0]
    left = cluster_moments[order].astype(np.float32)
    right = _partners(left)
    slack = 4 * float(left[:, -2].max()) * (left.shape[1] + 2) * float(np.finfo(np.float32).eps)
    places = np.flatnonzero(stale[order])
    gaps[stale] = np.inf

    def search(start: int) -> None:
        """Find the nearest cluster for one tile of those that ask."""
        rows = places[start : start + _TILE_ROWS]
        asking, own = order[rows], left[rows]

        def scan(tile: NDArray[np.float32], low: int) -> None:
            _search(tile, _run_minima(tile), slack, asking, order[low:], names, points, members, starts, nearest, gaps)

        # The clusters close by on the first axis show how far along it a nearer one could lie.
        low = max(0, rows[0] - _TILE_ROWS)
        high = rows[-1] + _TILE_ROWS
        close = own @ right[low:high].T
        close[np.arange(rows.size), rows - low] = np.inf
        nearest[asking] = order[low + close.argmin(axis=1)]
        scan(close, low)
        reach = np.sqrt(gaps[asking] + slack)
        first, last = np.searchsorted(along, [(along[rows] - reach).min(), (along[rows] + reach).max()])
        scan(own @ right[first:low].T, first)
        scan(own @ right[high : last + 1].T, high)

    thread_map(search, range(0, places.size, _TILE_ROWS), n_jobs)


@lean_kernel
def _raise_to_maxima(tile: Floats, clusters: Ints, n_clusters: int, largest: Floats, condensed: Floats) -> None:
    """Raise each pair of clusters to its largest entry. Rows and columns start at the same point, sorted by cluster.

    ``largest`` has a zero for each column, and is used for the maxima over one cluster's rows.
    """
    for row in range(tile.shape[0]):
        for column in range(largest.size):
            entry, so_far = tile[row, column], largest[column]
            largest[column] = entry if entry > so_far else so_far
        own = clusters[row]
        if row + 1 == tile.shape[0] or clusters[row + 1] != own:
            offset = own * (2 * n_clusters - own - 3) // 2 - 1
            for column in range(row, largest.size):
                if clusters[column] > own:
                    pair = offset + clusters[column]
                    entry, so_far = largest[column], condensed[pair]
                    condensed[pair] = entry if entry > so_far else so_far
                largest[column] = 0.0


def cluster_distances(points: Floats, clusters: Ints, n_jobs: int | None) -> Floats:
    """The largest distance between the points of each two clusters, as SciPy's condensed matrix."""
    order = np.argsort(clusters, kind="stable")
    clusters = clusters[order]
    left = moments(points[order])
    right = _partners(left)
    n_clusters = int(clusters[-1]) + 1
    condensed = np.zeros(n_clusters * (n_clusters - 1) // 2)

    def fill(span: tuple[int, int]) -> None:
        for start in range(*span, 2 * _TILE_ROWS):
            tile = left[start : min(start + 2 * _TILE_ROWS, span[1])] @ right[start:].T
            _raise_to_maxima(tile, clusters[start:], n_clusters, np.zeros(tile.shape[1]), condensed)

    # Spans hold whole clusters, so no two threads write to one pair.
    starts = np.unique(np.searchsorted(clusters, clusters[::_TILE_ROWS]))
    thread_map(fill, pairwise([*starts, len(points)]), n_jobs, label="Clustering genes")
    return np.sqrt(condensed, out=condensed)

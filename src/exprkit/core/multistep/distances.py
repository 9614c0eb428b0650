"""Complete-linkage distances between clusters of points, through matrix products in small tiles."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.jit import fast_kernel, kernel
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


@fast_kernel
def _distance(points: Floats, members: Ints, starts: Ints, first: int, second: int, limit: float) -> float:
    """The squared distance between two clusters, or any value above ``limit`` if it is above."""
    largest = 0.0
    for one in members[starts[first] : starts[first + 1]]:
        for other in members[starts[second] : starts[second + 1]]:
            total = 0.0
            for axis in range(points.shape[1]):
                difference = points[one, axis] - points[other, axis]
                total += difference * difference
            if total > limit:
                return total
            largest = max(largest, total)
    return largest


@kernel
def _search(
    tile: NDArray[np.float32],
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

    An entry of the tile (asking x candidates), less the slack, is a floor to their distance.
    """
    run_minima = np.empty((tile.shape[1] + _RUN - 1) // _RUN, np.int32)
    run_floors = run_minima.view(np.float32)
    for row in range(asking.size):
        own, floors = asking[row], tile[row]
        # A minimum of whole numbers is vectorised. Positive floats are ordered like their bits, and one that was
        # rounded below zero passes in any case.
        bits = floors.view(np.int32)
        for run in range(run_minima.size):
            part = bits[run * _RUN : (run + 1) * _RUN]
            least = part[0]
            for position in range(part.size):
                least = min(least, part[position])
            run_minima[run] = least
        best, gap = nearest[own], gaps[own]
        if gap == np.inf:
            gap = _distance(points, members, starts, own, best, gap)
        for run in range(run_minima.size):
            if run_floors[run] > gap + slack:
                continue
            for column in range(run * _RUN, min((run + 1) * _RUN, floors.size)):
                if floors[column] <= gap + slack:
                    other = candidates[column]
                    distance = _distance(points, members, starts, own, other, gap)
                    if distance < gap or (distance == gap and names[own] ^ names[other] < names[own] ^ names[best]):
                        best, gap = other, distance
        nearest[own], gaps[own] = best, gap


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
        rows = places[start : start + _TILE_ROWS]
        asking, own = order[rows], left[rows]

        def scan(tile: NDArray[np.float32], low: int) -> None:
            _search(tile, slack, asking, order[low:], names, points, members, starts, nearest, gaps)

        # The clusters close by on the first axis show how far along it a nearer one could lie.
        low, high = max(0, rows[0] - _TILE_ROWS), rows[-1] + _TILE_ROWS
        close = own @ right[low:high].T
        close[np.arange(rows.size), rows - low] = np.inf
        nearest[asking] = order[low + close.argmin(axis=1)]
        scan(close, low)
        reach = np.sqrt(gaps[asking] + slack)
        first, last = np.searchsorted(along, [(along[rows] - reach).min(), (along[rows] + reach).max()])
        scan(own @ right[first:low].T, first)
        scan(own @ right[high : last + 1].T, high)

    thread_map(search, range(0, places.size, _TILE_ROWS), n_jobs)


@kernel
def _raise_to_maxima(tile: Floats, clusters: Ints, n_clusters: int, condensed: Floats) -> None:
    """Raise each pair of clusters to its largest entry. Rows and columns start at the same point, sorted by cluster."""
    largest = np.zeros(tile.shape[1])
    for row in range(tile.shape[0]):
        for column in range(largest.size):
            largest[column] = max(largest[column], tile[row, column])
        own = clusters[row]
        if row + 1 == tile.shape[0] or clusters[row + 1] != own:
            offset = own * (2 * n_clusters - own - 3) // 2 - 1
            for column in range(row, largest.size):
                if clusters[column] > own:
                    pair = offset + clusters[column]
                    condensed[pair] = max(condensed[pair], largest[column])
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
            _raise_to_maxima(tile, clusters[start:], n_clusters, condensed)

    # Spans hold whole clusters, so no two threads write to one pair.
    starts = np.unique(np.searchsorted(clusters, clusters[::_TILE_ROWS]))
    thread_map(fill, pairwise([*starts, len(points)]), n_jobs, label="Clustering genes")
    return np.sqrt(condensed, out=condensed)

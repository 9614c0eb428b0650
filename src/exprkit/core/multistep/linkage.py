"""Exact complete linkage of many points, without the matrix of their distances.

Two clusters that are each other's nearest may be merged in any order without changing the dendrogram. So the many
small merges are made first, in rounds. Only the few clusters that remain get a distance matrix.
"""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

from exprkit.core.arrays import Floats, Ints, as_floats
from exprkit.core.multistep.distances import cluster_distances, find_nearest, moments
from exprkit.core.progress import progress

#: Up to this many points, the matrix of all their distances is the quicker way.
_FEW_POINTS = 600
#: The most clusters that get such a matrix.
MATRIX_SIZE = 1500


def complete_linkage(points: Floats, n_jobs: int | None = None, matrix_size: int = MATRIX_SIZE) -> Floats:
    """The dendrogram of the rows under Euclidean distance, as SciPy's linkage matrix."""
    if len(points) < 2:
        return np.empty((0, 4))
    if len(points) <= min(_FEW_POINTS, matrix_size):
        return linkage(pdist(points), "complete")
    # With the widest axis first, the search can skip the most.
    points = as_floats((points - points.mean(axis=0))[:, np.argsort(-points.var(axis=0))])
    low = _small_merges(points, min(matrix_size, max(2, len(points) // 3)), n_jobs)
    nodes, clusters = np.unique(_roots(low, len(points)), return_inverse=True)
    top = linkage(cluster_distances(points, clusters, n_jobs), "complete")
    return _joined(low, top, nodes)


def _small_merges(points: Floats, n_left: int, n_jobs: int | None) -> Floats:
    """Merges down to at most ``n_left`` clusters, which is 2 or more, as rows of a linkage matrix in the order made."""
    n = len(points)
    clusters = np.arange(n)
    # These have an entry for each cluster. Its name is its first point, and its node its number in the dendrogram.
    names = np.arange(n)
    nodes = np.arange(n)
    sizes = np.ones(n)
    means = moments(points)
    nearest = np.zeros(n, dtype=np.int64)
    gaps = np.zeros(n)
    stale = np.ones(n, dtype=bool)
    rounds = []
    with progress("Clustering genes", n - n_left) as advance:
        while (count := names.size) > n_left:
            find_nearest(points, clusters, means, names, stale, nearest, gaps, n_jobs)
            position = np.arange(count)
            first = np.flatnonzero((nearest[nearest] == position) & (position < nearest))
            second = nearest[first]
            total = sizes[first] + sizes[second]
            rounds.append(np.column_stack([nodes[first], nodes[second], np.sqrt(gaps[first]), total]))
            means[first] += (means[second] - means[first]) * (sizes[second] / total)[:, None]
            nodes[first] = 2 * n - count + np.arange(first.size)
            sizes[first] = total

            # A merge brings no cluster nearer to another, so only those that pointed to one of the two ask again.
            kept = np.ones(count, dtype=bool)
            kept[second] = False
            moved = kept.cumsum() - 1
            moved[second] = moved[first]
            clusters, nearest = moved[clusters], moved[nearest[kept]]
            stale = (np.bincount(moved) == 2)[nearest]
            names, nodes, sizes, means, gaps = names[kept], nodes[kept], sizes[kept], means[kept], gaps[kept]
            advance(first.size)
    return np.vstack(rounds)


def _joined(low: Floats, top: Floats, top_leaves: Ints) -> Floats:
    """One linkage matrix in order of height, from the small merges and the dendrogram of the nodes they left."""
    n = len(low) + len(top) + 1
    children = np.concatenate([top_leaves, n + len(low) + np.arange(len(top))])[top[:, :2].astype(int)]
    sizes = np.concatenate([np.ones(n), low[:, 3], np.zeros(len(top))])
    heights = np.concatenate([np.zeros(n), low[:, 2], top[:, 2]])
    for node, (left, right) in enumerate(children.tolist(), n + len(low)):
        sizes[node] = sizes[left] + sizes[right]
        # The two stages round differently, and a tie must not put a node below its child.
        heights[node] = max(heights[node], heights[left], heights[right])
    order = np.argsort(heights[n:], kind="stable")
    renumbered = np.concatenate([np.arange(n), n + np.argsort(order)])
    pairs = np.sort(renumbered[np.vstack([low[:, :2].astype(int), children])], axis=1)
    return np.column_stack([pairs, heights[n:], sizes[n:]])[order]


def _roots(merges: Floats, n: int) -> Ints:
    """The node that holds each of n points after these merges."""
    root = np.arange(n + len(merges))
    root[merges[:, :2].astype(int)] = n + np.arange(len(merges))[:, None]
    while ((above := root[root]) != root).any():
        root = above
    return root[:n]


def cut_tree(merges: Floats, n_clusters: int) -> Ints:
    """The cluster of each point, numbered from 0 in order of first appearance, as by R's ``cutree``."""
    n = len(merges) + 1
    roots = _roots(merges[: max(0, n - n_clusters)], n)
    _, first, cluster = np.unique(roots, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[cluster]

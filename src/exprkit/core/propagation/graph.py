"""The self-tuning graph of the samples (Zelnik-Manor and Perona 2004)."""

import numpy as np
from scipy import sparse

from exprkit.core.arrays import Floats, Ints
from exprkit.core.nearest import NeighborSearch

#: A lighter edge is no edge: otherwise rounding would decide the label of a far sample.
_LIGHTEST = 1e-10


def default_neighbors(n_samples: int) -> int:
    """Fifteen, or a quarter of a small study so that its classes can keep to themselves."""
    return max(2, min(15, n_samples // 4))


class SampleGraph:
    """W(i, j) = exp(-d(i, j)^2 / (s(i) s(j))), where s is ``bandwidth`` times the mean distance to the nearest samples.

    Two samples are joined if either is among the other's nearest, or always if the graph is ``complete``.
    """

    def __init__(
        self, points: Floats, n_neighbors: int, *, bandwidth: float, complete: bool = False, n_jobs: int | None = None
    ) -> None:
        self.bandwidth = bandwidth
        self.search = NeighborSearch(points)
        self.n_neighbors = min(n_neighbors, len(points) - 1)
        self.n_edges = len(points) - 1 if complete else self.n_neighbors
        neighbors, distances = self.search.nearest(None, self.n_edges, n_jobs)
        scales = distances[:, : self.n_neighbors].mean(axis=1)
        apart = scales > 1e-9 * self.search.scale
        #: The scale of a sample whose neighbours are all copies of it.
        self.least_scale = scales[apart].min() if apart.any() else 1e-3 * self.search.scale
        self.scales = np.maximum(scales, self.least_scale)
        outgoing = self._edges(neighbors, distances)
        self.weights: sparse.csr_array = outgoing.maximum(outgoing.T).tocsr()
        self.weights.sort_indices()

    def _edges(self, neighbors: Ints, distances: Floats) -> sparse.csr_array:
        own = np.maximum(distances[:, : self.n_neighbors].mean(axis=1, keepdims=True), self.least_scale)
        weights = np.exp(-(distances / own) * (distances / self.scales[neighbors]) / self.bandwidth**2)
        weights[weights < _LIGHTEST] = 0
        index = np.int32 if weights.size < 2**30 else np.int64
        starts = np.arange(0, weights.size + 1, weights.shape[1], dtype=index)
        columns = neighbors.ravel().astype(index)
        edges = sparse.csr_array((weights.ravel(), columns, starts), shape=(len(own), self.scales.size))
        edges.eliminate_zeros()
        return edges

    def edges_to(self, points: Floats, n_jobs: int | None = None) -> sparse.csr_array:
        """New samples x samples of the graph. A copy of a sample is joined to that sample alone."""
        neighbors, distances = self.search.nearest(points, self.n_edges, n_jobs)
        copies = distances[:, 0] <= 1e-9 * self.scales[neighbors[:, 0]]
        neighbors[copies], distances[copies] = neighbors[copies, :1], 0.0
        return self._edges(neighbors, distances)

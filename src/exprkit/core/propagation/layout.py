"""A drawing of a graph in which distances follow the lengths of paths."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from exprkit.core.arrays import Floats

#: Up to this many samples, all paths count.
_ALL_PATHS_UP_TO = 400
#: Above that, only the paths from so many samples do (Brandes and Pich 2006).
_PIVOTS = 30


def graph_layout(weights: sparse.csr_array) -> Floats:
    """Samples x 2."""
    n = weights.shape[0]
    lengths = sparse.csr_array(weights, dtype=np.float64, copy=True)
    lengths.data = np.sqrt(0.1 + np.log(lengths.data.max(initial=0) / lengths.data))
    random = np.random.default_rng(0)
    paths = dijkstra(lengths, indices=np.arange(n) if n <= _ALL_PATHS_UP_TO else random.choice(n, _PIVOTS, False)).T
    paths[np.isinf(paths)] = 1.3 * paths[np.isfinite(paths)].max() + 1
    products = paths**2 - (paths**2).mean(axis=0)
    axes, spreads, _ = np.linalg.svd(products - products.mean(axis=1, keepdims=True), full_matrices=False)
    points = axes[:, :2] * np.sqrt(spreads[:2])
    if n > _ALL_PATHS_UP_TO:
        return points
    # Stress majorisation, from a start in which no two samples coincide.
    points += random.normal(0, 0.01, points.shape)
    for _ in range(100):
        ratios = paths / np.maximum(np.linalg.norm(points[:, None] - points, axis=2), 1e-12)
        np.fill_diagonal(ratios, 0)
        points = (ratios.sum(axis=1, keepdims=True) * points - ratios @ points) / n
    return points

"""The normalised cut of a graph, relaxed to eigenvectors."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from exprkit.core.arrays import TINY, Floats, Ints


def _smoothest_vectors(weights: sparse.csr_array, count: int) -> Floats:
    """Samples x ``count``: the solutions of L v = lambda D v with the least lambda, the constant one aside."""
    roots = np.sqrt(np.maximum(weights.sum(axis=1), TINY))
    constant = roots / np.linalg.norm(roots)
    normalised = sparse.diags_array(1 / roots) @ weights @ sparse.diags_array(1 / roots)
    if roots.size <= 1000:
        vectors = np.linalg.eigh(normalised.toarray() - 3 * np.outer(constant, constant))[1][:, -count:]
    else:
        operator = LinearOperator(weights.shape, lambda v: normalised @ v - 3 * constant * (constant @ v), dtype=float)
        vectors = eigsh(operator, count, which="LA", v0=np.random.default_rng(0).random(roots.size), tol=1e-8)[1]
    return vectors[:, ::-1] / np.where(roots > 1e-150, roots, np.inf)[:, None]


def normalized_cut(weights: sparse.csr_array, n_clusters: int) -> Ints:
    """Two clusters by the sign of the Fiedler vector; more by pivoted QR (Damle, Minden and Ying 2019)."""
    vectors = _smoothest_vectors(weights, n_clusters - 1)
    if n_clusters == 2:
        return (vectors[:, 0] > 0).astype(np.int64)
    vectors = np.column_stack([np.full(len(vectors), (weights.sum() or 1) ** -0.5), vectors])
    pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][:n_clusters]
    left, _, right = np.linalg.svd(vectors[pivots].T)
    return np.abs(vectors @ left @ right).argmax(axis=1)

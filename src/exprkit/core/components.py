"""The first few principal components of the samples."""

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats

#: Up to this many samples, or genes, a full decomposition is the faster way.
_MOST_DECOMPOSED = 200
_SPARE_DIRECTIONS = 10
_POWER_STEPS = 6
_FILLING_RANKS = (1, 1, 2, 2, 2, 3)


def leading_components(centred: Floats, count: int) -> tuple[Floats, Floats]:
    """Samples x components of unit length, and the sum of squares along each, of a matrix without gaps.

    A large matrix is first narrowed by subspace iteration from its strongest genes, so nothing is random.
    """
    n_genes, n_samples = centred.shape
    if n_samples <= _MOST_DECOMPOSED:
        basis = np.eye(n_samples)
    else:
        width = n_genes if n_genes <= _MOST_DECOMPOSED else count + _SPARE_DIRECTIONS
        strongest_first = centred[np.argsort(-np.square(centred).sum(axis=1), kind="stable")]
        basis = np.column_stack([strongest_first[start::width].sum(axis=0) for start in range(width)])
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    narrow = centred @ basis
    squares, vectors = np.linalg.eigh(narrow.T @ narrow)
    directions = basis @ vectors[:, ::-1][:, :count]
    signs = np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(directions.shape[1])])
    return directions * signs, np.maximum(squares[::-1][:count], 0)


def principal_components(x: Floats, count: int) -> tuple[Floats, Floats]:
    """The samples' coordinates on up to ``count`` components of genes x samples, and each one's share of the variance.

    Gaps start at their gene's mean and move to what the components predict, so they do not pull a sample to the middle.
    """
    gaps = np.isnan(x)
    centred = np.nan_to_num(gappy.centred(x, axis=1))
    count = min(count, len(x), x.shape[1] - 1)
    directions, squares = leading_components(centred, count)
    # The components join one by one, or a later one would take a sample's first fills for a trait and hold them there.
    for rank in _FILLING_RANKS if gaps.any() else ():
        leading = directions[:, : min(rank, count - 1)]
        centred = np.where(gaps, centred @ leading @ leading.T, centred)
        directions, squares = leading_components(centred - centred.mean(axis=1, keepdims=True), count)
    return directions * np.sqrt(squares), squares / (np.square(centred).sum() or 1)

"""The scores F of (I + mu L) F = F0, and Zhu's iteration. F0 has a 1 for each known sample's class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import kernel
from exprkit.core.progress import progress

#: Up to this many samples, a dense factorisation is the quickest way to the limit.
_DENSE_UP_TO = 400
#: The scores of this many first sweeps are kept,
KEPT_SWEEPS = 200
#: unless there are more samples than this.
HISTORY_UP_TO = 2000


@kernel
def _sweep(starts: Ints, columns: Ints, weights: Floats, diagonal: Floats, seeds: Floats, scores: Floats) -> float:
    """One Gauss-Seidel sweep, in place. Returns the largest change."""
    change = 0.0
    for i in range(diagonal.size):
        for c in range(scores.shape[1]):
            total = seeds[i, c]
            for edge in range(starts[i], starts[i + 1]):
                total += weights[edge] * scores[columns[edge], c]
            total /= diagonal[i]
            change = max(change, abs(total - scores[i, c]))
            scores[i, c] = total
    return change


def one_hot(codes: Ints, n_classes: int) -> Floats:
    """Samples x classes; zeros for code -1."""
    return (codes[:, None] == np.arange(n_classes)).astype(np.float64)


@dataclass(frozen=True)
class Sweeps:
    """Where an iteration stopped."""

    scores: Floats
    #: The largest change of a score in each sweep.
    changes: Floats
    #: Sweeps x samples x classes, for the first sweeps.
    history: Floats


def _diagonal(weights: sparse.csr_array, codes: Ints, mu: float) -> Floats:
    """The diagonal of I + mu L; 1 for an unknown sample without edges, whose scores then stay 0."""
    diagonal = (codes >= 0) + mu * weights.sum(axis=1)
    return np.where(diagonal > 0, diagonal, 1.0)


def _iterate(step: Callable[[Floats], float], scores: Floats, max_sweeps: int, tol: float) -> Sweeps:
    changes: list[float] = []
    history = []
    with progress("Sweeps", max_sweeps) as advance:
        while len(changes) < max_sweeps and (not changes or changes[-1] > tol):
            changes.append(step(scores))
            if len(changes) <= KEPT_SWEEPS and len(scores) <= HISTORY_UP_TO:
                history.append(scores.copy())
            advance(1)
    return Sweeps(scores, np.array(changes), np.array(history).reshape(len(history), *scores.shape))


def gauss_seidel(
    weights: sparse.csr_array, codes: Ints, n_classes: int, *, mu: float, max_sweeps: int, tol: float
) -> Sweeps:
    """Sweep through the samples in order, until no score changes by more than ``tol``."""
    seeds = one_hot(codes, n_classes)
    edges = weights.indptr.astype(np.int64), weights.indices.astype(np.int64), mu * weights.data
    return _iterate(partial(_sweep, *edges, _diagonal(weights, codes, mu), seeds), seeds.copy(), max_sweeps, tol)


def zhu(weights: sparse.csr_array, codes: Ints, n_classes: int, *, max_sweeps: int, tol: float) -> Sweeps:
    """Zhu's propagation: every sample takes the mean of its neighbours at once, then the known ones are reset."""
    seeds = one_hot(codes, n_classes)
    free = ((codes < 0) / _diagonal(weights, codes, 1.0))[:, None]

    def step(scores: Floats) -> float:
        before = scores.copy()
        scores[:] = seeds + free * (weights @ before)
        return np.abs(scores - before).max()

    return _iterate(step, seeds.copy(), max_sweeps, tol)


def closed_form(weights: sparse.csr_array, codes: Ints, n_classes: int, *, mu: float, tol: float) -> Floats:
    """The limit of the sweeps, for a connected graph with a known sample: directly, or by conjugate gradients."""
    seeds, diagonal = one_hot(codes, n_classes), _diagonal(weights, codes, mu)
    if codes.size <= _DENSE_UP_TO:
        return np.linalg.solve(np.diag(diagonal) - mu * weights.toarray(), seeds)

    from scipy.sparse.linalg import LinearOperator, cg

    system = LinearOperator(weights.shape, lambda f: diagonal * f - mu * (weights @ f), dtype=np.float64)
    preconditioner = sparse.diags_array(1 / diagonal)
    scores = np.empty(seeds.shape)
    for c in range(n_classes - 1):
        start = np.full(codes.size, seeds[:, c].sum() / seeds.sum())
        scores[:, c] = cg(system, seeds[:, c], x0=start, rtol=tol, M=preconditioner)[0]
    # A sample's scores add up to 1 in the limit.
    scores[:, -1] = 1 - scores[:, :-1].sum(axis=1)
    return scores

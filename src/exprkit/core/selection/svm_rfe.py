"""Recursive feature elimination with a linear support vector machine (Guyon et al. 2002).

The machine sees genes only through the samples' inner products, so dropping a gene is a rank-one update.
"""

from itertools import combinations

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, kernel
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.progress import progress
from exprkit.core.selection.moments import standardised

_MAX_ITERATIONS = 10_000_000


@inlined
def _curvature(diagonal: Floats, products: Floats, i: int, j: int) -> float:
    curvature = diagonal[i] + diagonal[j] - 2.0 * products[i, j]
    return curvature if curvature > 0 else 1e-12


@kernel
def _solve_dual(products: Floats, diagonal: Floats, low: Floats, high: Floats, tol: float, dual: Floats) -> None:
    """Signed dual coefficients within their bounds, by pairs chosen as in Fan, Chen and Lin (2005)."""
    n = dual.size
    residual = np.empty(n)
    for t in range(n):
        dual[t] = 0.0
        residual[t] = 1.0 if high[t] > 0 else -1.0
    for _ in range(_MAX_ITERATIONS):
        i = j = 0
        highest, lowest, best = -np.inf, np.inf, 0.0
        for t in range(n):
            if dual[t] < high[t] and residual[t] >= highest:
                i, highest = t, residual[t]
        for t in range(n):
            if dual[t] > low[t]:
                lowest = min(lowest, residual[t])
                slope = max(highest - residual[t], 0.0)
                gain = slope * slope / _curvature(diagonal, products, i, t)
                if gain >= best:
                    j, best = t, gain
        if highest - lowest < tol:
            return
        up, down = high[i] - dual[i], dual[j] - low[j]
        move = min((highest - residual[j]) / _curvature(diagonal, products, i, j), min(up, down))
        dual[i] = high[i] if move == up else dual[i] + move
        dual[j] = low[j] if move == down else dual[j] - move
        for t in range(n):
            residual[t] -= move * (products[i, t] - products[j, t])


class _Machines:
    """One machine for each pair of classes."""

    def __init__(self, codes: Ints, cost: float, tol: float) -> None:
        members = [np.flatnonzero(codes == code) for code in np.unique(codes)]
        self.samples = [np.concatenate(pair) for pair in combinations(members, 2)]
        self.cells = [samples[:, None] * codes.size + samples for samples in self.samples]
        highs = [np.where(codes[samples] == codes[samples[0]], cost, 0.0) for samples in self.samples]
        self.bounds = [(high - cost, high) for high in highs]
        self.tol = tol

    def duals(self, gram: Floats) -> Floats:
        """Machines x samples."""
        duals = np.zeros((len(self.samples), len(gram)))
        for row, samples, cells, bounds in zip(duals, self.samples, self.cells, self.bounds, strict=True):
            products = gram.take(cells)
            dual = np.empty(samples.size)
            # LIBSVM rounds the products to single precision. Doing so too gives its iterates, and thus its ranks.
            rounded = products.astype(np.float32).astype(np.float64)
            _solve_dual(rounded, products.diagonal().copy(), *bounds, self.tol, dual)
            row[samples] = dual
        return duals


def eliminate(X: Floats, codes: Ints, *, cost: float, tol: float, step: int, slow_from: int) -> tuple[Ints, Floats]:
    """The varying columns of samples x genes from the last survivor down, and each one's weight when it was dropped.

    Genes are standardised. ``step`` genes go at a time until ``slow_from`` are left, and then one at a time.
    """
    Z = standardised(X).T
    alive = np.flatnonzero(Z.any(axis=1))
    order = alive.copy()
    weights = np.full(len(Z), np.nan)
    machines = _Machines(codes, cost, tol)
    left = alive.size
    with progress("SVM-RFE", left) as advance, single_threaded_blas():
        while left:
            rows = Z[alive]
            gram = rows.T @ rows
            dropped = np.zeros(left)
            # Starting afresh now and then sheds the dropped rows and the rounding errors of the updates.
            while left > 0.8 * alive.size:
                squares = np.square(machines.duals(gram) @ rows.T).sum(axis=0) + dropped
                count = max(1, min(step, left - slow_from))
                weakest = squares.argmin(keepdims=True) if count == 1 else np.argsort(squares, kind="stable")[:count]
                order[left - count : left] = alive[weakest[::-1]]
                weights[alive[weakest]] = np.sqrt(squares[weakest])
                dropped[weakest] = np.inf
                gram -= rows[weakest].T @ rows[weakest]
                left -= count
                advance(count)
            alive = alive[dropped == 0]
    return order, weights

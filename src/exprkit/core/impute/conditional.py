"""The gaps of a row given its observed cells, under a multivariate normal.

With precision matrix P and the row's residual r set to zero at its gaps M, the gaps are normal with covariance
inverse(P[M, M]) and mean -inverse(P[M, M]) (P r)[M]. Only a block as large as the number of gaps is ever inverted.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import TINY, Floats, Ints
from exprkit.core.jit import fast_lean_kernel

#: Rounding may take a pivot to zero or below. It is kept at this share of its diagonal entry.
_LEAST_PIVOT = 1e-12
#: A running product moves into its log before it leaves the range from this to its reciprocal.
_SMALL_PRODUCT = 1e-100


@dataclass(frozen=True)
class Gaps:
    """Where the gaps of a matrix are, in the order of ``x[np.isnan(x)]``."""

    rows: Ints
    columns: Ints
    #: Row i owns the gaps from ``starts[i]`` up to ``starts[i + 1]``.
    starts: Ints

    @classmethod
    def of(cls, x: Floats) -> Self:
        """The NaN cells of x."""
        rows, columns = np.divmod(np.flatnonzero(np.isnan(x)), x.shape[1])
        return cls(rows, columns, np.searchsorted(rows, np.arange(len(x) + 1)))

    @property
    def counts(self) -> Ints:
        """Gaps per row."""
        return np.diff(self.starts)


@fast_lean_kernel
def invert(block: Floats, size: int, spare: Floats) -> float:
    """Invert the positive definite ``block[:size, :size]`` in place, and return the log of its determinant.

    Only the lower triangle is read. The inverse grows by one row and column at a time.
    """
    log_determinant, product = 0.0, 1.0
    for new in range(size):
        pivot = block[new, new]
        for i in range(new):
            total = 0.0
            for j in range(new):
                total += block[i, j] * block[new, j]
            spare[i] = total
            pivot -= total * block[new, i]
        pivot = max(pivot, _LEAST_PIVOT * block[new, new])
        product *= pivot
        if not _SMALL_PRODUCT < product < 1 / _SMALL_PRODUCT:
            log_determinant += math.log(product)
            product = 1.0
        reciprocal = block[new, new] = 1.0 / pivot
        for i in range(new):
            factor = spare[i] * reciprocal
            for j in range(new):
                block[i, j] += factor * spare[j]
            block[i, new] = block[new, i] = -factor
    return log_determinant + math.log(product) if size else 0.0


@fast_lean_kernel
def correlate(covariance: Floats, size: int, noise: Floats) -> None:
    """Give standard normal ``noise[:size]`` this covariance. The covariance is overwritten by its Cholesky factor."""
    for i in range(size):
        for j in range(i + 1):
            total = covariance[i, j]
            for k in range(j):
                total -= covariance[i, k] * covariance[j, k]
            covariance[i, j] = math.sqrt(max(total, TINY)) if i == j else total / covariance[j, j]
    for i in range(size - 1, -1, -1):
        total = 0.0
        for j in range(i + 1):
            total += covariance[i, j] * noise[j]
        noise[i] = total

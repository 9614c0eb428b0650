"""R's arithmetic on x86-64, rebuilt from plain doubles so that every platform gives the same bits.

The last bit matters in SAM: a null score often ties with a cut, and rounding decides on which side it is counted.
R sums in 80-bit floats. Here such a sum is a pair of doubles, ``high + low``.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from exprkit.core.arrays import Floats
from exprkit.core.jit import inlined, kernel, lean_kernel

_EXPONENT_BITS = 0x7FF0000000000000


@intrinsic
def _fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


#: ``a * b + c`` with one rounding, inside kernels.
fma: Any = _fma


@inlined
def two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and exactly what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@inlined
def add_extended(high: float, low: float, value: float) -> tuple[float, float]:
    """One step of an 80-bit sum: add, then round to 64 significant bits."""
    total, lost = two_sum(high, value)
    high, low = two_sum(total, lost + low)
    power = np.int64(np.float64(high).view(np.int64) & _EXPONENT_BITS).view(np.float64)
    shift = power * (1.5 / 2048)
    return high, float((low + shift) - shift)


@inlined
def exact_quotient(high: float, low: float, count: float) -> float:
    """``(high + low) / count`` with one rounding."""
    total, lost = two_sum(high, low)
    rough = total * (1 / count)
    return rough + (fma(-rough, count, total) + lost) / count


@inlined
def four_products(a: float, b: float, c: float, d: float, wa: float, wb: float, wc: float, wd: float) -> float:
    """Four terms of a matrix-vector product, grouped as OpenBLAS groups them."""
    return fma(c, wc, a * wa) + fma(d, wd, b * wb)


@kernel
def extended_sums(terms: Floats) -> Floats:
    """80-bit sums over the middle of three axes."""
    high = np.zeros((terms.shape[0], terms.shape[2]))
    low = np.zeros((terms.shape[0], terms.shape[2]))
    for b in range(terms.shape[0]):
        for k in range(terms.shape[1]):
            for g in range(terms.shape[2]):
                high[b, g], low[b, g] = add_extended(high[b, g], low[b, g], terms[b, k, g])
        for g in range(terms.shape[2]):
            high[b, g] += low[b, g]
    return high


def extended_sum(terms: Floats) -> float:
    """R's ``sum``."""
    return float(extended_sums(terms.reshape(1, -1, 1))[0, 0])


@lean_kernel
def update_means(rows: Floats, count: float, high: Floats, low: Floats, means: Floats) -> None:
    """Add rows to the running column sums ``high + low``, and set ``means`` to those sums over ``count``."""
    for b in range(rows.shape[0]):
        for g in range(rows.shape[1]):
            high[g], lost = two_sum(high[g], rows[b, g])
            low[g] += lost
    for g in range(means.size):
        means[g] = exact_quotient(high[g], low[g], count)


def interpolate(below: Any, above: Any, share: Any) -> Any:
    """A point between two neighbouring order statistics, as R's ``quantile`` evaluates it."""
    return np.where(below == above, below, (1 - share) * below + share * above)


def quantile(ascending: Any, probability: Any) -> Any:
    """R's default quantile along the first axis, which is sorted. Several probabilities need a vector."""
    position = 1 + (len(ascending) - 1) * np.asarray(probability)
    floor = np.floor(position).astype(int)
    ceiling = np.ceil(position).astype(int)
    return interpolate(ascending[floor - 1], ascending[ceiling - 1], position - floor)

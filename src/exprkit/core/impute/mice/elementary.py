"""Exponentials and logarithms for the loops of the logistic models, where the C library's take most of the time."""

from math import factorial

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.jit import inlined, kernel

#: log(2) in two parts. Whole multiples of the first are exact.
_LOG_2 = 6.93147180369123816490e-01
_LOG_2_REST = 1.90821492927058770002e-10
#: Adding this rounds to a whole number, and leaves that in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
_SERIES = np.array([1 / factorial(n) for n in range(14)])
#: Results stay far from the subnormal numbers, which are slow.
_WIDEST = 500.0
_SMALL = 1e-80
_LARGE = 1e80


@inlined
def exp(x: float) -> float:
    """e to the power x, for x clipped to within 500 of 0. Loops that call it can use vector instructions."""
    x = min(max(x, -_WIDEST), _WIDEST)
    rounded = x * (1 / np.log(2.0)) + _ROUNDER
    twos = rounded - _ROUNDER
    rest = x - twos * _LOG_2 - twos * _LOG_2_REST
    square = rest * rest
    fourth = square * square
    # In groups of four terms, which do not wait for each other.
    total = _SERIES[12] + _SERIES[13] * rest
    for n in range(8, -1, -4):
        group = _SERIES[n] + _SERIES[n + 1] * rest + square * (_SERIES[n + 2] + _SERIES[n + 3] * rest)
        total = total * fourth + group
    return total * np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)


@kernel
def weighted_logs(values: Floats, weights: Floats) -> float:
    """The weighted sum of the logarithms. A run of equal weights takes one logarithm, of its product."""
    total, product = 0.0, 1.0
    for i in range(values.size):
        product *= values[i]
        if i + 1 == values.size or weights[i + 1] != weights[i] or not _SMALL < product < _LARGE:
            total += weights[i] * np.log(product)
            product = 1.0
    return total

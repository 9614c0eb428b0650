"""R's ``mean``, with the same last bit on every machine.

R adds in C's ``long double``, which on x86-64 has 64 significant bits. numpy's has 113 on Linux aarch64, and 53 on
Windows and on Apple silicon. There the same roundings are made on Python's integers.
"""

import numpy as np

from exprkit.core.arrays import Floats

_SIGNIFICANT_BITS = 64
_IS_NATIVE = np.finfo(np.longdouble).nmant + 1 == _SIGNIFICANT_BITS
#: The integer that stands for 1. Every double is a multiple of 2**-1074; the other bits leave room for quotients.
_ONE = 1 << (1074 + 256)


def r_mean(values: Floats) -> float:
    """The mean in R's two passes: the sum over n, plus the mean of the values' differences from that."""
    if not _IS_NATIVE and np.isfinite(values).all():
        return _mean_on_integers(values)
    wide = values.astype(np.longdouble)
    # cumsum adds in order, as R does; sum would add in pairs.
    first = wide.cumsum()[-1] / wide.size
    return float(first + (wide - first).cumsum()[-1] / wide.size)


def _mean_on_integers(values: Floats) -> float:
    ratios = (value.as_integer_ratio() for value in values.tolist())
    scaled = [numerator * (_ONE // denominator) for numerator, denominator in ratios]
    first = _one_pass(scaled)
    correction = _one_pass([_rounded(value - first) for value in scaled])
    return _rounded(first + correction) / _ONE


def _one_pass(values: list[int]) -> int:
    """The sum over the count, with each addition and the division rounded."""
    total = 0
    for value in values:
        total = _rounded(total + value)
    return _rounded(total // len(values))


def _rounded(number: int) -> int:
    """The nearest number of 64 significant bits; of two that are equally near, the even one."""
    dropped = number.bit_length() - _SIGNIFICANT_BITS
    if dropped <= 0:
        return number
    kept = number >> dropped
    rest = number - (kept << dropped)
    half = 1 << (dropped - 1)
    if rest > half or (rest == half and kept % 2):
        kept += 1
    return kept << dropped

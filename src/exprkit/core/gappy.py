"""Summaries of a matrix with gaps. A summary of no values is NaN, without a warning."""

import numpy as np

from exprkit.core.arrays import Floats

#: Turns the median absolute deviation of normal values into their standard deviation.
MAD_TO_SD = 1.4826


def quotient(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, and NaN where the denominator is not positive."""
    result = np.full(np.broadcast(numerator, denominator).shape, np.nan)
    return np.divide(numerator, denominator, out=result, where=denominator > 0)


def mean(x: Floats, axis: int) -> Floats:
    """The means of the measured values."""
    sums = x.sum(axis=axis)
    if not np.isnan(sums).any():
        return quotient(sums, np.asarray(x.shape[axis]))
    measured = ~np.isnan(x)
    return quotient(np.where(measured, x, 0).sum(axis=axis), measured.sum(axis=axis))


def median(x: Floats, axis: int) -> Floats:
    """The medians of the measured values."""
    if not x.shape[axis]:
        return mean(x, axis)
    ordered = np.sort(x, axis=axis)
    counts = np.count_nonzero(~np.isnan(x), axis=axis, keepdims=True)
    below, above = (np.take_along_axis(ordered, place, axis) for place in (np.maximum(counts - 1, 0) // 2, counts // 2))
    return np.squeeze((below + above) / 2, axis=axis)


def centred(x: Floats, axis: int) -> Floats:
    """The values less their means along the axis."""
    return x - np.expand_dims(mean(x, axis), axis)


def positive_logs(x: Floats) -> Floats:
    """log2, with a gap for each value that has none."""
    return np.log2(x, out=np.full(x.shape, np.nan), where=x > 0)

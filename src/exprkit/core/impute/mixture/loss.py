"""What the loss of a value under a detection curve says of it, and of the values that correlate with it.

A value x is lost with probability ``floor + (ceiling - floor) * Phi((limit - x) / width)``: at random at the rate
``floor``, and under a soft detection limit. A curve is a row of these four numbers.
"""

import math

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.jit import fast_lean_kernel, inlined

#: The columns of a table of curves.
FLOOR, CEILING, LIMIT, WIDTH = range(4)
#: The curve of a gap that says nothing of its value.
FLAT_CURVE = np.array([0.5, 0.5, 0.0, 1.0])
ROOT_TWO_PI = math.sqrt(2 * math.pi)
#: A bend that changes a variance by less than this share is dropped, which spares `absorb` most of its work.
_SLIGHT_BEND = 1e-3
#: Taking a factor out of a normal leaves at least this share of its precision.
_LEAST_PRECISION = 0.02


@inlined
def tilt(curves: Floats, gap: int, mean: float, variance: float) -> tuple[float, float, float]:
    """What being lost says of a normal value: the chance of it, and the slope and bend of the log of that chance.

    The value's mean moves by ``variance * slope``, and its variance falls by ``variance**2 * bend``.
    """
    floor, ceiling = curves[gap, FLOOR], curves[gap, CEILING]
    reach = math.sqrt(curves[gap, WIDTH] ** 2 + variance)
    depth = (curves[gap, LIMIT] - mean) / reach
    chance = floor + (ceiling - floor) * 0.5 * math.erfc(-depth * math.sqrt(0.5))
    slope = (floor - ceiling) * math.exp(-0.5 * depth * depth) / (ROOT_TWO_PI * chance * reach)
    bend = slope * (slope - depth / reach)
    return chance, slope, bend if abs(bend) * variance > _SLIGHT_BEND else 0.0


@inlined
def absorb(covariance: Floats, mean: Floats, size: int, link: Floats, slope: float, bend: float) -> None:
    """Pass a `tilt` on to ``size`` normal values, whose covariances with the lost one are ``link``."""
    for i in range(size):
        mean[i] += slope * link[i]
    if bend != 0:
        for i in range(size):
            step = bend * link[i]
            for j in range(size):
                covariance[i, j] -= step * link[j]


@inlined
def as_factor(mean: float, variance: float, slope: float, bend: float) -> tuple[float, float]:
    """The normal factor that does to a normal what this `tilt` does: its precision, and that times its mean."""
    precision = bend / (1 - variance * bend)
    return precision, slope + precision * (mean + variance * slope)


@inlined
def without(mean: float, variance: float, precision: float, pull: float) -> tuple[float, float]:
    """The mean and variance of a normal, less a factor that `as_factor` gave."""
    wider = variance / max(1 - variance * precision, _LEAST_PRECISION)
    return mean + wider * (precision * mean - pull), wider


@fast_lean_kernel
def _tilt_each(curves: Floats, mean: Floats, variance: Floats, out: Floats) -> None:
    for i in range(len(mean)):
        out[0, i], out[1, i], out[2, i] = tilt(curves, i, mean[i], variance[i])


def given_lost(curves: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """For independent normal values, each with a curve: the chance of being lost, and the moments given that."""
    tilts = np.empty((3, len(mean)))
    _tilt_each(curves, mean, variance, tilts)
    chance, slope, bend = tilts
    return chance, mean + variance * slope, variance * (1 - variance * bend)


def given_seen(curves: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """For independent normal values, each with a curve: the mean and the variance given that they were not lost."""
    opposite = curves.copy()
    opposite[:, [FLOOR, CEILING]] = 1 - curves[:, [FLOOR, CEILING]]
    _, mean, variance = given_lost(opposite, mean, variance)
    return mean, variance

"""Brent's minimiser (Algorithms for Minimization without Derivatives, 1973), with R's constants.

limma stops it early, so its prior depends on the very steps taken. SciPy's version has another tolerance.
"""

import math
from collections.abc import Callable

_GOLDEN = (3 - math.sqrt(5)) / 2
_RELATIVE = 2.0**-26
_ABSOLUTE = 2.0**-13


def minimise(function: Callable[[float], float], low: float, high: float) -> float:
    """The place of a minimum between the bounds, as R's ``optimize`` finds it."""
    best = second = third = low + _GOLDEN * (high - low)
    at_best = at_second = at_third = function(best)
    step = earlier_step = 0.0
    while True:
        middle = (low + high) / 2
        tolerance = _RELATIVE * abs(best) + _ABSOLUTE / 3
        if abs(best - middle) <= 2 * tolerance - (high - low) / 2:
            return best
        near = (best - second) * (at_best - at_third)
        far = (best - third) * (at_best - at_second)
        to_vertex = ((best - third) * far - (best - second) * near) / (2 * (near - far)) if near != far else math.inf
        if abs(earlier_step) > tolerance and abs(to_vertex) < abs(earlier_step) / 2 and low < best + to_vertex < high:
            earlier_step, step = step, to_vertex
            if min(best + step - low, high - (best + step)) < 2 * tolerance:
                step = tolerance if best < middle else -tolerance
        else:
            earlier_step = (high if best < middle else low) - best
            step = _GOLDEN * earlier_step
        trial = best + (step if abs(step) >= tolerance else tolerance if step > 0 else -tolerance)
        at_trial = function(trial)
        if at_trial <= at_best:
            low, high = (low, best) if trial < best else (best, high)
            third, second, best = second, best, trial
            at_third, at_second, at_best = at_second, at_best, at_trial
            continue
        low, high = (trial, high) if trial < best else (low, trial)
        if at_trial <= at_second or second == best:
            third, second, at_third, at_second = second, trial, at_second, at_trial
        elif at_trial <= at_third or third in (best, second):
            third, at_third = trial, at_trial

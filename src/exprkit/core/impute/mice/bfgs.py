"""The variable metric method of Nash (1990), step for step as R takes it: mice draws from fits that stop early."""

from typing import Protocol

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.jit import fast_kernel, kernel

_MOST_GRADIENTS = 100
_STEP_FACTOR = 0.2
#: The share of the fall that the slope promises which a step must achieve.
_SUFFICIENT_FALL = 1e-4


class Objective(Protocol):
    """A function to minimise."""

    def value(self, x: Floats, limit: float = np.inf) -> float:
        """The function at x, or any figure above ``limit`` if it is."""

    def gradient(self) -> Floats:
        """The gradient at the x of the last value."""


@kernel
def _step(x: Floats, direction: Floats, length: float) -> tuple[Floats, bool]:
    """The new point, and whether it differs from x by enough to count."""
    trial, moved = np.empty(x.size), False
    for i in range(x.size):
        trial[i] = x[i] + length * direction[i]
        moved |= 10 + trial[i] != 10 + x[i]
    return trial, moved


@fast_kernel
def _update(inverse_hessian: Floats, step: Floats, change: Floats) -> bool:
    """The BFGS update for a step and its change in the gradient; False, and no update, without positive curvature."""
    mapped, curvature, stretch = np.zeros(step.size), 0.0, 0.0
    for i in range(step.size):
        total = 0.0
        for j in range(step.size):
            total += inverse_hessian[i, j] * change[j]
        mapped[i] = total
        curvature += step[i] * change[i]
        stretch += total * change[i]
    if not curvature > 0:
        return False
    for i in range(step.size):
        of_step = ((1 + stretch / curvature) * step[i] - mapped[i]) / curvature
        of_mapped = step[i] / curvature
        for j in range(step.size):
            inverse_hessian[i, j] += of_step * step[j] - of_mapped * mapped[j]
    return True


def _search(
    objective: Objective, x: Floats, value: float, direction: Floats, slope: float
) -> tuple[Floats, float, float]:
    """The point, value and length of the first step that is good enough; the old value if there is none."""
    length = 1.0
    while -np.inf < slope < 0:
        trial, moved = _step(x, direction, length)
        if not moved:
            break
        limit = value + _SUFFICIENT_FALL * length * slope
        if (found := objective.value(trial, limit)) <= limit:
            return trial, found, length
        length *= _STEP_FACTOR
    return x, value, 0.0


def minimise(objective: Objective, x: Floats, tolerance: float, floor: float = -np.inf) -> Floats:
    """Descend from x until the value falls by less than the share ``tolerance``, or reaches ``floor``."""
    value, gradient = objective.value(x), objective.gradient()
    inverse_hessian, n_updates, n_gradients = np.eye(x.size), 0, 1
    while n_gradients < _MOST_GRADIENTS:
        direction, before = inverse_hessian.dot(-gradient), value
        x, value, length = _search(objective, x, value, direction, float(gradient.dot(direction)))
        if value <= floor or abs(value - before) <= tolerance * (abs(before) + tolerance):
            if not n_updates:
                break
            # The search starts afresh, but with the old gradient.
            updated = False
        else:
            previous = gradient
            gradient = objective.gradient()
            n_gradients = n_gradients + 1
            updated = n_updates < 2 * x.size and _update(inverse_hessian, length * direction, gradient - previous)
        n_updates = n_updates + 1 if updated else 0
        if not updated:
            inverse_hessian = np.eye(x.size)
    return x

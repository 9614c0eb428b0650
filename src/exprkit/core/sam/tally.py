"""Counting millions of null scores between the observed ones, without a search for each."""

from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, lean_kernel

_SLOTS_PER_POINT = 4


class Tally:
    """A grid of ascending distances on both sides of 0, and a table that leads a value almost to its place there."""

    def __init__(self, distances: Floats) -> None:
        self.grid = np.concatenate([-distances[distances > 0][::-1], distances, [np.inf]])
        self._typical = float(distances[distances.size // 2]) or 1.0
        n_slots = _SLOTS_PER_POINT * self.grid.size
        points = np.bincount(_slot(self.grid, self._typical, n_slots), minlength=n_slots)
        #: For each slot, the first point of the grid that lies in it or beyond.
        self._first = (points.cumsum() - points).astype(np.uint32)

    def count(self, ascending: Floats) -> Ints:
        """2 x grid points: the values above the point before and at most this one; and those equal to it."""
        counts = np.zeros((2, self.grid.size), np.int64)
        _count(ascending, self.grid, self._first, self._typical, np.empty(ascending.shape[1], np.uint32), counts)
        return counts


@inlined
def _slot(value: Any, typical: float, slots: int) -> Any:
    """The slot of a value, or of each in an array. It never falls as the value rises, and spreads a bell evenly."""
    return np.uint32((np.copysign(1 - typical / (typical + abs(value)), value) + 1) * (0.5 * (slots - 1)))


@lean_kernel
def _count(ascending: Floats, grid: Floats, first: Ints, typical: float, slots: Ints, counts: Ints) -> None:
    """Add each row's values to ``counts``. ``slots`` is room for one row."""
    for b in range(ascending.shape[0]):
        for g in range(slots.size):
            slots[g] = _slot(ascending[b, g], typical, first.size)
        previous = np.uint64(0)
        for g in range(slots.size):
            value, place = ascending[b, g], np.uint64(first[slots[g]])
            # Most values need one step at most, which is taken without a branch.
            place += np.uint64(grid[place] < value)
            if grid[place] <= value:
                place = previous if previous > place else place
                while grid[place] < value:
                    place += np.uint64(1)
                counts[1, place] += grid[place] == value
            counts[0, place] += 1
            previous = place

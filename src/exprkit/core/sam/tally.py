"""Counting millions of null scores between the observed ones, without a search for each."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, kernel

_SLOTS_PER_POINT = 4


class Tally:
    """A grid of ascending distances on both sides of 0, and a table that leads a value almost to its place there."""

    def __init__(self, distances: Floats) -> None:
        self.grid = np.concatenate([-distances[distances > 0][::-1], distances, [np.inf]])
        self._typical = float(distances[distances.size // 2]) or 1.0
        self._first = _first_places(self.grid, self._typical)

    def count(self, ascending: Floats) -> Ints:
        """2 x grid points: the values above the point before and at most this one; and those equal to it."""
        return _count(ascending, self.grid, self._first, self._typical)


@inlined
def _slot(value: float, typical: float, slots: int) -> np.uint32:
    """Never falls as the value rises, and spreads bell-shaped values about evenly."""
    return np.uint32((np.copysign(1 - typical / (typical + abs(value)), value) + 1) * (0.5 * (slots - 1)))


@kernel
def _first_places(grid: Floats, typical: float) -> Ints:
    first = np.zeros(_SLOTS_PER_POINT * grid.size, np.uint32)
    for point in grid:
        first[_slot(point, typical, first.size)] += 1
    before = 0
    for slot in range(first.size):
        first[slot], before = before, before + first[slot]
    return first


@kernel
def _count(ascending: Floats, grid: Floats, first: Ints, typical: float) -> Ints:
    counts = np.zeros((2, grid.size), np.int64)
    slots = np.empty(ascending.shape[1], np.uint32)
    for b in range(ascending.shape[0]):
        for g in range(slots.size):
            slots[g] = _slot(ascending[b, g], typical, first.size)
        previous = np.uint64(0)
        for g in range(slots.size):
            value, place = ascending[b, g], np.uint64(first[slots[g]])
            # Most values need one step at most, which is taken without a branch.
            place += np.uint64(grid[place] < value)
            if grid[place] <= value:
                place = max(place, previous)
                while grid[place] < value:
                    place += np.uint64(1)
                counts[1, place] += grid[place] == value
            counts[0, place] += 1
            previous = place
    return counts

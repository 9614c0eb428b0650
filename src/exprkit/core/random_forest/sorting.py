"""Sorting a node's draws. A key holds a rank above a place, and only ranks are compared."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, kernel

SHIFT = 32
PLACE = 2**SHIFT - 1
_SHORT = 10
_MOST_WORDS_PER_KEY = 8
#: The length of the scratch of `quicksort`: two ends for each halving.
STACK = 128


@inlined
def _order_pair(keys: Ints, first: int, second: int) -> None:
    a, b = keys[first], keys[second]
    inverted = a > b | PLACE
    keys[first], keys[second] = (b if inverted else a), (a if inverted else b)


@inlined
def _insertion_sort(keys: Ints, low: int, high: int) -> None:
    for i in range(low + 1, high + 1):
        key, place = keys[i], i
        while place > low and keys[np.uint64(place - 1)] > key | PLACE:
            keys[np.uint64(place)] = keys[np.uint64(place - 1)]
            place -= 1
        keys[np.uint64(place)] = key


@inlined
def quicksort(keys: Ints, size: int, stack: Ints) -> None:
    """Singleton's sort (CACM algorithm 347) as in R, whose order of ties decides how sums are rounded."""
    low, high, depth, ratio, is_first = 0, size - 1, 0, 0.375, True
    while True:
        if high - low <= _SHORT and not low == 0 < high:
            _insertion_sort(keys, low, high)
            if not depth:
                return
            depth -= 2
            low, high = stack[depth], stack[depth + 1]
            continue
        if is_first or high - low <= _SHORT:
            ratio += 5 / 128 if ratio < 0.5898437 else -28 / 128
        is_first = False
        centre = low + int((high - low) * ratio)
        _order_pair(keys, low, centre)
        _order_pair(keys, centre, high)
        _order_pair(keys, low, centre)
        floor, ceiling = keys[centre] & ~PLACE, keys[centre] | PLACE
        rising, falling = low, high
        while True:
            rising, falling = rising + 1, falling - 1
            while keys[np.uint64(falling)] > ceiling:
                falling -= 1
            while keys[np.uint64(rising)] < floor:
                rising += 1
            if rising > falling:
                break
            a, b = np.uint64(rising), np.uint64(falling)
            keys[a], keys[b] = keys[b], keys[a]
        if falling - low <= high - rising:
            stack[depth], stack[depth + 1], high = rising, high, falling
        else:
            stack[depth], stack[depth + 1], low = low, falling, rising
        depth += 2


@inlined
def sort_unless_tied(keys: Ints, size: int, y: Floats, marks: Ints, slots: Ints) -> bool:
    """Sort by marking ranks in a bit set, if that pays and all ties have the same y, so that their order is moot.

    Tied keys all get the place of one of them. ``marks`` is all zeros before and after.
    """
    if marks.size > _MOST_WORDS_PER_KEY * size:
        return False
    for i in range(size):
        rank = np.uint64(keys[i] >> SHIFT)
        word = rank >> np.uint64(6)
        bit = 1 << (keys[i] >> SHIFT & 63)
        before = slots[rank] if marks[word] & bit else i
        if y[np.uint64(before & PLACE)] != y[i]:
            for cleared in range(marks.size):
                marks[cleared] = 0
            return False
        marks[word] |= bit
        slots[rank] = before + (1 << SHIFT)
    done = 0
    for number in range(marks.size):
        bits, marks[number] = marks[number], 0
        while bits:
            found = 64 * number + trailing_zeros(bits)  # type: ignore[call-arg]
            bits &= bits - 1
            slot = slots[np.uint64(found)]
            key = found << SHIFT | slot & PLACE
            count = slot >> SHIFT
            # Nearly every count is at most 3. Writing so many regardless spares an unpredictable branch.
            keys[np.uint64(done)] = keys[np.uint64(done + 1)] = keys[np.uint64(done + 2)] = key
            for extra in range(3, count):
                keys[done + extra] = key
            done += count
    return True


@kernel
def rank_levels(scores: Floats, ranks: Ints) -> None:
    """For each of a few scores, how many are lower."""
    for level in range(scores.size):
        ranks[level] = 0
        for other in range(scores.size):
            ranks[level] += scores[other] < scores[level]


@kernel
def sorted_places(ranks: Ints) -> Ints:
    """Where `quicksort` puts each entry of each row."""
    places, stack = np.empty_like(ranks), np.empty(STACK, np.int64)
    keys = np.empty(ranks.shape[1], np.int64)
    for row in range(len(ranks)):
        for i in range(keys.size):
            keys[i] = ranks[row, i] << SHIFT | i
        quicksort(keys, keys.size, stack)
        for i in range(keys.size):
            places[row, keys[i] & PLACE] = i
    return places


def dense_ranks(x: Floats) -> Ints:
    """Within each row, from 0."""
    order = x.argsort(axis=1)
    ordered = np.take_along_axis(x, order, 1)
    ranks = np.zeros(x.shape, np.int64)
    np.put_along_axis(ranks, order[:, 1:], (ordered[:, 1:] != ordered[:, :-1]).cumsum(axis=1), 1)
    return ranks

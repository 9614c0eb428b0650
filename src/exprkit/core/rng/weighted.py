"""R's ``sample.int`` with ``prob``."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import kernel
from exprkit.core.rng.uniform import State, index_below, uniform, uniforms

#: R turns to Walker's method above this many outcomes that have over a tenth of the mean probability.
_MANY_OUTCOMES = 200


@kernel
def _sift(weights: Floats, heap: Ints, place: int, size: int) -> None:
    """Let an entry sink until none below it is lighter."""
    entry = heap[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and weights[heap[child + 1]] < weights[heap[child]]:
            child += 1
        if weights[entry] <= weights[heap[child]]:
            break
        heap[place], place = heap[child], child
    heap[place] = entry


@kernel
def _heaviest_first(weights: Floats) -> Ints:
    """The order of a heapsort, which is R's among equal weights."""
    heap = np.arange(weights.size)
    for place in range(heap.size // 2 - 1, -1, -1):
        _sift(weights, heap, place, heap.size)
    for size in range(heap.size - 1, 0, -1):
        heap[0], heap[size] = heap[size], heap[0]
        _sift(weights, heap, 0, size)
    return heap


@kernel
def _by_aliases(state: State, probabilities: Floats, size: int) -> Ints:
    """Walker (1977): each of n equal cells keeps a share for its own outcome, and gives the rest to one other."""
    n = probabilities.size
    shares, aliases = probabilities * n, np.arange(n)
    queue = np.concatenate((np.flatnonzero(shares < 1), np.flatnonzero(shares >= 1)[::-1]))
    giver = np.count_nonzero(shares < 1)
    for cell in queue[: n - 1 if giver else 0]:
        if giver == n:
            break
        aliases[cell] = queue[giver]
        shares[queue[giver]] += shares[cell] - 1
        giver += shares[queue[giver]] < 1
    out = np.empty(size, np.int64)
    for i in range(size):
        cell = index_below(state, n)
        out[i] = cell if uniform(state) < shares[cell] else aliases[cell]
    return out


def weighted_sample(state: State, weights: Floats, size: int, replace: bool) -> Ints:
    """``sample.int(length(weights), size, replace, weights) - 1``."""
    probabilities = weights / weights.cumsum()[-1]
    if replace and np.count_nonzero(weights.size * probabilities > 0.1) > _MANY_OUTCOMES:
        return _by_aliases(state, probabilities, size)
    order, draws = _heaviest_first(probabilities), uniforms(state, size)
    if replace:
        return order[probabilities[order[:-1]].cumsum().searchsorted(draws)]
    out, remaining = np.empty(size, np.int64), 1.0
    for i, draw in enumerate(draws):
        place = probabilities[order[:-1]].cumsum().searchsorted(remaining * draw)
        out[i], order = order[place], np.delete(order, place)
        remaining -= probabilities[out[i]]
    return out

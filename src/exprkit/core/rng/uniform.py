"""R's default uniform generator (MT19937) and its rejection sampler, as kernels on a state array.

The state is 625 uint32 values: the position, then the table. That is R's ``.Random.seed`` without its first entry.
"""

import numpy as np
from numpy.typing import NDArray

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, kernel, lean_kernel

State = NDArray[np.uint32]

_TABLE = 624
#: Among at most this many, one word of the generator serves a draw.
_ONE_WORD = 2**15
#: Among more than this many, R draws a small sample in another way.
_VERY_MANY = 10_000_000


def seeded_state(seed: int) -> State:
    """The state after R's ``set.seed(seed)``: a congruential generator fills the table, after 51 discarded steps."""
    multipliers = np.cumprod(np.full(51 + _TABLE, 69069, dtype=np.uint32), dtype=np.uint32)
    increments = np.cumsum(multipliers, dtype=np.uint32) - multipliers + np.uint32(1)
    state = (multipliers * np.uint32(seed % 2**32) + increments)[50:].copy()
    state[0] = _TABLE
    return state


@lean_kernel
def _regenerate(state: State) -> None:
    table = state[1:]
    for i in range(_TABLE):
        following = i + 1 if i + 1 < _TABLE else 0
        far = i + 397 if i + 397 < _TABLE else i + 397 - _TABLE
        joined = (table[i] & 0x80000000) | (table[following] & 0x7FFFFFFF)
        table[i] = table[far] ^ (joined >> 1) ^ (0x9908B0DF * (joined & 1))
    state[0] = 0


@inlined
def _next_word(state: State) -> int:
    if state[0] >= _TABLE:
        _regenerate(state)
    state[0] += 1
    word = np.int64(state[state[0]])
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return int(word ^ (word >> 18))


@inlined
def uniform(state: State) -> float:
    """One draw of ``runif``."""
    word = _next_word(state)
    return word * 2.3283064365386963e-10 if word else 0.5 * 2.328306437080797e-10


@inlined
def index_below(state: State, n: int) -> int:
    """One draw of ``sample.int(n, 1) - 1``."""
    mask = n - 1
    for shift in (1, 2, 4, 8, 16, 32):
        mask |= mask >> shift
    while True:
        value = _next_word(state) >> 16
        higher = (mask + 1) >> 16
        while higher:
            value = (value << 16) | (_next_word(state) >> 16)
            higher >>= 16
        value &= mask
        if value < n:
            return value


@kernel
def uniforms(state: State, size: int) -> Floats:
    """``runif(size)``."""
    out = np.empty(size)
    for i in range(size):
        out[i] = uniform(state)
    return out


def sample_with_replacement(state: State, n: int, size: int) -> Ints:
    """``sample.int(n, size, replace = TRUE) - 1``."""
    out = np.empty(size, np.int64)
    _draw_indices(state, n, 0, out)
    return out


def sample(state: State, n: int, size: int) -> Ints:
    """``sample.int(n, size) - 1``."""
    if n > _VERY_MANY and size <= n // 2:
        return _sample_by_redrawing(state, n, size)
    out = np.empty(size, np.int64)
    n_wide = min(size, max(n - _ONE_WORD, 0))
    if n_wide:
        _draw_indices(state, n, 1, out[:n_wide])
    _finish_sample(state, n_wide, np.arange(n), out)
    return out


@lean_kernel
def _draw_indices(state: State, n: int, shrink: int, out: Ints) -> None:
    """Fill ``out`` with indices below a limit, which starts at n and falls by ``shrink`` with each draw."""
    for i in range(out.size):
        out[i] = index_below(state, n - shrink * i)


@lean_kernel
def _finish_sample(state: State, drawn: int, pool: Ints, out: Ints) -> None:
    """Draw places in a shrinking pool, after the ``drawn`` that ``out`` holds, and replace each by what lies there."""
    n, mask = pool.size, _ONE_WORD - 1
    while drawn < out.size:
        if mask and mask >> 1 >= n - drawn - 1:
            mask >>= 1
            continue
        # A rejected draw is simply overwritten, which spares an unpredictable branch.
        mask_fits_until = n - (mask + 1) // 2
        stop = out.size if out.size < mask_fits_until else mask_fits_until
        while drawn < stop:
            place = (_next_word(state) >> 16) & mask
            out[drawn] = place
            drawn += place < n - drawn
    for i in range(out.size):
        place = out[i]
        out[i] = pool[place]
        pool[place] = pool[n - i - 1]


@kernel
def _sample_by_redrawing(state: State, n: int, size: int) -> Ints:
    """Draw among all n, and again after a repeat."""
    out, taken = np.empty(size, np.int64), np.zeros(n, np.bool_)
    for i in range(size):
        drawn = index_below(state, n)
        while taken[drawn]:
            drawn = index_below(state, n)
        taken[drawn] = True
        out[i] = drawn
    return out

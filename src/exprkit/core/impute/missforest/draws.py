"""A tree's random draws: MT19937-64 (Nishimura 2000), used in the way of ranger on Linux.

A generator is `GENERATOR_SIZE` unsigned 64-bit values: the table, its tempered outputs, and the position among those.
"""

from typing import Any

import numpy as np

from exprkit.core.impute.missforest.machine import high_product
from exprkit.core.jit import inlined, kernel

_TABLE = 312
_POSITION = 2 * _TABLE
GENERATOR_SIZE = _POSITION + 1


@kernel
def seed_generator(generator: Any, seed: int) -> None:
    """Start the generator afresh."""
    word = np.uint64(seed)
    for i in range(_TABLE):
        generator[i] = word
        word = np.uint64(6364136223846793005) * (word ^ (word >> np.uint64(62))) + np.uint64(i + 1)
    generator[_POSITION] = _TABLE


@inlined
def _twisted(own: Any, following: Any, far: Any) -> Any:
    joined = (own & np.uint64(0xFFFFFFFF80000000)) | (following & np.uint64(0x7FFFFFFF))
    return far ^ (joined >> np.uint64(1)) ^ (np.uint64(0xB5026F5AA96619E9) * (joined & np.uint64(1)))


@kernel
def _regenerate(generator: Any) -> None:
    half = _TABLE // 2
    for i in range(half):
        generator[i] = _twisted(generator[i], generator[i + 1], generator[i + half])
    generator[_TABLE] = generator[0]
    for i in range(half, _TABLE):
        generator[i] = _twisted(generator[i], generator[i + 1], generator[i - half])
    for i in range(_TABLE):
        word = generator[i]
        word ^= (word >> np.uint64(29)) & np.uint64(0x5555555555555555)
        word ^= (word << np.uint64(17)) & np.uint64(0x71D67FFFEDA60000)
        word ^= (word << np.uint64(37)) & np.uint64(0xFFF7EEE000000000)
        generator[_TABLE + i] = word ^ (word >> np.uint64(43))
    generator[_POSITION] = 0


@inlined
def _next_word(generator: Any) -> Any:
    if generator[_POSITION] == _TABLE:
        _regenerate(generator)
    position = np.int64(generator[_POSITION])
    generator[_POSITION] = position + 1
    return generator[_TABLE + position]


@inlined
def break_tie(generator: Any, count: int) -> int:
    """A whole number below ``count``. The generator stays where it was, since ranger draws this from a copy."""
    drawn = high_product(_next_word(generator), count)
    generator[_POSITION] -= np.uint64(1)
    return drawn


@kernel
def draw_bootstrap(generator: Any, training: Any, n_training: int, rows: Any, n_draws: int) -> None:
    """Fill ``rows`` with draws from the training rows."""
    for i in range(n_draws):
        rows[i] = training[high_product(_next_word(generator), n_training)]


@kernel
def shuffle(generator: Any, training: Any, n_training: int, rows: Any) -> None:
    """Fill ``rows`` with the training rows in random order. Like C++'s shuffle, it takes two positions from a draw."""
    for i in range(n_training):
        rows[i] = training[i]
    if n_training % 2 == 0:
        other = high_product(_next_word(generator), 2)
        rows[1], rows[other] = rows[other], rows[1]
    for i in range(2 - n_training % 2, n_training, 2):
        both = high_product(_next_word(generator), (i + 1) * (i + 2))
        first = both // (i + 2)
        second = both % (i + 2)
        rows[i], rows[first] = rows[first], rows[i]
        rows[i + 1], rows[second] = rows[second], rows[i + 1]


@kernel
def draw_candidates(generator: Any, n_predictors: int, mtry: int, pool: Any, candidates: Any) -> None:
    """Draw ``mtry`` different predictors. ``pool`` holds 0, 1, 2, ... before and after."""
    if mtry < n_predictors // 10:
        for i in range(mtry):
            drawn = high_product(_next_word(generator), n_predictors)
            while pool[drawn] < 0:
                drawn = high_product(_next_word(generator), n_predictors)
            pool[drawn] = -1
            candidates[i] = drawn
    else:
        for i in range(mtry):
            drawn = min(int(i + _next_word(generator) * 2.0**-64 * (n_predictors - i)), n_predictors - 1)
            candidates[i] = pool[drawn]
            pool[drawn] = pool[i]
    for i in range(mtry):
        pool[i] = i
        pool[candidates[i]] = candidates[i]


@inlined
def skip_candidates(generator: Any, n_predictors: int, mtry: int, pool: Any, candidates: Any) -> None:
    """Use up the draws of `draw_candidates`, which ranger makes for a leaf too."""
    if mtry < n_predictors // 10:
        draw_candidates(generator, n_predictors, mtry, pool, candidates)
    else:
        for _ in range(mtry):
            _next_word(generator)

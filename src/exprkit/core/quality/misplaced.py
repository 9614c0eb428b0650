"""Samples that lie among those of another class."""

from itertools import combinations

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.quality.neighbours import Neighbours

_LEAST_CLASS = 3
_LARGE_CLASS = 10
#: Each sample is placed by the genes that part the two classes best without it.
_TELLING_GENES = 50
#: A misplaced sample is at least this share of the way to the other class,
_ACROSS = 0.75
#: and this many deviations from its own.
_DEVIATIONS = 3.5
#: Classes that are fewer deviations apart than this overlap.
_APART = 3.5
#: Two clusters are clean if the gap between them is this many times the width of the wider.
_FURTHER = 1.2
#: The pairs of classes that are compared grow with the classes, not with their square.
_NEAREST_CLASSES = 3


def _positions(own: Floats, other: Floats) -> Floats:
    """Where each sample of a class lies between the rest of it, at 0, and another class, at 1."""
    n_own, n_other = own.shape[1], other.shape[1]
    residuals = own - own.mean(axis=1, keepdims=True)
    from_rest = residuals * (n_own / (n_own - 1))
    gaps = (other.mean(axis=1) - own.mean(axis=1))[:, None] + residuals / (n_own - 1)
    squares = (n_own * own.var(axis=1) + n_other * other.var(axis=1))[:, None] - residuals * from_rest
    squares = np.maximum(squares, 0) + np.median(squares) + np.finfo(float).eps
    strength = np.square(gaps) / squares
    place = max(len(own) - _TELLING_GENES, len(own) // 2)
    weights = np.where(strength >= np.partition(strength, place, axis=0)[place], gaps / squares, 0)
    return gappy.quotient((weights * from_rest).sum(axis=0), (weights * gaps).sum(axis=0))


def _close_pairs(centres: Floats) -> list[tuple[int, int]]:
    apart = np.array([np.square(centres - centre).sum(axis=1) for centre in centres])
    is_close = apart.argsort(axis=1).argsort(axis=1) <= _NEAREST_CLASSES
    return [(a, b) for a, b in combinations(range(len(centres)), 2) if is_close[a, b] or is_close[b, a]]


def _in_other_cluster(logs: Floats, is_second: Bools) -> Bools:
    """The strays, if the samples of two small classes form two clean clusters that are otherwise the classes.

    Two swapped samples spoil the means of such classes, so that `_positions` cannot place them.
    """
    neighbours = Neighbours.of(logs, is_second.size - 1)
    apart = np.zeros((is_second.size, is_second.size))
    np.put_along_axis(apart, neighbours.positions, neighbours.distances, axis=1)
    one, other = np.unravel_index(apart.argmax(), apart.shape)
    side = apart[one] < apart[other]
    together = side[:, None] == side
    is_clean = _FURTHER * apart[together].max() < apart[~together].min(initial=np.inf)
    is_stray = min(side == is_second, side != is_second, key=np.count_nonzero)
    most_are_home = all(is_stray[members].mean() < 0.5 for members in (is_second, ~is_second))
    return is_stray & is_clean & most_are_home


def resembled_classes(logs: Floats, classes: Ints) -> Ints:
    """For each sample the other class in which it lies, or -1. Classes that overlap anyway raise no alarm."""
    codes = np.flatnonzero(np.bincount(classes[classes >= 0]) >= _LEAST_CLASS)
    if codes.size < 2:
        return np.full(classes.size, -1)
    resembled, furthest = np.full(classes.size, -1), np.full(classes.size, _ACROSS)
    values = np.nan_to_num(gappy.centred(logs, axis=1))
    members = [np.flatnonzero(classes == code) for code in codes]
    for a, b in _close_pairs(np.array([values[:, inside].mean(axis=1) for inside in members])):
        first, second = values[:, members[a]], values[:, members[b]]
        samples, others = (
            np.concatenate([members[a], members[b]]),
            np.repeat(codes[[b, a]], [first.shape[1], second.shape[1]]),
        )
        if samples.size < 2 * _LARGE_CLASS:
            is_stray = _in_other_cluster(logs[:, samples], others == codes[a])
            resembled[samples[is_stray]] = others[is_stray]
        places = _positions(first, second), _positions(second, first)
        middles = [float(np.median(found)) for found in places]
        strays = np.concatenate([found - middle for found, middle in zip(places, middles, strict=True)])
        spread = gappy.MAD_TO_SD * np.median(np.abs(strays))
        between = 1 - sum(middles)
        if not between > _APART * spread:
            continue
        # Few samples tell their own spread poorly.
        across = strays / between
        doubt = 1 + _LARGE_CLASS / samples.size
        is_across = (across > furthest[samples]) & (strays > _DEVIATIONS * doubt * spread)
        furthest[samples[is_across]], resembled[samples[is_across]] = across[is_across], others[is_across]
    return resembled

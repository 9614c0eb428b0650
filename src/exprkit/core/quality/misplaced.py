"""Samples that lie among those of another class."""

from itertools import combinations

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats, Ints
from exprkit.core.quality.neighbours import Neighbours

_LEAST_CLASS, _LARGE_CLASS = 3, 10
#: Each sample is placed by the genes that part the two classes best without it.
_TELLING_GENES = 50
#: A misplaced sample is at least this share of the way to the other class, and this many deviations from its own.
_ACROSS, _DEVIATIONS = 0.75, 4.0
#: Classes that are fewer deviations apart than this overlap.
_APART = 3.5
#: Or its own class is this many times as far from it as two samples of another.
_FURTHER = 1.25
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


def _by_neighbours(neighbours: Neighbours, classes: Ints, codes: Ints) -> Ints:
    """In small classes two swapped samples spoil both means, but their neighbours still give them away."""
    theirs, resembled = classes[neighbours.positions], np.full(classes.size, -1)
    to_own = np.where(theirs == classes[:, None], neighbours.distances, neighbours.distances[:, -1:]).min(axis=1)
    is_away = to_own > _FURTHER * neighbours.distances[:, 1]
    are_tight = [code for code in codes if is_away[classes == code].mean() < 0.5]
    are_small = np.flatnonzero(np.bincount(classes[classes >= 0]) < _LARGE_CLASS)
    is_across = is_away & (theirs[:, 0] == theirs[:, 1]) & np.isin(theirs[:, 0], are_tight)
    is_across &= np.isin(classes, np.intersect1d(are_tight, are_small))
    resembled[is_across] = theirs[is_across, 0]
    return resembled


def resembled_classes(logs: Floats, neighbours: Neighbours, classes: Ints) -> Ints:
    """For each sample the other class in which it lies, or -1. Classes that overlap anyway raise no alarm."""
    codes = np.flatnonzero(np.bincount(classes[classes >= 0]) >= _LEAST_CLASS)
    if codes.size < 2:
        return np.full(classes.size, -1)
    resembled, furthest = _by_neighbours(neighbours, classes, codes), np.full(classes.size, _ACROSS)
    values = np.nan_to_num(gappy.centred(logs, axis=1))
    members = [np.flatnonzero(classes == code) for code in codes]
    for a, b in _close_pairs(np.array([values[:, inside].mean(axis=1) for inside in members])):
        first, second = values[:, members[a]], values[:, members[b]]
        places = _positions(first, second), _positions(second, first)
        middles = [float(np.median(found)) for found in places]
        strays = np.concatenate([found - middle for found, middle in zip(places, middles, strict=True)])
        spread, between = gappy.MAD_TO_SD * np.median(np.abs(strays)), 1 - sum(middles)
        if not between > _APART * spread:
            continue
        across = strays / between
        samples, others = np.concatenate([members[a], members[b]]), np.repeat(codes[[b, a]], [len(p) for p in places])
        is_across = (across > furthest[samples]) & (strays > _DEVIATIONS * spread)
        furthest[samples[is_across]], resembled[samples[is_across]] = across[is_across], others[is_across]
    return resembled

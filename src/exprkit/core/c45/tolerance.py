"""Weka compares weights and scores with a tolerance, which decides its many ties."""

from collections.abc import Iterable

EPS = 1e-6


def majority(weights: Iterable[float]) -> int:
    """The heaviest class; the first of those that are equal within the tolerance."""
    chosen, heaviest = 0, 0.0
    for index, weight in enumerate(weights):
        if weight - heaviest > EPS:
            chosen, heaviest = index, weight
    return chosen

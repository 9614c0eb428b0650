"""The nearest rows of a matrix with gaps, found exactly at the speed of a single-precision matrix product."""

from exprkit.core.impute.neighbours.search import Distance, Neighbours, nearest, nearest_others

__all__ = ["Distance", "Neighbours", "nearest", "nearest_others"]

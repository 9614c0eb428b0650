"""Bundled examples and simulators."""

from exprkit.datasets._bundled import golub, yeast_alpha
from exprkit.datasets._simulate import simulate

__all__ = ["golub", "simulate", "yeast_alpha"]

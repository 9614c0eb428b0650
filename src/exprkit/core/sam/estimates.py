"""Means, variances and least-squares lines of each gene in ``columns``, samples x genes, in R's arithmetic."""

import math

import numpy as np

from exprkit.core.arrays import Floats, Ints, as_floats
from exprkit.core.sam.arithmetic import extended_sum
from exprkit.core.sam.kernels import class_moments, residual_squares, summing_shifts, weighted_sums


def mean_and_variance(columns: Floats) -> tuple[Floats, Floats]:
    """Of each gene, over all samples."""
    everything = np.arange(len(columns))[None]
    bounds = np.array([0, len(columns)])
    means, variances = class_moments(columns, summing_shifts(columns), everything, bounds)
    return means[0, 0], variances[0, 0]


def mean_of(values: Floats) -> float:
    """R's ``mean``."""
    return float(mean_and_variance(values[:, None].copy())[0][0])


def regress(columns: Floats, means: Floats, y: Floats, orders: Ints) -> tuple[Floats, Floats]:
    """Orders x genes: the slope on ``y[order]`` and its standard error."""
    centre = mean_of(y)
    spread = extended_sum((y - centre) ** 2)
    outcomes = as_floats(y[orders])
    slopes = weighted_sums(columns, outcomes - centre) / spread
    # Rounding would leave a constant gene with a slope and an error of about 1e-17, and so with any score at all.
    slopes[:, (columns == means).all(axis=0)] = 0
    squares = residual_squares(columns, outcomes, means - slopes * centre, slopes)
    return slopes, np.sqrt(squares / (y.size - 2)) / math.sqrt(spread)

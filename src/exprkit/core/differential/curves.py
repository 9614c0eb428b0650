"""Curves over time, as columns of a linear model."""

import numpy as np

from exprkit.core.arrays import Floats

#: Enough for a smooth curve to go up and down twice.
_MOST_DF = 7


def curve_df(n_times: int, samples: float, spare: float) -> int:
    """How many numbers describe a course: one per further time if times are replicated, else those of a smooth one.

    A course has so many ``samples``, of which ``spare`` are not used up by subjects and covariates. A smooth curve
    leaves half of those to show the noise.
    """
    if samples >= 1.5 * n_times:
        return n_times - 1
    return int(np.clip(spare // 2, 1, min(_MOST_DF, n_times - 1)))


def curve_basis(n_times: int, df: int) -> Floats:
    """Times x df, each column with mean 0: a natural spline, which at ``n_times - 1`` is free at every time.

    It runs over the order of the times, because studies sample densely where they expect fast change.
    """
    from scipy.interpolate import CubicSpline

    knots = np.linspace(0, n_times - 1, df + 1)
    basis = CubicSpline(knots, np.eye(df + 1), bc_type="natural")(np.arange(n_times))[:, 1:]
    return basis - basis.mean(axis=0)

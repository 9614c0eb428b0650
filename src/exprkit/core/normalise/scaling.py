"""Scaling samples to one median: limma's ``normalizeMedianValues``."""

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.normalise.columns import map_columns
from exprkit.core.normalise.tmm import geometric_mean
from exprkit.errors import InputError


def _median(column: Floats, _: int) -> float:
    observed = column[~np.isnan(column)]
    return float(np.median(observed)) if len(observed) else np.nan


def scale_to_medians(x: Floats, n_jobs: int | None = None) -> Floats:
    """Multiply each sample so that its median becomes the geometric mean of all medians."""
    medians = np.array(map_columns(_median, x, n_jobs))
    if len(wrong := np.flatnonzero(medians <= 0)):
        raise InputError(
            f"Sample {wrong[0] + 1} has the median {medians[wrong[0]]:.3g}, and only a positive one can be scaled. "
            "Set zeros that mean 'not measured' to NaN, or normalise by quantiles."
        )
    known = medians[~np.isnan(medians)]
    return x / (medians / geometric_mean(known)) if len(known) else x.copy()

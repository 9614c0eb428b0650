"""Averaging rows that measure the same thing: limma's ``avereps``."""

import numpy as np
from scipy import sparse

from exprkit.core.arrays import Floats, Ints


def average_rows(x: Floats, codes: Ints) -> Floats:
    """For each code from 0 up, the mean of its rows' observed values; NaN where there is none."""
    members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    observed = ~np.isnan(x)
    with np.errstate(invalid="ignore"):
        if observed.all():
            return (members @ x) / np.bincount(codes)[:, None]
        return (members @ np.where(observed, x, 0.0)) / (members @ observed)

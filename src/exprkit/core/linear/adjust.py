"""Adjusting p-values for the number of tests: R's ``p.adjust``."""

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.errors import check_choice

METHODS = ("BH", "fdr", "BY", "holm", "hochberg", "bonferroni", "none")


def adjust_p(p: Floats, method: str = "BH") -> Floats:
    """Adjust along the last axis. NaN is no test: it stays, and does not count."""
    check_choice("The adjustment", method, METHODS)
    if method == "none":
        return p.copy()
    tests = np.count_nonzero(~np.isnan(p), axis=-1, keepdims=True)
    if method == "bonferroni":
        return np.minimum(p * tests, 1.0)
    order = np.argsort(p, axis=-1)
    ranks = np.arange(1, p.shape[-1] + 1)
    factors = tests + 1 - ranks if method in ("holm", "hochberg") else tests / ranks
    if method == "BY":
        factors = factors * np.append(0, np.cumsum(1 / ranks))[tests]
    scaled = np.take_along_axis(p, order, axis=-1) * factors
    if method == "holm":
        monotone = np.maximum.accumulate(scaled, axis=-1)
    else:
        monotone = np.fmin.accumulate(scaled[..., ::-1], axis=-1)[..., ::-1]
    adjusted = np.empty(p.shape)
    np.put_along_axis(adjusted, order, np.minimum(monotone, 1.0), axis=-1)
    return adjusted

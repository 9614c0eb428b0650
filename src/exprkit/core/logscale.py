"""Recognising unlogged data, and the log that suits them."""

import numpy as np

from exprkit.core.arrays import Floats

#: No log scale in use, nor a percentage, goes beyond this.
LARGEST_LOGGED = 100
#: Evenly spaced rows with about this many cells decide.
_SAMPLED_CELLS = 50_000


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    variance = np.mean(centred**2)
    return float(np.mean(centred**2 * centred) / variance**1.5) if variance else 0.0


def _some_values(x: Floats) -> Floats:
    values = np.asarray(x[:: 1 + x.size // _SAMPLED_CELLS], dtype=np.float64)
    return values[np.isfinite(values)]


def are_fractions(x: Floats) -> bool:
    """Whether the values lie between 0 and 1, as methylation fractions do."""
    values = _some_values(x)
    return bool(values.size and values.min() >= 0 and values.max() <= 1)


def why_unlogged(x: Floats) -> str | None:
    """The sign that these data are unlogged, in words; None if they look logged, or bounded like fractions."""
    values = _some_values(x)
    if not values.size:
        return None
    # A thousandth of the cells must be large, so that a few stray codes in logged data do not decide.
    if np.mean(values > LARGEST_LOGGED) > 0.001:
        return f"many values exceed {LARGEST_LOGGED}"
    if values.min() >= 0 and values.max() > 10 and (values == np.round(values)).all() and _skewness(values) > 1:
        return "values are counts with a long upper tail"
    if values.min() >= 0 and values.max() > 2 and 0.5 < np.median(values) < 2:
        skewness = _skewness(values)
        if skewness > 2 and abs(_skewness(np.log(values[values > 0]))) < skewness / 2:
            return "values are positive ratios around 1 with a long upper tail"
    return None

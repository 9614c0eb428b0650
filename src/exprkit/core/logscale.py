"""Recognising unlogged data, and the log that suits them."""

from dataclasses import dataclass
from typing import Literal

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


def gap_code(x: Floats) -> float | None:
    """A value, such as 0 or -999, that is repeated far outside otherwise logged data, as a code for a gap would be."""
    levels, counts = np.unique(_some_values(x), return_counts=True)
    if levels.size > 20:
        for end, others in ((0, levels[1:]), (-1, levels[:-1])):
            is_far = np.abs(others - levels[end]).min() > np.ptp(others) / 2
            if counts[end] > 1 and is_far and levels[end].is_integer() and np.abs(others).max() <= LARGEST_LOGGED:
                return float(levels[end])
    return None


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


@dataclass(frozen=True)
class Log2:
    """One of four ways to take logs, which differ in how they treat values of zero and below."""

    kind: Literal["plain", "zeros_missing", "offset", "generalized"]
    constant: float = 0.0

    @classmethod
    def suited_to(cls, x: Floats, zeros_are_values: bool = False) -> "Log2":
        if (x < 0).any():
            return cls("generalized", 2 * float(np.median(-x[x < 0])))
        if not (x == 0).any():
            return cls("plain")
        # Counts run down to 1. Where next to nothing lies between 0 and 100, a zero stands for "not detected".
        undetected = np.count_nonzero(x > 100) > 0.99 * np.count_nonzero(x > 0)
        return cls("zeros_missing") if undetected and not zeros_are_values else cls("offset", 1.0)

    @property
    def description(self) -> str:
        return {
            "plain": "log2",
            "zeros_missing": "log2, with zeros as gaps because nearly all other values exceed 100",
            "offset": "log2(x + 1), because there are zeros",
            "generalized": f"the generalized log2 with c = {self.constant:.3g}, because there are negative values",
        }[self.kind]

    def __call__(self, x: Floats) -> Floats:
        """The logs. A value that has none, which only other data than those it was chosen for can hold, is a gap."""
        if self.kind == "generalized":
            return np.arcsinh(x / self.constant) / np.log(2) + np.log2(self.constant / 2)
        shifted = x + self.constant
        return np.log2(shifted, where=shifted > 0, out=np.full_like(shifted, np.nan))

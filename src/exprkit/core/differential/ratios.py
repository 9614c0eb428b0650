"""Fold changes of values that are not tested as logs: fractions, and linear values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from exprkit.core.arrays import Floats
from exprkit.core.differential.evidence import Evidence

#: A fraction of exactly 0 or 1 moves inwards by at most this much.
_WIDEST_MARGIN = 0.01


def log2_odds(fractions: Floats) -> Floats:
    """Genes x samples. A value at a bound is put half as far from it as the gene's nearest other value."""
    distances = np.minimum(fractions, 1 - fractions)
    margins = np.min(distances / 2, axis=1, where=distances > 0, initial=_WIDEST_MARGIN, keepdims=True)
    margins = np.maximum(margins, np.where(fractions > 0.5, np.finfo(float).eps, 0))
    return special.logit(np.clip(fractions, margins, 1 - margins)) / np.log(2)


def fractions_of(odds: Floats) -> Floats:
    """The inverse of `log2_odds`."""
    return special.expit(odds * np.log(2))


def as_log2_ratios(evidence: Evidence, centres: Floats, back: Callable[[Floats], Floats]) -> Evidence:
    """Turn differences around these centres into log2 ratios of the values that ``back`` gives; NaN unless positive."""

    def ratio(difference: Floats) -> Floats:
        upper = back(centres + difference / 2)
        lower = back(centres - difference / 2)
        return np.log2(np.divide(upper, lower, where=(upper > 0) & (lower > 0), out=np.full(len(centres), np.nan)))

    effect, step = ratio(evidence.effect), 1e-4
    se = (ratio(evidence.effect + step * evidence.se) - effect) / step
    # An interval that reaches zero on one side has no bound there.
    low = np.where(np.isnan(effect), np.nan, np.nan_to_num(ratio(evidence.ci_low), nan=-np.inf))
    high = np.where(np.isnan(effect), np.nan, np.nan_to_num(ratio(evidence.ci_high), nan=np.inf))
    return replace(evidence, effect=effect, se=se, ci_low=low, ci_high=high)

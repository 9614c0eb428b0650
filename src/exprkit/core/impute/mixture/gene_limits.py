"""A detection limit for each gene, as targeted assays have one for each analyte.

Such a gene has lost its own lowest values, wherever they lie among those of other genes. What is left of it ends
abruptly below, and the more so the more gaps it has. Random gaps leave a gene's shape as it was.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtri

from exprkit.core.arrays import TINY, Bools, Floats, Ints
from exprkit.core.combinations import log_choices
from exprkit.core.impute.mixture.genes import LEAST_DEVIATION

#: A gene's shape is judged from this many values on.
_FEWEST_VALUES = 4
#: That of a matrix is judged from this many such genes on.
_FEWEST_GENES = 8
#: A gene rests on a floor if its least value occurs more than twice, and in more than this share of its samples.
_TIED_SHARE = 0.2
#: The standard errors by which the numbers of gaps, and the shapes, must depart from those under random gaps.
_CLEARLY = 3.5
#: The least share of the abruptness that is expected if all gaps lie under their genes' limits.
_LEAST_SHARE = 0.55
#: The standard deviation, between data sets, of the mean abruptness of complete genes.
_NATURAL = 0.025
#: Genes end at a common limit if their least values lie in this lowest share of all values.
_BOTTOM = 0.03
#: The width of a limit, in standard deviations of its gene.
_WIDTH = 0.05
#: Predictions are telling if they follow at least this share of a value's departure from its gene's mean.
_TELLING = 0.1
#: Telling predictions put cut values at least this many standard deviations under that mean, times that share. About
#: two are to be expected.
_LEAST_DROP = 0.5
#: A value or a prediction counts as at most this many standard deviations from its gene's mean.
_FARTHEST = 3
#: EM starts with this chance that a gene with gaps was cut.
_FIRST_CHANCE = 0.8
_ROUNDS = 30
#: What is added to a count, so that none is zero.
_PRIOR_COUNT = 0.1
#: A precision or a variance that only keeps the regression from being singular.
_SLIGHT = 1e-6


def _abruptness(ordered: Floats) -> Floats:
    """L-skewness less L-kurtosis of sorted rows, with gaps last. A long tail raises both; a cut only the first."""
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
    ranks = np.arange(ordered.shape[1])
    weighted = np.nan_to_num(ordered - ordered[:, :1])
    moments = [weighted.sum(axis=1)]
    for order in range(3):
        weighted *= (ranks - order) / np.maximum(counts - 1 - order, 1)
        moments.append(weighted.sum(axis=1))
    b0, b1, b2, b3 = moments
    spread = 2 * b1 - b0
    skew = 6 * b2 - 6 * b1 + b0
    kurtosis = 20 * b3 - 30 * b2 + 12 * b1 - b0
    return (skew - kurtosis) / np.maximum(spread, TINY)


def _abruptness_of_normal(n_values: Ints, n_cut: Ints) -> Floats:
    """The abruptness of the values that are left of a normal sample when its lowest are cut."""
    pairs, place = np.unique(np.column_stack([n_values, n_cut]), axis=0, return_inverse=True)
    left, cut = pairs[:, :1], pairs[:, 1:]
    ranks = np.arange(1, left.max() + 1)
    blom_levels = np.where(ranks <= left, (cut + ranks - 0.375) / (cut + left + 0.25), np.nan)
    return _abruptness(ndtri(blom_levels))[place.ravel()]


@dataclass(frozen=True)
class _Shapes:
    """Per gene: its abruptness and what its gaps would make it, both beyond a normal's, and the weight of that."""

    found: Floats
    if_cut: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, n_gaps: Ints) -> Self:
        ordered = np.sort(values, axis=1)
        counts = np.count_nonzero(~np.isnan(values), axis=1)
        # A gene whose least value is repeated rests on a floor, and is abrupt whatever its gaps are.
        tied = np.count_nonzero(ordered == ordered[:, :1], axis=1)
        judged = (counts >= _FEWEST_VALUES) & (tied <= np.maximum(2, _TIED_SHARE * counts))
        whole = _abruptness_of_normal(counts, np.zeros_like(counts))
        found = _abruptness(ordered) - whole
        if_cut = _abruptness_of_normal(counts, n_gaps) - whole
        return cls(found * judged, if_cut * judged, (counts - _FEWEST_VALUES + 1.0) * judged)


def _counts_are_random(lost: Bools) -> bool:
    """Whether the genes' numbers of gaps vary just as if each sample lost values at random."""
    rates = lost.mean(axis=0)
    variance = rates @ (1 - rates)
    standard_error = np.sqrt((2 * variance**2 + variance) / len(lost))
    return bool(abs(lost.sum(axis=1).var() - variance) <= _CLEARLY * standard_error)


def share_a_limit(values: Floats, lost: Bools) -> bool:
    """Whether most gaps are in genes that reach down to the least values of all, as under a limit that they share."""
    least_by_gap = np.repeat(np.nanmin(values, axis=1), lost.sum(axis=1))
    return bool(np.median(least_by_gap) < np.nanquantile(values, _BOTTOM))


def predictions_deny_cuts(values: Floats, predicted: Floats, lost: Bools, probes: Bools) -> bool:
    """Whether predictions tell a gene's high values from its low ones, and yet do not put its gaps low.

    Genes can be abrupt by nature, so this checks what their shapes suggest. ``predicted`` is genes x samples, with a
    prediction at each gap and each probe.
    """
    known = np.where(probes, np.nan, values)
    means = np.nanmean(known, axis=1, keepdims=True)
    spreads = np.nanstd(values, axis=1, keepdims=True) + LEAST_DEVIATION
    foretold = np.clip((predicted - means) / spreads, -_FARTHEST, _FARTHEST)
    true = np.clip((values - means) / spreads, -_FARTHEST, _FARTHEST)
    products = foretold[probes] * true[probes]
    if products.size < 2:
        return False
    followed = products.mean() - 2 * products.std() / np.sqrt(products.size)
    return bool(followed > _TELLING and foretold[lost].mean() > -_LEAST_DROP * followed)


@dataclass(frozen=True)
class GeneLimits:
    """What tells the genes that were cut at a limit from those whose gaps are random."""

    #: By its number of gaps, the log odds that a gene was cut.
    log_odds: Floats
    #: The abruptness of a gene that was not cut, and its variance at a weight of one.
    natural: float
    variance: float
    random_rate: float

    @classmethod
    def find(cls, values: Floats, lost: Bools) -> Self | None:
        """The limits, if genes x samples show that most of these gaps lie under one."""
        if _counts_are_random(lost):
            return None
        n_gaps = lost.sum(axis=1)
        shapes = _Shapes.of(values, n_gaps)
        if np.count_nonzero(shapes.weights) < _FEWEST_GENES:
            return None
        natural, share, share_error, variance = _regress(shapes, np.nanmean(values, axis=1))
        if share < max(_LEAST_SHARE, _CLEARLY * share_error):
            return None
        cut = np.where(n_gaps > 0, _FIRST_CHANCE, 0.0)
        for _ in range(_ROUNDS):
            limits = cls._given(cut, n_gaps, values.shape[1], natural, variance)
            cut = limits._chances(shapes, n_gaps)
        return limits

    @classmethod
    def _given(cls, cut: Floats, n_gaps: Ints, n_samples: int, natural: float, variance: float) -> Self:
        """Estimate it from each gene's chance of being cut. The others have a binomial number of gaps."""
        n_uncut = (1 - cut).sum() + 1
        rate = ((1 - cut) @ n_gaps + _PRIOR_COUNT) / (n_uncut * n_samples)
        k = np.arange(n_samples + 1)
        log_uncut = np.log(n_uncut) + log_choices(n_samples, k) + k * np.log(rate) + (n_samples - k) * np.log1p(-rate)
        log_cut = np.log(np.bincount(n_gaps, cut, n_samples + 1) + _PRIOR_COUNT)
        return cls(log_cut - log_uncut, natural, variance, float(rate))

    def _chances(self, shapes: _Shapes, n_gaps: Ints) -> Floats:
        """Per gene, the probability that it was cut."""
        beyond_half = shapes.found - self.natural - shapes.if_cut / 2
        evidence = shapes.weights * shapes.if_cut * beyond_half / self.variance
        return expit(self.log_odds[n_gaps] + evidence) * (n_gaps > 0)

    def are_cut(self, values: Floats, lost: Bools) -> Bools:
        """Which of these genes were more likely cut than not."""
        n_gaps = lost.sum(axis=1)
        return self._chances(_Shapes.of(values, n_gaps), n_gaps) > 0.5


def _regress(shapes: _Shapes, levels: Floats) -> tuple[float, float, float, float]:
    """The abruptness of uncut genes, the share of the expected rise that shows, its standard error, and the variance.

    Weak genes may have both more gaps and a shape of their own, so their level is allowed for.
    """
    ranks = np.argsort(np.argsort(levels)) / len(levels) - 0.5
    design = np.column_stack([np.ones(len(levels)), shapes.if_cut, ranks])
    weighted = design.T * shapes.weights
    information = weighted @ design
    pull = weighted @ shapes.found
    residuals = shapes.found - design @ np.linalg.lstsq(information, pull)[0]
    variance = shapes.weights @ residuals**2 / (np.count_nonzero(shapes.weights) - design.shape[1]) + _SLIGHT
    prior = np.diag([_NATURAL**-2, _SLIGHT, _SLIGHT])
    covariance = np.linalg.inv(information / variance + prior)
    natural, share, _ = covariance @ pull / variance
    return float(natural), float(share), float(np.sqrt(covariance[1, 1])), float(variance)


def curves_at_least_values(values: Floats, random_rate: float) -> Floats:
    """Genes x (floor, ceiling, limit, width): a sharp limit at each gene's least value."""
    floors = np.full(len(values), random_rate)
    widths = _WIDTH * np.nanstd(values, axis=1) + LEAST_DEVIATION
    return np.column_stack([floors, 1 - floors, np.nanmin(values, axis=1), widths])

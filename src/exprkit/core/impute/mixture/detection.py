"""Whether gaps favour low values, and each sample's detection curve. `loss` says what a curve is."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtr

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mixture.loss import LIMIT, ROOT_TWO_PI

#: Gaps lie low if their mean rank, from 0 to 1, is this far under a half.
_LOW_RANK = 0.04
#: The standard errors by which it must be so.
_CLEARLY = 3.5

#: Curves are fitted to about this many bins of observed cells.
_BINS = 6000
#: The fewest and the most bins of one sample.
_BINS_PER_SAMPLE = (12, 60)
#: The edges of the bins are quantiles at evenly spaced levels to this power.
_FINER_BELOW = 2.5
#: Gaps are thinned to about this many, or to `_GAPS_PER_SAMPLE` if that is more.
_MOST_GAPS = 8000
_GAPS_PER_SAMPLE = 30

#: The first guess takes the rate of gaps to be in this range, and this share of them to be random.
_FIRST_RATES = (1e-4, 0.9)
_FIRST_RANDOM_SHARE = 1 / 8
_FIRST_CEILING_LOG_ODDS = 3.0
_FIRST_WIDTH = 0.3
#: A sample's values begin at this quantile of them.
_BOTTOM = 0.02
#: A curve's parameters are logit(floor), logit(ceiling), limit and log(width). These are the precisions of their
#: priors: around the first guess for the curve of all samples, and around that curve for the curve of each.
_SHARED_PRIOR = np.array([0.2, 0.2, 0.5, 0.5])
_SAMPLE_PRIOR = np.array([4.0, 1e9, 30.0, 1e9])
#: No chance of being lost is nearer than this to 0 or 1.
_MARGIN = 1e-7

#: The steps towards the curve of all samples, each time that it is refitted.
_SHARED_STEPS = 2
#: A step that lowers the log posterior by more than `_SLACK` is divided by `_SHORTENING`, up to `_TRIES` times.
_SLACK = 0.05
_SHORTENING = 3
_TRIES = 4


def gaps_lie_low(values: Floats, gaps: Bools, predicted: Floats) -> bool:
    """Whether the predictions for these gaps of genes x samples rank clearly below the values of their samples."""
    if not predicted.size:
        return False
    columns = np.flatnonzero(gaps) % gaps.shape[1]
    by_sample = np.split(predicted[np.argsort(columns, kind="stable")], np.cumsum(gaps.sum(axis=0))[:-1])
    rank_sum = sum(_ranks_among(column, own).sum() for column, own in zip(values.T, by_sample, strict=True))
    # Gaps that gather in one gene share its rank, so they are less evidence than as many apart.
    variance = max(predicted.size, gaps.sum(axis=1).var() * len(gaps)) / 12
    standard_error = math.sqrt(variance) / predicted.size
    return bool(0.5 - rank_sum / predicted.size > max(_LOW_RANK, _CLEARLY * standard_error))


def _ranks_among(values: Floats, further: Floats) -> Floats:
    """The rank, between 0 and 1, that each further value would have among the measured ones."""
    seen = np.sort(values[~np.isnan(values)])
    middle = (np.searchsorted(seen, further, "left") + np.searchsorted(seen, further, "right")) / 2
    return (middle + 0.5) / (seen.size + 1)


@dataclass(frozen=True)
class Cells:
    """Observed cells, counted in bins, and gaps, as the normal distributions that the rest of their gene gives them."""

    columns: Ints
    mean: Floats
    variance: Floats
    weight: Floats
    lost: Floats

    @classmethod
    def observed(cls, values: Floats) -> Self:
        """The observed cells of a matrix, in bins that are finest among the low values."""
        ordered = np.sort(values.T, axis=1)
        n_seen = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
        n_bins = np.clip(_BINS // len(ordered), *_BINS_PER_SAMPLE)
        edges = np.round(np.linspace(0, 1, n_bins + 1) ** _FINER_BELOW * n_seen).astype(int)
        running_sums = np.cumsum(np.pad(ordered, ((0, 0), (1, 0))), axis=1)
        sums = np.diff(np.take_along_axis(running_sums, edges, axis=1))
        counts = np.diff(edges).astype(np.float64)
        used = counts > 0
        zeros = np.zeros(used.sum())
        return cls(np.nonzero(used)[0], sums[used] / counts[used], zeros, counts[used], zeros)

    def with_gaps(self, columns: Ints, mean: Floats, variance: Floats, weight: Floats) -> "Cells":
        """These cells and the gaps, evenly thinned within each sample if they are many."""
        n_samples = int(self.columns.max()) + 1
        step = 1 + len(columns) // max(_MOST_GAPS, _GAPS_PER_SAMPLE * n_samples)
        kept = np.argsort(columns, kind="stable")[::step]
        return Cells(
            np.concatenate([self.columns, columns[kept]]),
            np.concatenate([self.mean, mean[kept]]),
            np.concatenate([self.variance, variance[kept]]),
            np.concatenate([self.weight, step * weight[kept]]),
            np.concatenate([self.lost, np.ones(kept.size)]),
        )


@dataclass(frozen=True)
class Detection:
    """The curve of all samples together, and each sample's departure from it, both as unconstrained parameters."""

    guess: Floats
    shared: Floats
    departures: Floats

    @classmethod
    def first_guess(cls, values: Floats, gaps: Bools) -> Self:
        """A wide curve that explains most of these gaps by the limit."""
        rate = np.clip(gaps.mean(), *_FIRST_RATES)
        limit = np.nanquantile(values, rate / 2)
        guess = np.array([[logit(_FIRST_RANDOM_SHARE * rate), _FIRST_CEILING_LOG_ODDS, limit, math.log(_FIRST_WIDTH)]])
        departures = np.zeros((values.shape[1], guess.size))
        departures[:, LIMIT] = _raised_limits(values)
        return cls(guess, guess, departures)

    @property
    def curves(self) -> Floats:
        """Samples x (floor, ceiling, limit, width)."""
        return _constrained(self.shared + self.departures)

    def with_shared_refitted(self, cells: Cells) -> "Detection":
        """The curves after a few steps towards the most probable curve of all samples."""
        shared, together = self.shared, np.zeros_like(cells.columns)
        for _ in range(_SHARED_STEPS):
            shared = _step(shared, self.guess, _SHARED_PRIOR, together, self.departures[cells.columns], cells)
        return Detection(self.guess, shared, self.departures)

    def refitted(self, cells: Cells) -> "Detection":
        """The curves after `with_shared_refitted`, and then a step for each sample's own."""
        shared = self.with_shared_refitted(cells).shared
        departures = _step(self.departures, np.zeros(shared.size), _SAMPLE_PRIOR, cells.columns, shared, cells)
        return Detection(self.guess, shared, departures)


def _raised_limits(values: Floats) -> Floats:
    """How far above the median sample's each sample's values begin.

    Started at the limit of the others, a very weak sample would have its gaps taken as random, and stay so.
    """
    measured = ~np.isnan(values).all(axis=0)
    raised = np.zeros(values.shape[1])
    bottoms = np.nanquantile(values[:, measured], _BOTTOM, axis=0)
    raised[measured] = np.maximum(bottoms - np.median(bottoms), 0)
    return raised


def _constrained(parameters: Floats) -> Floats:
    """The curves that rows of parameters stand for."""
    floor_log_odds, ceiling_log_odds, limit, log_width = parameters.T
    floor = _MARGIN + (1 - 2 * _MARGIN) * expit(floor_log_odds)
    ceiling = floor + (1 - _MARGIN - floor) * expit(ceiling_log_odds)
    return np.column_stack([floor, ceiling, limit, np.exp(log_width)])


def _chance(parameters: Floats, cells: Cells) -> tuple[Floats, Floats]:
    """Each cell's chance of being lost, and its gradient."""
    floor, ceiling, limit, width = _constrained(parameters).T
    reach = np.sqrt(width**2 + cells.variance)
    depth = (limit - cells.mean) / reach
    under = ndtr(depth)
    rise = ceiling - floor
    chance = floor + rise * under

    by_floor = floor * (1 - chance)
    by_ceiling = under * rise * (1 - ceiling) / (1 - floor)
    by_limit = rise * np.exp(-0.5 * depth**2) / (ROOT_TWO_PI * reach)
    by_width = -by_limit * depth * width**2 / reach
    return chance, np.column_stack([by_floor, by_ceiling, by_limit, by_width])


def _step(start: Floats, center: Floats, prior: Floats, groups: Ints, offsets: Floats, cells: Cells) -> Floats:
    """One scoring step for each row of parameters, which rules the cells of its group, shortened until it helps.

    A cell's curve has the parameters of its group plus its offsets. Their prior is normal around the center.
    """

    def totals(per_cell: Floats) -> Floats:
        return np.bincount(groups, cells.weight * per_cell, len(start)).astype(np.float64)

    def log_posterior(parameters: Floats, chance: Floats) -> Floats:
        log_likelihood = totals(np.log(np.where(cells.lost, chance, 1 - chance)))
        return log_likelihood - 0.5 * (parameters - center) ** 2 @ prior

    chance, gradient = _chance(start[groups] + offsets, cells)
    scores = (gradient / (chance - 1 + cells.lost)[:, None]).T
    slope = np.column_stack([totals(score) for score in scores]) - (start - center) * prior
    if len(start) == 1:
        information = (scores * cells.weight @ scores.T)[None]
    else:
        information = np.array([[totals(a * b) for a in scores] for b in scores]).T
    move = np.linalg.solve(information + np.diag(prior), slope[..., None])[..., 0]
    move /= np.maximum(1, np.abs(move).max(axis=1, keepdims=True))

    before = log_posterior(start, chance)
    for _ in range(_TRIES):
        moved = start + move
        chance, _ = _chance(moved[groups] + offsets, cells)
        worse = log_posterior(moved, chance) < before - _SLACK
        if not worse.any():
            return moved
        move[worse] /= _SHORTENING
    return np.where(worse[:, None], start, start + move)

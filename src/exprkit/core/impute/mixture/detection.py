"""How the chance of a gap depends on the value that is missing.

In sample j, a value x is lost with probability ``floor[j] + (ceiling - floor[j]) * Phi((limit[j] - x) / width)``:
at random at the rate ``floor``, and under a soft detection limit.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit, ndtr

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.jit import fast_kernel, inlined

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
#: The curve of a gap that says nothing of its value.
FLAT_CURVE = np.array([0.5, 0.5, 0.0, 1.0])
#: Curves are fitted to about this many bins of observed cells, between these many a sample, and to this many gaps.
_BINS, _FEWEST_BINS, _MOST_BINS, _MOST_GAPS, _GAPS_PER_SAMPLE = 6000, 12, 60, 8000, 30
#: Gaps lie low if their mean rank, from 0 to 1, is this far and this many standard errors under a half.
_LOW_RANK, _CLEARLY = 0.04, 3.5
#: A bend that changes a variance by less than this share is dropped, which spares `absorb` most of its work.
_SLIGHT_BEND = 1e-3
#: Taking a factor out of a normal leaves at least this share of its precision.
_LEAST_PRECISION = 0.02
#: The first guess: the share of the gaps that are random, the log odds of the ceiling, and the width.
_FIRST_RANDOM_SHARE, _FIRST_CEILING, _FIRST_WIDTH = 1 / 8, 3.0, 0.3
#: A curve's parameters are logit(floor), logit(ceiling), limit and log(width). These are the precisions of their
#: priors: around the first guess for the curve of all samples, and around that curve for the curve of each.
_SHARED_PRIOR = np.array([0.2, 0.2, 0.5, 0.5])
_SAMPLE_PRIOR = np.array([4.0, 1e9, 30.0, 1e9])


@inlined
def tilt(curves: Floats, gap: int, mean: float, variance: float) -> tuple[float, float, float]:
    """What being lost says of a normal value: the chance of it, and the slope and bend of the log of that chance.

    The value's mean moves by ``variance * slope``, and its variance falls by ``variance**2 * bend``.
    """
    floor, ceiling, limit, width = curves[gap, 0], curves[gap, 1], curves[gap, 2], curves[gap, 3]
    reach = math.sqrt(width * width + variance)
    depth = (limit - mean) / reach
    chance = floor + (ceiling - floor) * 0.5 * math.erfc(-depth * math.sqrt(0.5))
    slope = (floor - ceiling) * math.exp(-0.5 * depth * depth) / (_ROOT_TWO_PI * chance * reach)
    bend = slope * (slope - depth / reach)
    return chance, slope, bend if abs(bend) * variance > _SLIGHT_BEND else 0.0


@inlined
def absorb(covariance: Floats, mean: Floats, size: int, link: Floats, slope: float, bend: float) -> None:
    """Pass a `tilt` on to normal values, whose covariances with the lost value are ``link``.

    Only the lower triangle of the covariance is updated.
    """
    for i in range(size):
        mean[i] += slope * link[i]
    if bend != 0:
        for i in range(size):
            step = bend * link[i]
            for j in range(i + 1):
                covariance[i, j] -= step * link[j]


@inlined
def mirror(covariance: Floats, size: int) -> None:
    """Copy the lower triangle to the upper."""
    for i in range(size):
        for j in range(i):
            covariance[j, i] = covariance[i, j]


@inlined
def without(mean: float, variance: float, precision: float, pull: float) -> tuple[float, float]:
    """The mean and variance of a normal, less a normal factor with this precision and mean ``pull / precision``."""
    wider = variance / max(1 - variance * precision, _LEAST_PRECISION)
    return mean + wider * (precision * mean - pull), wider


@fast_kernel
def _tilt_each(curves: Floats, mean: Floats, variance: Floats, out: Floats) -> None:
    for i in range(len(mean)):
        out[0, i], out[1, i], out[2, i] = tilt(curves, i, mean[i], variance[i])


def given_lost(curves: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """For independent normal values, each with a curve: the chance of being lost, and the moments given that."""
    tilts = np.empty((3, len(mean)))
    _tilt_each(curves, mean, variance, tilts)
    chance, slope, bend = tilts
    return chance, mean + variance * slope, variance * (1 - variance * bend)


def given_seen(curves: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """For independent normal values, each with a curve: the mean and the variance given that they were not lost."""
    opposite = np.column_stack([1 - curves[:, :2], curves[:, 2:]])
    return given_lost(opposite, mean, variance)[1:]


def gaps_lie_low(values: Floats, gaps: Bools, predicted: Floats) -> bool:
    """Whether the predictions for these gaps of genes x samples rank clearly below the values of their samples."""
    if not predicted.size:
        return False
    columns = np.flatnonzero(gaps) % gaps.shape[1]
    by_sample = np.split(predicted[np.argsort(columns, kind="stable")], np.cumsum(gaps.sum(axis=0))[:-1])
    total = 0.0
    for column, own in zip(values.T, by_sample, strict=True):
        seen = np.sort(column[~np.isnan(column)])
        below = np.searchsorted(seen, own, "left") + np.searchsorted(seen, own, "right")
        total += (below + 1).sum() / (2 * seen.size + 2)
    # Gaps that gather in one gene share its rank, so they are less evidence than as many apart.
    variance = max(predicted.size, gaps.sum(axis=1).var() * len(gaps)) / 12
    standard_error = math.sqrt(variance) / predicted.size
    return bool(0.5 - total / predicted.size > max(_LOW_RANK, _CLEARLY * standard_error))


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
        seen = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
        n_bins = np.clip(_BINS // len(ordered), _FEWEST_BINS, _MOST_BINS)
        edges = np.round(np.linspace(0, 1, n_bins + 1) ** 2.5 * seen).astype(int)
        sums = np.take_along_axis(np.cumsum(np.pad(ordered, ((0, 0), (1, 0))), axis=1), edges, axis=1)
        counts = np.diff(edges)
        used = counts > 0
        zeros = np.zeros(used.sum())
        return cls(np.nonzero(used)[0], np.diff(sums)[used] / counts[used], zeros, counts[used] * 1.0, zeros)

    def with_gaps(self, columns: Ints, mean: Floats, variance: Floats, weight: Floats) -> "Cells":
        """These cells and the gaps, evenly thinned within each sample if they are many."""
        step = 1 + len(columns) // max(_MOST_GAPS, _GAPS_PER_SAMPLE * (int(self.columns.max()) + 1))
        kept = np.argsort(columns, kind="stable")[::step]
        added: tuple[Any, ...] = (columns[kept], mean[kept], variance[kept], step * weight[kept], np.ones(kept.size))
        return Cells(*map(np.concatenate, zip(vars(self).values(), added, strict=True)))


@dataclass(frozen=True)
class Detection:
    """The curve of all samples together, and each sample's departure from it, both as unconstrained parameters."""

    guess: Floats
    shared: Floats
    departures: Floats

    @classmethod
    def first_guess(cls, values: Floats, gaps: Bools) -> Self:
        """A wide curve that explains most of these gaps by the limit."""
        rate = np.clip(gaps.mean(), 1e-4, 0.9)
        limit = np.nanquantile(values, rate / 2)
        guess = np.array([[logit(_FIRST_RANDOM_SHARE * rate), _FIRST_CEILING, limit, math.log(_FIRST_WIDTH)]])
        return cls(guess, guess, np.zeros((values.shape[1], 4)))

    @property
    def curves(self) -> Floats:
        """Samples x (floor, ceiling, limit, width)."""
        return _constrained(self.shared + self.departures)

    def with_shared_refitted(self, cells: Cells, steps: int = 2) -> "Detection":
        """The curves after a few steps towards the most probable curve of all samples."""
        shared, together = self.shared, np.zeros_like(cells.columns)
        for _ in range(steps):
            shared = _step(shared, self.guess, _SHARED_PRIOR, together, self.departures[cells.columns], cells)
        return Detection(self.guess, shared, self.departures)

    def refitted(self, cells: Cells) -> "Detection":
        """The same, and then a step for each sample's own curve."""
        shared = self.with_shared_refitted(cells).shared
        departures = _step(self.departures, np.zeros(4), _SAMPLE_PRIOR, cells.columns, shared, cells)
        return Detection(self.guess, shared, departures)


def _constrained(parameters: Floats) -> Floats:
    floor = 1e-7 + (1 - 2e-7) * expit(parameters[:, 0])
    ceiling = floor + (1 - 1e-7 - floor) * expit(parameters[:, 1])
    return np.column_stack([floor, ceiling, parameters[:, 2], np.exp(parameters[:, 3])])


def _chance(parameters: Floats, cells: Cells) -> tuple[Floats, Floats]:
    """Each cell's chance of being lost, and its gradient."""
    floor, ceiling, limit, width = _constrained(parameters).T
    reach = np.sqrt(width**2 + cells.variance)
    depth = (limit - cells.mean) / reach
    under, rise = ndtr(depth), ceiling - floor
    by_limit = rise * np.exp(-0.5 * depth**2) / (_ROOT_TWO_PI * reach)
    chance = floor + rise * under
    by_ceiling = under * rise * (1 - ceiling) / (1 - floor)
    return chance, np.column_stack([floor * (1 - chance), by_ceiling, by_limit, -by_limit * depth * width**2 / reach])


def _step(start: Floats, center: Floats, prior: Floats, groups: Ints, offsets: Floats, cells: Cells) -> Floats:
    """One scoring step for each row of parameters, which rules the cells of its group, halved until it helps."""

    def totals(per_cell: Floats) -> Floats:
        return np.bincount(groups, cells.weight * per_cell, len(start)).astype(np.float64)

    def log_posterior(parameters: Floats, chance: Floats) -> Floats:
        return totals(np.log(np.where(cells.lost, chance, 1 - chance))) - 0.5 * (parameters - center) ** 2 @ prior

    chance, gradient = _chance(start[groups] + offsets, cells)
    scores = (gradient / (chance - 1 + cells.lost)[:, None]).T
    slope = np.column_stack([totals(score) for score in scores]) - (start - center) * prior
    if len(start) == 1:
        information = (scores * cells.weight @ scores.T)[None] + np.diag(prior)
    else:
        information = np.array([[totals(a * b) for a in scores] for b in scores]).T + np.diag(prior)
    move = np.linalg.solve(information, slope[..., None])[..., 0]
    move /= np.maximum(1, np.abs(move).max(axis=1, keepdims=True))
    before = log_posterior(start, chance)
    for _ in range(4):
        worse = log_posterior(start + move, _chance((start + move)[groups] + offsets, cells)[0]) < before - 0.05
        if not worse.any():
            return start + move
        move[worse] /= 3
    return np.where(worse[:, None], start, start + move)

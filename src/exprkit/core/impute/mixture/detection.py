"""How the chance of a gap depends on the value that is missing.

In sample j, a value x is lost with probability ``floor[j] + (ceiling - floor[j]) * Phi((limit[j] - x) / width)``:
at random at the rate ``floor``, and under a soft detection limit.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtr

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.jit import fast_kernel, inlined

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_BINS = 6000
_MOST_GAPS = 8000
#: For `gaps_fill_batches`, the share of the sets that must be whole: under real and simulated detection limits it was
#: at most 0.9. And the share of genes that must lack one: fewer may be switched off in a group.
_WHOLE_BATCHES, _BATCH_GENES = 0.96, 0.1
#: A curve's parameters are logit(floor), logit(ceiling), limit and log(width). These are the precisions of their
#: priors: around the first guess for the curve of all samples, and around that curve for the curve of each.
_SHARED_PRIOR = np.array([0.2, 0.2, 0.5, 0.5])
_SAMPLE_PRIOR = np.array([4.0, 1e9, 30.0, 1e9])


@inlined
def tilt(curve: Floats, mean: float, variance: float) -> tuple[float, float, float]:
    """What being lost says of a normal value: the chance of it, and the slope and bend of the log of that chance.

    The value's mean moves by ``variance * slope``, and its variance falls by ``variance**2 * bend``.
    """
    floor, ceiling, limit, width = curve[0], curve[1], curve[2], curve[3]
    reach = math.sqrt(width * width + variance)
    depth = (limit - mean) / reach
    chance = floor + (ceiling - floor) * 0.5 * math.erfc(-depth * math.sqrt(0.5))
    slope = (floor - ceiling) * math.exp(-0.5 * depth * depth) / (_ROOT_TWO_PI * chance * reach)
    bend = slope * (slope - depth / reach)
    # A bend too slight to matter is dropped, which spares `absorb` most of its work.
    return chance, slope, bend if abs(bend) * variance > 1e-3 else 0.0


@inlined
def absorb(covariance: Floats, mean: Floats, size: int, link: Floats, slope: float, bend: float) -> None:
    """Pass a `tilt` on to normal values, whose covariances with the lost value are ``link``."""
    for i in range(size):
        mean[i] += slope * link[i]
    if bend != 0:
        for i in range(size):
            step = bend * link[i]
            for j in range(size):
                covariance[i, j] -= step * link[j]


@inlined
def without(mean: float, variance: float, precision: float, pull: float) -> tuple[float, float]:
    """The mean and variance of a normal, less a normal factor with this precision and mean ``pull / precision``."""
    wider = variance / max(1 - variance * precision, 0.02)
    return mean + wider * (precision * mean - pull), wider


@fast_kernel
def given_lost(curves: Floats, columns: Ints, mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """For independent normal values: the chance of being lost, and the mean and the variance given that."""
    chance, moved, narrowed = np.empty(len(mean)), np.empty(len(mean)), np.empty(len(mean))
    for i in range(len(mean)):
        chance[i], slope, bend = tilt(curves[columns[i]], mean[i], variance[i])
        moved[i] = mean[i] + variance[i] * slope
        narrowed[i] = variance[i] * (1 - variance[i] * bend)
    return chance, moved, narrowed


def given_seen(curves: Floats, columns: Ints, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """For independent normal values: the mean and the variance given that they were not lost."""
    opposite = np.column_stack([1 - curves[:, :2], curves[:, 2:]])
    return given_lost(opposite, columns, mean, variance)[1:]


def gaps_lie_low(values: Floats, columns: Ints, predicted: Floats) -> bool:
    """Whether the predictions for the gaps rank clearly below the observed values of their samples."""
    ordered = np.sort(values.T, axis=1)
    ranks = np.empty(len(predicted))
    for column in np.unique(columns):
        seen, own = ordered[column, ~np.isnan(ordered[column])], columns == column
        below = np.searchsorted(seen, predicted[own], "left") + np.searchsorted(seen, predicted[own], "right")
        ranks[own] = (below + 1) / (2 * seen.size + 2)
    # Gaps that gather in one gene share its rank, so they are less evidence than as many apart.
    variance = max(ranks.size, np.isnan(values).sum(axis=1).var() * len(values)) / 12
    return bool(ranks.size and 0.5 - ranks.mean() > max(0.04, 3.5 * math.sqrt(variance) / ranks.size))


def gaps_fill_batches(missing: Bools) -> bool:
    """Whether genes lack whole sets of four or more samples and hardly ever part of one, as they lack TMT plexes.

    A limit on each value would cut through such sets: where two samples that share their gaps lack a gene, the next
    two would often have it.
    """
    if missing.shape[1] < 8:
        return False
    gaps = missing.astype(np.float32)
    together, counts = gaps.T @ gaps, gaps.sum(axis=0)
    overlap = together / np.maximum(counts + counts[:, None] - together, 1)
    np.fill_diagonal(overlap, -1)
    second, third, fourth = (missing[:, peer] for peer in np.argsort(-overlap, axis=1)[:, :3].T)
    both = missing & second
    whole = both & third & fourth
    return bool(
        whole.sum() > max(_WHOLE_BATCHES * both.sum(), missing.sum() / 2) and whole.any(axis=1).mean() > _BATCH_GENES
    )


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
        edges = np.round(np.linspace(0, 1, min(60, max(12, _BINS // len(ordered))) + 1) ** 2.5 * seen).astype(int)
        sums = np.take_along_axis(np.cumsum(np.pad(ordered, ((0, 0), (1, 0))), axis=1), edges, axis=1)
        counts = np.diff(edges)
        used = counts > 0
        zeros = np.zeros(used.sum())
        return cls(np.nonzero(used)[0], np.diff(sums)[used] / counts[used], zeros, counts[used] * 1.0, zeros)

    def with_gaps(self, columns: Ints, mean: Floats, variance: Floats) -> "Cells":
        """These cells and the gaps, evenly thinned within each sample if they are many."""
        step = 1 + len(columns) // max(_MOST_GAPS, 30 * (int(self.columns.max()) + 1))
        kept = np.argsort(columns, kind="stable")[::step]
        added = (columns[kept], mean[kept], variance[kept], np.full(kept.size, float(step)), np.ones(kept.size))
        return Cells(*map(np.concatenate, zip(vars(self).values(), added, strict=True)))


@dataclass(frozen=True)
class Detection:
    """The curve of all samples together, and each sample's departure from it, both as unconstrained parameters."""

    guess: Floats
    shared: Floats
    departures: Floats

    @classmethod
    def first_guess(cls, values: Floats) -> Self:
        """A wide curve that explains most gaps by the limit."""
        rate = np.clip(np.isnan(values).mean(), 1e-4, 0.9)
        guess = np.array([[logit(rate / 8), 3.0, np.nanquantile(values, rate / 2), math.log(0.3)]])
        return cls(guess, guess, np.zeros((values.shape[1], 4)))

    @property
    def curves(self) -> Floats:
        """Samples x (floor, ceiling, limit, width)."""
        return _constrained(self.shared + self.departures)

    def refitted(self, cells: Cells, steps: int = 2) -> "Detection":
        """The curves after a few steps towards the most probable ones."""
        shared, departures = self.shared, self.departures
        for _ in range(steps):
            together = np.zeros_like(cells.columns)
            shared = _step(shared, self.guess, _SHARED_PRIOR, together, departures[cells.columns], cells)
        departures = _step(departures, np.zeros(4), _SAMPLE_PRIOR, cells.columns, shared, cells)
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

"""Permuting the labels as samr does, draw for draw."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.rng.uniform import State, sample, sample_with_replacement, uniforms
from exprkit.core.sam.design import Design


@dataclass(frozen=True)
class Labellings:
    """Ways to label the samples of a design, one per row, in the forms that the scores need."""

    design: Design
    #: Sample j takes the label of sample ``orders[b, j]``. With one class, j + n stands for a flipped sign.
    orders: Ints
    #: Whether these are all the permutations that there are.
    complete: bool = False
    #: For counts against a quantitative outcome, labellings x resamples x samples: its ranks, ties broken at random.
    outcome_ranks: Ints | None = None

    def __len__(self) -> int:
        return len(self.orders)

    def __getitem__(self, rows: slice) -> "Labellings":
        ranks = None if self.outcome_ranks is None else self.outcome_ranks[rows]
        return Labellings(self.design, self.orders[rows], outcome_ranks=ranks)

    @cached_property
    def y(self) -> Floats:
        return self.design.y[self.orders]

    @cached_property
    def flipped(self) -> Bools:
        """For each pair, or each sample of one class, whether its sign is reversed."""
        if self.design.kind == "one class":
            return self.orders >= self.design.y.size
        return self.y[:, self.design.pairs[1]] == 0

    @cached_property
    def members(self) -> Ints:
        """The samples sorted by class. When signs flip: rows of a table of the values followed by their negatives."""
        if self.design.sign_flipping:
            size = self.flipped.shape[1]
            return np.ascontiguousarray(np.arange(size) + size * self.flipped)
        return np.argsort(self.y, axis=1, kind="stable")

    @property
    def bounds(self) -> Ints:
        """Where each class starts in `members`, and the end."""
        sizes = [self.flipped.shape[1]] if self.design.sign_flipping else self.design.sizes
        return np.cumsum([0, *sizes])

    @cached_property
    def directions(self) -> tuple[Floats, Floats]:
        """The `Adjustment.directions` of these labellings, in a design that has an adjustment."""
        assert self.design.adjustment is not None
        return self.design.adjustment.directions(np.array([self.design.response(y) for y in self.y]))

    @cached_property
    def risk_sets(self) -> tuple[Ints, Floats, Floats]:
        """The arguments of `kernels.risk_set_sums`. A sample is at risk up to 1e-8 after its time."""
        times, events = self.design.y, np.asarray(self.design.events)
        latest_first = np.lexsort((events, -times))
        at_risk = np.searchsorted(-times[latest_first], -np.minimum(times - 1e-8, np.nextafter(times, -np.inf))[events])
        closing = np.bincount(at_risk - 1, minlength=times.size).astype(float)
        # Sorting on the outcome alone gives equal labellings one order of summing, so their scores tie exactly.
        samples = np.lexsort((events[self.orders], -self.y), axis=1)
        return np.ascontiguousarray(samples), events[latest_first].astype(float), closing

    def fingerprints(self) -> list[bytes]:
        """Equal for labellings that differ only in the names of the classes or in direction."""
        design = self.design
        codes: np.ndarray
        if design.kind == "survival":
            codes = np.unique(design.outcomes, axis=0, return_inverse=True)[1].ravel()[self.orders]
        elif design.sign_flipping:
            codes = self.flipped ^ self.flipped[:, :1]
        elif design.kind == "quantitative":
            steps = np.rint((self.y - design.y.mean()) / np.ptp(design.y) * 1e9).astype(np.int64)
            codes = steps * np.sign(np.take_along_axis(steps, (steps != 0).argmax(axis=1)[:, None], axis=1))
        else:
            first_of_class = self.members[:, self.bounds[:-1]]
            codes = np.take_along_axis(first_of_class, self.y.astype(int), axis=1)
        return [row.tobytes() for row in codes]


def observed_labelling(design: Design) -> Labellings:
    """The labels as they are."""
    return Labellings(design, np.arange(design.y.size)[None])


def permute(design: Design, count: int, state: State) -> Labellings:
    """All permutations if there are few, by samr's rule; else ``count`` drawn at random, repeats allowed."""
    n = design.y.size
    orders = np.empty((count, n), np.min_scalar_type(2 * n))
    if design.kind == "one class":
        if 2**n < count:
            kept = (np.arange(2**n)[:, None] >> np.arange(n)[::-1]) & 1
            return Labellings(design, np.arange(n) + n * (1 - kept), complete=True)
        for order in orders:
            order[:] = np.arange(n) + n * (1 - sample_with_replacement(state, 2, n))
        return Labellings(design, orders)

    if design.subjects is not None:
        for order in orders:
            for subjects in _subjects_by_size(design.subjects):
                givers = subjects[sample(state, len(subjects), len(subjects))]
                within = uniforms(state, givers.size).reshape(givers.shape).argsort(axis=1)
                order[subjects] = np.take_along_axis(givers, within, axis=1)
        return Labellings(design, orders)

    blocks = _block_members(design)
    if (total := math.prod(math.factorial(block.size) for block in blocks)) <= count:
        # Each block's labels go back to that block's own samples, wherever they lie.
        choices = product(*(_orderings(block.tolist()) for block in blocks))
        orders[:total, np.concatenate(blocks)] = [np.concatenate(choice) for choice in choices]
        return Labellings(design, orders[:total], complete=True)
    if design.blocks is None:
        for order in orders:
            order[:] = sample(state, n, n)
    else:
        for block in blocks:
            keys = uniforms(state, count * block.size).reshape(count, -1) + 10 * np.arange(1, count + 1)[:, None]
            orders[:, block] = block[np.argsort(keys, axis=1, kind="stable")]
    return Labellings(design, orders)


def count_distinct(design: Design) -> int:
    """How many different ways there are to give out the labels."""
    if design.kind == "one class":
        return 2**design.y.size
    outcomes = np.unique(design.outcomes, axis=0, return_inverse=True)[1].ravel()
    if design.subjects is None:
        return math.prod(_arrangements(outcomes[block]) for block in _block_members(design))
    return math.prod(
        _arrangements(np.sort(outcomes[subjects], axis=1)) * math.factorial(subjects.shape[1]) ** len(subjects)
        for subjects in _subjects_by_size(design.subjects)
    )


def _arrangements(items: Ints) -> int:
    repeats = np.unique(items, axis=0, return_counts=True)[1]
    return math.factorial(len(items)) // math.prod(map(math.factorial, repeats))


def _subjects_by_size(subjects: Ints) -> list[Ints]:
    """For each number of entries that a subject has: such subjects x their entries."""
    order = np.argsort(subjects, kind="stable")
    sizes = np.bincount(subjects)[subjects[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def _block_members(design: Design) -> list[Ints]:
    if design.blocks is None:
        return [np.arange(design.y.size)]
    return [np.flatnonzero(design.blocks == k) for k in range(design.blocks.max() + 1)]


def _orderings(items: list[int]) -> list[list[int]]:
    if len(items) == 1:
        return [items]
    tails = _orderings(items[1:])
    return [[*tail[:place], items[0], *tail[place:]] for place in range(len(items)) for tail in tails]

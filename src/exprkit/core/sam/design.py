"""What is compared with what: the outcome of each sample, and the structure that permutations must respect."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints, Names, as_floats
from exprkit.core.sam.adjustment import Adjustment, indicators
from exprkit.core.sam.time_course import TimeCourses
from exprkit.errors import InputError, quote_some

Kind = Literal["unpaired", "paired", "one class", "multiclass", "quantitative", "survival"]


class NoComparison(InputError):
    """The samples cannot show a difference, whatever their values: they are too few, or confounded."""


@dataclass(frozen=True)
class Design:
    """One entry per sample, or per series in a time course. The functions of this module make and check one."""

    kind: Kind
    #: The class counted from 0, the quantitative outcome or the survival time.
    y: Floats
    #: The pair or block, counted from 0. Labels move only inside it.
    blocks: Ints | None = None
    events: Bools | None = None
    courses: TimeCourses | None = None
    #: Where subjects differ in the responses that they have: each entry's subject, counted from 0.
    subjects: Ints | None = None
    adjustment: Adjustment | None = None

    @property
    def has_classes(self) -> bool:
        return self.kind not in ("quantitative", "survival")

    @property
    def smallest_class(self) -> int:
        """The fewest samples that a difference may rest on; without classes to compare, half of all."""
        if self.courses is not None:
            return self.y.size
        return int(self.sizes.min()) if self.has_classes and self.sizes.size > 1 else self.y.size // 2

    @property
    def outcomes(self) -> Floats:
        """A row per entry, equal for entries that a permutation need not tell apart."""
        return self.y[:, None] if self.events is None else np.column_stack([self.y, self.events])

    def response(self, y: Floats) -> Floats:
        """The centred columns by which these labels enter a linear model. Survival is not linear, and has none."""
        if self.kind == "survival":
            return np.empty((y.size, 0))
        columns = indicators(y)[:, 1:] if self.has_classes else y[:, None]
        return columns - columns.mean(axis=0)

    @property
    def two_class(self) -> bool:
        return self.kind in ("unpaired", "paired")

    @property
    def sign_flipping(self) -> bool:
        """Whether a permutation flips signs: of the samples, or of the differences within pairs."""
        return self.kind in ("paired", "one class")

    @cached_property
    def sizes(self) -> Ints:
        """Samples per class."""
        return np.bincount(self.y.astype(int))

    @cached_property
    def pairs(self) -> Ints:
        """2 x pairs: the sample of each class."""
        return np.lexsort((np.asarray(self.blocks), self.y)).reshape(2, -1)

    @cached_property
    def y_ranks(self) -> Floats:
        return mid_ranks(self.y)


def mid_ranks(values: Floats) -> Floats:
    """Ranks along the first axis, ties sharing their mean."""
    from scipy.stats import rankdata

    return as_floats(rankdata(values, axis=0))


def classes(codes: Ints, names: Names, *, blocks: Names | None = None, courses: TimeCourses | None = None) -> Design:
    """Two or more classes, as positions in ``names``; with ``blocks``, labels are permuted within each block."""
    if len(names) < 2:
        raise NoComparison(f"SAM compares at least two classes, but there is only one class: {quote_some(names)}.")
    # The error of a time course comes from within its series, so one series is enough.
    least = 2 if courses is None else 1
    if small := [names[k] for k in np.flatnonzero(np.bincount(codes, minlength=len(names)) < least).tolist()]:
        raise NoComparison(
            f"Every class needs at least {least} samples, but these have fewer: {quote_some(small)}. Leave them out "
            "or merge them with another class."
        )
    if courses is not None and len(names) > 2:
        raise InputError(f"Time courses can be compared between two classes only; got {quote_some(names)}.")
    numbers = None if blocks is None else np.unique(np.asarray(blocks), return_inverse=True)[1]
    if numbers is not None and len(np.unique(np.column_stack([numbers, codes]), axis=0)) == numbers.max() + 1:
        raise NoComparison("No block holds more than one class, so classes cannot be told from blocks.")
    return Design("unpaired" if len(names) == 2 else "multiclass", codes.astype(float), numbers, courses=courses)


def paired(codes: Ints, pairs: Ints, names: Names, *, courses: TimeCourses | None = None) -> Design:
    """Classes 0 and 1, with one sample of each in every pair. The pairs are positions in ``names``."""
    broken = (np.bincount(pairs) != 2) | (np.bincount(pairs, weights=codes) != 1)
    if broken.any():
        which = quote_some(np.asarray(names)[broken])
        raise InputError(
            f"A pair needs exactly one sample of each class, but these differ: {which}. Leave them out, "
            "or treat the pairs as subjects or blocks."
        )
    if len(names) < 2 and courses is None:
        raise InputError("A paired comparison needs at least 2 pairs.")
    return Design("paired", codes.astype(float), pairs, courses=courses)


def one_class(size: int, *, courses: TimeCourses | None = None) -> Design:
    """Samples whose mean is compared with 0."""
    if size < 2 and courses is None:
        raise InputError("A one-class analysis needs at least 2 samples.")
    return Design("one class", np.zeros(size), courses=courses)


def _check_outcome(y: Floats, name: str) -> None:
    if not np.isfinite(y).all():
        raise InputError(f"The {name} must be a finite number for every sample.")
    if y.size < 3:
        raise InputError(f"The {name} is known for {y.size} samples; at least 3 are needed.")


def quantitative(y: Floats) -> Design:
    """A number per sample, on which each gene is regressed."""
    _check_outcome(y, "outcome")
    if y.min() == y.max():
        raise InputError("The outcome is the same for every sample, so no gene can follow it.")
    return Design("quantitative", y)


def survival(times: Floats, status: Floats) -> Design:
    """Times, each with status 1 for an event or 0 for censoring."""
    _check_outcome(times, "survival time")
    if status.shape != times.shape or not np.isin(status, (0, 1)).all():
        raise InputError(
            f"Every sample needs a status of 1 (event) or 0 (censored); got {status.size} values for {times.size} "
            f"samples, among them {quote_some(np.unique(status))}."
        )
    if not status.any():
        raise InputError("Every survival time is censored; at least one event is needed.")
    return Design("survival", times, events=status == 1)

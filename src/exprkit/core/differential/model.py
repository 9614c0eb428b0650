"""A linear model with its hypotheses, and how samples of one subject enter it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.linear.design import independent_columns, indicators
from exprkit.errors import InputError, Option, quote_some

#: Subjects get a term each if this share of the units has a partner. Otherwise that would waste the single ones.
_MOSTLY_REPEATED = 0.8
#: Subjects' means serve if the model leaves this share of them over. Uneven visits can use up more.
_LEAST_SPARE = 0.25
_TOLERANCE = 1e-7

Subjects = Literal["independent", "fixed", "means", "correlated"]


@dataclass(frozen=True)
class Hypothesis:
    """That one combination of the coefficients is zero (a t test), or several are (an F test)."""

    name: str
    kind: Literal["classes", "outcome", "time", "interaction", "overall", "rest"]
    #: Coefficients x combinations.
    matrix: Floats
    #: For an F test: the combinations of which the largest stands for its effect.
    changes: Floats | None = None
    #: For a slope: the stretch of its variable that compares to a step from one class to another.
    span: float = 1.0
    group: str = ""
    reference: str = ""

    @property
    def is_joint(self) -> bool:
        return self.matrix.shape[1] > 1

    @property
    def shown(self) -> Floats:
        """The combinations to estimate."""
        return self.matrix if self.changes is None else self.changes


@dataclass(frozen=True)
class Model:
    """What is fitted to each gene, and what is asked of the fit."""

    #: Samples x coefficients. It may have redundant columns.
    matrix: Floats
    #: For each coefficient, the sample column that it comes from.
    terms: list[str]
    hypotheses: list[Hypothesis]
    #: A code per sample, shared by those that agree in all that the hypotheses are about.
    conditions: Ints


@dataclass(frozen=True)
class Stratum:
    """Hypotheses that are tested against the same errors, on units that are each the mean of some samples."""

    #: Each sample's unit.
    units: Ints
    #: Units x coefficients, of full rank.
    matrix: Floats
    #: By their positions in the model.
    hypotheses: dict[int, Hypothesis]
    subjects: Subjects
    #: Each unit's subject, where the units of one subject are taken to correlate.
    blocks: Ints | None = None
    #: Each unit's subject, where the matrix has a term for each subject.
    absorbed: Ints | None = None

    @property
    def df_residual(self) -> int:
        return len(self.matrix) - self.matrix.shape[1]


def codes_of(*columns: Floats | Ints) -> Ints:
    """A code for each distinct row of these columns, in the order of first appearance."""
    _, first, codes = np.unique(np.column_stack(columns), axis=0, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes.ravel()]


def _unit_means(matrix: Floats, units: Ints) -> Floats:
    return indicators(units).T @ matrix / np.bincount(units)[:, None]


def _unseen(matrix: Floats) -> Floats:
    """The projection on the combinations of coefficients that data with this model matrix say nothing about."""
    return np.eye(matrix.shape[1]) - np.linalg.pinv(matrix, _TOLERANCE**1.5) @ matrix


def _estimable(matrix: Floats, hypotheses: dict[int, Hypothesis]) -> dict[int, Hypothesis]:
    unseen = _unseen(matrix)
    return {
        place: asked
        for place, asked in hypotheses.items()
        if np.abs(unseen[:, : len(asked.matrix)] @ asked.matrix).max() < _TOLERANCE * np.abs(asked.matrix).max()
    }


def is_estimable(model: Model) -> bool:
    """Whether the samples can answer every hypothesis."""
    return len(_estimable(model.matrix, dict(enumerate(model.hypotheses)))) == len(model.hypotheses)


def _check_estimable(model: Model, matrix: Floats) -> None:
    answered = _estimable(matrix, dict(enumerate(model.hypotheses)))
    for place, asked in enumerate(model.hypotheses):
        if place not in answered:
            lost = np.abs(_unseen(matrix) @ asked.matrix).max(axis=1)
            tangled = dict.fromkeys(model.terms[column] for column in np.flatnonzero(lost > 1e-6 * lost.max()))
            raise InputError(
                f"{asked.name!r} cannot be estimated, because the columns {quote_some(tangled)} are confounded: "
                "their effects cannot be told apart in these samples. Leave one out of the design, or compare only "
                f"classes that share its values, with {Option('groups')}."
            )


def _stratum(
    units: Ints, matrix: Floats, asked: dict[int, Hypothesis], subjects: Subjects, blocks: Ints | None = None
) -> Stratum:
    """The stratum of those hypotheses that the matrix can answer, without its redundant columns."""
    kept = independent_columns(np.where(np.abs(matrix) < _TOLERANCE**2, 0, matrix))

    def narrowed(combinations: Floats) -> Floats:
        return np.pad(combinations, ((0, kept.size - len(combinations)), (0, 0)))[kept]

    answered = {
        place: replace(one, matrix=narrowed(one.matrix), changes=None if one.changes is None else narrowed(one.changes))
        for place, one in _estimable(matrix, asked).items()
    }
    return Stratum(units, matrix[:, kept], answered, subjects, blocks)


def strata(model: Model, subjects: Ints | None) -> list[Stratum]:
    """Share out the hypotheses, so that each is tested against the variation that could produce it by chance.

    Samples of one subject under one condition are averaged. A comparison within subjects then gets a term for each
    subject, and one between subjects is made on their means. Whatever is neither takes one correlation within
    subjects, common to all genes. A hypothesis that would compare single subjects is left out.
    """
    n_samples = len(model.matrix)
    subjects = np.arange(n_samples) if subjects is None else codes_of(subjects)
    units = codes_of(subjects, model.conditions)
    matrix = _unit_means(model.matrix, units)
    _check_estimable(model, matrix)
    asked = dict(enumerate(model.hypotheses))
    owners = subjects[np.unique(units, return_index=True)[1]]
    is_repeated = np.bincount(owners)[owners] > 1
    plain = _stratum(units, matrix, asked, "independent" if len(matrix) == n_samples else "means")

    found = [plain]
    if is_repeated.any():
        within = replace(
            _stratum(units, np.column_stack([matrix, indicators(owners)]), asked, "fixed"), absorbed=owners
        )
        across = {place: one for place, one in asked.items() if place not in within.hypotheses and one.kind != "time"}
        between = _stratum(subjects, _unit_means(model.matrix, subjects), across, "means")
        shows_correlation = 0 < within.df_residual < plain.df_residual
        found = [within] if is_repeated.mean() >= _MOSTLY_REPEATED or not shows_correlation else []
        if between.df_residual >= (len(between.matrix) * _LEAST_SPARE if shows_correlation else 1):
            found.append(between)
        if shows_correlation:
            rest = {place: one for place, one in asked.items() if all(place not in s.hypotheses for s in found)}
            found.append(_stratum(units, matrix, rest, "correlated", owners))
    if not (found := [stratum for stratum in found if stratum.hypotheses and stratum.df_residual]):
        count = subjects.max() + 1
        what = "samples" if count == n_samples else "subjects"
        raise InputError(
            f"{count} {what} are too few for a model of {quote_some(dict.fromkeys(model.terms))}: none is left to "
            "show how much replicates vary. A test needs replicates, or fewer terms."
        )
    return found

"""From samples to the units whose labels can be exchanged, for designs with subjects or covariates."""

from dataclasses import dataclass, replace

import numpy as np

from exprkit.core.arrays import Floats, Ints, as_floats
from exprkit.core.blocks import RowSource
from exprkit.core.row_subsets import ColumnGroups, group_columns, spaced_rows
from exprkit.core.sam.adjustment import Adjustment, indicators
from exprkit.core.sam.design import Design, NoComparison
from exprkit.errors import InputError

#: The correlation within subjects is estimated from at most this many evenly spaced genes, and kept within bounds.
_GENES_FOR_CORRELATION = 2000
_CORRELATION_BOUNDS = (0.001, 0.99)


@dataclass(frozen=True)
class Units:
    """The samples of one subject that have the same response are one unit. Make it with `arrange`."""

    #: One entry per unit.
    design: Design
    #: Each sample's unit.
    codes: Ints


def arrange(source: RowSource, design: Design, subjects: Ints | None, covariates: Floats | None) -> Units:
    """The units of a design of samples, given a subject code for each (-1: its own) and numeric covariates.

    Subjects that each have one sample of both classes are pairs. Subjects with one class each are independent
    units. In any other layout, labels move within subjects, and between subjects with as many units.
    """
    n = source.shape[1]
    codes: Ints = np.arange(n)
    covariates = np.empty((n, 0)) if covariates is None else covariates
    if subjects is not None:
        subjects = _in_order_of_appearance(np.where(subjects < 0, -1 - codes, subjects))
    if subjects is not None and subjects.max() + 1 < n:
        codes = _in_order_of_appearance(np.column_stack([subjects, design.outcomes]))
        design, subjects, covariates = _merged(design, subjects, covariates, codes)
    else:
        subjects = None
    if subjects is None and not np.ptp(covariates, axis=0).any():
        return Units(design, codes)
    if design.kind == "one class":
        raise InputError("A one-class analysis tests the mean itself, so it cannot allow for covariates or batches.")
    if design.kind == "paired":
        subjects = design.blocks
    if subjects is None:
        return Units(_adjusted(design, covariates), codes)
    if design.kind == "paired" or _has_every_response(design, subjects):
        design = replace(design, kind="paired" if design.two_class else design.kind, blocks=subjects)
        levels = indicators(subjects)
        within = covariates - levels @ (levels.T @ covariates / levels.sum(axis=0)[:, None])
        if design.kind == "paired" and (np.abs(within) <= 1e-9 * np.ptp(covariates, axis=0)).all():
            return Units(design, codes)
        return Units(_adjusted(design, covariates, subjects), codes)
    columns = spaced_rows(ColumnGroups(source, codes), _GENES_FOR_CORRELATION).T
    correlation = _correlation(columns, np.column_stack([design.response(design.y), covariates]), subjects)
    return Units(_adjusted(replace(design, subjects=subjects), covariates, subjects, correlation), codes)


def without_nuisance(source: RowSource, units: Units) -> RowSource:
    """Genes x units, less what their subjects, pairs and covariates account for. An array if the source is one."""
    design, values = units.design, group_columns(source, units.codes)
    adjustment = design.adjustment
    if adjustment is None and design.kind == "paired":
        adjustment = Adjustment.of(design.response(design.y), np.empty((design.y.size, 0)), design.blocks)
    if adjustment is None:
        return values
    adjusted = _Adjusted(values, adjustment)
    return adjusted[:] if isinstance(source, np.ndarray) else adjusted


@dataclass(frozen=True)
class _Adjusted:
    source: RowSource
    adjustment: Adjustment

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __getitem__(self, rows: slice, /) -> Floats:
        return as_floats(self.adjustment.removed_from(as_floats(self.source[rows].T)).T)


def _in_order_of_appearance(values: Floats | Ints) -> Ints:
    _, first, codes = np.unique(values, axis=0, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes.ravel()]


def _merged(design: Design, subjects: Ints, covariates: Floats, codes: Ints) -> tuple[Design, Ints | None, Floats]:
    """The design, the subjects if any still has several units, and the covariates, of the units."""
    first = np.unique(codes, return_index=True)[1]
    repeated = subjects.max() + 1 < first.size
    blocks = None if design.blocks is None else design.blocks[first]
    if design.blocks is not None and (repeated or (design.blocks != design.blocks[first][codes]).any()):
        # Labels cannot follow both subjects and blocks, so the blocks become terms of the model.
        blocks = None
        covariates = np.column_stack([covariates, indicators(design.blocks)])
    events = None if design.events is None else design.events[first]
    design = replace(design, y=design.y[first], blocks=blocks, events=events)
    if design.sizes.min() < 2 if design.has_classes else first.size < 3:
        raise NoComparison(
            "Samples of one subject are not independent, and there are too few subjects: a class needs two, and an "
            "outcome three. Is the column of subjects the right one?"
        )
    return design, subjects[first] if repeated else None, ColumnGroups(covariates.T, codes)[:].T


def _has_every_response(design: Design, subjects: Ints) -> bool:
    return bool(design.y.size == (subjects.max() + 1) * len(np.unique(design.outcomes, axis=0)))


def _adjusted(design: Design, covariates: Floats, subjects: Ints | None = None, correlation: float = 1.0) -> Design:
    response = design.response(design.y)
    adjustment = Adjustment.of(response, covariates, subjects, correlation)
    if not adjustment.directions(response[None])[1].all():
        raise NoComparison(
            "The batches or covariates account for the very difference that is to be tested, so no gene can be "
            "ascribed to one rather than the other. Leave out the column that repeats the classes."
        )
    if adjustment.free <= response.shape[1]:
        raise NoComparison("There are too few samples for so many batches and covariates. Leave some of those out.")
    return replace(design, adjustment=adjustment)


def _correlation(columns: Floats, terms: Floats, subjects: Ints) -> float:
    """How much the residuals of two units of one subject correlate, in the median gene."""
    fixed = Adjustment.of(terms[:, :0], terms)
    residuals = fixed.remainder(columns - columns[0])
    levels = indicators(subjects)
    squares = (residuals**2).sum(axis=0)
    sizes = levels.sum(axis=0)
    products = ((levels.T @ residuals) ** 2).sum(axis=0) - squares
    correlations = products / (sizes @ (sizes - 1)) / np.maximum(squares / subjects.size, np.finfo(float).tiny)
    return float(np.clip(np.median(correlations), *_CORRELATION_BOUNDS))

"""Counts as logs with precision weights: limma's ``voom`` (Law and others, 2014)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks, row_blocks
from exprkit.core.linear.fit import LinearFit, fit_linear
from exprkit.core.linear.least_squares import CACHE_CELLS
from exprkit.core.lowess import Lowess
from exprkit.core.parallel import single_threaded_blas, thread_map
from exprkit.errors import InputError

_MILLION = 1e6


@dataclass(frozen=True)
class Trend:
    """The square root of a gene's standard deviation against its mean log2 count, as a broken line."""

    log_counts: Floats
    root_sd: Floats
    #: The genes that the line was fitted to: a row of their log counts, and one of their root deviations.
    points: Floats
    #: How many genes with counts were left out because the design fits them exactly.
    n_exact: int = 0


@dataclass(frozen=True)
class Voom:
    """Genes x samples: log2 counts per million, and the inverse of their expected variance."""

    log_cpm: Floats
    weights: Floats
    trend: Trend


@dataclass(frozen=True)
class _LogCpm:
    """A `RowSource` of log2 counts per million."""

    counts: RowSource
    library_sizes: Floats

    def __post_init__(self) -> None:
        if len(empty := np.flatnonzero(~(self.library_sizes > 0))):
            raise InputError(f"Sample {empty[0] + 1} has no counts at all. Leave it out.")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.counts.shape

    def __getitem__(self, rows: slice, /) -> Floats:
        values = self.counts[rows] + 0.5
        values /= self.library_sizes + 1
        values *= _MILLION
        return np.log2(values, out=values)


@dataclass(frozen=True)
class _Weights:
    """A `RowSource` of the weights that the trend gives to the fitted counts."""

    coefficients: Floats
    design: Floats
    offsets: Floats
    trend: Trend

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.coefficients), len(self.design)

    def __getitem__(self, rows: slice, /) -> Floats:
        fitted = self.coefficients[rows] @ self.design.T
        fitted += self.offsets
        values = np.interp(fitted, self.trend.log_counts, self.trend.root_sd)
        values *= values
        values *= values
        return np.reciprocal(values, out=values)


def _has_counts(counts: Floats, _: slice) -> Bools:
    return counts.max(axis=1) > 0


@single_threaded_blas()
def _trend(fit: LinearFit, counted: Bools, offset: float, span: float) -> Trend:
    used = np.flatnonzero(counted & (fit.sigma > 0))
    if len(used) < 2:
        return Trend(np.zeros(1), np.ones(1), np.empty((2, 0)))
    used = used[np.argsort(fit.mean[used], kind="stable")]
    log_counts = fit.mean[used] + offset
    smoother = Lowess.over(log_counts, span)
    points = np.array([log_counts, np.sqrt(fit.sigma[used])])
    root_sd = smoother.smooth(points[1:])[0]
    n_exact = int(np.count_nonzero(counted & (fit.sigma == 0)))
    return Trend(log_counts[smoother.anchors], root_sd[smoother.anchors], points, n_exact)


def _weights(
    counts: RowSource, fit: LinearFit, design: Floats, library_sizes: Floats, span: float, n_jobs: int | None
) -> _Weights:
    offsets = np.log2(library_sizes + 1) - np.log2(_MILLION)
    counted = np.concatenate(map_blocks(_has_counts, counts, n_jobs))
    return _Weights(np.nan_to_num(fit.solution), design, offsets, _trend(fit, counted, offsets.mean(), span))


def _load(source: RowSource, n_jobs: int | None) -> Floats:
    values = np.empty(source.shape)
    thread_map(partial(_copy_rows, source, values), row_blocks(source.shape, CACHE_CELLS), n_jobs)
    return values


def _copy_rows(source: RowSource, values: Floats, rows: slice) -> None:
    values[rows] = source[rows]


def voom_sources(
    counts: RowSource, design: Floats, library_sizes: Floats, *, span: float = 0.5, n_jobs: int | None = None
) -> tuple[RowSource, RowSource]:
    """The logs and weights of `voom`, computed as their rows are read, for counts that do not fit in memory."""
    log_cpm = _LogCpm(counts, library_sizes)
    return log_cpm, _weights(counts, fit_linear(log_cpm, design, n_jobs=n_jobs), design, library_sizes, span, n_jobs)


def voom(
    counts: Floats,
    design: Floats,
    library_sizes: Floats,
    *,
    normalise: Callable[[Floats], Floats] | None = None,
    span: float = 0.5,
    weights: Floats | None = None,
    blocks: Ints | None = None,
    correlation: float = 0.0,
    n_jobs: int | None = None,
) -> Voom:
    """Take logs of counts, and weigh each by the variance that genes with such a fitted count have.

    ``normalise`` is applied to the logs. ``weights``, ``blocks`` and ``correlation`` enter the fit behind the trend,
    as in `fit_linear`. Without residual degrees of freedom all weights are 1.
    """
    log_cpm = _load(_LogCpm(counts, library_sizes), n_jobs)
    if normalise is not None:
        log_cpm = normalise(log_cpm)
    fit = fit_linear(log_cpm, design, weights=weights, blocks=blocks, correlation=correlation, n_jobs=n_jobs)
    precision = _weights(counts, fit, design, library_sizes, span, n_jobs)
    return Voom(log_cpm, _load(precision, n_jobs), precision.trend)

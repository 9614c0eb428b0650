"""Neighbour averaging weighted by distance, and for time courses also by shape."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats, as_floats
from exprkit.core.impute.result import Imputation
from exprkit.core.impute.weighted_knn import weighted_knn
from exprkit.errors import InputError, Option, quote_some
from exprkit.estimators.imputers.base import BaseImputer


class WeightedKNNImputer(BaseImputer):
    """Fill each gap with the mean of the gene's nearest donor genes, weighted by 1 / distance.

    The fallback, for a gene with under two values (for a correlation: under three, or all equal), is the sample's
    mean plus the gene's own level.

    Parameters
    ----------
    k
        The number of neighbours.
    distance
        Euclidean, or 1 - Pearson's r, over the gene's observed samples. The correlation disregards a gene's level, so
        it is for centred genes.
    donors
        The ``"complete"`` genes, or ``"all"`` that are at most half missing, first completed by plain kNN.
        ``"auto"`` takes the complete ones if they are at least k and at least half of those.
    rows
        ``"samples"`` makes the neighbours samples.
    colmax
        A sample with a larger share missing is an error.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    n_jobs
        Threads; all cores by default.
    """

    def __init__(
        self,
        *,
        k: int = 10,
        distance: Literal["euclidean", "correlation"] = "euclidean",
        donors: str = "auto",
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.distance = distance
        self.donors = donors
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.n_jobs = n_jobs

    def _impute(self, x: Floats) -> Imputation:
        return self._weighted(x)

    def _weighted(self, x: Floats, **pattern: Any) -> Imputation:
        return weighted_knn(x, k=self.k, distance=self.distance, donors=self.donors, n_jobs=self.n_jobs, **pattern)


def _as_times(time: Any) -> Floats:
    """Numbers in the order of the given numbers, dates or durations."""
    values = pd.Series(np.asarray(time)).infer_objects()
    if (missing := values.isna()).any():
        raise InputError(f"time is missing for the samples at positions {quote_some(np.flatnonzero(missing) + 1)}.")
    numbers = pd.to_numeric(values, errors="coerce")
    if (text := numbers.isna()).any():
        raise InputError(f"time must be numbers or dates, not {quote_some(values[text].unique())}. Leave units out.")
    return numbers.to_numpy(dtype=np.float64)


class PatternKNNImputer(WeightedKNNImputer):
    """Pattern KNN for time courses (Lee and Kim 2018): weights (w1 A + (1 - w1) M) / distance.

    A is the share of steps in which both genes rise, fall or stay level; M tells whether their extremes coincide. A
    new sample in ``transform`` has no time, so the shapes compared are those of the training course. The fallback is
    that of `WeightedKNNImputer`.

    Parameters
    ----------
    time
        Each sample's time, in any order, or the name of the sample column that holds it. Equal times are replicates.
        By default the samples are in order of time.
    w1
        The weight of A, between 0 and 1. M gets the rest.
    k, distance, donors, rows, colmax, scale, n_jobs
        As for `WeightedKNNImputer`.
    """

    per_sample_options = ("time",)

    def __init__(
        self,
        *,
        k: int = 10,
        time: Any = None,
        distance: Literal["euclidean", "correlation"] = "euclidean",
        w1: float = 0.5,
        donors: str = "auto",
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(k=k, distance=distance, donors=donors, rows=rows, colmax=colmax, scale=scale, n_jobs=n_jobs)
        self.time = time
        self.w1 = w1

    def _times(self, columns: int) -> Floats:
        if self.time is None:
            return np.arange(columns, dtype=np.float64)
        if self.rows != "genes":
            raise InputError(
                f"With {Option('rows', 'samples')} there is no course over time to compare. Use method 'wknn'."
            )
        return _as_times(self.time)

    def _impute(self, x: Floats) -> Imputation:
        return self._weighted(x, time=self._times(x.shape[1]), w1=self.w1)

    def _learn(self, completed: Floats, missing: Bools, settled: Self) -> None:
        super()._learn(completed, missing, settled)
        self.times_ = settled._times(completed.shape[1])

    def _fill_new(self, sample: Floats) -> Floats:
        if self.rows != "genes":
            return super()._fill_new(sample)
        time = np.append(self.times_, np.nan)
        return self._weighted(as_floats(np.column_stack([self.completed_, sample])), time=time, w1=self.w1).fills

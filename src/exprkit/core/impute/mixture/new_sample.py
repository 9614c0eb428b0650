"""Filling a further sample from completed training samples.

Under a mixture, a further sample is linear in the others within each cluster of genes. So it is regressed on them:
over all genes, and then within clusters. The design never changes, so all that is costly is done once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mixture.detection import Cells, Detection, gaps_lie_low, given_lost
from exprkit.core.impute.mixture.genes import FREEDOM, LEAST_VARIANCE
from exprkit.core.impute.mixture.partition import coordinates, partition, principal_axes
from exprkit.core.impute.mixture.scale import Scale
from exprkit.core.parallel import single_threaded_blas

_MOST_PREDICTORS = 200
_PARTITIONS = 3
_ROUNDS = 6


@dataclass(frozen=True)
class _Smoother:
    """A penalised regression over some genes, whose fitted values are ``basis @ basis.T @ response``."""

    rows: Ints
    basis: Floats

    @classmethod
    def of(cls, design: Floats, rows: Ints, penalty: Floats) -> Self:
        own = design[rows]
        return cls(rows, own @ np.linalg.inv(np.linalg.cholesky(own.T @ own + penalty)).T)

    def fitted(self, response: Floats) -> Floats:
        return self.basis @ (response[self.rows] @ self.basis)


@dataclass(frozen=True)
class _Regression:
    """The regression of any further sample on the training samples."""

    scale: Scale
    #: Per gene, its mean over the training samples, and its noise relative to that of other genes.
    levels: Floats
    noise: Floats
    overall: _Smoother
    clusters: list[_Smoother]
    #: Per gene, the weight of its own value in its fitted value.
    leverage: Floats

    @classmethod
    def of(cls, completed: Floats, missing: Bools, generator: np.random.Generator) -> Self:
        observed = np.where(missing, np.nan, completed)
        scale = Scale.of(observed, np.nanmin(observed), np.nanmax(observed))
        values = scale.forward_genes(completed)
        n_genes, n_samples = values.shape
        centered = values - values.mean(axis=0)
        axes, _ = principal_axes(centered, _MOST_PREDICTORS, generator)
        scores = centered @ axes
        leading = max(1, min(n_samples // 8, n_genes // 10))
        squares = ((centered - scores[:, :leading] @ axes[:, :leading].T) ** 2 * ~missing).sum(axis=1)
        counts = (~missing).sum(axis=1)
        typical = squares.sum() / counts.sum() + LEAST_VARIANCE
        noise = np.sqrt((FREEDOM / 2 + squares / typical) / (FREEDOM / 2 + counts))

        design = np.column_stack([np.ones(n_genes), scores]) / noise[:, None]
        ridge = np.diag(np.r_[LEAST_VARIANCE, np.full(scores.shape[1], 2 * typical * n_samples)])
        overall = _Smoother.of(design, np.arange(n_genes), ridge)
        penalty = (design.T @ design + ridge) * (30 + scores.shape[1]) / n_genes
        points, n_clusters = coordinates(values, generator), int(np.clip(n_genes // 150, 1, 12))
        partitions = [partition(points, n_clusters, generator) for _ in range(_PARTITIONS)]
        members = [np.flatnonzero(labels == label) for labels in partitions for label in np.unique(labels)]
        clusters = [_Smoother.of(design, rows, penalty) for rows in members]
        local = np.zeros(n_genes)
        for cluster in clusters:
            local[cluster.rows] += (cluster.basis**2).sum(axis=1) / _PARTITIONS
        leverage = np.minimum(1 - (1 - local) * (1 - (overall.basis**2).sum(axis=1)), 0.5)
        return cls(scale, values.mean(axis=1), noise, overall, clusters, leverage)

    def _predict(self, sample: Floats) -> Floats:
        """Each value of a completed sample, from the others."""
        response = (sample - self.levels) / self.noise
        fitted = self.overall.fitted(response)
        rest = response - fitted
        for cluster in self.clusters:
            fitted[cluster.rows] += cluster.fitted(rest) / _PARTITIONS
        return self.levels + self.noise * (fitted - self.leverage * response) / (1 - self.leverage)

    def fill(self, sample: Floats, censored: bool | None) -> Floats:
        values, gaps = self.scale.forward(sample), np.isnan(sample)
        values = np.where(self.scale.is_stray(values, self.levels), self.levels, values)
        column, first = values[:, None], np.zeros(gaps.sum(), dtype=np.int64)
        completed = np.where(gaps, self.levels + np.nanmedian(values - self.levels), values)
        for _ in range(_ROUNDS):
            completed[gaps] = self._predict(completed)[gaps]
        if gaps_lie_low(column, first, completed[gaps]) if censored is None else censored:
            detection, observed = Detection.first_guess(column), Cells.observed(column)
            for _ in range(_ROUNDS):
                predicted = self._predict(completed)
                error = np.mean(((predicted - values) / self.noise)[~gaps] ** 2) + LEAST_VARIANCE
                blind = predicted[gaps], error * self.noise[gaps] ** 2
                detection = detection.refitted(observed.with_gaps(first, *blind))
                completed[gaps] = given_lost(detection.curves, first, *blind)[1]
        return self.scale.admitting(sample).back(completed[gaps])


@dataclass(frozen=True)
class SampleFiller:
    """Fills further samples. The regression is several times the size of the data, and is made when first needed."""

    #: Genes x samples, and the cells that were filled.
    completed: Floats
    missing: Bools
    #: Whether gaps lie low; None leaves it to each sample to show.
    censored: bool | None
    seed: int

    @cached_property
    def _regression(self) -> _Regression:
        return _Regression.of(self.completed, self.missing, np.random.default_rng(self.seed))

    def fill(self, sample: Floats) -> Floats:
        """The fills of a sample that has gaps and values."""
        with single_threaded_blas():
            return self._regression.fill(sample, self.censored)

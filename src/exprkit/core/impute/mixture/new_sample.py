"""Filling further samples from a summary of the training genes, whose size does not grow with the samples.

Under a mixture, a further sample is linear in the others within each cluster of genes. So it is regressed on their
leading principal components: over all genes, and then within clusters.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import row_blocks
from exprkit.core.impute.mixture.batches import chances_of_lacking
from exprkit.core.impute.mixture.detection import Cells, Detection, gaps_lie_low
from exprkit.core.impute.mixture.gene_limits import curves_at_least_values
from exprkit.core.impute.mixture.genes import FREEDOM, LEAST_VARIANCE
from exprkit.core.impute.mixture.loss import FLAT_CURVE, LIMIT, given_lost
from exprkit.core.impute.mixture.partition import evened, partition, principal_axes
from exprkit.core.impute.mixture.units import Units
from exprkit.core.parallel import single_threaded_blas, thread_map
from exprkit.core.scale import Scale

#: There is a component for every so many samples, up to `_MOST_COMPONENTS`.
_SAMPLES_PER_COMPONENT = 3
_MOST_COMPONENTS = 32
#: A gene's noise is what is left after fewer components, since each also fits some of it: one for so many samples,
#: and for so many genes.
_SAMPLES_PER_LEADING = 8
_GENES_PER_LEADING = 10
#: The genes are clustered this many times, into at most `_MOST_CLUSTERS` of about `_CLUSTER_SIZE` genes.
_PARTITIONS = 3
_MOST_CLUSTERS = 12
_CLUSTER_SIZE = 150
#: A cluster's regression is shrunk to that of all genes with the weight of this many genes, and one per component.
_SHRINKAGE = 30
#: The greatest weight that a gene's own value is taken to have in its fitted value.
_MOST_LEVERAGE = 0.5
#: Rounds of filling and regressing, without and then with a detection limit.
_ROUNDS = 3
#: A thread fills about this many cells at a time.
_CELLS = 2**17


@dataclass(frozen=True)
class Profiles:
    """What the training samples say of each gene, in the model's units."""

    #: Its mean, and its noise relative to that of other genes.
    levels: Floats
    noise: Floats
    #: Genes x components.
    scores: NDArray[np.float32]
    #: Partitions x genes: its cluster.
    clusters: NDArray[np.uint8]
    #: The penalty on the square of each component's slope.
    ridge: float

    @classmethod
    def of(cls, completed: Floats, missing: Bools, generator: np.random.Generator) -> Self:
        """Summarise genes x samples, in which these cells are fills."""
        n_genes, n_samples = completed.shape
        residuals = completed - completed.mean(axis=0)
        rank = int(np.clip(n_samples // _SAMPLES_PER_COMPONENT, 1, _MOST_COMPONENTS))
        axes, deviations = principal_axes(residuals, rank, generator)
        scores = residuals @ axes

        leading = max(1, min(n_samples // _SAMPLES_PER_LEADING, n_genes // _GENES_PER_LEADING))
        residuals -= scores[:, :leading] @ axes[:, :leading].T
        residuals[missing] = 0
        squares = np.einsum("ij,ij->i", residuals, residuals)
        counts = n_samples - missing.sum(axis=1)
        typical = squares.sum() / counts.sum() + LEAST_VARIANCE
        noise = np.sqrt((FREEDOM / 2 + squares / typical) / (FREEDOM / 2 + counts))

        points = evened(scores, deviations)
        n_clusters = int(np.clip(n_genes // _CLUSTER_SIZE, 1, _MOST_CLUSTERS))
        clusters = np.array([partition(points, n_clusters, generator) for _ in range(_PARTITIONS)], dtype=np.uint8)
        return cls(completed.mean(axis=1), noise, scores.astype(np.float32), clusters, float(2 * typical * n_samples))


@dataclass(frozen=True)
class _Smoother:
    """A penalised regression over some genes, whose fitted values are ``basis @ basis.T @ response``."""

    rows: Ints
    basis: Floats

    @classmethod
    def of(cls, design: Floats, rows: Ints, present: Bools, penalty: Floats) -> Self:
        """The regression over these rows. Only those that are present shape it; the others' response must be zero."""
        used = design[rows[present[rows]]]
        return cls(rows, design[rows] @ np.linalg.inv(np.linalg.cholesky(used.T @ used + penalty)).T)

    def fitted(self, responses: Floats) -> Floats:
        """The fitted values of samples x genes. Each sample has its own products, so no bit depends on the others."""
        return (responses.take(self.rows, axis=1)[:, None] @ self.basis @ self.basis.T)[:, 0]

    @property
    def leverage(self) -> Floats:
        """The weight of each gene's own value in its fitted value."""
        return np.einsum("ij,ij->i", self.basis, self.basis)


class _Regression:
    """The regression of further samples on the profiles of the genes that are present in them."""

    def __init__(self, profiles: Profiles, present: Bools) -> None:
        self.levels, self.noise, self.present = profiles.levels, profiles.noise, present
        n_genes, rank = profiles.scores.shape
        design = np.column_stack([np.ones(n_genes), profiles.scores]) / self.noise[:, None]
        ridge = np.diag(np.r_[LEAST_VARIANCE, np.full(rank, profiles.ridge)])
        self.overall = _Smoother.of(design, np.arange(n_genes), present, ridge)
        penalty = (design.T @ design + ridge) * (_SHRINKAGE + rank) / n_genes
        members = [np.flatnonzero(labels == label) for labels in profiles.clusters for label in np.unique(labels)]
        self.clusters = [_Smoother.of(design, rows, present, penalty) for rows in members]
        self.overall_leverage = self.overall.leverage
        self.local_leverage = np.zeros(n_genes)
        for cluster in self.clusters:
            self.local_leverage[cluster.rows] += cluster.leverage / _PARTITIONS

    def predict(self, completed: Floats, *, in_clusters: bool) -> Floats:
        """Each value of completed samples x genes, from the other values of its sample."""
        responses = (completed - self.levels) * (self.present / self.noise)
        fitted, leverage = self.overall.fitted(responses), self.overall_leverage
        if in_clusters:
            rest = (responses - fitted) * (self.present / _PARTITIONS)
            for cluster in self.clusters:
                fitted[:, cluster.rows] += cluster.fitted(rest)
            leverage = 1 - (1 - leverage) * (1 - self.local_leverage)
        leverage = np.minimum(leverage, _MOST_LEVERAGE) * self.present
        return self.levels + (fitted - leverage * responses) * (self.noise / (1 - leverage))


def _gene_curves(completed: Floats, missing: Bools, random_rate: float) -> Floats:
    """Genes x (floor, ceiling, limit, width): a limit for those that were mostly filled under their least value."""
    seen = ~missing.all(axis=1)
    curves = np.tile(FLAT_CURVE, (len(completed), 1))
    curves[seen] = curves_at_least_values(np.where(missing, np.nan, completed)[seen], random_rate)
    filled_under = np.count_nonzero(completed < curves[:, LIMIT, None], axis=1)
    curves[~seen | (2 * filled_under <= missing.sum(axis=1))] = FLAT_CURVE
    return curves


@dataclass(frozen=True)
class SampleFiller:
    """Fills further samples, each as if it were the only one."""

    units: Units
    profiles: Profiles
    #: Whether a sample's gaps lie under a limit; None leaves it to each sample to show.
    censored: bool | None
    #: Genes x (floor, ceiling, limit, width), if the limits are the genes' own.
    gene_curves: Floats | None
    #: Per gene, the chance that a whole batch lacks it, if batches do.
    batch_rates: Floats | None

    @classmethod
    def of(
        cls,
        completed: Floats,
        missing: Bools,
        scale: Scale,
        generator: np.random.Generator,
        *,
        info: dict[str, Any],
        may_censor: bool,
        batches: Ints | None,
    ) -> Self:
        """Summarise genes x samples, given the cells that are fills, and what `impute_mixture` found of them."""
        measured = np.where(missing, np.nan, completed)
        units = Units.of(measured, np.nanmin(measured), np.nanmax(measured), scale)
        values = units.forward_genes(completed)
        with single_threaded_blas():
            profiles = Profiles.of(values, missing, generator)
        rates = None if batches is None else chances_of_lacking(missing, batches, profiles.levels)
        in_batches = info.get("batchwise_gaps") or (rates is not None and rates.any())
        censored: bool | None = bool(info.get("intensity_dependent"))
        if not censored and may_censor and not in_batches:
            censored = None
        curves = _gene_curves(values, missing, info["random_gap_rate"][0]) if info.get("limit_per_gene") else None
        return cls(units, profiles, censored, curves, rates if in_batches else None)

    def fill(self, samples: Floats, absent: Bools, n_jobs: int | None) -> list[Floats]:
        """The fills of each row of samples x genes. The gaps of absent genes say nothing of their values."""
        with single_threaded_blas():
            fill_some = partial(self._fill, _Regression(self.profiles, ~absent))
            parts = thread_map(fill_some, [samples[rows] for rows in row_blocks(samples.shape, _CELLS)], n_jobs)
        return [fills for part in parts for fills in part]

    def _fill(self, regression: _Regression, samples: Floats) -> list[Floats]:
        """`fill` for the samples of one thread."""
        levels, gaps = self.profiles.levels, np.isnan(samples)
        values = self.units.forward(samples)
        values = np.where(self.units.fences.is_stray(values, levels), levels, values)
        predicted = levels + np.array([[np.median(row[~np.isnan(row)])] for row in values - levels])
        for turn in range(1, _ROUNDS + 1):
            predicted = regression.predict(np.where(gaps, predicted, values), in_clusters=turn == _ROUNDS)
        fills = []
        for sample, own, expected in zip(samples, values, predicted, strict=True):
            lost = np.isnan(own) & regression.present
            if lost.any() and self._is_censored(own, lost, expected):
                expected = self._under_limit(regression, own, lost, expected)
            fills.append(self.units.admitting(sample).back(expected[np.isnan(sample)]))
        return fills

    def _is_censored(self, values: Floats, lost: Bools, predicted: Floats) -> bool:
        """Whether one sample's gaps lie under a limit."""
        if self.censored is None:
            return gaps_lie_low(values[:, None], lost[:, None], predicted[lost])
        return self.censored

    def _under_limit(self, regression: _Regression, values: Floats, lost: Bools, predicted: Floats) -> Floats:
        """One sample's expected values, given that these were lost. Its curve is fitted in turn with them."""
        seen, noise = ~np.isnan(values), self.profiles.noise
        columns = np.zeros(lost.sum(), dtype=np.int64)
        observed = Cells.observed(values[:, None])
        detection = Detection.first_guess(values[:, None], lost[:, None])
        batch_rates = np.zeros(columns.size) if self.batch_rates is None else self.batch_rates[lost]
        # Per gap, the chance that it does not stem from a whole batch.
        singly = 1 - batch_rates
        expected = predicted
        for turn in range(_ROUNDS + 1):
            if turn:
                completed = np.where(seen, values, expected)
                predicted = regression.predict(completed[None], in_clusters=turn == _ROUNDS)[0]
            error = np.mean(((predicted - values) / noise)[seen] ** 2) + LEAST_VARIANCE
            mean, variance = predicted[lost], error * noise[lost] ** 2
            if self.gene_curves is None:
                detection = detection.with_shared_refitted(observed.with_gaps(columns, mean, variance, singly))
                curves = detection.curves[columns]
            else:
                curves = self.gene_curves[lost]
            chance, under_limit, _ = given_lost(curves, mean, variance)
            singly = 1 - batch_rates / (batch_rates + (1 - batch_rates) * chance)
            expected = predicted.copy()
            expected[lost] += singly * (under_limit - mean)
        return expected

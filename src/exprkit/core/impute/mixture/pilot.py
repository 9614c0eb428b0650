"""The first, coarse fit: it completes the genes for the mixtures to start from, and finds the detection curves."""

from dataclasses import replace

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mixture.dense import DenseCovariances
from exprkit.core.impute.mixture.detection import Cells, Detection
from exprkit.core.impute.mixture.em import Fitting
from exprkit.core.impute.mixture.genes import (
    BLIND_MEAN,
    BLIND_VARIANCE,
    LEAST_VARIANCE,
    MEAN,
    Conditioned,
    Covariances,
    Genes,
)
from exprkit.core.impute.mixture.low_rank import LowRankCovariances
from exprkit.core.impute.mixture.partition import coordinates, partition, principal_axes
from exprkit.core.impute.mixture.plan import Plan


class Pilot:
    """A single t distribution: the start of every mixture, and the first view of the gaps."""

    def __init__(self, genes: Genes, plan: Plan, generator: np.random.Generator) -> None:
        self.genes = genes
        completed = _additive_fill(genes.values)
        n_genes, n_samples = completed.shape
        variances = completed.var(axis=0) + LEAST_VARIANCE
        spread = 0.02 * variances * np.isnan(genes.values).mean(axis=0)
        start: Covariances
        if plan.rank:
            axes, deviations = principal_axes(completed - completed.mean(axis=0), plan.rank, generator)
            loadings = axes * deviations
            noise = np.maximum(variances - (loadings**2).sum(axis=1), 1e-3 * variances)
            start = LowRankCovariances(loadings[None], noise[None])
        else:
            start, spread = DenseCovariances.of(np.eye(n_samples)[None], variances[None]), np.diag(spread)
        expected = completed[genes.gaps.rows, genes.gaps.columns]
        seen = Conditioned(np.zeros((1, n_genes)), np.ones((1, n_genes)), expected[None], spread[None])
        self.single = Fitting(genes, np.zeros(n_genes, dtype=int), seen, start, 0.0)
        for _ in range(plan.rounds - 2):
            self.sums = self.single.advance(genes)

    def completed(self) -> Floats:
        return self.genes.completed(self.sums[MEAN])

    def split(self, labels: Ints, strength: float) -> Fitting:
        """A mixture that starts from these clusters."""
        seen = replace(self.single.seen, expected=self.sums[None, MEAN])
        return Fitting(self.genes, labels, seen, self.single.mixture.covariances, strength)

    def fit_curves(self, values: Floats, real: Bools, plan: Plan, generator: np.random.Generator) -> Floats:
        """Fit the detection curves in turn with the genes: under the single distribution, then under a few."""
        detection, observed = Detection.first_guess(values), Cells.observed(values)
        columns, fitting = self.genes.gaps.columns[real], self.single
        for turn in range(2 * plan.rounds):
            if turn == plan.rounds and plan.components > 1:
                points = coordinates(self.completed(), generator)
                fitting = self.split(
                    partition(points, min(plan.components, plan.rounds // 2), generator), plan.strength
                )
            self.genes = replace(self.genes, lost=real, curves=detection.curves)
            self.sums = fitting.advance(self.genes)
            gaps = self.sums[BLIND_MEAN, real], self.sums[BLIND_VARIANCE, real]
            detection = detection.refitted(observed.with_gaps(columns, *gaps))
        self.genes = replace(self.genes, curves=detection.curves)
        return detection.curves


def _additive_fill(values: Floats) -> Floats:
    """Gaps as the sample's mean plus the gene's mean departure, in units of each sample's spread."""
    observed = ~np.isnan(values)
    counts = np.maximum(observed.sum(axis=0), 1)
    centers = np.nansum(values, axis=0) / counts
    spreads = np.sqrt(np.nansum((values - centers) ** 2, axis=0) / counts + LEAST_VARIANCE)
    levels = np.nanmean((values - centers) / spreads, axis=1, keepdims=True)
    return np.where(observed, values, centers + levels * spreads)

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
from exprkit.core.impute.mixture.loss import FLAT_CURVE
from exprkit.core.impute.mixture.low_rank import LowRankCovariances
from exprkit.core.impute.mixture.partition import coordinates, partition, principal_axes
from exprkit.core.impute.mixture.plan import Plan

#: The variance of a first fill, as a share of its sample's.
_FIRST_SPREAD = 0.02
#: The least noise of a sample under the first factors, as a share of its variance.
_FIRST_NOISE = 1e-3
#: The first fills estimate the genes' levels and the samples' lines in turn, this many times.
_LEVEL_ROUNDS = 3


class Pilot:
    """A single t distribution: the start of every mixture, and the first view of the gaps."""

    def __init__(self, genes: Genes, shape: tuple[int, ...], generator: np.random.Generator) -> None:
        """Fit to genes with random gaps, taken from a matrix of this shape."""
        self.genes, self.shape = genes, shape
        self.plan = Plan.of(shape, genes.gaps.counts, censored=False)
        self._start(generator)

    def _start(self, generator: np.random.Generator) -> None:
        """Fit the distribution by the plan, starting from rough fills."""
        genes, plan = self.genes, self.plan
        completed = _fill_by_levels(genes.values)
        n_genes, n_samples = completed.shape
        variances = completed.var(axis=0) + LEAST_VARIANCE
        spread = _FIRST_SPREAD * variances * np.bincount(genes.gaps.columns, minlength=n_samples) / n_genes
        start: Covariances
        if plan.rank:
            axes, deviations = principal_axes(completed - completed.mean(axis=0), plan.rank, generator)
            loadings = axes * deviations
            noise = np.maximum(variances - (loadings**2).sum(axis=1), _FIRST_NOISE * variances)
            start = LowRankCovariances(loadings[None], noise[None])
        else:
            start = DenseCovariances.of(np.eye(n_samples)[None], variances[None])
            spread = np.diag(spread)
        expected = completed[genes.gaps.rows, genes.gaps.columns]
        seen = Conditioned(np.zeros((1, n_genes)), np.ones((1, n_genes)), expected[None], spread[None])
        self.single = Fitting(genes, np.zeros(n_genes, dtype=int), seen, start, 0.0)
        for _ in range(plan.rounds - 2):
            self.sums = self.single.advance(genes)

    def _plan_for_limits(self, generator: np.random.Generator) -> None:
        """Plan again for gaps under a limit, which take more work, and start anew if that changes the covariances."""
        rank = self.plan.rank
        self.plan = Plan.of(self.shape, self.genes.gaps.counts, censored=True)
        if self.plan.rank != rank:
            self._start(generator)

    def at_gaps(self, cells: Bools) -> Bools:
        """Per gap of the pilot, whether it is among these cells of genes x samples."""
        return cells[self.genes.gaps.rows, self.genes.gaps.columns]

    def completed(self) -> Floats:
        """The genes with the fills so far."""
        return self.genes.completed(self.sums[MEAN])

    def split(self, labels: Ints, strength: float) -> Fitting:
        """A mixture that starts from these clusters."""
        seen = self.single.seen._replace(expected=self.sums[None, MEAN])
        return Fitting(self.genes, labels, seen, self.single.mixture.covariances, strength)

    def follow(self, genes: Genes, generator: np.random.Generator) -> None:
        """Fit anew to the same genes, whose gaps now have known curves."""
        self._plan_for_limits(generator)
        self.genes = genes
        for _ in range(self.plan.rounds):
            self.sums = self.single.advance(genes)

    def fit_curves(self, values: Floats, gaps: Bools, generator: np.random.Generator) -> Floats:
        """Fit each sample's curve to these gaps, in turn with the genes: under one distribution, then under a few."""
        self._plan_for_limits(generator)
        plan, fitting = self.plan, self.single
        lost = self.at_gaps(gaps)
        columns = self.genes.gaps.columns[lost]
        observed = Cells.observed(values)
        detection = Detection.first_guess(values, gaps)
        self._set_curves(lost, detection)
        for turn in range(2 * plan.rounds):
            if turn == plan.rounds and plan.components > 1:
                n_clusters = min(plan.components, plan.rounds // 2)
                clusters = partition(coordinates(self.completed(), generator), n_clusters, generator)
                fitting = self.split(clusters, plan.strength)
            self.sums = fitting.advance(self.genes)
            mean, variance = self.sums[BLIND_MEAN, lost], self.sums[BLIND_VARIANCE, lost]
            detection = detection.refitted(observed.with_gaps(columns, mean, variance, np.ones(columns.size)))
            self._set_curves(lost, detection)
        return detection.curves

    def _set_curves(self, lost: Bools, detection: Detection) -> None:
        """Give each of these gaps the curve of its sample."""
        curves = np.where(lost[:, None], detection.curves[self.genes.gaps.columns], FLAT_CURVE)
        self.genes = replace(self.genes, lost=lost, curves=curves)


def _fill_by_levels(values: Floats) -> Floats:
    """Gaps from each sample's regression on the genes' levels.

    A sample's own mean would not do: where it has lost its low values, that is far too high.
    """
    observed = (~np.isnan(values)).astype(np.float64)
    counts = np.maximum(observed.sum(axis=0), 1)
    departures = np.nan_to_num(values)
    centers = departures.sum(axis=0) / counts
    departures -= centers
    departures *= observed
    spreads = np.sqrt(np.einsum("ij,ij->j", departures, departures) / counts + LEAST_VARIANCE)
    # Each sample's line passes through its center at the mean level of the genes that it has.
    slopes, mean_levels = spreads, np.zeros(len(spreads))
    for _ in range(_LEVEL_ROUNDS):
        weights = slopes / spreads**2
        levels = (departures @ weights + observed @ (weights * slopes * mean_levels)) / (observed @ (weights * slopes))
        mean_levels = levels @ observed / counts
        squares = levels**2 @ observed - counts * mean_levels**2
        slopes = (levels @ departures + spreads) / (squares + 1)
    return np.where(observed, values, centers + (levels[:, None] - mean_levels) * slopes)

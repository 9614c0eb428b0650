"""Fitting the whole model to genes in memory, and filling any genes from it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mixture.absence import Absence
from exprkit.core.impute.mixture.dense import DenseCovariance
from exprkit.core.impute.mixture.detection import Cells, Detection, gaps_lie_low, given_lost
from exprkit.core.impute.mixture.em import Fitting, Mixture
from exprkit.core.impute.mixture.genes import (
    BLIND_MEAN,
    BLIND_VARIANCE,
    LEAST_VARIANCE,
    MEAN,
    SQUARE,
    Covariance,
    Genes,
)
from exprkit.core.impute.mixture.low_rank import LowRankCovariance
from exprkit.core.impute.mixture.partition import coordinates, partition, principal_axes
from exprkit.core.impute.mixture.plan import Plan
from exprkit.core.parallel import thread_map

#: Observed cells are kept out of the fit to calibrate the standard errors: at most this share, and this many.
_PROBE_SHARE, _MOST_PROBES = 0.02, 3000
#: The number of probes that count as much as the model's own standard errors.
_PRIOR_PROBES = 100


@dataclass(frozen=True)
class Fills:
    """Per gap, on the model's scale."""

    mean: Floats
    variance: Floats
    #: Draws x gaps.
    draws: Floats


@dataclass(frozen=True)
class Model:
    """Mixtures whose answers are averaged, and what was learnt of the gaps."""

    plan: Plan
    mixtures: list[Mixture]
    detection: Detection | None
    #: The fills of a gene that has no value: per sample, a mean and a variance.
    unmeasured: tuple[Floats, Floats]
    absence: Absence | None = None
    #: What the mixtures' standard errors must be multiplied by.
    calibration: float = 1.0

    def fill(self, values: Floats, places: Ints, n_draws: int, generator: np.random.Generator) -> Fills:
        """Fill genes that each have a value. ``places`` holds their positions among the genes of the fit, or -1."""
        genes = Genes.of(values, self.detection and self.detection.curves)
        shares = [mixture.shares(genes, places) for mixture in self.mixtures]
        mean, variance = _moments([m.sums(genes, places, s) for m, s in zip(self.mixtures, shares, strict=True)])
        draws = np.empty((n_draws, mean.size))
        for number, draw in enumerate(draws):
            turn = number % len(self.mixtures)
            draw[:] = mean + self.calibration * (
                self.mixtures[turn].draw(genes, places, shares[turn], generator) - mean
            )
        variance *= self.calibration**2
        if self.absence is not None:
            off = self.absence.chances(genes.gaps, mean, variance)
            drop = np.maximum(mean - self.absence.low_values[genes.gaps.columns], 0)
            draws -= drop * (generator.random((n_draws, off.size)) < off)[:, genes.gaps.rows]
            off = off[genes.gaps.rows]
            mean, variance = mean - off * drop, variance + off * (1.25 - off) * drop**2
        return Fills(mean, variance, draws)


def _moments(sums: list[Floats]) -> tuple[Floats, Floats]:
    average = np.mean(sums, axis=0)
    return average[MEAN], np.maximum(average[SQUARE] - average[MEAN] ** 2, LEAST_VARIANCE)


def fit_model(
    values: Floats, shape: tuple[int, ...], intensities: bool, may_censor: bool, generator: np.random.Generator,
    n_jobs: int | None,
) -> Model:  # fmt: skip
    """Fit to genes that each have a value, taken from a matrix of this shape."""
    probes = _choose_probes(values, generator)
    genes = Genes.of(np.where(probes, np.nan, values))
    real = ~probes[genes.gaps.rows, genes.gaps.columns]
    plan = Plan.of(shape, genes.gaps.counts, censored=False)
    pilot = _Pilot(genes, plan, generator)
    detection = None
    if may_censor and gaps_lie_low(values, genes.gaps.columns[real], pilot.sums[MEAN, real]):
        plan = replace(Plan.of(shape, genes.gaps.counts, censored=True), rank=plan.rank, strength=plan.strength)
        detection = pilot.fit_detection(values, real, plan, generator)
        genes = pilot.genes

    points = coordinates(pilot.completed(), generator)
    fit_one = partial(_fit_mixture, pilot, points, plan)
    mixtures = thread_map(fit_one, generator.spawn(plan.mixtures), n_jobs, label="Fitting mixtures")
    model = Model(plan, mixtures, detection, _unmeasured(pilot.completed(), detection))

    truth = values[genes.gaps.rows, genes.gaps.columns]
    model = replace(model, calibration=_calibration(mixtures, genes, probes, truth[~real], n_jobs))
    if may_censor and intensities and np.nanmean(values, axis=1).var() > 0.5 * np.nanvar(values):
        mean, variance = _moments([pilot.sums[:, real]])
        model = replace(model, absence=Absence.of(values, detection and detection.curves, mean, variance))
    return model


def _choose_probes(values: Floats, generator: np.random.Generator) -> Bools:
    """Random observed cells, never the last of a gene."""
    observed = ~np.isnan(values)
    cells = np.flatnonzero(observed)
    probes = np.zeros(values.shape, dtype=bool)
    probes.flat[generator.choice(cells, min(int(_PROBE_SHARE * cells.size), _MOST_PROBES), replace=False)] = True
    probes[(probes == observed).all(axis=1)] = False
    return probes


class _Pilot:
    """A single t distribution: the start of every mixture, and the first view of the gaps."""

    def __init__(self, genes: Genes, plan: Plan, generator: np.random.Generator) -> None:
        self.genes = genes
        completed = _additive_fill(genes.values)
        n_genes, n_samples = completed.shape
        variances = completed.var(axis=0) + LEAST_VARIANCE
        spread = 0.02 * variances * np.isnan(genes.values).mean(axis=0)
        start: Covariance
        if plan.rank:
            axes, deviations = principal_axes(completed - completed.mean(axis=0), plan.rank, generator)
            loadings = axes * deviations
            start = LowRankCovariance(loadings, np.maximum(variances - (loadings**2).sum(axis=1), 1e-3 * variances))
        else:
            start, spread = DenseCovariance.of(np.eye(n_samples), variances), np.diag(spread)
        self.single = Fitting(np.zeros(n_genes, dtype=int), completed, np.ones(n_genes), spread, start, 0.0)
        for _ in range(plan.rounds - 2):
            self.sums = self._round(self.single)

    def _round(self, fitting: Fitting) -> Floats:
        fitting.maximize()
        return fitting.expect(self.genes)

    def completed(self) -> Floats:
        completed = self.genes.values.copy()
        completed[self.genes.gaps.rows, self.genes.gaps.columns] = self.sums[MEAN]
        return completed

    def split(self, labels: Ints, strength: float) -> Fitting:
        """A mixture that starts from these clusters."""
        single = self.single
        overall = single.mixture.covariances[0]
        return Fitting(labels, self.completed(), single.seen[0].precision, single.spreads[0], overall, strength)

    def fit_detection(self, values: Floats, real: Bools, plan: Plan, generator: np.random.Generator) -> Detection:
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
            self.sums = self._round(fitting)
            gaps = self.sums[BLIND_MEAN, real], self.sums[BLIND_VARIANCE, real]
            detection = detection.refitted(observed.with_gaps(columns, *gaps))
        self.genes = replace(self.genes, curves=detection.curves)
        return detection


def _additive_fill(values: Floats) -> Floats:
    """Gaps as the sample's mean plus the gene's mean departure, in units of each sample's spread."""
    observed = ~np.isnan(values)
    counts = np.maximum(observed.sum(axis=0), 1)
    centers = np.nansum(values, axis=0) / counts
    spreads = np.sqrt(np.nansum((values - centers) ** 2, axis=0) / counts + LEAST_VARIANCE)
    levels = np.nanmean((values - centers) / spreads, axis=1, keepdims=True)
    return np.where(observed, values, centers + levels * spreads)


def _fit_mixture(pilot: _Pilot, points: Floats, plan: Plan, generator: np.random.Generator) -> Mixture:
    fitting = pilot.split(partition(points, plan.components, generator), plan.strength if plan.components > 1 else 0)
    fitting.maximize()
    for _ in range(plan.rounds - 1):
        fitting.expect(pilot.genes)
        fitting.maximize()
    return fitting.mixture


def _unmeasured(completed: Floats, detection: Detection | None) -> tuple[Floats, Floats]:
    mean, variance = completed.mean(axis=0), completed.var(axis=0) + LEAST_VARIANCE
    if detection is None:
        return mean, variance
    curves = detection.curves
    curves[:, 0] = 1e-7
    return given_lost(curves, np.arange(mean.size), mean, variance)[1:]


def _calibration(mixtures: list[Mixture], genes: Genes, probes: Bools, truth: Floats, n_jobs: int | None) -> float:
    """The factor on the standard errors under which 95% intervals hold 95% of the probes."""
    if not truth.size:
        return 1.0
    places = np.flatnonzero(probes.any(axis=1))
    probed = Genes.of(genes.values[places])
    is_probe = probes[places][probed.gaps.rows, probed.gaps.columns]
    probed = replace(probed, lost=~is_probe & genes.lost.any(), curves=genes.curves)
    sums = thread_map(lambda mixture: mixture.sums(probed, places, mixture.shares(probed, places)), mixtures, n_jobs)
    mean, variance = (moment[is_probe] for moment in _moments(sums))
    factor = np.quantile(np.abs(truth - mean) / np.sqrt(variance), 0.95) / 1.96
    return float(np.clip(factor, 0.25, 4) ** (truth.size / (truth.size + _PRIOR_PROBES)))

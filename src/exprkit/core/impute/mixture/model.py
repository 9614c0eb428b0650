"""Fitting the whole model to genes in memory, and filling any genes from it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mixture.absence import Absence
from exprkit.core.impute.mixture.detection import Detection, gaps_lie_low, given_lost, given_seen
from exprkit.core.impute.mixture.em import Mixture
from exprkit.core.impute.mixture.genes import (
    LEAST_VARIANCE,
    MEAN,
    SQUARE,
    Genes,
)
from exprkit.core.impute.mixture.partition import coordinates, partition
from exprkit.core.impute.mixture.pilot import Pilot
from exprkit.core.impute.mixture.plan import Plan
from exprkit.core.parallel import thread_map

#: Observed cells are kept out until the last round, to calibrate the standard errors: this share, up to this many.
_PROBE_SHARE, _MOST_PROBES = 0.04, 5000
#: The number of probes that count as much as the model's own standard errors.
_PRIOR_PROBES = 600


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
    absence: Absence | None
    #: What the mixtures' standard errors must be multiplied by.
    calibration: float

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
            off = self.absence.chances(values, genes.gaps, mean, variance)
            drop = np.maximum(mean - self.absence.low_values[genes.gaps.columns], 0)
            draws -= drop * (generator.random((n_draws, len(values)))[:, genes.gaps.rows] < off)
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
    pilot = Pilot(genes, plan, generator)
    detection = None
    if may_censor and gaps_lie_low(values, genes.gaps.columns[real], pilot.sums[MEAN, real]):
        first_plan, plan = plan, Plan.of(shape, genes.gaps.counts, censored=True)
        pilot = pilot if plan.rank == first_plan.rank else Pilot(genes, plan, generator)
        detection = pilot.fit_detection(values, real, plan, generator)
    whole = Genes.of(values, detection and detection.curves)

    fit_one = partial(_fit_mixture, pilot, coordinates(pilot.completed(), generator), plan, whole)
    fitted = thread_map(fit_one, generator.spawn(plan.mixtures), n_jobs, label="Fitting mixtures")
    mean, variance = _moments([sums for _, sums in fitted])
    expected = mean[~real], variance[~real]
    if detection is not None:
        expected = given_seen(detection.curves, genes.gaps.columns[~real], *expected)
    calibration = _calibration(values[probes], *expected)
    absence = None
    if may_censor and intensities and np.nanmean(values, axis=1).var() > 0.5 * np.nanvar(values):
        absence = Absence.of(values, detection and detection.curves, mean[real], variance[real])
    mixtures = [mixture for mixture, _ in fitted]
    return Model(plan, mixtures, detection, _unmeasured(pilot.completed(), detection), absence, calibration)


def _choose_probes(values: Floats, generator: np.random.Generator) -> Bools:
    """Random observed cells, more of them in genes with many gaps, but never the last of a gene."""
    observed = ~np.isnan(values)
    counts = observed.sum(axis=1, keepdims=True)
    weights = (values.shape[1] - counts + 2 + 0.02 * values.shape[1]) / (counts + 2)
    wanted = min(_PROBE_SHARE * counts.sum(), _MOST_PROBES)
    probes = observed & (generator.random(values.shape) < np.minimum(wanted * weights / (weights * counts).sum(), 0.1))
    probes[(probes == observed).all(axis=1)] = False
    return probes


def _fit_mixture(
    pilot: Pilot, points: Floats, plan: Plan, whole: Genes, generator: np.random.Generator
) -> tuple[Mixture, Floats]:
    """A mixture, and the moments of the gaps and probes before its last round, which sees the probes too."""
    fitting = pilot.split(partition(points, plan.components, generator), plan.strength if plan.components > 1 else 0)
    for _ in range(plan.rounds - 2):
        sums = fitting.advance(pilot.genes)
    fitting.advance(whole)
    fitting.maximize()
    return fitting.mixture, sums


def _unmeasured(completed: Floats, detection: Detection | None) -> tuple[Floats, Floats]:
    mean, variance = completed.mean(axis=0), completed.var(axis=0) + LEAST_VARIANCE
    if detection is None:
        return mean, variance
    curves = detection.curves
    curves[:, 0] = 1e-7
    return given_lost(curves, np.arange(mean.size), mean, variance)[1:]


def _calibration(truth: Floats, mean: Floats, variance: Floats) -> float:
    """The factor on the standard errors under which 95% intervals hold 95% of the probes."""
    if not truth.size:
        return 1.0
    factor = np.quantile(np.abs(truth - mean) / np.sqrt(variance), 0.95) / 1.96
    return float(np.clip(factor, 0.25, 4) ** (truth.size / (truth.size + _PRIOR_PROBES)))

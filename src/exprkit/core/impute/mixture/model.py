"""Fitting the whole model to genes in memory, and filling any genes from it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mixture.absence import Absence
from exprkit.core.impute.mixture.calibration import Calibration, choose_probes
from exprkit.core.impute.mixture.detection import gaps_lie_low
from exprkit.core.impute.mixture.em import Mixture
from exprkit.core.impute.mixture.genes import LEAST_VARIANCE, MEAN, SQUARE, Genes
from exprkit.core.impute.mixture.partition import coordinates, partition
from exprkit.core.impute.mixture.pilot import Pilot
from exprkit.core.impute.mixture.plan import Plan
from exprkit.core.parallel import thread_map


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
    #: Samples x (floor, ceiling, limit, width), or None if gaps are random.
    curves: Floats | None
    #: The fills of a gene that has no value: per sample, a mean and a variance.
    unmeasured: tuple[Floats, Floats]
    absence: Absence | None
    calibration: Calibration

    def fill(self, values: Floats, places: Ints, n_draws: int, generator: np.random.Generator) -> Fills:
        """Fill genes that each have a value. ``places`` holds their positions among the genes of the fit, or -1."""
        genes = Genes.of(values, self.curves)
        shares = [mixture.shares(genes, places) for mixture in self.mixtures]
        mean, variance = _moments([m.sums(genes, places, s) for m, s in zip(self.mixtures, shares, strict=True)])
        factors = self.calibration.factors(genes.gaps.columns, mean, variance)
        draws = np.empty((n_draws, mean.size))
        for number, draw in enumerate(draws):
            turn = number % len(self.mixtures)
            draw[:] = mean + factors * (self.mixtures[turn].draw(genes, places, shares[turn], generator) - mean)
        variance *= factors**2
        if self.absence is not None and self.curves is not None:
            lift = np.maximum(self.absence.deepest(values, genes.gaps) - mean, 0)
            draws += lift + lift * generator.standard_normal((n_draws, len(values)))[:, genes.gaps.rows]
            mean, variance = mean + lift, variance + lift**2
        if self.absence is not None:
            off = self.absence.chances(values, genes.gaps, mean)
            drop = np.maximum(mean - self.absence.low_values[genes.gaps.columns], 0)
            draws -= drop * (generator.random((n_draws, len(values)))[:, genes.gaps.rows] < off)
            # How far down the value of a gene that is off lies is itself uncertain, by half the drop.
            mean, variance = mean - off * drop, variance + off * (1 - off + 0.5**2) * drop**2
        return Fills(mean, variance, draws)


def _moments(sums: list[Floats]) -> tuple[Floats, Floats]:
    average = np.mean(sums, axis=0)
    return average[MEAN], np.maximum(average[SQUARE] - average[MEAN] ** 2, LEAST_VARIANCE)


def fit_model(
    values: Floats, shape: tuple[int, ...], intensities: bool, may_censor: bool, generator: np.random.Generator,
    n_jobs: int | None,
) -> Model:  # fmt: skip
    """Fit to genes that each have a value, taken from a matrix of this shape."""
    probes = choose_probes(values, generator)
    genes = Genes.of(np.where(probes, np.nan, values))
    real = ~probes[genes.gaps.rows, genes.gaps.columns]
    plan = Plan.of(shape, genes.gaps.counts, censored=False)
    pilot = Pilot(genes, plan, generator)
    curves = None
    if may_censor and gaps_lie_low(values, genes.gaps.columns[real], pilot.sums[MEAN, real]):
        first_plan, plan = plan, Plan.of(shape, genes.gaps.counts, censored=True)
        pilot = pilot if plan.rank == first_plan.rank else Pilot(genes, plan, generator)
        curves = pilot.fit_curves(values, real, plan, generator)
    whole = Genes.of(values, curves)

    fit_one = partial(_fit_mixture, pilot, coordinates(pilot.completed(), generator), plan, whole)
    fitted = thread_map(fit_one, generator.spawn(plan.mixtures), n_jobs, label="Fitting mixtures")
    mean, variance = _moments([sums for _, sums in fitted])
    calibration = Calibration.of(values, probes, mean[~real], variance[~real], curves)
    absence = None
    if may_censor and intensities and shape[1] > 3 and np.nanmean(values, axis=1).var() > 0.5 * np.nanvar(values):
        absence = Absence.of(values, curves, mean[real])
    mixtures = [mixture for mixture, _ in fitted]
    return Model(plan, mixtures, curves, _unmeasured(mixtures[0], shape[1], curves), absence, calibration)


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


def _unmeasured(mixture: Mixture, n_samples: int, curves: Floats | None) -> tuple[Floats, Floats]:
    gene, place = Genes.of(np.full((1, n_samples), np.nan), curves), np.array([-1])
    return _moments([mixture.sums(gene, place, mixture.shares(gene, place))])

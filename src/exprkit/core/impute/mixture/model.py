"""Fitting the whole model to genes in memory, and filling any genes from it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import row_blocks
from exprkit.core.impute.mixture.absence import Absence
from exprkit.core.impute.mixture.adjacent import from_adjacent
from exprkit.core.impute.mixture.calibration import Calibration, choose_probes
from exprkit.core.impute.mixture.detection import gaps_fill_batches, gaps_lie_low, given_lost
from exprkit.core.impute.mixture.em import Mixture
from exprkit.core.impute.mixture.genes import BLIND_MEAN, BLIND_VARIANCE, LEAST_VARIANCE, MEAN, SQUARE, Genes
from exprkit.core.impute.mixture.partition import coordinates, partition
from exprkit.core.impute.mixture.pilot import Pilot
from exprkit.core.impute.mixture.plan import Plan
from exprkit.core.impute.mixture.twins import from_twins
from exprkit.core.parallel import thread_map

#: Genes are seen at most this many cells at a time, which stay in the processor's cache.
_CHUNK_CELLS = 2**18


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
    #: All genes as one component.
    single: Mixture
    #: Samples x (floor, ceiling, limit, width), or None if gaps are random.
    curves: Floats | None
    #: Whether gaps favour weak genes, yet count as random because they are whole batches.
    in_batches: bool
    #: The fills of a gene that has no value: per sample, a mean and a variance.
    unmeasured: tuple[Floats, Floats]
    absence: Absence | None
    calibration: Calibration

    def _see(self, n_draws: int, chunk: tuple[Floats, Ints, np.random.Generator]) -> tuple[Floats, Floats]:
        """The sums of each gap, averaged over the mixtures, and the deviations of its draws from its mean."""
        values, places, generator = chunk
        genes = Genes.of(values, self.curves)
        shares = [mixture.shares(genes, places) for mixture in self.mixtures]
        sums = np.mean([m.sums(genes, places, s) for m, s in zip(self.mixtures, shares, strict=True)], axis=0)
        deviations = np.empty((n_draws, sums.shape[1]))
        for number, deviation in enumerate(deviations):
            turn = number % len(self.mixtures)
            deviation[:] = self.mixtures[turn].draw(genes, places, shares[turn], generator) - sums[MEAN]
        return sums, deviations

    def _from_relatives(self, genes: Genes, sums: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
        """How far twins and adjacent rows move each gap's mean, and the share of its variance that they leave."""
        completed = genes.completed(sums[MEAN])
        mean, variance = _moments(sums) if self.curves is None else (sums[BLIND_MEAN], sums[BLIND_VARIANCE])
        variance = variance * self.calibration.overall**2
        surprises = self.single.covariances.surprises(completed - self.single.centers[0])
        surprise, left_by_rows = from_adjacent(completed, surprises, genes.gaps)
        shift, left = from_twins(genes, completed, mean, variance, n_jobs)
        shift += left * np.sqrt(variance) * surprise
        if self.curves is not None:
            # Relatives speak of the value as if it had not been lost. The limit holds back part of what they say.
            before, after = (given_lost(self.curves, genes.gaps.columns, m, variance)[1] for m in (mean, mean + shift))
            shift = np.clip(after - before, -np.abs(shift), np.abs(shift))
        return shift, left * left_by_rows

    def fill(
        self, values: Floats, places: Ints, n_draws: int, generator: np.random.Generator, n_jobs: int | None
    ) -> Fills:
        """Fill a run of genes that each have a value. ``places`` holds their positions in the fit, or -1."""
        genes = Genes.of(values)
        gappy, width = np.flatnonzero(genes.gaps.counts), values.shape[1]
        cells = int(np.clip(gappy.size * width // 4 + width, 2**13, _CHUNK_CELLS))
        chunks = [gappy[chunk] for chunk in row_blocks((gappy.size, width), cells)]
        work = [(values[rows], places[rows], generator.spawn(1)[0]) for rows in chunks]
        parts = thread_map(partial(self._see, n_draws), work, n_jobs)
        sums, deviations = (np.concatenate(field, axis=-1) for field in zip(*parts, strict=True))
        mean, variance = _moments(sums)
        shift, left = self._from_relatives(genes, sums, n_jobs)
        factors = self.calibration.factors(genes.gaps.columns, mean, variance, left)
        mean, variance = mean + shift, variance * factors**2
        draws = mean + factors * deviations
        fills = Fills(mean, variance, draws)
        return fills if self.absence is None else self._with_absence(self.absence, genes, fills, generator)

    def _with_absence(self, absence: Absence, genes: Genes, fills: Fills, generator: np.random.Generator) -> Fills:
        """Lift the fills that lie deeper than the data can tell, and lower those of genes that are off."""
        mean, variance, draws, gaps = fills.mean, fills.variance, fills.draws, genes.gaps
        least, shape = absence.least(genes.values, gaps), (len(draws), len(genes.values))
        if self.curves is not None:
            lift = np.maximum(absence.deepest(gaps, least) - mean, 0)
            draws += lift + lift * generator.standard_normal(shape)[:, gaps.rows]
            mean, variance = mean + lift, variance + lift**2
        off = absence.chances(genes.values, gaps, np.maximum(mean, least))
        drop = np.maximum(mean - absence.low_values[gaps.columns], 0)
        draws -= drop * (generator.random(shape)[:, gaps.rows] < off)
        # How far down the value of a gene that is off lies is itself uncertain, by half the drop.
        return Fills(mean - off * drop, variance + off * (1 - off + 0.5**2) * drop**2, draws)


def _moments(sums: Floats) -> tuple[Floats, Floats]:
    return sums[MEAN], np.maximum(sums[SQUARE] - sums[MEAN] ** 2, LEAST_VARIANCE)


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
    lie_low = may_censor and gaps_lie_low(values, genes.gaps.columns[real], pilot.sums[MEAN, real])
    in_batches = lie_low and gaps_fill_batches(np.isnan(values))
    if lie_low and not in_batches:
        first_plan, plan = plan, Plan.of(shape, genes.gaps.counts, censored=True)
        pilot = pilot if plan.rank == first_plan.rank else Pilot(genes, plan, generator)
        curves = pilot.fit_curves(values, real, plan, generator)
    whole = Genes.of(values, curves)

    fit_one = partial(_fit_mixture, pilot, coordinates(pilot.completed(), generator), plan, whole)
    fitted = thread_map(fit_one, generator.spawn(plan.mixtures), n_jobs, label="Fitting mixtures")
    mean, variance = _moments(np.mean([sums for _, sums in fitted], axis=0))
    calibration = Calibration.of(values, probes, mean[~real], variance[~real], variance[real], curves)
    absence = None
    if may_censor and intensities and shape[1] > 3 and np.nanmean(values, axis=1).var() > 0.5 * np.nanvar(values):
        absence = Absence.of(values, curves, mean[real])
    mixtures = [mixture for mixture, _ in fitted]
    unmeasured = _unmeasured(mixtures[0], shape[1], curves)
    return Model(plan, mixtures, pilot.single.mixture, curves, in_batches, unmeasured, absence, calibration)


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
    return _moments(mixture.sums(gene, place, mixture.shares(gene, place)))

"""The whole model, and the stages by which it fills genes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import row_blocks
from exprkit.core.impute.mixture.absence import Absence
from exprkit.core.impute.mixture.adjacent import from_adjacent
from exprkit.core.impute.mixture.calibration import Calibration
from exprkit.core.impute.mixture.causes import Causes
from exprkit.core.impute.mixture.em import Mixture
from exprkit.core.impute.mixture.genes import BLIND_MEAN, BLIND_VARIANCE, MEAN, Fills, Genes, moments
from exprkit.core.impute.mixture.loss import given_lost
from exprkit.core.impute.mixture.plan import Plan
from exprkit.core.impute.mixture.twins import from_twins
from exprkit.core.parallel import thread_map

#: Genes are shared among threads in about this many chunks.
_CHUNKS = 4
#: The fewest and the most cells of a chunk.
_CHUNK_CELLS = (2**13, 2**19)


@dataclass(frozen=True)
class Model:
    """Mixtures whose answers are averaged, and what was learnt of the gaps."""

    plan: Plan
    mixtures: list[Mixture]
    #: All genes as one component.
    single: Mixture
    causes: Causes
    absence: Absence | None
    calibration: Calibration
    #: The fills of a gene that has no value: per sample, a mean and a variance.
    unmeasured: tuple[Floats, Floats]

    def fill(
        self, values: Floats, places: Ints, n_draws: int, generator: np.random.Generator, n_jobs: int | None
    ) -> Fills:
        """Fill a run of genes that each have a value. ``places`` holds their positions in the fit, or -1."""
        genes = self.causes.explain(values)
        sums, deviations = self._from_mixtures(genes, places, n_draws, generator, n_jobs)
        shift, left = self._from_relatives(genes, sums, n_jobs)
        fills = self._calibrated(genes, sums, deviations, shift, left)
        if self.absence is not None:
            self.absence.apply(values, self.causes.single_gaps(values), fills, generator)
        return fills

    def fill_unmeasured(self, n_genes: int, n_draws: int, generator: np.random.Generator) -> Fills:
        """Fill so many genes that have no value."""
        mean, variance = (np.tile(moment, n_genes) for moment in self.unmeasured)
        return Fills(mean, variance, generator.normal(mean, np.sqrt(variance), (n_draws, mean.size)))

    def _from_mixtures(
        self, genes: Genes, places: Ints, n_draws: int, generator: np.random.Generator, n_jobs: int | None
    ) -> tuple[Floats, Floats]:
        """The sums of each gap, averaged over the mixtures, and the deviations of its draws from its mean."""
        gappy = np.flatnonzero(genes.gaps.counts)
        n_samples = genes.values.shape[1]
        cells = int(np.clip(gappy.size * n_samples // _CHUNKS + n_samples, *_CHUNK_CELLS))
        chunks = [gappy[chunk] for chunk in row_blocks((gappy.size, n_samples), cells)]
        work = [(genes.values[rows], places[rows], generator.spawn(1)[0]) for rows in chunks]
        sums, deviations = zip(*thread_map(partial(self._see, n_draws), work, n_jobs), strict=True)
        return np.hstack(sums), np.hstack(deviations)

    def _see(self, n_draws: int, chunk: tuple[Floats, Ints, np.random.Generator]) -> tuple[Floats, Floats]:
        """`_from_mixtures` for one chunk. The mixtures take turns at drawing."""
        values, places, generator = chunk
        genes = self.causes.explain(values)
        shares = [mixture.shares(genes, places) for mixture in self.mixtures]
        each = [mixture.sums(genes, places, own) for mixture, own in zip(self.mixtures, shares, strict=True)]
        sums = np.mean(each, axis=0)
        deviations = np.empty((n_draws, sums.shape[1]))
        for number, deviation in enumerate(deviations):
            turn = number % len(self.mixtures)
            deviation[:] = self.mixtures[turn].draw(genes, places, shares[turn], generator) - sums[MEAN]
        return sums, deviations

    def _from_relatives(self, genes: Genes, sums: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
        """How far twins and adjacent rows move each gap's mean, and the share of its variance that they leave."""
        completed = genes.completed(sums[MEAN])
        # Relatives speak of a value as if it had not been lost.
        mean, variance = np.where(genes.lost, sums[[BLIND_MEAN, BLIND_VARIANCE]], moments(sums))
        variance *= self.calibration.overall**2
        surprises = self.single.covariances.surprises(completed - self.single.centers[0])
        surprise, left_by_rows = from_adjacent(completed, surprises, genes.gaps)
        shift, left_by_twins = from_twins(genes, completed, mean, variance, n_jobs)
        shift += left_by_twins * np.sqrt(variance) * surprise
        if genes.lost.any():
            # The limit holds back part of what they say.
            _, before, _ = given_lost(genes.curves, mean, variance)
            _, after, _ = given_lost(genes.curves, mean + shift, variance)
            shift = np.clip(after - before, -np.abs(shift), np.abs(shift))
        return shift, left_by_twins * left_by_rows

    def _calibrated(self, genes: Genes, sums: Floats, deviations: Floats, shift: Floats, left: Floats) -> Fills:
        """The fills after the relatives' shift, with their spread as the probes and the relatives correct it."""
        mean, variance = moments(sums)
        factors = self.calibration.factors(genes, mean, variance, left)
        return Fills(mean + shift, variance * factors**2, mean + shift + factors * deviations)

"""Components whose covariance is a few factors plus noise, for many samples."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.conditional import correlate, invert
from exprkit.core.impute.mixture.detection import absorb, mirror, tilt, without
from exprkit.core.impute.mixture.genes import (
    BLIND_MEAN,
    BLIND_VARIANCE,
    FREEDOM,
    LEAST_NOISE,
    LEAST_VARIANCE,
    MEAN,
    SQUARE,
    Conditioned,
    Genes,
    Members,
    Query,
    left_out,
)
from exprkit.core.jit import fast_kernel, inlined

#: The part of the size that chance gives a factor which is taken off it. Real data have many weak factors.
_CAUTION = 0.8
#: A sample's noise, as a share of its variance, is at least this part of the median sample's.
_LEAST_NOISE_PART = 0.1


@dataclass(frozen=True)
class LowRankCovariances:
    """Per component, ``loadings @ loadings.T + diag(noise)``."""

    loadings: Floats
    noise: Floats

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]

    def __getitem__(self, components: Ints, /) -> Self:
        return type(self)(self.loadings[components], self.noise[components])

    @cached_property
    def _factor_precisions(self) -> tuple[Floats, Floats]:
        """The loadings over the noise, and the precision of a complete gene's factors."""
        weighted = self.loadings / self.noise[..., None]
        return weighted, np.eye(self.rank) + self.loadings.mT @ weighted

    def condition(self, genes: Genes, centers: Floats, query: Query) -> Conditioned:
        seen, (weighted, complete) = Conditioned.blank(genes, self.noise.shape), self._factor_precisions
        for k, center in enumerate(centers):
            for rows, residuals in genes.observed_residuals(query.asked[k], center):
                _condition(
                    rows, residuals, residuals @ weighted[k], complete[k], self.loadings[k], self.noise[k], center,
                    genes.gaps.starts, genes.gaps.columns, genes.most_gaps, genes.lost, genes.curves,
                    query.shares[k], query.own[k], query.sums, query.noise, query.factor_noise,
                    seen.log_density[k], seen.precision[k], seen.expected[k], seen.spread[k],
                )  # fmt: skip
        return seen

    def surprises(self, residuals: Floats) -> Floats:
        noise, weighted, complete = (each[0] for each in (self.noise, *self._factor_precisions))
        back = np.linalg.solve(complete, weighted.T)
        precisions = np.maximum(1 / noise - np.einsum("ij,ji->i", weighted, back), 1e-12 / noise)
        return (residuals / noise - residuals @ weighted @ back) / np.sqrt(precisions)

    def pooled(self, members: Members) -> tuple[Floats, Self]:
        return self.components(members, self, 0.0)

    def components(self, members: Members, before: Self, strength: float) -> tuple[Floats, Self]:
        centers, loadings, noise = (np.empty(each.shape) for each in (before.noise, before.loadings, before.noise))
        for k in range(len(centers)):
            centers[k], residuals = members.genes.weighted_residuals(members.weights[k], members.expected[k])
            loadings[k], noise[k] = self._step(
                before.loadings[k], before.noise[k], residuals, members.spread[k], members.counts[k], strength
            )
        return centers, type(self)(loadings, noise)

    def _step(
        self, loadings: Floats, noise: Floats, residuals: Floats, spread: Floats, count: float, strength: float
    ) -> tuple[Floats, Floats]:
        """One step of subspace iteration on a scatter, which is never formed, in units of each sample's noise.

        The scatter is ``residuals.T @ residuals + diag(spread)``, plus ``strength`` genes of this, the shared shape.
        """
        shared, count = self.loadings[0], count + strength
        prior = strength * float(np.mean(noise / self.noise[0]))
        diagonal = spread + prior * self.noise[0]
        variances = np.einsum("ij,ij->j", residuals, residuals) + diagonal + prior * (shared**2).sum(axis=1)
        variances = variances / count + LEAST_VARIANCE

        unit = np.sqrt(noise)[:, None]
        basis = np.linalg.qr(loadings / unit)[0] / unit
        image = residuals.T @ (residuals @ basis) + prior * shared @ (shared.T @ basis)
        image = image / count + (diagonal / count + LEAST_NOISE * variances)[:, None] * basis
        inner, rotation = np.linalg.eigh(basis.T @ image)
        loadings = image @ rotation / np.sqrt(np.maximum(inner, 1e-12 * inner[-1]))
        sizes, rotation = np.linalg.eigh((loadings / unit).T @ (loadings / unit))

        # Noise alone gives factors up to the edge of Marchenko and Pastur, so only the excess is kept.
        by_chance = (1 + _CAUTION * np.sqrt(len(variances) / count)) ** 2
        loadings = loadings @ rotation * np.sqrt(np.maximum(1 - by_chance / np.maximum(sizes, 1), 1e-4))
        noise = np.maximum(variances - (loadings**2).sum(axis=1), LEAST_NOISE * variances)
        # A sample that the factors fit all too well would rule them.
        return loadings, np.maximum(noise, _LEAST_NOISE_PART * np.median(noise / variances) * variances)


@inlined
def _signal(loading: Floats, factors: Floats, covariance: Floats, link: Floats) -> tuple[float, float]:
    """The mean and variance of a sample's part of the factors; ``link`` receives its covariance with each."""
    mean, variance = 0.0, 0.0
    for a in range(len(factors)):
        total = 0.0
        for b in range(len(factors)):
            total += covariance[a, b] * loading[b]
        link[a] = total
        mean += loading[a] * factors[a]
        variance += loading[a] * total
    return mean, variance


@fast_kernel
def _condition(
    rows: Ints, residuals: Floats, projected: Floats, complete: Floats, loadings: Floats, noise_variance: Floats,
    center: Floats, starts: Ints, gap_columns: Ints, most_gaps: int, lost: Bools, curves: Floats,
    shares: Floats, own: Floats, sums: Floats, noise: Floats | None, factor_noise: Floats | None,
    log_density: Floats, gene_precision: Floats, expected: Floats, spread: Floats,
) -> None:  # fmt: skip
    n_rows, n_samples = residuals.shape
    rank = len(complete)
    block, factors, spare = np.empty((rank, rank)), np.empty(rank), np.empty(rank)
    gathered, log_noise, noise_precision = np.empty((most_gaps, rank)), np.empty(n_samples), np.empty(n_samples)
    told, log_all_noise = np.empty((2, most_gaps)), 0.0
    for j in range(n_samples):
        log_noise[j], noise_precision[j] = math.log(noise_variance[j]), 1 / noise_variance[j]
        log_all_noise += log_noise[j]
    for row in range(n_rows):
        gene = rows[row]
        first, last = starts[gene], starts[gene + 1]
        size, observed = last - first, n_samples - (last - first)
        distance, log_determinant = 0.0, log_all_noise
        for j in range(n_samples):
            distance += residuals[row, j] * residuals[row, j] * noise_precision[j]
        for i in range(size):
            column = gap_columns[first + i]
            log_determinant -= log_noise[column]
            root = math.sqrt(noise_precision[column])
            for a in range(rank):
                gathered[i, a] = loadings[column, a] * root
        lacking = np.dot(gathered[:size].T, gathered[:size])
        for a in range(rank):
            for b in range(rank):
                block[a, b] = complete[a, b] - lacking[a, b]
        log_determinant += invert(block, rank, spare)
        factor_distance = 0.0
        for a in range(rank):
            total = 0.0
            for b in range(rank):
                total += block[a, b] * projected[row, b]
            factors[a] = total
            factor_distance += total * total
            distance -= total * projected[row, a]

        distance, density = left_out(distance, own[gene] * factor_distance, observed)
        log_density[gene] = density - 0.5 * log_determinant
        gene_precision[gene] = (FREEDOM + observed) / (FREEDOM + distance)
        inflation, share = (FREEDOM + distance) / (FREEDOM + observed - 2), shares[gene]
        for a in range(rank):
            for b in range(rank):
                block[a, b] *= inflation

        # Each loss in turn tells on the factors, as a normal factor on its gap's signal would.
        for i in range(size):
            column, precision, pull = gap_columns[first + i], 0.0, 0.0
            if lost[first + i]:
                signal, uncertain = _signal(loadings[column], factors, block, spare)
                variance = uncertain + inflation * noise_variance[column]
                chance, slope, bend = tilt(curves, first + i, center[column] + signal, variance)
                log_density[gene] += math.log(chance)
                absorb(block, factors, rank, spare, slope, bend)
                mirror(block, rank)
                precision = bend / (1 - uncertain * bend)
                pull = slope + precision * (signal + uncertain * slope)
            told[0, i], told[1, i] = precision, pull
        if share == 0:
            continue

        links = np.dot(gathered[:size], block)
        if factor_noise is not None:
            correlate(block, rank, factor_noise[gene])
        for i in range(size):
            gap, column = first + i, gap_columns[first + i]
            signal, uncertain, own_noise = 0.0, 0.0, inflation * noise_variance[column]
            for a in range(rank):
                signal += loadings[column, a] * factors[a]
                uncertain += links[i, a] * gathered[i, a]
            uncertain *= noise_variance[column]
            signal, blind = without(signal, uncertain, told[0, i], told[1, i])
            mean, variance = center[column] + signal, blind + own_noise
            if lost[gap]:
                sums[BLIND_MEAN, gap] += share * mean
                sums[BLIND_VARIANCE, gap] += share * variance
                _, slope, bend = tilt(curves, gap, mean, variance)
                mean, variance = mean + variance * slope, variance * (1 - variance * bend)
            expected[gap] = mean
            sums[MEAN, gap] += share * mean
            sums[SQUARE, gap] += share * (mean * mean + variance)
            spread[column] += share * variance / inflation
            if noise is not None and factor_noise is not None:
                noise[gap] *= math.sqrt(own_noise)
                for a in range(rank):
                    noise[gap] += loadings[column, a] * factor_noise[gene, a]
                noise[gap] *= math.sqrt(variance / (uncertain + own_noise))

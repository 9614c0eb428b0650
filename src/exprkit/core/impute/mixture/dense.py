"""Components with a full covariance matrix."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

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
    TOKEN_SHARE,
    Conditioned,
    Genes,
    Members,
    Query,
    left_out,
)
from exprkit.core.jit import fast_kernel

#: The ridge, in units of the noise variance times samples per gene.
_RIDGE = 4.0
#: The share of all genes' covariance in the shape that components are shrunk to. The rest is their own average.
_OVERALL_SHARE = 0.1


@dataclass(frozen=True)
class DenseCovariances:
    """Per component, a covariance matrix, its inverse, and the ridge that it holds."""

    matrices: Floats
    precisions: Floats
    log_determinants: Floats
    ridges: Floats
    rank = 0

    @classmethod
    def of(cls, matrices: Floats, ridges: Floats) -> Self:
        matrices = matrices.copy()
        diagonals = np.einsum("kii->ki", matrices)
        diagonals += ridges + LEAST_NOISE * diagonals + LEAST_VARIANCE
        factors = np.linalg.cholesky(matrices)
        inverses = np.array([lapack.dtrtri(factor.T, lower=False)[0] for factor in factors])
        return cls(matrices, inverses @ inverses.mT, 2 * np.log(np.einsum("kii->ki", factors)).sum(axis=1), ridges)

    def __getitem__(self, components: Ints, /) -> Self:
        return type(self)(*(field[components] for field in vars(self).values()))

    def condition(self, genes: Genes, centers: Floats, query: Query) -> Conditioned:
        seen = Conditioned.blank(genes, self.matrices.shape)
        block, work = np.empty((genes.most_gaps, genes.most_gaps)), np.empty((4, genes.most_gaps))
        for k, (center, precision) in enumerate(zip(centers, self.precisions, strict=True)):
            for rows, residuals in genes.observed_residuals(query.asked[k], center):
                _condition(
                    rows, residuals, residuals @ precision, center, precision, self.log_determinants[k],
                    genes.gaps.starts, genes.gaps.columns, genes.lost, genes.curves,
                    query.shares[k], query.own[k], query.sums, query.noise,
                    seen.log_density[k], seen.precision[k], seen.expected[k], seen.spread[k],
                    block, work[0], work[1], work[2:],
                )  # fmt: skip
        return seen

    def surprises(self, residuals: Floats) -> Floats:
        return residuals @ self.precisions[0] / np.sqrt(self.precisions[0].diagonal())

    def pooled(self, members: Members) -> tuple[Floats, Self]:
        centers, scatters = _scatters(members)
        count, size = members.counts[0], centers.shape[1]
        matrix = (scatters[0] + members.spread[0]) / count
        variances = matrix.diagonal() + LEAST_VARIANCE
        eigenvalues = np.linalg.eigvalsh(matrix / np.sqrt(np.outer(variances, variances)))
        noise = max(eigenvalues[: size - min(size // 2, int(count) // 4)].mean(), 0.0)
        return centers, self.of(matrix[None], _RIDGE * noise * size / max(count, size) * variances[None])

    def components(self, members: Members, before: Self, strength: float) -> tuple[Floats, Self]:
        centers, scatters = _scatters(members)
        scatters += members.spread
        counts, flat = members.counts, scatters.reshape(len(scatters), -1)

        def sizes(shape: Self) -> Floats:
            return (flat @ shape.precisions.ravel() / centers.shape[1] + 2) / (counts + 2)

        within = (1 / sizes(self) @ flat).reshape(self.matrices.shape) / counts.sum()
        shared = self.of((1 - _OVERALL_SHARE) * within + _OVERALL_SHARE * self.matrices, self.ridges)
        size = sizes(shared)[:, None]
        scatters += strength * size[..., None] * shared.matrices
        return centers, self.of(scatters / (counts + strength)[:, None, None], self.ridges * size)


def _scatters(members: Members) -> tuple[Floats, Floats]:
    """Per component, the weighted mean of the completed genes, and their scatter around it."""
    count, size = len(members.weights), members.genes.values.shape[1]
    centers, scatters = np.empty((count, size)), np.empty((count, size, size))
    for k in range(count):
        centers[k], residuals = members.genes.weighted_residuals(members.weights[k], members.expected[k])
        np.matmul(residuals.T, residuals, out=scatters[k])
    return centers, scatters


@fast_kernel
def _absorb_losses(
    block: Floats, mean: Floats, first: int, size: int, lost: Bools, curves: Floats, factors: Floats, spare: Floats
) -> float:
    """Update the mean and covariance of a gene's gaps by the loss of each in turn; return the log chance of all.

    ``factors`` receives the normal factor that stood for each loss: its precision, and that times its mean.
    """
    log_chance = 0.0
    for i in range(size):
        if lost[first + i]:
            chance, slope, bend = tilt(curves, first + i, mean[i], block[i, i])
            log_chance += math.log(chance)
            factors[0, i] = bend / (1 - block[i, i] * bend)
            factors[1, i] = slope + factors[0, i] * (mean[i] + block[i, i] * slope)
            for j in range(size):
                spare[j] = block[max(i, j), min(i, j)]
            absorb(block, mean, size, spare, slope, bend)
    mirror(block, size)
    return log_chance


@fast_kernel
def _condition(
    rows: Ints, residuals: Floats, projected: Floats, center: Floats, precision: Floats, log_determinant: float,
    starts: Ints, columns: Ints, lost: Bools, curves: Floats,
    shares: Floats, own: Floats, sums: Floats, noise: Floats | None,
    log_density: Floats, gene_precision: Floats, expected: Floats, spread: Floats,
    block: Floats, mean: Floats, spare: Floats, factors: Floats,
) -> None:  # fmt: skip
    """See these rows under one component. The last four arrays are room to work in."""
    n_samples = len(center)
    for row in range(len(rows)):
        gene = rows[row]
        first, last = starts[gene], starts[gene + 1]
        size, observed = last - first, n_samples - (last - first)
        distance = 0.0
        for j in range(n_samples):
            distance += residuals[row, j] * projected[row, j]
        any_lost = False
        for i in range(size):
            any_lost |= lost[first + i]
            for j in range(i + 1):
                block[i, j] = precision[columns[first + i], columns[first + j]]
        log_determinant_of_gaps = invert(block, size, spare)
        for i in range(size):
            spare[i] = projected[row, columns[first + i]]
        for i in range(size):
            shift = 0.0
            for j in range(size):
                shift -= block[i, j] * spare[j]
            distance += shift * spare[i]
            mean[i] = center[columns[first + i]] + shift

        distance, density = left_out(distance, own[gene] * distance, observed)
        log_density[gene] = density - 0.5 * (log_determinant + log_determinant_of_gaps)
        gene_precision[gene] = (FREEDOM + observed) / (FREEDOM + distance)
        share, inflation = shares[gene], (FREEDOM + distance) / (FREEDOM + observed - 2)
        if share > TOKEN_SHARE or any_lost:
            for i in range(size):
                for j in range(size):
                    block[i, j] *= inflation
        if any_lost:
            log_density[gene] += _absorb_losses(block, mean, first, size, lost, curves, factors, spare)
        for i in range(size):
            expected[first + i] = mean[i]
        if share <= TOKEN_SHARE:
            continue

        weight = share / inflation
        for i in range(size):
            gap, variance = first + i, block[i, i]
            sums[MEAN, gap] += share * mean[i]
            sums[SQUARE, gap] += share * (mean[i] * mean[i] + variance)
            if lost[gap]:
                blind_mean, blind_variance = without(mean[i], variance, factors[0, i], factors[1, i])
                sums[BLIND_MEAN, gap] += share * blind_mean
                sums[BLIND_VARIANCE, gap] += share * blind_variance
            for j in range(size):
                spread[columns[gap], columns[first + j]] += weight * block[i, j]
        if noise is not None:
            correlate(block, size, noise[first:last])

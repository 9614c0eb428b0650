"""Components with a full covariance matrix."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.conditional import correlate, invert
from exprkit.core.impute.mixture.detection import absorb, tilt, without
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
    observed_residuals,
    weighted_residuals,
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
        _condition(
            *genes.arrays, genes.most_gaps, genes.lost, genes.curves, centers, self.precisions, self.log_determinants,
            query.asked, query.shares, query.own, query.sums, query.noise,
            seen.log_density, seen.precision, seen.expected, seen.spread,
        )  # fmt: skip
        return seen

    def surprises(self, residuals: Floats) -> Floats:
        return residuals @ self.precisions[0] / np.sqrt(self.precisions[0].diagonal())

    def pooled(self, members: Members) -> tuple[Floats, Self]:
        centers, scatters = _scatters(*members.genes.arrays, members.weights, members.expected)
        count, size = members.counts[0], centers.shape[1]
        matrix = (scatters[0] + members.spread[0]) / count
        variances = matrix.diagonal() + LEAST_VARIANCE
        eigenvalues = np.linalg.eigvalsh(matrix / np.sqrt(np.outer(variances, variances)))
        noise = max(eigenvalues[: size - min(size // 2, int(count) // 4)].mean(), 0.0)
        return centers, self.of(matrix[None], _RIDGE * noise * size / max(count, size) * variances[None])

    def components(self, members: Members, before: Self, strength: float) -> tuple[Floats, Self]:
        centers, scatters = _scatters(*members.genes.arrays, members.weights, members.expected)
        scatters += members.spread
        counts, flat = members.counts, scatters.reshape(len(scatters), -1)

        def sizes(shape: Self) -> Floats:
            return (flat @ shape.precisions.ravel() / centers.shape[1] + 2) / (counts + 2)

        within = (1 / sizes(self) @ flat).reshape(self.matrices.shape) / counts.sum()
        shared = self.of((1 - _OVERALL_SHARE) * within + _OVERALL_SHARE * self.matrices, self.ridges)
        size = sizes(shared)[:, None]
        scatters += strength * size[..., None] * shared.matrices
        return centers, self.of(scatters / (counts + strength)[:, None, None], self.ridges * size)


@fast_kernel
def _scatters(values: Floats, starts: Ints, columns: Ints, weights: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Per component, the weighted mean of the completed genes, and their scatter around it."""
    count, size = len(weights), values.shape[1]
    centers, scatters = np.empty((count, size)), np.empty((count, size, size))
    for k in range(count):
        residuals = weighted_residuals(values, starts, columns, weights[k], expected[k], centers[k])
        np.dot(residuals.T, residuals, scatters[k])
    return centers, scatters


@fast_kernel
def _absorb_losses(
    block: Floats, mean: Floats, columns: Ints, lost: Bools, curves: Floats, factors: Floats, spare: Floats
) -> float:
    """Update the mean and covariance of a gene's gaps by the loss of each in turn; return the log chance of all.

    ``factors`` receives the normal factor that stood for each loss: its precision, and that times its mean.
    """
    size, log_chance = len(columns), 0.0
    for i in range(size):
        if lost[i]:
            chance, slope, bend = tilt(curves[columns[i]], mean[i], block[i, i])
            log_chance += math.log(chance)
            factors[0, i] = bend / (1 - block[i, i] * bend)
            factors[1, i] = slope + factors[0, i] * (mean[i] + block[i, i] * slope)
            for j in range(size):
                spare[j] = block[i, j]
            absorb(block, mean, size, spare, slope, bend)
    return log_chance


@fast_kernel
def _condition(
    values: Floats, starts: Ints, gap_columns: Ints, most_gaps: int, lost: Bools, curves: Floats,
    centers: Floats, precisions: Floats, log_determinants: Floats,
    asked: Bools, shares: Floats, own: Floats, sums: Floats, noise: Floats,
    log_density: Floats, gene_precision: Floats, expected: Floats, spread: Floats,
) -> None:  # fmt: skip
    n_samples = values.shape[1]
    block, factors = np.empty((most_gaps, most_gaps)), np.empty((2, most_gaps))
    mean, spare = np.empty(most_gaps), np.empty(most_gaps)
    for k in range(len(centers)):
        rows, residuals = observed_residuals(values, starts, gap_columns, asked[k], centers[k])
        projected = np.dot(residuals, precisions[k])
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
                    block[i, j] = precisions[k, gap_columns[first + i], gap_columns[first + j]]
            log_determinant = invert(block, size, spare)
            for i in range(size):
                spare[i] = projected[row, gap_columns[first + i]]
            for i in range(size):
                shift = 0.0
                for j in range(size):
                    shift -= block[i, j] * spare[j]
                distance += shift * spare[i]
                mean[i] = centers[k, gap_columns[first + i]] + shift

            distance, density = left_out(distance, own[k, gene] * distance, observed)
            log_density[k, gene] = density - 0.5 * (log_determinant + log_determinants[k])
            gene_precision[k, gene] = (FREEDOM + observed) / (FREEDOM + distance)
            share, inflation = shares[k, gene], (FREEDOM + distance) / (FREEDOM + observed - 2)
            if share > TOKEN_SHARE or any_lost:
                for i in range(size):
                    for j in range(size):
                        block[i, j] *= inflation
            if any_lost:
                columns = gap_columns[first:last]
                log_density[k, gene] += _absorb_losses(block, mean, columns, lost[first:last], curves, factors, spare)
            for i in range(size):
                expected[k, first + i] = mean[i]
            if share <= TOKEN_SHARE:
                continue

            for i in range(size):
                gap, column, variance = first + i, gap_columns[first + i], block[i, i]
                sums[MEAN, gap] += share * mean[i]
                sums[SQUARE, gap] += share * (mean[i] * mean[i] + variance)
                if lost[gap]:
                    blind_mean, blind_variance = without(mean[i], variance, factors[0, i], factors[1, i])
                    sums[BLIND_MEAN, gap] += share * blind_mean
                    sums[BLIND_VARIANCE, gap] += share * blind_variance
                for j in range(size):
                    spread[k, column, gap_columns[first + j]] += share / inflation * block[i, j]
            if noise.size:
                correlate(block, size, noise[first:last])

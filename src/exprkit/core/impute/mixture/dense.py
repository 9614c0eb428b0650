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
    Conditioned,
    Genes,
    Query,
    Scatter,
    left_out,
)
from exprkit.core.jit import fast_kernel

#: The ridge, in units of the noise variance times samples per gene.
_RIDGE = 4.0
#: The share of all genes' covariance in the shape that components are shrunk to. The rest is their own average.
_OVERALL_SHARE = 0.1


@dataclass(frozen=True)
class DenseCovariance:
    """A covariance matrix, its inverse, and the ridge that it holds."""

    matrix: Floats
    precision: Floats
    log_determinant: float
    ridge: Floats
    rank = 0

    @classmethod
    def of(cls, matrix: Floats, ridge: Floats) -> Self:
        matrix = matrix + np.diag(ridge + LEAST_NOISE * matrix.diagonal() + LEAST_VARIANCE)
        factor = np.linalg.cholesky(matrix)
        inverse = lapack.dtrtri(factor.T, lower=False)[0]
        return cls(matrix, inverse @ inverse.T, 2 * float(np.log(factor.diagonal()).sum()), ridge)

    def condition(self, genes: Genes, center: Floats, query: Query) -> Conditioned:
        expected = np.zeros(genes.gaps.rows.size)
        residuals = genes.residuals(query.rows, center, expected)
        spread = np.zeros_like(self.matrix)
        log_density, precision = _condition(
            residuals, residuals @ self.precision, self.precision, center, expected, spread,
            genes.gaps.starts, genes.gaps.columns, genes.most_gaps, genes.lost, genes.curves,
            query.rows, query.shares, query.own, query.sums, query.noise,
        )  # fmt: skip
        return Conditioned(log_density - 0.5 * self.log_determinant, precision, expected, spread)

    def surprises(self, residuals: Floats) -> Floats:
        return residuals @ self.precision / np.sqrt(self.precision.diagonal())

    def pooled(self, scatter: Scatter) -> Self:
        matrix = _total(scatter) / scatter.count
        size = len(matrix)
        variances = matrix.diagonal() + LEAST_VARIANCE
        eigenvalues = np.linalg.eigvalsh(matrix / np.sqrt(np.outer(variances, variances)))
        noise = max(eigenvalues[: size - min(size // 2, int(scatter.count) // 4)].mean(), 0.0)
        return self.of(matrix, _RIDGE * noise * size / max(scatter.count, size) * variances)

    def components(self, scatters: list[Scatter], before: list[Self], strength: float) -> list[Self]:
        totals = [_total(scatter) for scatter in scatters]
        counts = np.array([scatter.count for scatter in scatters])

        def sizes(shape: "DenseCovariance") -> Floats:
            return (np.array([np.vdot(shape.precision, total) for total in totals]) / len(self.matrix) + 2) / (
                counts + 2
            )

        within = sum(total / size for total, size in zip(totals, sizes(self), strict=True)) / counts.sum()
        shared = self.of((1 - _OVERALL_SHARE) * within + _OVERALL_SHARE * self.matrix, self.ridge)
        return [
            self.of((total + strength * size * shared.matrix) / (count + strength), self.ridge * size)
            for total, size, count in zip(totals, sizes(shared), counts, strict=True)
        ]


def _total(scatter: Scatter) -> Floats:
    return scatter.residuals.T @ scatter.residuals + scatter.spread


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
    residuals: Floats, projected: Floats, precision: Floats, center: Floats, expected: Floats, spread: Floats,
    starts: Ints, gap_columns: Ints, most_gaps: int, lost: Bools, curves: Floats,
    rows: Ints, shares: Floats, own: Floats, sums: Floats, noise: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    n_rows, n_samples = residuals.shape
    log_density, gene_precision = np.empty(n_rows), np.empty(n_rows)
    block, factors = np.empty((most_gaps, most_gaps)), np.empty((2, most_gaps))
    mean, spare = np.empty(most_gaps), np.empty(most_gaps)
    for row in range(n_rows):
        first, last = starts[rows[row]], starts[rows[row] + 1]
        size, observed = last - first, n_samples - (last - first)
        distance = 0.0
        for j in range(n_samples):
            distance += residuals[row, j] * projected[row, j]
        any_lost = False
        for i in range(size):
            any_lost |= lost[first + i]
            for j in range(i + 1):
                block[i, j] = precision[gap_columns[first + i], gap_columns[first + j]]
        log_determinant = invert(block, size, spare)
        for i in range(size):
            spare[i] = projected[row, gap_columns[first + i]]
        for i in range(size):
            shift = 0.0
            for j in range(size):
                shift -= block[i, j] * spare[j]
            distance += shift * spare[i]
            mean[i] = center[gap_columns[first + i]] + shift

        distance, density = left_out(distance, own[row] * distance, observed)
        log_density[row] = density - 0.5 * log_determinant
        gene_precision[row] = (FREEDOM + observed) / (FREEDOM + distance)
        share = shares[row]
        if share == 0 and not any_lost:
            continue
        inflation = (FREEDOM + distance) / (FREEDOM + observed - 2)
        for i in range(size):
            for j in range(size):
                block[i, j] *= inflation
        if any_lost:
            columns = gap_columns[first:last]
            log_density[row] += _absorb_losses(block, mean, columns, lost[first:last], curves, factors, spare)

        for i in range(size):
            gap, column, variance = first + i, gap_columns[first + i], block[i, i]
            expected[gap] = mean[i] - center[column]
            sums[MEAN, gap] += share * mean[i]
            sums[SQUARE, gap] += share * (mean[i] * mean[i] + variance)
            if lost[gap]:
                blind_mean, blind_variance = without(mean[i], variance, factors[0, i], factors[1, i])
                sums[BLIND_MEAN, gap] += share * blind_mean
                sums[BLIND_VARIANCE, gap] += share * blind_variance
            for j in range(size):
                spread[column, gap_columns[first + j]] += share / inflation * block[i, j]
        if noise.size:
            correlate(block, size, noise[first:last])
    return log_density, gene_precision

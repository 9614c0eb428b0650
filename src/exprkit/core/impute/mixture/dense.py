"""Components with a full covariance matrix."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.conditional import correlate, invert
from exprkit.core.impute.mixture.genes import (
    LEAST_NOISE,
    LEAST_VARIANCE,
    TOKEN_SHARE,
    Conditioned,
    GapArrays,
    Genes,
    Members,
    Noise,
    Query,
    add_blind_moments,
    add_moments,
    left_out,
    record_gene,
)
from exprkit.core.impute.mixture.loss import absorb, as_factor, tilt, without
from exprkit.core.jit import fast_lean_kernel, inlined

#: The ridge, in units of the noise variance times samples per gene.
_RIDGE = 4.0
#: The share of all genes' covariance in the shape that components are shrunk to. The rest is their own average.
_OVERALL_SHARE = 0.1
#: A component's size is estimated as if it also had this many genes of size one.
_PRIOR_GENES = 2


class _Component(NamedTuple):
    center: Floats
    precision: Floats
    log_determinant: float


class _Room(NamedTuple):
    """Where a kernel works on the gaps of one gene."""

    mean: Floats
    covariance: Floats
    spare: Floats
    #: The normal factor that stood for each loss: its precision, and that times its mean.
    loss_precision: Floats
    loss_pull: Floats

    @classmethod
    def of(cls, size: int) -> "_Room":
        return cls(np.empty(size), np.empty((size, size)), np.empty(size), np.empty(size), np.empty(size))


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
        """The covariances that are these matrices, with the ridges added to their diagonals."""
        matrices = matrices.copy()
        diagonals = np.einsum("kii->ki", matrices)
        diagonals += ridges + LEAST_NOISE * diagonals + LEAST_VARIANCE
        factors = np.linalg.cholesky(matrices)
        inverses = np.array([lapack.dtrtri(factor.T, lower=False)[0] for factor in factors])
        log_determinants = 2 * np.log(np.einsum("kii->ki", factors)).sum(axis=1)
        return cls(matrices, inverses @ inverses.mT, log_determinants, ridges)

    def __getitem__(self, components: Ints, /) -> Self:
        return type(self)(*(field[components] for field in vars(self).values()))

    def condition(self, genes: Genes, centers: Floats, query: Query, noise: Noise | None) -> Conditioned:
        seen = Conditioned.blank(genes, self.matrices.shape)
        room = _Room.of(genes.most_gaps)
        for k, center in enumerate(centers):
            component = _Component(center, self.precisions[k], self.log_determinants[k])
            question, answer = query.for_component(k), seen.take(k)
            for rows, residuals in genes.observed_residuals(question.asked, center):
                projected = residuals @ component.precision
                _condition(rows, residuals, projected, component, genes.gap_arrays, question, noise, answer, room)
        return seen

    def surprises(self, residuals: Floats) -> Floats:
        return residuals @ self.precisions[0] / np.sqrt(self.precisions[0].diagonal())

    def pooled(self, members: Members) -> tuple[Floats, Self]:
        centers, scatters = _scatters(members)
        n_genes, n_samples = members.counts[0], centers.shape[1]
        matrix = (scatters[0] + members.spread[0]) / n_genes
        variances = matrix.diagonal() + LEAST_VARIANCE
        eigenvalues = np.linalg.eigvalsh(matrix / np.sqrt(np.outer(variances, variances)))
        n_signals = min(n_samples // 2, int(n_genes) // 4)
        noise = max(eigenvalues[: n_samples - n_signals].mean(), 0.0)
        ridge = _RIDGE * noise * n_samples / max(n_genes, n_samples) * variances
        return centers, self.of(matrix[None], ridge[None])

    def components(self, members: Members, before: Self, strength: float) -> tuple[Floats, Self]:
        centers, scatters = _scatters(members)
        scatters += members.spread
        counts, n_samples = members.counts, centers.shape[1]
        flat = scatters.reshape(len(scatters), -1)

        def sizes_beside(shape: Self) -> Floats:
            """How many times larger than this one shape each component's covariance is."""
            return (flat @ shape.precisions.ravel() / n_samples + _PRIOR_GENES) / (counts + _PRIOR_GENES)

        within = (1 / sizes_beside(self) @ flat).reshape(self.matrices.shape) / counts.sum()
        shared = self.of((1 - _OVERALL_SHARE) * within + _OVERALL_SHARE * self.matrices, self.ridges)
        sizes = sizes_beside(shared)[:, None]
        scatters += strength * sizes[..., None] * shared.matrices
        return centers, self.of(scatters / (counts + strength)[:, None, None], self.ridges * sizes)


def _scatters(members: Members) -> tuple[Floats, Floats]:
    """Per component, the weighted mean of the completed genes, and their scatter around it."""
    n_components, n_samples = len(members.weights), members.genes.values.shape[1]
    centers = np.empty((n_components, n_samples))
    scatters = np.empty((n_components, n_samples, n_samples))
    for k in range(n_components):
        centers[k], residuals = members.genes.weighted_residuals(members.weights[k], members.expected[k])
        np.matmul(residuals.T, residuals, out=scatters[k])
    return centers, scatters


@fast_lean_kernel
def _condition(
    rows: Ints,
    residuals: Floats,
    projected: Floats,
    component: _Component,
    gaps: GapArrays,
    query: Query,
    noise: Noise | None,
    seen: Conditioned,
    room: _Room,
) -> None:
    """See these rows under one component, given their residuals, and those times its precision matrix."""
    n_samples = residuals.shape[1]
    for row in range(len(rows)):
        gene = rows[row]
        first, last = gaps.starts[gene], gaps.starts[gene + 1]
        size = last - first
        observed = n_samples - size
        share = query.shares[gene]

        distance, log_determinant = _solve_gaps(
            residuals[row], projected[row], gaps.columns[first:last], component, room
        )
        distance, density = left_out(distance, query.own[gene] * distance, observed)
        inflation = record_gene(seen, gene, distance, density - 0.5 * log_determinant, observed)

        any_lost = False
        for gap in range(first, last):
            any_lost |= gaps.lost[gap]
        if share > TOKEN_SHARE or any_lost:
            for i in range(size):
                for j in range(size):
                    room.covariance[i, j] *= inflation
        if any_lost:
            seen.log_density[gene] += _absorb_losses(gaps, first, size, room)
        for i in range(size):
            seen.expected[first + i] = room.mean[i]
        if share > TOKEN_SHARE:
            _add_gaps(gaps, first, size, room, share, query.sums)
            _add_spread(gaps.columns[first:last], room.covariance, share / inflation, seen.spread)
            if noise is not None:
                correlate(room.covariance, size, noise.per_gap[first:last])


@inlined
def _solve_gaps(
    residual: Floats, projected: Floats, columns: Ints, component: _Component, room: _Room
) -> tuple[float, float]:
    """Put the mean and the covariance of a gene's gaps in the room, as under a normal distribution.

    Return the squared distance of its observed cells, and the log determinant of their covariance.
    """
    size, covariance, at_gaps = len(columns), room.covariance, room.spare
    distance = 0.0
    for j in range(len(residual)):
        distance += residual[j] * projected[j]
    for i in range(size):
        for j in range(i + 1):
            covariance[i, j] = component.precision[columns[i], columns[j]]
    log_determinant = component.log_determinant + invert(covariance, size, room.spare)
    for i in range(size):
        at_gaps[i] = projected[columns[i]]
    for i in range(size):
        shift = 0.0
        for j in range(size):
            shift -= covariance[i, j] * at_gaps[j]
        distance += shift * at_gaps[i]
        room.mean[i] = component.center[columns[i]] + shift
    return distance, log_determinant


@inlined
def _absorb_losses(gaps: GapArrays, first: int, size: int, room: _Room) -> float:
    """Update the mean and covariance of a gene's gaps by the loss of each in turn; return the log chance of all."""
    log_chance, link = 0.0, room.spare
    for i in range(size):
        if gaps.lost[first + i]:
            mean, variance = room.mean[i], room.covariance[i, i]
            chance, slope, bend = tilt(gaps.curves, first + i, mean, variance)
            log_chance += math.log(chance)
            room.loss_precision[i], room.loss_pull[i] = as_factor(mean, variance, slope, bend)
            for j in range(size):
                link[j] = room.covariance[i, j]
            absorb(room.covariance, room.mean, size, link, slope, bend)
    return log_chance


@inlined
def _add_gaps(gaps: GapArrays, first: int, size: int, room: _Room, share: float, sums: Floats) -> None:
    """Add the moments of a gene's gaps to the sums."""
    for i in range(size):
        mean, variance = room.mean[i], room.covariance[i, i]
        add_moments(sums, first + i, share, mean, variance)
        if gaps.lost[first + i]:
            mean, variance = without(mean, variance, room.loss_precision[i], room.loss_pull[i])
            add_blind_moments(sums, first + i, share, mean, variance)


@inlined
def _add_spread(columns: Ints, covariance: Floats, weight: float, spread: Floats) -> None:
    """Add the covariance of a gene's gaps to the cells of samples x samples where they lie."""
    for i in range(len(columns)):
        for j in range(len(columns)):
            spread[columns[i], columns[j]] += weight * covariance[i, j]

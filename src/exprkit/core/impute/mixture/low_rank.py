"""Components whose covariance is a few factors plus noise, for many samples."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.conditional import correlate, invert
from exprkit.core.impute.mixture.genes import (
    LEAST_NOISE,
    LEAST_VARIANCE,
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
from exprkit.core.jit import fast_kernel, inlined

#: The part of the size that chance gives a factor which is taken off it. Real data have many weak factors.
_CAUTION = 0.8
#: A factor keeps at least this share of its variance, so that it can grow again.
_LEAST_KEPT = 1e-4
#: A sample's noise, as a share of its variance, is at least this part of the median sample's.
_LEAST_NOISE_PART = 0.1
#: A difference under this share of its terms is rounding error.
_ROUNDING = 1e-12
#: Up to this many gaps for each factor, taking them out one by one is faster than inverting anew.
_FEW_GAPS = 0.75


class _Component(NamedTuple):
    center: Floats
    loadings: Floats
    noise: Floats
    noise_precision: Floats
    log_noise: Floats
    #: Of the factors of a gene without gaps.
    factor_precision: Floats
    factor_covariance: Floats
    #: Of the covariance of all samples.
    log_determinant: float


class _Room(NamedTuple):
    """Where a kernel works on one gene."""

    #: The mean and the covariance of its factors.
    factors: Floats
    covariance: Floats
    link: Floats
    #: Gaps x factors: their loadings, in units of their noise.
    loadings: Floats
    #: The normal factor that stood for each loss: its precision, and that times its mean.
    loss_precision: Floats
    loss_pull: Floats

    @classmethod
    def of(cls, n_gaps: int, rank: int) -> "_Room":
        factors, link = np.empty((2, rank))
        loss_precision, loss_pull = np.empty((2, n_gaps))
        return cls(factors, np.empty((rank, rank)), link, np.empty((n_gaps, rank)), loss_precision, loss_pull)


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
    def _weighted(self) -> Floats:
        """The loadings over the noise."""
        return self.loadings / self.noise[..., None]

    @cached_property
    def _factor_precisions(self) -> Floats:
        return np.eye(self.rank) + self.loadings.mT @ self._weighted

    def _component(self, k: int, center: Floats) -> _Component:
        noise, precision = self.noise[k], self._factor_precisions[k]
        log_noise, covariance = np.log(noise), precision.copy()
        log_determinant = log_noise.sum() + invert(covariance, self.rank, np.empty(self.rank))
        return _Component(center, self.loadings[k], noise, 1 / noise, log_noise, precision, covariance, log_determinant)

    def condition(self, genes: Genes, centers: Floats, query: Query, noise: Noise | None) -> Conditioned:
        seen = Conditioned.blank(genes, self.noise.shape)
        room = _Room.of(genes.most_gaps, self.rank)
        for k, center in enumerate(centers):
            component = self._component(k, center)
            question, answer = query.for_component(k), seen.take(k)
            for rows, residuals in genes.observed_residuals(question.asked, center):
                projected = residuals @ self._weighted[k]
                _condition(rows, residuals, projected, component, genes.gap_arrays, question, noise, answer, room)
        return seen

    def surprises(self, residuals: Floats) -> Floats:
        noise, weighted = self.noise[0], self._weighted[0]
        back = np.linalg.solve(self._factor_precisions[0], weighted.T)
        precisions = np.maximum(1 / noise - np.einsum("ij,ji->i", weighted, back), _ROUNDING / noise)
        return (residuals / noise - residuals @ weighted @ back) / np.sqrt(precisions)

    def pooled(self, members: Members) -> tuple[Floats, Self]:
        return self.components(members, self, 0.0)

    def components(self, members: Members, before: Self, strength: float) -> tuple[Floats, Self]:
        centers, noise = np.empty(before.noise.shape), np.empty(before.noise.shape)
        loadings = np.empty(before.loadings.shape)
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
        shared = self.loadings[0]
        count += strength
        prior = strength * float(np.mean(noise / self.noise[0]))
        diagonal = spread + prior * self.noise[0]
        variances = np.einsum("ij,ij->j", residuals, residuals) + diagonal + prior * (shared**2).sum(axis=1)
        variances = variances / count + LEAST_VARIANCE

        unit = np.sqrt(noise)[:, None]
        basis = np.linalg.qr(loadings / unit)[0] / unit
        image = residuals.T @ (residuals @ basis) + prior * shared @ (shared.T @ basis)
        image = image / count + (diagonal / count + LEAST_NOISE * variances)[:, None] * basis
        inner, rotation = np.linalg.eigh(basis.T @ image)
        loadings = image @ rotation / np.sqrt(np.maximum(inner, _ROUNDING * inner[-1]))

        loadings = _beyond_chance(loadings, unit, count)
        noise = np.maximum(variances - (loadings**2).sum(axis=1), LEAST_NOISE * variances)
        # A sample that the factors fit all too well would rule them.
        return loadings, np.maximum(noise, _LEAST_NOISE_PART * np.median(noise / variances) * variances)


def _beyond_chance(loadings: Floats, unit: Floats, n_genes: float) -> Floats:
    """The loadings less what noise alone would give them, which is up to the edge of Marchenko and Pastur."""
    sizes, rotation = np.linalg.eigh((loadings / unit).T @ (loadings / unit))
    by_chance = (1 + _CAUTION * np.sqrt(len(loadings) / n_genes)) ** 2
    kept = np.maximum(1 - by_chance / np.maximum(sizes, 1), _LEAST_KEPT)
    return loadings @ rotation * np.sqrt(kept)


@fast_kernel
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
    """See these rows under one component, given their residuals, and those times its loadings over the noise."""
    n_samples, rank = component.loadings.shape
    for row in range(len(rows)):
        gene = rows[row]
        first, last = gaps.starts[gene], gaps.starts[gene + 1]
        observed = n_samples - (last - first)
        share = query.shares[gene]

        log_determinant = _factor_covariance(gaps.columns[first:last], component, room)
        distance, factor_distance = _factor_means(residuals[row], projected[row], component, room)
        distance, density = left_out(distance, query.own[gene] * factor_distance, observed)
        inflation = record_gene(seen, gene, distance, density - 0.5 * log_determinant, observed)
        if first == last:
            continue
        for a in range(rank):
            for b in range(rank):
                room.covariance[a, b] *= inflation
        seen.log_density[gene] += _absorb_losses(gaps, first, last, inflation, component, room)
        if share == 0:
            continue

        links = np.dot(room.loadings[: last - first], room.covariance)
        if noise is not None:
            correlate(room.covariance, rank, noise.per_factor[gene])
        for gap in range(first, last):
            i, column = gap - first, gaps.columns[gap]
            loading = component.loadings[column]
            own_noise = inflation * component.noise[column]
            uncertain = _dot(links[i], room.loadings[i]) * component.noise[column]
            signal, blind = without(_dot(loading, room.factors), uncertain, room.loss_precision[i], room.loss_pull[i])
            mean, variance = component.center[column] + signal, blind + own_noise
            if gaps.lost[gap]:
                add_blind_moments(query.sums, gap, share, mean, variance)
                _, slope, bend = tilt(gaps.curves, gap, mean, variance)
                mean = mean + variance * slope
                variance = variance * (1 - variance * bend)
            add_moments(query.sums, gap, share, mean, variance)
            seen.expected[gap] = mean
            seen.spread[column] += share * variance / inflation
            if noise is not None:
                deviation = noise.per_gap[gap] * math.sqrt(own_noise) + _dot(loading, noise.per_factor[gene])
                noise.per_gap[gap] = deviation * math.sqrt(variance / (uncertain + own_noise))


@inlined
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for a in range(len(one)):
        total += one[a] * other[a]
    return total


@inlined
def _multiply(symmetric: Floats, vector: Floats, out: Floats) -> None:
    """Write ``symmetric @ vector``. Four rows at a time share the loads of the vector."""
    size = len(vector)
    for a in range(0, size - 3, 4):
        first = second = third = fourth = 0.0
        for b in range(size):
            first += symmetric[a, b] * vector[b]
            second += symmetric[a + 1, b] * vector[b]
            third += symmetric[a + 2, b] * vector[b]
            fourth += symmetric[a + 3, b] * vector[b]
        out[a], out[a + 1], out[a + 2], out[a + 3] = first, second, third, fourth
    for a in range(size // 4 * 4, size):
        out[a] = _dot(symmetric[a], vector)


@inlined
def _factor_covariance(columns: Ints, component: _Component, room: _Room) -> float:
    """Put in the room the covariance of the factors of a gene that lacks these columns, and their loadings.

    Return the log determinant of the covariance of its observed cells.
    """
    size, rank = len(columns), len(room.factors)
    log_noise_of_gaps = 0.0
    for i in range(size):
        log_noise_of_gaps += component.log_noise[columns[i]]
        weight = math.sqrt(component.noise_precision[columns[i]])
        for a in range(rank):
            room.loadings[i, a] = component.loadings[columns[i], a] * weight

    if size > _FEW_GAPS * rank:
        lacking = np.dot(room.loadings[:size].T, room.loadings[:size])
        for a in range(rank):
            for b in range(rank):
                room.covariance[a, b] = component.factor_precision[a, b] - lacking[a, b]
        return component.log_noise.sum() - log_noise_of_gaps + invert(room.covariance, rank, room.link)

    # The formula of Sherman and Morrison takes one sample after another out of a complete gene.
    log_determinant = component.log_determinant - log_noise_of_gaps
    for a in range(rank):
        for b in range(rank):
            room.covariance[a, b] = component.factor_covariance[a, b]
    for i in range(size):
        _multiply(room.covariance, room.loadings[i], room.link)
        left = max(1 - _dot(room.link, room.loadings[i]), _ROUNDING)
        log_determinant += math.log(left)
        absorb(room.covariance, room.factors, rank, room.link, 0.0, -1 / left)
    return log_determinant


@inlined
def _factor_means(residual: Floats, projected: Floats, component: _Component, room: _Room) -> tuple[float, float]:
    """Put a gene's expected factors in the room. Return its squared distance, and that of the factors."""
    _multiply(room.covariance, projected, room.factors)
    distance = 0.0
    for j in range(len(residual)):
        distance += residual[j] * residual[j] * component.noise_precision[j]
    return distance - _dot(room.factors, projected), _dot(room.factors, room.factors)


@inlined
def _absorb_losses(
    gaps: GapArrays, first: int, last: int, inflation: float, component: _Component, room: _Room
) -> float:
    """Update a gene's factors by the loss of each gap in turn; return the log chance of all."""
    log_chance = 0.0
    for gap in range(first, last):
        i, column = gap - first, gaps.columns[gap]
        room.loss_precision[i] = room.loss_pull[i] = 0.0
        if gaps.lost[gap]:
            loading = component.loadings[column]
            _multiply(room.covariance, loading, room.link)
            signal, uncertain = _dot(loading, room.factors), _dot(loading, room.link)
            variance = uncertain + inflation * component.noise[column]
            chance, slope, bend = tilt(gaps.curves, gap, component.center[column] + signal, variance)
            log_chance += math.log(chance)
            absorb(room.covariance, room.factors, len(loading), room.link, slope, bend)
            room.loss_precision[i], room.loss_pull[i] = as_factor(signal, uncertain, slope, bend)
    return log_chance

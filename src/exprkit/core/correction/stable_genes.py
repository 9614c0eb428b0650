"""Each sample's level, read from the genes that do not change.

Genes that change move with one of the samples' main components. Along each component the unchanged genes are the
densest cluster of loadings, however many others lie to one side of it. A loading averages over all samples, so that
cluster stands out where the ratios of a single sample would blur it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats
from exprkit.core.components import leading_components

_MOST_COMPONENTS = 3
_SAMPLES_PER_COMPONENT = 3
#: The weight of the typical gene's variance in each gene's, in degrees of freedom.
_PRIOR_DF = 4
#: How far a loading or a ratio may stray, in standard deviations, before its gene counts for much less.
_REACH = 2.0
#: A gene weighs in the components as if it varied at most this many times as much as the typical one.
_WIDEST_GENE = 3.0
#: A peak's surroundings are this many times as wide as the noise.
_SURROUNDINGS = 4
#: The peak's share of them: a flat density gives 0.25, a cluster three times as wide as its noise 0.4, and twice 0.5.
_BLUNT = 0.40
_SHARP = 0.48
_SWEEPS = 6
_GRID_POINTS = 256
_TINY = 1e-6


def _without_floors(logs: Floats) -> Floats:
    """A sample's least value, if several genes have it, is a limit of the instrument and tells nothing of its level."""
    at_floor = logs == np.fmin.reduce(logs, axis=0, initial=np.inf)
    return np.where(at_floor & (at_floor.sum(axis=0) > 1), np.nan, logs)


def _levels_and_residuals(logs: Floats) -> tuple[Floats, Floats]:
    """The samples' terms in an additive model of genes and samples, and what it leaves, with 0 in the gaps."""
    measured = ~np.isnan(logs)
    levels = np.nan_to_num(gappy.mean(logs, axis=0))
    residuals = np.where(measured, logs - levels, 0)
    per_gene = np.maximum(measured.sum(axis=1), 1)
    per_sample = np.maximum(measured.sum(axis=0), 1)
    for _ in range(1 if measured.all() else _SWEEPS):
        residuals -= measured * (residuals.sum(axis=1) / per_gene)[:, None]
        step = residuals.sum(axis=0) / per_sample
        residuals -= measured * step
        levels += step
    return levels - levels.mean(), residuals


def _moderated_sd(residuals: Floats, df: Floats) -> Floats:
    squares = np.nansum(np.square(residuals), axis=1)
    df = np.maximum(df, 0)
    typical = max(float(np.median(squares / np.maximum(df, 1))), _TINY**2)
    return np.sqrt((squares + _PRIOR_DF * typical) / (df + _PRIOR_DF))


def _bell(distances: Floats, width: Floats | float) -> Floats:
    return np.exp(-0.5 * np.square(distances / width))


def _clusters(loadings: Floats, weights: Floats, width: float) -> tuple[Floats, Floats]:
    """The highest peak of the loadings' density and those that a deep valley parts from it, with the genes in each."""
    low, high = np.quantile(loadings, [0.02, 0.98])
    counts, edges = np.histogram(loadings, _GRID_POINTS, (low - width, high + width), weights=weights)
    grid = (edges[:-1] + edges[1:]) / 2
    support = _bell(grid[:, None] - grid, width) @ counts
    top = int(support.argmax())
    valley = np.concatenate([np.minimum.accumulate(support[top::-1])[:0:-1], np.minimum.accumulate(support[top:])])
    peaks = (support >= np.roll(support, 1)) & (support > np.roll(support, -1)) & (support > 2 * valley)
    peaks[top] = True
    return grid[peaks], support[peaks]


def _blur(loadings: Floats, weights: Floats, width: float, centre: float) -> float:
    """0 if the peak at the centre is about as narrow as the noise, rising to the loadings' spread if it is not.

    In a cohort nearly every gene follows the main components a little. A peak then only marks genes that are regulated
    together, and the middle of the whole is the better guess.
    """
    peak, around = (weights @ _bell(loadings - centre, reach) for reach in (width, _SURROUNDINGS * width))
    spread = gappy.MAD_TO_SD * np.median(np.abs(loadings - np.median(loadings)))
    return float(np.interp(peak / (around + _TINY), (_BLUNT, _SHARP), (spread, 0)))


def _unchanged_loading(loadings: Floats, weights: Floats, width: float, as_given: float, doubt: float) -> float:
    """The loading of the unchanged genes: that of the largest cluster, unless the count is close, as in a small panel.

    The samples as given then decide: a cluster at ``as_given`` needs no shift, and one further from it than the
    samples' levels commonly stray (``doubt``) needs a coincidence.
    """
    centres, sizes = _clusters(loadings, weights, width)
    outnumbered = np.square(sizes.max() - sizes) / (sizes.max() + sizes + _TINY)
    coincidence = np.log1p(np.square((centres - as_given) / doubt))
    return float(centres[np.argmin(outnumbered + coincidence)])


def _find_stable(logs: Floats) -> tuple[Floats, Floats]:
    """First levels of the samples, and how far each gene can be taken as unchanged, from 0 to 1."""
    levels, residuals = _levels_and_residuals(logs)
    n_genes, n_samples = logs.shape
    count = min(_MOST_COMPONENTS, max(n_samples // _SAMPLES_PER_COMPONENT, 1), n_samples - 2)
    stable = np.ones(n_genes)
    if count < 1:
        return levels, stable
    sizes = np.linalg.norm(residuals, axis=1, keepdims=True) + _TINY
    directions = leading_components(residuals * np.minimum(_WIDEST_GENE * np.median(sizes) / sizes, 1), count)[0]
    loadings = residuals @ directions
    measured = np.count_nonzero(~np.isnan(logs), axis=1)
    noise = _moderated_sd(residuals - loadings @ directions.T, measured - 1.0 - directions.shape[1])
    width = float(np.median(noise))
    along = levels @ directions
    doubt = np.sqrt(np.square(levels - directions @ along).sum() / (n_samples - 1 - count)) + _TINY
    for direction, loading, level in zip(directions.T, loadings.T, along, strict=True):
        weights = stable / noise * (stable.sum() / (stable / noise).sum())
        centre = _unchanged_loading(loading, weights, width, -level, doubt)
        if blur := _blur(loading, weights, width, centre):
            centre = _unchanged_loading(loading, weights, np.hypot(width, blur), -level, doubt)
        levels = levels + centre * direction
        stable = stable * _bell(loading - centre, _REACH * np.hypot(noise, blur)) + _TINY
    return levels - levels.mean(), stable


@dataclass(frozen=True)
class StableGenes:
    """What a sample is compared with: per gene a typical log, its spread, and its weight."""

    profile: Floats
    spread: Floats
    weights: Floats

    @classmethod
    def fit(cls, logs: Floats) -> Self:
        """Fit to genes x samples of log2 values, in which the genes have few gaps."""
        usable = _without_floors(logs)
        levels, stable = _find_stable(usable)
        normalised = usable - levels
        profile = gappy.mean(normalised, axis=1)
        spread = _moderated_sd(normalised - profile[:, None], np.count_nonzero(~np.isnan(usable), axis=1) - 1.0)
        return cls(profile, spread, stable / np.square(spread))

    def levels(self, logs: Floats) -> Floats:
        """How far each column lies above the profile, by itself alone; NaN if it shares no gene with it."""
        ratios = _without_floors(logs) - self.profile[:, None]
        weights = np.where(np.isnan(ratios), 0, self.weights[:, None])
        ratios, reach = np.nan_to_num(ratios), _REACH * self.spread[:, None]
        near = weights
        for _ in range(_SWEEPS):
            levels = gappy.quotient(np.einsum("gs,gs->s", near, ratios), near.sum(axis=0))
            near = weights / np.square(1 + np.square((ratios - levels) / reach))
        return levels

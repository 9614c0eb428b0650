"""A linear classifier: the sum of ridge discriminants on the best 20, 100, 500, 2,500 and all genes.

The small ones find a few strong markers and the large ones a diffuse signal, so that no size has to be chosen from
few samples. Every class has the same weight, whatever its size.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats, Ints

SIZES = (20, 100, 500, 2500)
#: The ridge, as a share of the total variance per sample. It fades as samples come to outnumber genes.
RIDGE = 0.5
#: With more genes than this, what moves all genes of a sample alike is taken to be its loading.
LARGEST_PANEL = 50
#: Classes differ in their level if it has this F statistic.
_LEVEL_F = 20.0
#: They differ in little else if it has this share of their difference.
_LEVEL_SHARE = 0.5
#: An SD below this share of the largest value is rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Discriminant:
    """A score for each class, linear in the genes."""

    #: For each gene, the mean of the classes' means.
    centre: Floats
    #: The SD of each gene, between and within the classes.
    spreads: Floats
    #: Genes x classes.
    weights: Floats
    offsets: Floats
    #: Genes x classes: what each gene adds to the class's score, in the average sample of that class.
    contributions: Floats
    #: Whether adding a constant to a sample leaves its scores as they are.
    ignores_level: bool

    def scores(self, X: Floats) -> Floats:
        """Samples x classes. A gap counts for no class."""
        return _deviations(X, self.centre, self.ignores_level) @ self.weights + self.offsets


def _deviations(X: Floats, centre: Floats, without_level: bool) -> Floats:
    """X less the genes' centres and, if asked, each sample's level. Gaps become 0."""
    deviations = X - centre
    if without_level:
        deviations -= gappy.mean(deviations, axis=1)[:, None]
    deviations[np.isnan(deviations)] = 0.0
    return deviations


def _class_means(values: Floats, codes: Ints) -> Floats:
    members = np.eye(codes.max() + 1)[codes]
    return (members / members.sum(axis=0)).T @ values


def level_is_loading(X: Floats, codes: Ints) -> bool:
    """Whether the mean of a sample says how much was loaded, and not which class it has.

    It is a signal in a small panel, and where nearly all genes differ the same way, as they may after a selection.
    """
    if X.shape[1] <= LARGEST_PANEL:
        return False
    deviations = _deviations(X, gappy.mean(X, axis=0), without_level=False)
    levels, means = deviations.mean(axis=1), _class_means(deviations, codes)
    class_levels = means.mean(axis=1)
    between = class_levels[codes].var()
    within = (levels - class_levels[codes]).var()
    is_clear = between * (codes.size - len(means)) > _LEVEL_F * within * (len(means) - 1)
    return not (is_clear and class_levels.var() > _LEVEL_SHARE * means.var(axis=0).mean())


def _best_first(effects: Floats) -> Ints:
    """The genes in order, from classes x genes of standardised effects. Each class in turn names its best."""
    by_class = np.argsort(-np.abs(effects), axis=1, kind="stable").T.ravel()
    return by_class[np.sort(np.unique(by_class, return_index=True)[1])]


def _ridge_directions(residuals: Floats, means: Floats) -> Iterator[Floats]:
    """For each size, the inverse of the ridged covariance of that many first genes, times their class means."""
    n_samples, n_genes = residuals.shape
    total_variance = np.cumsum(np.einsum("ij,ij->j", residuals, residuals) + np.mean(means**2, axis=0))
    gram = np.zeros((n_samples, n_samples) if n_samples < n_genes else 0)
    in_gram = 0
    for size in [*(size for size in SIZES if size < n_genes), n_genes]:
        some, targets = residuals[:, :size], means[:, :size].T
        ridge = RIDGE * total_variance[size - 1] / n_samples
        if size <= n_samples:
            yield np.linalg.solve(some.T @ some + ridge * np.eye(size), targets)
        else:
            gram += some[:, in_gram:] @ some[:, in_gram:].T
            in_gram = size
            yield (targets - some.T @ np.linalg.solve(gram + ridge * np.eye(n_samples), some @ targets)) / ridge


def fit_discriminant(X: Floats, codes: Ints, ignores_level: bool) -> Discriminant:
    """The discriminant of X (samples x genes, gaps allowed), whose classes are numbered from 0 without a break."""
    sizes = np.bincount(codes)
    centre = gappy.mean(X, axis=0)
    varies = np.fmax.reduce(X, axis=0) - np.fmin.reduce(X, axis=0) > _ROUNDING * np.abs(centre)
    # A constant gene tells nothing of a sample, not even its level.
    centre[~varies] = np.nan
    ignores_level = bool(ignores_level and varies.sum() > 1)
    residuals = _deviations(X, centre, ignores_level)
    means = _class_means(residuals, codes)
    residuals -= means[codes]
    centre += means.mean(axis=0)
    means -= means.mean(axis=0)

    weights, offsets = np.zeros(means.T.shape), np.zeros(sizes.size)
    spread = np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / max(codes.size - sizes.size, 1))
    if means.any():
        # The typical SD is added to each gene's own, which few samples can make small by chance.
        typical = np.median(spread[varies]) or np.abs(means).max()
        order = _best_first(means / (spread + typical / 2))[: varies.sum()]
        unit = spread[order] + typical
        residuals = residuals[:, order]
        residuals /= unit
        residuals /= np.sqrt(sizes.size * sizes[codes])[:, None]
        ordered_means = means[:, order] / unit
        for direction in _ridge_directions(residuals, ordered_means):
            size = len(direction)
            distances = np.einsum("kj,jk->k", ordered_means[:, :size], direction)
            # As in ridge regression on the classes, no member outvotes the others by fitting its samples too well.
            vote = 1 / (1 + distances.mean())
            weights[order[:size]] += vote * direction / unit[:size, None]
            offsets -= vote * distances / 2
    spreads = np.sqrt(spread**2 + means.var(axis=0))
    return Discriminant(centre, spreads, weights, offsets, weights * means.T, ignores_level)

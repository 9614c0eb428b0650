"""The coordinates in which samples are compared.

Distances over all genes mostly measure the brightness of an array, the noise of silent genes and one strong
technical factor. `Profiles` takes each of these out, without looking at any label.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import row_blocks

#: With fewer genes, a sample's own mean and spread are signal rather than nuisance.
MIN_GENES = 100
N_COMPONENTS = 50
#: A component with this share of the variance gets half of the most weight that any can have.
SATURATION = 0.125
#: With more samples than this, only as many of the most variable genes are used.
_MAX_SIDE = 2000


def varying_genes(X: Floats, min_spread: float) -> Ints:
    """The columns whose range is above 0 and at least ``min_spread`` times their absolute mean."""
    spread = np.ptp(X, axis=0)
    return np.flatnonzero((spread > 0) & (spread >= min_spread * np.abs(X.mean(axis=0))))


def _cofactor(X: Floats, genes: Ints) -> float | None:
    """Where the arcsinh turns from linear to logarithmic; None unless the values have the long tail of intensities."""
    rows = np.unique(np.linspace(0, len(X) - 1, max(1, 2**20 // genes.size)).astype(int))
    values = np.sort(X[rows][:, genes], axis=None)
    low, middle, high, top = values[(np.array([0.25, 0.5, 0.75, 0.99]) * values.size).astype(int)]
    if top - middle <= 4 * (high - low):
        return None
    return float(np.quantile(np.abs(values[values != 0]), 0.9))


def _plateaus(levels: Floats) -> Floats:
    """The means of the groups into which the samples' levels clearly fall; mostly there is just one.

    Groups count if each gap between them is over four times the standard deviation within them.
    """
    ordered = np.sort(levels)
    gaps = np.diff(ordered)
    widest = np.argsort(-gaps, kind="stable")
    found = [ordered]
    for n_cuts in range(1, min(8, levels.size // 3)):
        groups = np.split(ordered, np.sort(widest[:n_cuts]) + 1)
        variance = sum(group.var() * group.size for group in groups) / (levels.size - len(groups))
        if gaps[widest[n_cuts - 1]] > 4 * np.sqrt(variance):
            found = groups
            break
    return np.array([group.mean() for group in found])


@dataclass(frozen=True)
class Coordinates:
    """The values of some genes, as they are."""

    genes: Ints

    def __call__(self, X: Floats) -> Floats:
        return np.ascontiguousarray(X if self.genes.size == X.shape[1] else X[:, self.genes])


@dataclass(frozen=True)
class _Standardiser:
    """Gives each sample the same spread, and the level of its plateau."""

    genes: Ints
    cofactor: float | None
    plateaus: Floats
    spread: float

    def compressed(self, X: Floats) -> Iterator[Floats]:
        for rows in row_blocks(X.shape):
            block = X[rows].take(self.genes, axis=1)
            yield block if self.cofactor is None else np.arcsinh(block / self.cofactor)

    def __call__(self, X: Floats) -> Iterator[Floats]:
        for block in self.compressed(X):
            level, spread = block.mean(axis=1, keepdims=True), block.std(axis=1, keepdims=True)
            block -= level
            block /= np.where(spread > 1e-9 * self.spread, spread, np.inf)
            plateau = self.plateaus[np.abs(level - self.plateaus).argmin(axis=1)]
            block += (plateau[:, None] - self.plateaus[0]) / self.spread
            yield block


def _fit_standardiser(X: Floats, genes: Ints) -> _Standardiser:
    cofactor = _cofactor(X, genes)
    blocks = _Standardiser(genes, cofactor, np.zeros(1), 1.0).compressed(X)
    levels, spreads = np.concatenate([[block.mean(axis=1), block.std(axis=1)] for block in blocks], axis=1)
    return _Standardiser(genes, cofactor, _plateaus(levels), float(np.median(spreads) or np.ptp(levels) or 1))


@dataclass(frozen=True)
class Profiles:
    """Standardised samples on their leading components, as points on a sphere."""

    standardiser: _Standardiser
    #: Genes x components.
    loadings: Floats
    centre: Floats

    @property
    def genes(self) -> Ints:
        return self.standardiser.genes

    def __call__(self, X: Floats) -> Floats:
        points = np.concatenate([block @ self.loadings for block in self.standardiser(X)]) - self.centre
        length = np.linalg.norm(points, axis=1, keepdims=True)
        return points / np.where(length > 0, length, 1.0)


def fit_profiles(X: Floats, genes: Ints) -> Profiles:
    """Learn the space from these columns of samples x genes."""
    standardiser = _fit_standardiser(X, genes)
    sums = np.sum([[block.sum(axis=0), np.square(block).sum(axis=0)] for block in standardiser(X)], axis=0)
    mean = sums[0] / len(X)
    variance = np.maximum(sums[1] / len(X) - mean**2, 0)
    used = np.argsort(-variance, kind="stable")[:_MAX_SIDE] if len(X) > _MAX_SIDE else np.arange(genes.size)
    weights = variance[used] ** 0.25
    blocks = ((block.take(used, axis=1) - mean[used]) * weights for block in standardiser(X))
    if len(X) < used.size:
        Z = np.concatenate(list(blocks))
        products = Z @ Z.T
    else:
        products = sum(block.T @ block for block in blocks)
    variances, vectors = np.linalg.eigh(products)
    leading = np.flatnonzero(variances > 1e-13 * variances[-1])[::-1][:N_COMPONENTS]
    variances, vectors = variances[leading], vectors[:, leading]
    axes = Z.T @ vectors / np.sqrt(variances) if len(X) < used.size else vectors
    loadings = np.zeros((genes.size, max(1, leading.size)))
    loadings[used, : leading.size] = axes * weights[:, None] / np.sqrt(variances + SATURATION * np.trace(products))
    return Profiles(standardiser, loadings, mean @ loadings)

"""The coordinates in which samples are compared.

Distances over all genes mostly measure the brightness of an array, the noise of silent genes and one strong
technical factor. `Profiles` takes each of these out, without looking at any label.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import TINY, Floats, Ints
from exprkit.core.blocks import row_blocks

#: With fewer genes, a sample's own mean and spread are signal rather than nuisance.
MIN_GENES = 100
N_COMPONENTS = 50
#: A component with this share of the variance gets half of the most weight that any can have.
SATURATION = 0.1
#: A first component with more of the variance than this is taken for a technical gradient, unless it has clear groups.
DOMINANT = 0.375
#: The height above the components from which samples are seen, as a multiple of their median length.
LIFT = 1.2
#: With more samples than this, only as many of the most variable genes are used.
_MAX_SIDE = 2000
#: The tail of the values is judged by about this many cells, in at least `_FEWEST_JUDGED` samples.
_JUDGED_CELLS = 2**17
_FEWEST_JUDGED = 8


def varying_genes(X: Floats, min_spread: float) -> Ints:
    """The columns whose range is above 0 and at least ``min_spread`` times their absolute mean."""
    spread = np.ptp(X, axis=0)
    varies = spread > 0
    return np.flatnonzero(varies & (spread >= min_spread * np.abs(X.mean(axis=0))) if min_spread else varies)


def _cofactor(X: Floats, genes: Ints) -> float | None:
    """Where the arcsinh turns from linear to logarithmic; None unless the values have the long tail of intensities."""
    n_rows = min(len(X), max(_FEWEST_JUDGED, _JUDGED_CELLS // genes.size))
    rows = np.unique(np.linspace(0, len(X) - 1, n_rows).astype(int))
    values = np.sort(X[rows].take(genes, axis=1), axis=None)
    low, middle, high, top = values[(np.array([0.25, 0.5, 0.75, 0.99]) * values.size).astype(int)]
    if top - middle <= 4 * (high - low) or low < -high / 4:
        return None
    return float(np.quantile(np.abs(values[values != 0]), 0.9))


def _plateaus(levels: Floats) -> Floats:
    """The means of the groups into which these values clearly fall; mostly there is just one.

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


def _centred(X: Floats, genes: Ints, cofactor: float | None) -> tuple[Floats, Floats, Floats]:
    """A copy of the samples, compressed and each without its level; their levels; and their spreads."""
    if genes.size < X.shape[1]:
        X = X.take(genes, axis=1)
    if cofactor is not None:
        X = np.arcsinh(X / cofactor)
    levels = X.mean(axis=1)
    block = X - levels[:, None]
    return block, levels, np.sqrt(np.einsum("ij,ij->i", block, block) / block.shape[1])


@dataclass(frozen=True)
class _Standardiser:
    """Gives each sample the level of its plateau, and intensities also the same spread."""

    genes: Ints
    cofactor: float | None
    plateaus: Floats
    spread: float

    @classmethod
    def of(cls, genes: Ints, cofactor: float | None, levels: Floats, spreads: Floats) -> Self:
        return cls(genes, cofactor, _plateaus(levels), float(np.median(spreads) or np.ptp(levels) or 1))

    def finish(self, block: Floats, levels: Floats, spreads: Floats) -> Floats:
        """Standardise, in place, what `_centred` gives."""
        varies = (spreads > 1e-9 * self.spread) & (self.cofactor is not None)
        block *= 1 / np.where(varies, spreads, self.spread)[:, None]
        if self.plateaus.size > 1:
            plateaus = self.plateaus[np.abs(levels[:, None] - self.plateaus).argmin(axis=1)]
            block += (plateaus[:, None] - self.plateaus[0]) / self.spread
        return block

    def __call__(self, X: Floats) -> Iterator[Floats]:
        """Runs of samples."""
        return (self.finish(*_centred(X[rows], self.genes, self.cofactor)) for rows in row_blocks(X.shape))


def _height(components: Floats) -> float:
    lengths = np.linalg.norm(components, axis=1)
    return LIFT * float(np.median(lengths) or lengths.max() or 1)


def _on_sphere(components: Floats, height: float) -> Floats:
    """Far samples are then compared by direction, while a class between two others keeps a place of its own."""
    lifted = np.column_stack([components, np.full(len(components), height)])
    return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)


def _projected(X: Floats, standardiser: _Standardiser, loadings: Floats) -> Floats:
    return np.concatenate([block @ loadings for block in standardiser(X)])


@dataclass(frozen=True)
class Profiles:
    """Standardised samples on their leading components, as points on a sphere."""

    standardiser: _Standardiser
    #: Genes x components.
    loadings: Floats
    centre: Floats
    height: float

    @property
    def genes(self) -> Ints:
        return self.standardiser.genes

    def __call__(self, X: Floats) -> Floats:
        return _on_sphere(_projected(X, self.standardiser, self.loadings) - self.centre, self.height)


def _components(products: Floats) -> tuple[Floats, Floats, Floats, bool]:
    """The leading eigenvectors, their lengths, and the factors that damp the strongest and those near the noise.

    The last result says whether the first dominates a second that is well above the noise.
    """
    variances, vectors = np.linalg.eigh(products)
    noise = 2 * max(np.median(variances), 0)
    leading = np.flatnonzero(variances >= 1e-13 * variances[-1])[::-1][:N_COMPONENTS]
    variances = np.maximum(variances[leading], TINY)
    damping = np.sqrt(variances / (variances + noise) / (variances + SATURATION * np.trace(products)))
    dominant = leading.size > 1 and variances[0] > DOMINANT * np.trace(products) and variances[1] > 4 * noise
    return vectors[:, leading], np.sqrt(variances), damping, dominant


def fit_profiles(X: Floats, genes: Ints) -> tuple[Profiles, Floats]:
    """The space of these columns of samples x genes, and the samples in it.

    Genes are weighted by the root of their standard deviation, so that those which vary most count most.
    """
    cofactor = _cofactor(X, genes)
    if len(X) <= min(genes.size, _MAX_SIDE):
        Z, *measures = _centred(X, genes, cofactor)
        standardiser = _Standardiser.of(genes, cofactor, *measures)
        standardiser.finish(Z, *measures)
        mean = Z.mean(axis=0)
        Z -= mean
        weights = np.sqrt(np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z)))
        Z *= weights
        vectors, lengths, damping, dominant = _components(Z @ Z.T)
        loadings = ((vectors * (damping / lengths)).T @ Z).T
        loadings *= weights[:, None]
        components = vectors * lengths * damping
    else:
        parts = [_centred(X[rows], genes, cofactor)[1:] for rows in row_blocks(X.shape)]
        standardiser = _Standardiser.of(genes, cofactor, *np.concatenate(parts, axis=1))
        mean, loadings, dominant = _tall_loadings(X, standardiser)
        components = _projected(X, standardiser, loadings) - mean @ loadings
    if dominant and _plateaus(components[:, 0]).size == 1:
        to_second = components[:, 1].std() / components[:, 0].std()
        components[:, 0] *= to_second
        loadings[:, 0] *= to_second
    height = _height(components)
    return Profiles(standardiser, loadings, mean @ loadings, height), _on_sphere(components, height)


def _tall_loadings(X: Floats, standardiser: _Standardiser) -> tuple[Floats, Floats, bool]:
    """The genes' means, loadings and `_components`' verdict, block by block so that many samples need no copy."""
    sums = [(Z.sum(axis=0), np.einsum("ij,ij->j", Z, Z)) for Z in standardiser(X)]
    mean, squares = np.sum(sums, axis=0) / len(X)
    variances = np.maximum(squares - mean**2, 0)
    used = np.sort(np.argsort(-variances, kind="stable")[:_MAX_SIDE])
    weights = variances[used] ** 0.25
    products = sum(Z.T @ Z for Z in (block.take(used, axis=1) - mean[used] for block in standardiser(X)))
    vectors, _, damping, dominant = _components(products * weights * weights[:, None])
    loadings = np.zeros((mean.size, damping.size))
    loadings[used] = vectors * damping * weights[:, None]
    return mean, loadings, dominant

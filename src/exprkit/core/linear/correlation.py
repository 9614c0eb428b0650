"""The correlation between samples of one block: limma's ``duplicateCorrelation``.

Each gene gets a mixed model with a random effect per block, by REML. On the eigenvectors of the blocks' covariance
within the residual space, the squared residuals are independent, with means that are linear in the eigenvalues.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.linear.design import indicators, orthonormal_basis
from exprkit.core.linear.least_squares import CACHE_CELLS
from exprkit.core.ranks import trimmed_mean

#: Eigenvalues below this are rounding noise, those of a complete design being about 1 or more.
_ZERO = 1e-10
#: The scoring stops as early as R's does.
_MOST_STEPS = 21
_CONVERGED = 1e-6
_MOST_DAMPING = 1e15
#: A rise of the deviance by less than this for each residual is rounding.
_ROUNDING = 1e-14
_LARGEST = 0.99
_MARGIN = 0.01
_BATCH_CELLS = 2**21


@dataclass(frozen=True)
class BlockCorrelation:
    """The correlation that the genes agree on, and each one's own; NaN for a gene with too few values."""

    consensus: float
    per_gene: Floats


@dataclass(frozen=True)
class _Spectrum:
    """Genes x eigenvalues: the sum of the squared residuals on each, and how many it holds."""

    eigenvalues: Floats
    squares: Floats
    counts: Floats

    def of(self, genes: np.ndarray) -> "_Spectrum":
        return _Spectrum(self.eigenvalues[genes], self.squares[genes], self.counts[genes])

    def means(self, components: Floats) -> Floats:
        """Expected squares from genes x (residual variance, block variance); 1 for an empty slot."""
        return np.where(self.counts > 0, components[:, :1] + components[:, 1:] * self.eigenvalues, 1.0)

    def deviance(self, means: Floats) -> Floats:
        """NaN if a mean is negative."""
        return (self.squares / means + self.counts * np.log(means)).sum(axis=1)

    def moments(self, terms: Floats, orders: int) -> Floats:
        """Genes x orders: the sums of the terms times the first powers of the eigenvalues."""
        return np.column_stack([(terms * self.eigenvalues**order).sum(axis=1) for order in range(orders)])


def _spectrum(y: Floats, weights: Floats, basis: Floats, membership: Floats) -> _Spectrum:
    """Each gene's residuals along the axes of the blocks.

    ``weights`` has a row for each gene, or one for all. As in R, they scale the design but not the blocks.
    """
    roots, used = np.sqrt(weights), weights > 0
    scaled = roots[:, :, None] * basis
    sizes, axes = np.linalg.eigh(scaled.mT @ scaled)
    spanned = sizes > _ZERO * sizes[:, -1:]
    own_basis = scaled @ (axes * (spanned / np.sqrt(np.where(spanned, sizes, 1)))[:, None, :])
    explained = membership.T @ own_basis
    within = (used @ membership)[:, :, None] * np.eye(membership.shape[1]) - explained @ explained.mT
    eigenvalues, vectors = np.linalg.eigh(within)

    def times(rows: Floats, matrices: Floats) -> Floats:
        return rows @ matrices[0] if len(matrices) == 1 else (rows[:, None, :] @ matrices)[:, 0]

    white = y * roots
    residuals = white - times(times(white, own_basis), own_basis.mT)
    positive = eigenvalues > _ZERO
    squares = times(residuals @ membership, vectors) ** 2 * (positive / np.where(positive, eigenvalues, 1))
    total = np.square(residuals).sum(axis=1)
    n_zero = used.sum(axis=1) - spanned.sum(axis=1) - positive.sum(axis=1)
    on_zero = np.maximum(total - squares.sum(axis=1), 0) * (n_zero > 0)
    varies = total > _ZERO**2 * np.square(white).sum(axis=1)
    shape = (len(y), membership.shape[1] + 1)
    return _Spectrum(
        np.broadcast_to(np.column_stack([eigenvalues * positive, np.zeros(len(weights))]), shape),
        np.column_stack([squares, on_zero]) * np.where(varies, 1, np.nan)[:, None],
        np.broadcast_to(np.column_stack([positive, n_zero]).astype(np.float64), shape),
    )


def _solve(matrix: Floats, right: Floats, damping: Floats | float = 0.0) -> Floats:
    """Solve each gene's symmetric 2 x 2 system, given by its three entries, with damping added to the diagonal."""
    first = matrix[:, 0] + damping
    cross = matrix[:, 1]
    second = matrix[:, 2] + damping
    solved = np.column_stack([second * right[:, 0] - cross * right[:, 1], first * right[:, 1] - cross * right[:, 0]])
    return solved / (first * second - cross * cross)[:, None]


def _score(spectrum: _Spectrum, components: Floats) -> Floats:
    """Improve the variance components by Fisher scoring with Levenberg's damping."""
    components, genes = components.copy(), np.arange(len(components))
    damping = None
    for _ in range(_MOST_STEPS):
        current = components[genes]
        means = spectrum.means(current)
        variances = np.square(means)
        variances = np.maximum(variances, (variances * (spectrum.counts > 0)).max(axis=1, keepdims=True) / 1000)
        information = spectrum.moments(spectrum.counts / variances, 3)
        gradient = spectrum.moments((spectrum.squares - spectrum.counts * means) / variances, 2)
        if damping is None:
            damping = (information[:, 0] + information[:, 2]) / 4
        deviance = spectrum.deviance(means) + _ROUNDING * spectrum.counts.sum(axis=1)
        limit = _MOST_DAMPING * information.max(axis=1)

        step = _solve(information, gradient, damping)
        at_once = spectrum.deviance(spectrum.means(current + step)) <= deviance
        trying = np.flatnonzero(~at_once)
        while len(trying):
            damping[trying] *= 2
            step[trying] = _solve(information[trying], gradient[trying], damping[trying])
            part = spectrum.of(trying)
            worse = ~(part.deviance(part.means(current[trying] + step[trying])) <= deviance[trying])
            stuck = worse & ~(damping[trying] <= limit[trying])
            step[trying[stuck]] = 0
            trying = trying[worse & ~stuck]
        components[genes] = current + step
        going = (gradient * step).sum(axis=1) >= _CONVERGED
        if not going.any():
            break
        genes = genes[going]
        spectrum = spectrum.of(going)
        damping = np.where(at_once, damping / 10, damping)[going]
    return components


def _correlations(spectrum: _Spectrum) -> Floats:
    sums = spectrum.moments(spectrum.counts, 3)
    totals = spectrum.moments(spectrum.squares, 2)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        components = _solve(sums, totals)
        components[sums[:, 0] * sums[:, 2] - sums[:, 1] ** 2 <= _ZERO * sums[:, 0] * sums[:, 2]] = np.nan
        scored = (np.count_nonzero(spectrum.eigenvalues, axis=1) > 1) & np.isfinite(components[:, 0])
        negative = scored & (spectrum.means(components) < 0).any(axis=1)
        components[negative] = np.outer(totals[negative, 0] / sums[negative, 0], (1, 0))
        components[scored] = _score(spectrum.of(scored), components[scored])
        return components[:, 1] / components.sum(axis=1)


def _block_correlations(
    basis: Floats, membership: Floats, n_columns: int, weights: RowSource | None, y: Floats, rows: slice
) -> Floats:
    """Each row's correlation within blocks; NaN if its values are too few for one."""
    given = np.ones(y.shape[1]) if weights is None else weights[rows if len(weights.shape) == 2 else slice(None)]
    own = np.where(np.isfinite(y) & (given > 0), given, 0.0)
    cells = np.count_nonzero(own, axis=1)
    blocks = np.count_nonzero(own @ membership, axis=1)
    enough = (cells > n_columns + 2) & (blocks >= 2) & (blocks <= cells - 2)
    alike = enough & (own == given).all(axis=1) & (given.ndim == 1)
    y, found = np.where(own > 0, y, 0.0), np.full(len(y), np.nan)
    if alike.any():
        found[alike] = _correlations(_spectrum(y[alike], given[None], basis, membership))
    others = np.flatnonzero(enough & ~alike)
    step = max(1, _BATCH_CELLS // (membership.shape[1] ** 2 + basis.size))
    for start in range(0, len(others), step):
        genes = others[start : start + step]
        found[genes] = _correlations(_spectrum(y[genes], own[genes], basis, membership))
    return found


def duplicate_correlation(
    source: RowSource,
    design: Floats,
    blocks: Ints,
    *,
    weights: RowSource | None = None,
    trim: float = 0.15,
    n_jobs: int | None = None,
) -> BlockCorrelation:
    """Estimate the correlation of samples with the same code in ``blocks``, after the design.

    It is 0 if no block has two samples or the design already tells the blocks apart, and NaN if no gene has enough
    values. ``weights`` are per sample, or genes x samples.
    """
    basis, membership = orthonormal_basis(design), indicators(blocks)
    largest = membership.sum(axis=0).max()
    if largest == 1 or np.abs(membership - basis @ (basis.T @ membership)).max() < 1e-8:
        return BlockCorrelation(0.0, np.zeros(source.shape[0]))
    work = partial(_block_correlations, basis, membership, design.shape[1], weights)
    found = np.concatenate(map_blocks(work, source, n_jobs, cells=CACHE_CELLS))
    per_gene = np.clip(found, _MARGIN - 1 / (largest - 1), _LARGEST)
    known = np.arctanh(per_gene[~np.isnan(per_gene)])
    return BlockCorrelation(float(np.tanh(trimmed_mean(known, trim))) if len(known) else np.nan, per_gene)

"""Least squares for a block of genes, each on its own cells and weights.

Complete genes share one decomposition. The others solve their normal equations together, in an orthonormal basis of
the design, where those are well conditioned unless a gene's gaps nearly cost it a coefficient. Such genes get a
decomposition for their pattern of weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.linear.design import Errors, independent_columns

#: Genes are solved in runs of about this many numbers, which stay in the processor's cache.
CACHE_CELLS = 2**17
_BATCH_CELLS = 2**21
_LARGEST_CONDITION = 1e4
#: Added to the normal equations, so that a singular gene does not stop the others, and taken out again afterwards.
_RIDGE = 1e-13
#: Residuals below this share of a gene's values are rounding noise.
_NOISE = 1e-13


@dataclass(frozen=True)
class Solution:
    """The fit of some of a block's genes, which all lose the same columns of the design, if any."""

    genes: Ints | slice
    #: 0 for a lost column.
    coefficients: Floats
    #: Unscaled: one matrix for each gene, or one for all.
    covariance: Floats
    residual_squares: Floats
    df_residual: Ints | int
    lost: Ints
    #: For each lost column, a change of the coefficients that leaves the fitted values as they are.
    null_directions: Floats


def _row_squares(values: Floats) -> Floats:
    return np.einsum("gn,gn->g", values, values)


def _without_noise(residual: Floats, explained: Floats) -> Floats:
    return np.where(residual > _NOISE**2 * explained, residual, 0.0)


@dataclass(frozen=True)
class _Decomposition:
    """The design under one pattern of weights."""

    basis: Floats
    #: Takes coordinates in the basis to coefficients.
    to_coefficients: Floats
    df_residual: int
    lost: Ints
    null_directions: Floats

    @classmethod
    def of(cls, design: Floats, errors: Errors, weights: Floats) -> "_Decomposition":
        white = errors.whiten(design.T, weights).T
        kept = independent_columns(white[weights > 0])
        basis, triangle = np.linalg.qr(white[:, kept])
        to_coefficients = np.zeros((len(kept), len(triangle)))
        to_coefficients[kept] = np.linalg.inv(triangle)
        lost = np.flatnonzero(~kept)
        null_directions = np.eye(len(kept))[lost] - white[:, lost].T @ basis @ to_coefficients.T
        df = int(np.count_nonzero(weights) - errors.df_absorbed(weights)) - len(triangle)
        return cls(basis, to_coefficients, df, lost, null_directions)

    def solve(self, genes: Ints | slice, white: Floats) -> Solution:
        coordinates = white @ self.basis
        residuals = coordinates @ self.basis.T
        residuals -= white
        return Solution(
            genes,
            coordinates @ self.to_coefficients.T,
            (self.to_coefficients @ self.to_coefficients.T)[None],
            _without_noise(_row_squares(residuals), _row_squares(coordinates)),
            self.df_residual,
            self.lost,
            self.null_directions,
        )


@dataclass(frozen=True)
class LeastSquares:
    """A design of full rank, the errors' correlation, and weights that all genes share."""

    design: Floats
    errors: Errors
    sample_weights: Floats

    @cached_property
    def _complete(self) -> _Decomposition:
        return _Decomposition.of(self.design, self.errors, self.sample_weights)

    @cached_property
    def _orthonormal(self) -> tuple[Floats, Floats]:
        basis, triangle = np.linalg.qr(self.design)
        return basis, np.linalg.inv(triangle)

    @cached_property
    def _column_products(self) -> Floats | None:
        """Samples x pairs of basis columns, whose weighted sums are the normal equations; None if that is too large."""
        basis = self._orthonormal[0]
        if self.errors.membership is not None or basis.size * basis.shape[1] > _BATCH_CELLS:
            return None
        return (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)

    def complete_covariance(self) -> Floats:
        """The unscaled covariance of the coefficients of a gene without gaps."""
        return self._complete.to_coefficients @ self._complete.to_coefficients.T

    def solve(self, y: Floats, weights: Floats | None = None) -> Iterator[Solution]:
        """Fit each row to its finite cells of positive weight. Every row is in one of the solutions."""
        finite = np.isfinite(y)
        if weights is None:
            if finite.all():
                yield self._solve_complete(slice(None), y)
                return
            whole = finite.all(axis=1)
            yield self._solve_complete(np.flatnonzero(whole), y[whole])
            others = np.flatnonzero(~whole)
            weights = finite * self.sample_weights
        else:
            others = np.arange(len(y))
            weights = np.where(finite & (weights > 0), weights, 0.0) * self.sample_weights
        y = np.where(finite, y, 0.0)
        n_samples, n_columns = self.design.shape
        step = max(1, _BATCH_CELLS // max(1, n_columns * (n_samples if self._column_products is None else n_columns)))
        frail = np.zeros(len(y), dtype=bool)
        frail[others] = True
        for start in range(0, len(others) if n_columns else 0, step):
            genes = others[start : start + step]
            rows = slice(None) if len(genes) == len(y) else genes
            solution = self._solve_together(genes, y[rows], weights[rows])
            frail[solution.genes] = False
            yield solution
        yield from self._solve_by_pattern(np.flatnonzero(frail), y, weights)

    def _solve_complete(self, genes: Ints | slice, y: Floats) -> Solution:
        plain = self.errors.membership is None and (self.sample_weights == 1).all()
        return self._complete.solve(genes, y if plain else self.errors.whiten(y, self.sample_weights))

    def _normal_equations(self, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        basis = self._orthonormal[0]
        if self._column_products is not None:
            return (weights @ self._column_products).reshape(len(y), basis.shape[1], -1), (weights * y) @ basis
        white = self.errors.whiten(basis.T, weights[:, None, :])
        return white @ white.mT, np.einsum("gpn,gn->gp", white, self.errors.whiten(y, weights))

    def _solve_together(self, genes: Ints, y: Floats, weights: Floats) -> Solution:
        """The solution of those genes whose normal equations are well conditioned."""
        basis, to_coefficients = self._orthonormal
        n_columns = basis.shape[1]
        information, totals = self._normal_equations(y, weights)
        size = np.einsum("gpp->g", information) / n_columns
        ridge = np.where(size > 0, _RIDGE * size, 1.0)[:, None, None]
        inverse = np.linalg.inv(information + ridge * np.eye(n_columns))
        sound = (size > 0) & (np.abs(np.einsum("gpp->g", inverse)) * size < _LARGEST_CONDITION)
        if not sound.all():
            genes, y, weights, totals, inverse, ridge = (a[sound] for a in (genes, y, weights, totals, inverse, ridge))
        inverse += ridge * (inverse @ inverse)
        coordinates = np.einsum("gpq,gq->gp", inverse, totals)
        residuals = coordinates @ basis.T
        residuals -= y
        if self.errors.membership is None:
            squares = np.einsum("gn,gn,gn->g", residuals, residuals, weights)
        else:
            squares = _row_squares(self.errors.whiten(residuals, weights))
        return Solution(
            genes,
            coordinates @ to_coefficients.T,
            to_coefficients @ inverse @ to_coefficients.T,
            _without_noise(squares, np.einsum("gp,gp->g", coordinates, totals)),
            np.count_nonzero(weights, axis=1) - n_columns - self.errors.df_absorbed(weights),
            np.empty(0, dtype=np.intp),
            np.empty((0, n_columns)),
        )

    def _solve_by_pattern(self, genes: Ints, y: Floats, weights: Floats) -> Iterator[Solution]:
        patterns: dict[bytes, list[int]] = {}
        for gene in genes.tolist():
            patterns.setdefault(weights[gene].tobytes(), []).append(gene)
        for members in patterns.values():
            shared = weights[members[0]]
            decomposition = _Decomposition.of(self.design, self.errors, shared)
            yield decomposition.solve(np.array(members), self.errors.whiten(y[members], shared))

    def coefficients(self, y: Floats) -> Floats:
        """Genes x columns, with 0 for a column that a gene's gaps make redundant."""
        found = np.empty((len(y), self.design.shape[1]))
        for solution in self.solve(y):
            found[solution.genes] = solution.coefficients
        return found

"""Subtracting batches and covariates as a linear model estimates them: limma's ``removeBatchEffect``."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.linear.design import Errors, independent_columns, indicators
from exprkit.core.linear.least_squares import CACHE_CELLS, LeastSquares
from exprkit.core.parallel import single_threaded_blas


def _sum_coding(membership: Floats) -> Floats:
    """Levels x columns: each level that has samples against the last such level."""
    used = np.flatnonzero(membership.any(axis=0))
    levels = np.eye(membership.shape[1])
    return levels[:, used[:-1]] - levels[:, used[-1:]]


def _block_effects(model: LeastSquares, to_effects: Floats, memberships: list[Floats], y: Floats, _: slice) -> Floats:
    effects = model.coefficients(y) @ to_effects
    observed, start = np.isfinite(y), 0
    for membership in memberships:
        levels = effects[:, start : start + membership.shape[1]]
        present = observed @ membership > 0
        levels -= (levels * present).sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)
        levels *= present
        start += membership.shape[1]
    return effects


@dataclass(frozen=True)
class BatchEffects:
    """What each batch and covariate adds to each gene. Removing it leaves a gene at the mean of its batches."""

    #: Genes x (the levels of each factor, then the covariates); 0 for a batch in which the gene has no value.
    effects: Floats
    n_levels: list[int]
    covariate_means: Floats

    @classmethod
    def fit(
        cls,
        source: RowSource,
        design: Floats,
        factors: Sequence[Ints],
        covariates: Floats | None = None,
        *,
        n_jobs: int | None = None,
    ) -> "BatchEffects":
        """Estimate the effects of factors (codes from 0) and covariates beside the design, whose effects are kept.

        What the design could explain as well is left to it, so a batch that coincides with a class is not removed.
        """
        numbers = np.empty((len(design), 0)) if covariates is None else covariates
        memberships = [indicators(codes, int(codes.max()) + 1) for codes in factors]
        n_levels = [membership.shape[1] for membership in memberships]
        terms = np.hstack([*memberships, numbers])
        *of_factors, of_numbers = np.hsplit(np.eye(terms.shape[1]), np.cumsum(n_levels, dtype=np.intp))
        coded = [levels @ _sum_coding(membership) for levels, membership in zip(of_factors, memberships, strict=True)]
        coding = np.hstack([*coded, of_numbers])
        full = np.hstack([design, terms @ coding])
        kept = independent_columns(full)
        to_effects = np.vstack([np.zeros((design.shape[1], len(coding))), coding.T])[kept]
        model = LeastSquares(full[:, kept], Errors(), np.ones(len(full)))
        parts = map_blocks(partial(_block_effects, model, to_effects, memberships), source, n_jobs, cells=CACHE_CELLS)
        return cls(np.concatenate(parts), n_levels, numbers.mean(axis=0))

    @single_threaded_blas()
    def apply(
        self, x: Floats, factors: Sequence[Ints], covariates: Floats | None = None, rows: slice = slice(None)
    ) -> Floats:
        """Correct each sample of these ``rows`` alone. An unknown batch, coded -1, has no effect."""
        memberships = [indicators(codes, count) for codes, count in zip(factors, self.n_levels, strict=True)]
        shape = (x.shape[1], len(self.covariate_means))
        numbers = np.zeros(shape) if covariates is None else covariates - self.covariate_means
        shifts = self.effects[rows] @ np.hstack([*memberships, numbers]).T
        return np.subtract(x, shifts, out=shifts)

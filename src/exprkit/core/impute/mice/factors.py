"""Categorical columns: how they predict, and the numbers that stand for their levels in matching."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Factor:
    """A column whose values number its levels from 1."""

    #: Predictors x levels.
    contrasts: Floats
    ordered: bool
    #: The levels in the order that R's models take after adding pseudo-observations: by label, unless they are ordered.
    model_order: Ints

    def coded(self, codes: Floats) -> Floats:
        """Predictors x rows, with NaN for a gap."""
        gaps = np.isnan(codes)
        return np.where(gaps, np.nan, self.contrasts[:, np.where(gaps, 0, codes - 1).astype(np.intp)])


def with_contrasts(columns: Floats, factors: Mapping[int, Factor]) -> tuple[Floats, Ints]:
    """The columns, then the predictors of each factor in turn; and the column that each of these rows belongs to."""
    blocks = [factor.coded(columns[j]) for j, factor in factors.items()]
    owners = np.repeat(np.fromiter(factors, np.intp), [len(block) for block in blocks])
    return np.vstack([columns, *blocks]) if blocks else columns, np.concatenate((np.arange(len(columns)), owners))


def canonical_scores(codes: Floats, predictors: Floats) -> Floats:
    """Standardised scores of the levels that the predictors (x rows) explain best, with the sign that R finds."""
    indicators = (codes[:, None] == np.unique(codes)).astype(np.float64)
    if indicators.shape[1] < 2:
        return np.zeros(codes.size)
    level_basis, triangle = np.linalg.qr(indicators)
    predictor_basis = np.linalg.qr(np.column_stack((np.ones(codes.size), predictors.T)))[0]
    # The first canonical pair is the constant.
    direction = np.linalg.svd(level_basis.T @ predictor_basis)[0][:, 1]
    scores = indicators @ np.linalg.solve(triangle, direction)
    return (scores - scores.mean()) / scores.std(ddof=1)


def has_settled_sign(n_levels: int, n_predictors: int) -> bool:
    """Whether the sign of `canonical_scores` is free of rounding, which LAPACK's way with wide matrices ensures."""
    return n_predictors == 0 or n_predictors + 1 >= n_levels * 11 // 6

"""What a design matrix can estimate, and the covariance of its errors."""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.errors import InputError

#: A column adds nothing if those before it leave less than this share of its length unexplained. The value is R's.
RANK_TOLERANCE = 1e-7
_ROUNDING = 1e-13


def independent_columns(design: Floats) -> Bools:
    """From left to right, whether each column adds something to those kept before it."""
    lengths = np.linalg.norm(design, axis=0)
    kept = lengths > 0
    while kept.any():
        columns = np.flatnonzero(kept)
        unexplained = np.abs(np.diagonal(np.linalg.qr(design[:, columns], mode="r")))
        weak = np.flatnonzero(unexplained < RANK_TOLERANCE * lengths[columns[: len(unexplained)]])
        if not len(weak):
            kept[columns[len(unexplained) :]] = False
            break
        kept[columns[weak[0]]] = False
    return kept


def orthonormal_basis(design: Floats) -> Floats:
    """Orthonormal columns that span the design."""
    return np.linalg.qr(design[:, independent_columns(design)])[0]


def leverages(design: Floats) -> Floats:
    """The diagonal of the hat matrix."""
    return np.square(orthonormal_basis(design)).sum(axis=1)


def indicators(codes: Ints, n_levels: int | None = None) -> Floats:
    """Samples x levels, 1 where the sample has that code. Without ``n_levels``, the levels are the codes that occur."""
    levels = np.unique(codes) if n_levels is None else np.arange(n_levels)
    return (np.asarray(codes)[:, None] == levels).astype(np.float64)


@dataclass(frozen=True)
class Errors:
    """Errors that are independent, or share one correlation within blocks of samples."""

    #: Samples x blocks, or None for independent errors.
    membership: Floats | None = None
    correlation: float = 0.0

    @classmethod
    def of(cls, blocks: Ints | None, correlation: float) -> "Errors":
        """Refuses a correlation that blocks of these sizes cannot have."""
        if blocks is None or correlation == 0:
            return cls()
        membership = indicators(blocks)
        largest = int(membership.sum(axis=0).max())
        least = -1 / max(largest - 1, 1)
        if not least < correlation < 1:
            raise InputError(
                f"With blocks of up to {largest} samples, the correlation must lie strictly between {least:.3g} and "
                f"1; got {correlation}."
            )
        return cls(membership, correlation)

    def df_absorbed(self, weights: Floats) -> Ints | int:
        """The degrees of freedom that `whiten` takes from a gene with these weights."""
        return 0

    def whiten(self, values: Floats, weights: Floats) -> Floats:
        """Finite values, samples last, transformed to have independent errors of equal variance; 0 at weight 0."""
        scaled = values * np.sqrt(weights)
        if self.membership is None:
            return scaled
        used, rho = weights > 0, self.correlation
        sizes = np.maximum(used @ self.membership, 1)
        shared = (1 - np.sqrt((1 - rho) / (1 + (sizes - 1) * rho))) / sizes
        sums = np.tensordot(scaled, self.membership, 1)
        return (scaled - np.tensordot(sums * shared, self.membership.T, 1)) * (used / np.sqrt(1 - rho))


@dataclass(frozen=True)
class BlockLevels(Errors):
    """Independent errors about a level of each block's own, which `whiten` subtracts instead of estimating."""

    membership: Floats

    def df_absorbed(self, weights: Floats) -> Ints | int:
        return np.count_nonzero(weights @ self.membership, axis=-1)

    def whiten(self, values: Floats, weights: Floats) -> Floats:
        totals = np.tensordot(weights, self.membership, 1)
        means = np.tensordot(values * weights, self.membership, 1) / np.where(totals > 0, totals, 1)
        within = values - means[..., self.membership.argmax(axis=1)]
        # What the levels explain must vanish entirely, or its rounding errors would pass for a column of the design.
        within[np.abs(within) <= _ROUNDING * np.abs(values).max(axis=-1, keepdims=True)] = 0
        return within * np.sqrt(weights)

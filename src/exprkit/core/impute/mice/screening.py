"""Columns that cannot take part in the chains: constant ones, and those that repeat another."""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import row_blocks

_COLLINEAR = 0.999


@dataclass(frozen=True)
class Standardised:
    """Columns x rows, centred on the observed means, with a last row of ones for the intercept."""

    values: Floats
    centre: Floats
    #: 1, except for columns of so small or large a spread that R's absolute bounds would defeat their models.
    unit: Floats
    constant: Bools

    @property
    def too_small_for_r(self) -> Bools:
        """The columns whose variance is under R's bound of 1e-4."""
        return self.unit < 0.01

    def uncentred(self, values: Floats, variables: Ints) -> Floats:
        """These variables of some rows of the table, in their given unit wherever R can handle that."""
        unit = self.unit[variables, None]
        scale = np.where(self.too_small_for_r[variables, None] | (unit > 1), 1.0, unit)
        return values[variables] * scale + self.centre[variables, None] * (scale / unit)


def _describe(columns: Floats) -> tuple[Floats, Floats, Bools]:
    """Each column's mean and standard deviation, and whether it is constant."""
    observed = ~np.isnan(columns)
    counts = observed.sum(axis=1)
    known = np.where(observed, columns, 0)
    size = np.abs(known).max(axis=1)
    size[size == 0] = 1
    centre = known.sum(axis=1) / np.maximum(counts, 1)
    known -= centre[:, None]
    known *= observed / size[:, None]
    spread = size * np.sqrt(np.einsum("ij,ij->i", known, known) / np.maximum(counts - 1, 1))
    constant = spread < np.sqrt(1000 * np.finfo(float).eps) * np.minimum(size, 1)
    constant |= np.fmax.reduce(columns, axis=1) == np.fmin.reduce(columns, axis=1)
    return centre, spread, constant


def standardise(columns: Floats) -> Standardised:
    """Prepare columns x rows, with NaN for gaps."""
    values = np.ones((len(columns) + 1, columns.shape[1]))
    values[:-1] = columns
    described = [_describe(values[block]) for block in row_blocks(columns.shape)]
    centre, spread, constant = map(np.concatenate, zip(*described, strict=True))
    unit = np.where(~constant & ((spread < 0.03) | (spread > 1e9)), spread, 1.0)
    values[:-1] -= centre[:, None]
    values[:-1] /= unit[:, None]
    return Standardised(values, centre, unit, constant)


def _pairwise_sums(columns: Floats, first: int) -> Floats:
    """The columns from ``first`` on against all, each pair over the rows that both have."""
    gaps = np.isnan(columns)
    other, other_seen = np.where(gaps, 0, columns), (~gaps).astype(np.float64)
    own, own_seen = other[first:], other_seen[first:]
    pairs = [(own_seen, other_seen), (own, other_seen), (own_seen, other), (own**2, other_seen), (own_seen, other**2)]
    return np.array([left @ right.T for left, right in [*pairs, (own, other)]])


def _pairwise_correlations(values: Floats, columns: Ints, first: int) -> Floats:
    """The correlations of the pairs of `_pairwise_sums`; 0 where there is none."""
    sums = np.zeros((6, columns.size - first, columns.size))
    for rows in row_blocks((values.shape[1], columns.size)):
        sums += _pairwise_sums(values[columns, rows], first)
    counts, own_sums, other_sums, own_squares, other_squares, products = sums
    counts = np.maximum(counts, 1)
    own_scatter = own_squares - own_sums**2 / counts
    other_scatter = other_squares - other_sums**2 / counts
    varies = (own_scatter > 1e-12 * own_squares) & (other_scatter > 1e-12 * other_squares)
    scale = np.sqrt(np.where(varies, own_scatter * other_scatter, np.inf))
    return (products - own_sums * other_sums / counts) / scale


def find_twins(values: Floats, candidates: Ints) -> dict[int, int]:
    """The candidates that repeat a better observed one, the best observed first, each with the one it repeats."""
    ranked = candidates[np.isnan(values).sum(axis=1)[candidates].argsort(kind="stable")]
    twins = {}
    for block in row_blocks((ranked.size, 6 * ranked.size)):
        correlations = _pairwise_correlations(values, ranked[: block.stop], block.start)
        repeats = np.tril(np.abs(correlations) >= _COLLINEAR, block.start - 1)
        for position in np.flatnonzero(repeats.any(axis=1)):
            twins[int(ranked[block.start + position])] = int(ranked[repeats[position].argmax()])
    return twins

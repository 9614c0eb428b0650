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


def standardise(columns: Floats) -> Standardised:
    """Prepare columns x rows, with NaN for gaps."""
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
    unit = np.where(~constant & ((spread < 0.03) | (spread > 1e9)), spread, 1.0)
    values = np.ones((len(columns) + 1, columns.shape[1]))
    np.subtract(columns, centre[:, None], out=values[:-1])
    values[:-1] /= unit[:, None]
    return Standardised(values, centre, unit, constant)


def _pairwise_correlations(known: Floats, observed: Floats, block: slice) -> Floats:
    """The block's columns against all up to its end, each pair on the rows that both have; 0 if undefined."""
    own, own_seen, other, other_seen = known[block], observed[block], known[: block.stop], observed[: block.stop]
    counts = np.maximum(own_seen @ other_seen.T, 1)
    own_sums, other_sums = own @ other_seen.T, own_seen @ other.T
    own_squares, other_squares = own**2 @ other_seen.T, own_seen @ (other**2).T
    own_scatter, other_scatter = own_squares - own_sums**2 / counts, other_squares - other_sums**2 / counts
    varies = (own_scatter > 1e-12 * own_squares) & (other_scatter > 1e-12 * other_squares)
    scale = np.sqrt(np.where(varies, own_scatter * other_scatter, np.inf))
    return (own @ other.T - own_sums * other_sums / counts) / scale


def find_twins(values: Floats, candidates: Ints) -> dict[int, int]:
    """The candidates that repeat a better observed one, the best observed first, each with the one it repeats."""
    ranked = candidates[np.isnan(values).sum(axis=1)[candidates].argsort(kind="stable")]
    known = values[ranked]
    gaps = np.isnan(known)
    known[gaps] = 0
    observed = (~gaps).astype(np.float64)
    twins = {}
    for block in row_blocks((ranked.size, ranked.size)):
        repeats = np.tril(np.abs(_pairwise_correlations(known, observed, block)) >= _COLLINEAR, block.start - 1)
        for position in np.flatnonzero(repeats.any(axis=1)):
            twins[int(ranked[block.start + position])] = int(ranked[repeats[position].argmax()])
    return twins

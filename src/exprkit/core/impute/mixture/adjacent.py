"""What the adjacent rows tell of a gene's gaps, as do spots printed side by side, or probes along a chromosome.

A cell's *surprise* is how far it lies from what the rest of its gene foretells, in standard errors. Where adjacent
rows tend to be surprised together, their surprises in a sample foretell that of a gap between them.
"""

import numpy as np
from scipy.linalg import toeplitz

from exprkit.core.arrays import TINY, Floats
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.mixture.genes import LEAST_DEVIATION, LEAST_VARIANCE
from exprkit.core.impute.mixture.partition import principal_axes

#: Rows up to this far apart may correlate.
_LAGS = 16
#: Fewer rows than this show nothing of it.
_FEWEST_ROWS = 128
#: A surprise counts as at most this many standard errors.
_GREATEST_SURPRISE = 3
#: A lag is dropped under this chi-square.
_LAG_NOISE = 4
#: All lags are dropped if together they stay under this chi-square.
_ALL_LAGS_NOISE = 10
#: The greatest share of a gap's variance that adjacent rows can explain.
_MOST_EXPLAINED = 0.9
#: Rows count as sorted by their values if adjacent ones correlate this well along some direction.
_SORTED = 0.6
#: That direction is looked for among at most this many principal axes, and one for every `_ROWS_PER_AXIS`.
_MOST_AXES = 12
_ROWS_PER_AXIS = 20


def from_adjacent(completed: Floats, surprises: Floats, gaps: Gaps) -> tuple[Floats | float, float]:
    """The expected surprise of each gap, and the share of its variance that is left. ``surprises`` is overwritten."""
    if len(surprises) < _FEWEST_ROWS:
        return 0.0, 1.0
    _standardise(surprises, gaps)
    products = np.array([np.vdot(surprises[lag:], surprises[: len(surprises) - lag]) for lag in range(_LAGS + 1)])
    products[0] += LEAST_VARIANCE
    lags = _autoregression(products, surprises.size)
    if surprises.size * lags @ lags < _ALL_LAGS_NOISE or _sorted_by_values(completed):
        return 0.0, 1.0
    observed_share = 1 - gaps.rows.size / surprises.size
    weights = _two_sided(lags) / observed_share
    explained = float(np.clip(2 * weights @ products[1:] / products[0], 0, _MOST_EXPLAINED))
    return _interpolate(surprises, gaps, weights), 1 - explained


def _standardise(surprises: Floats, gaps: Gaps) -> None:
    """In place, give each row's surprises a variance of about one, bound them, and set those of gaps to zero."""
    surprises[gaps.rows, gaps.columns] = 0
    squares = np.einsum("ij,ij->i", surprises, surprises) + LEAST_VARIANCE**2
    n_observed = surprises.shape[1] - gaps.counts
    surprises *= np.sqrt((n_observed + 2) / squares)[:, None]
    np.clip(surprises, -_GREATEST_SURPRISE, _GREATEST_SURPRISE, out=surprises)


def _autoregression(products: Floats, n_cells: int) -> Floats:
    """The coefficients down the rows, from the sums of products at each lag, shrunk by what noise would give."""
    lags = np.linalg.solve(toeplitz(products[:-1]), products[1:])
    chi_squares = n_cells * lags**2
    return lags * np.maximum(1 - _LAG_NOISE / (chi_squares + TINY), 0)


def _two_sided(lags: Floats) -> Floats:
    """The weights by which an autoregression foretells a row from those at each lag above and below it."""
    whitening = np.r_[1, -lags]
    return -np.correlate(whitening, whitening, "full")[_LAGS + 1 :] / (whitening @ whitening)


def _sorted_by_values(completed: Floats) -> bool:
    """Whether the rows were clustered or ranked. They are then alike in their values, but not in their gaps."""
    centered = completed - completed.mean(axis=0)
    n_axes = min(_MOST_AXES, len(centered) // _ROWS_PER_AXIS)
    axes, deviations = principal_axes(centered, n_axes, np.random.default_rng(0))
    scores = centered @ axes / (deviations + LEAST_DEVIATION)
    lagged = scores[1:].T @ scores[:-1] / len(scores)
    along_an_axis = np.linalg.eigvalsh(lagged + lagged.T)[-1] / 2

    spreads = np.log(centered.std(axis=1) + LEAST_DEVIATION)
    spreads = (spreads - spreads.mean()) / (spreads.std() + LEAST_DEVIATION)
    by_spread = np.mean(spreads[1:] * spreads[:-1])
    return bool(max(along_an_axis, by_spread) > _SORTED)


def _interpolate(surprises: Floats, gaps: Gaps, weights: Floats) -> Floats:
    """Per gap, the weighted sum of the surprises above and below it."""
    padded = np.pad(surprises, ((_LAGS, _LAGS), (0, 0)))
    rows = gaps.rows + _LAGS
    total = np.zeros(rows.size)
    for lag, weight in enumerate(weights, 1):
        total += weight * (padded[rows - lag, gaps.columns] + padded[rows + lag, gaps.columns])
    return total

"""What the adjacent rows tell of a gene's gaps, as do spots printed side by side, or probes along a chromosome.

A cell's *surprise* is how far it lies from what the rest of its gene foretells, in standard errors. Where adjacent
rows tend to be surprised together, their surprises in a sample foretell that of a gap between them.
"""

import numpy as np
from scipy.linalg import toeplitz

from exprkit.core.arrays import Floats
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.mixture.partition import principal_axes

#: Rows up to this far apart may correlate. It is looked into from this many rows on.
_LAGS, _FEWEST_ROWS = 16, 128
#: A surprise counts as at most this many standard errors.
_GREATEST_SURPRISE = 3
#: A lag is dropped under this chi-square, and all are if together they stay under this.
_LAG_NOISE, _ALL_LAGS_NOISE = 4, 10
#: The greatest share of a gap's variance that adjacent rows can explain.
_MOST_EXPLAINED = 0.9
#: Rows count as sorted by their values if adjacent ones correlate this well along some direction.
_SORTED = 0.6


def from_adjacent(completed: Floats, surprises: Floats, gaps: Gaps) -> tuple[Floats | float, float]:
    """The expected surprise of each gap, and the share of its variance that is left. ``surprises`` is overwritten."""
    if len(surprises) < _FEWEST_ROWS:
        return 0.0, 1.0
    surprises[gaps.rows, gaps.columns] = 0
    squares = np.einsum("ij,ij->i", surprises, surprises) + 1e-18
    surprises *= np.sqrt((surprises.shape[1] - gaps.counts + 2) / squares)[:, None]
    np.clip(surprises, -_GREATEST_SURPRISE, _GREATEST_SURPRISE, out=surprises)

    # An autoregression down the rows, which keeps only the lags that stand out from noise.
    products = np.array([np.vdot(surprises[lag:], surprises[: len(surprises) - lag]) for lag in range(_LAGS + 1)])
    products[0] += 1e-9
    lags = np.linalg.solve(toeplitz(products[:-1]), products[1:])
    lags *= np.maximum(1 - _LAG_NOISE / (surprises.size * lags**2 + 1e-300), 0)
    if surprises.size * lags @ lags < _ALL_LAGS_NOISE or _sorted_by_values(completed):
        return 0.0, 1.0
    whitening = np.r_[1, -lags]
    weights = -np.correlate(whitening, whitening, "full")[_LAGS + 1 :] / (whitening @ whitening)
    weights /= 1 - gaps.rows.size / surprises.size
    explained = float(np.clip(2 * weights @ products[1:] / products[0], 0, _MOST_EXPLAINED))
    return _interpolate(surprises, gaps, weights), 1 - explained


def _sorted_by_values(completed: Floats) -> bool:
    """Rows that were clustered or ranked are alike in the values that sorted them, which says nothing of their gaps."""
    centered = completed - completed.mean(axis=0)
    axes, deviations = principal_axes(centered, min(12, len(centered) // 20), np.random.default_rng(0))
    spreads = np.log(centered.std(axis=1) + 1e-6)
    spreads = (spreads - spreads.mean()) / (spreads.std() + 1e-6)
    scores = centered @ axes / (deviations + 1e-6)
    lagged = scores[1:].T @ scores[:-1] / len(scores)
    along_an_axis, by_spread = np.linalg.eigvalsh(lagged + lagged.T)[-1] / 2, np.mean(spreads[1:] * spreads[:-1])
    return bool(max(along_an_axis, by_spread) > _SORTED)


def _interpolate(surprises: Floats, gaps: Gaps, weights: Floats) -> Floats:
    """Per gap, the weighted sum of the surprises above and below it."""
    padded, rows = np.pad(surprises, ((_LAGS, _LAGS), (0, 0))), gaps.rows + _LAGS
    total = np.zeros(rows.size)
    for lag, weight in enumerate(weights, 1):
        total += weight * (padded[rows - lag, gaps.columns] + padded[rows + lag, gaps.columns])
    return total

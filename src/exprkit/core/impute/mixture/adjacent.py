"""What the adjacent rows tell of a gene's gaps, as do spots printed side by side, or probes along a chromosome.

A cell's *surprise* is how far it lies from what the rest of its gene foretells, in standard errors. Where adjacent
rows tend to be surprised together, their surprises in a sample foretell that of a gap between them.
"""

import numpy as np
from scipy.linalg import toeplitz

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.mixture.partition import principal_axes
from exprkit.core.jit import fast_kernel

_LAGS = 16
#: Rows count as sorted by their values if adjacent ones correlate this well along some direction.
_SORTED = 0.6


def from_adjacent(completed: Floats, surprises: Floats, gaps: Gaps) -> tuple[Floats | float, float]:
    """The expected surprise of each gap, and the share of its variance that is left. ``surprises`` is overwritten."""
    if len(surprises) < 8 * _LAGS:
        return 0.0, 1.0
    surprises[gaps.rows, gaps.columns] = 0
    squares = np.einsum("ij,ij->i", surprises, surprises) + 1e-18
    surprises *= np.sqrt((surprises.shape[1] - gaps.counts + 2) / squares)[:, None]
    np.clip(surprises, -3, 3, out=surprises)

    # An autoregression down the rows, which keeps only the lags that stand out from noise.
    products = np.array([np.vdot(surprises[lag:], surprises[: len(surprises) - lag]) for lag in range(_LAGS + 1)])
    products[0] += 1e-9
    lags = np.linalg.solve(toeplitz(products[:-1]), products[1:])
    lags *= np.maximum(1 - 4 / (surprises.size * lags**2 + 1e-300), 0)
    if surprises.size * lags @ lags < 10 or _sorted_by_values(completed):
        return 0.0, 1.0
    whitening = np.r_[1, -lags]
    weights = -np.correlate(whitening, whitening, "full")[_LAGS + 1 :] / (whitening @ whitening)
    weights /= 1 - gaps.rows.size / surprises.size
    explained = float(np.clip(2 * weights @ products[1:] / products[0], 0, 0.9))
    return _interpolate(surprises, gaps.rows, gaps.columns, weights), 1 - explained


def _sorted_by_values(completed: Floats) -> bool:
    """Rows that were clustered or ranked are alike in the values that sorted them, which says nothing of their gaps."""
    centered = completed - completed.mean(axis=0)
    axes, deviations = principal_axes(centered, min(12, len(centered) // 20), np.random.default_rng(0))
    spreads = np.log(centered.std(axis=1) + 1e-6)
    spreads = (spreads - spreads.mean()) / (spreads.std() + 1e-6)
    scores = centered @ axes / (deviations + 1e-6)
    lagged = scores[1:].T @ scores[:-1] / len(scores)
    return bool(max(np.linalg.eigvalsh(lagged + lagged.T)[-1] / 2, np.mean(spreads[1:] * spreads[:-1])) > _SORTED)


@fast_kernel
def _interpolate(surprises: Floats, rows: Ints, columns: Ints, weights: Floats) -> Floats:
    out = np.zeros(len(rows))
    for gap in range(len(rows)):
        for lag in range(1, len(weights) + 1):
            for other in (rows[gap] - lag, rows[gap] + lag):
                if 0 <= other < len(surprises):
                    out[gap] += weights[lag - 1] * surprises[other, columns[gap]]
    return out

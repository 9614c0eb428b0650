"""Imputers that take every gap to lie under the detection limit: half-minimum, MinProb, QRILC (Lazar et al. 2016)."""

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from exprkit.core.arrays import Floats
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.result import Imputation
from exprkit.core.scale import Scale

_QUANTILES = 100


def _observed(column: Floats, x: Floats) -> Floats:
    """The values of a column; those of the whole matrix if it has none."""
    values = column[~np.isnan(column)]
    return values if values.size else x[~np.isnan(x)]


def half_minima(x: Floats, scale: Scale) -> Floats:
    """Per row, half its least value, or that of the matrix if it has none. For logs, it is the log of that half.

    A value that cannot be halved stays as it is: one that is standardised, or unlogged and not positive.
    """
    least = np.fmin.reduce(x, axis=1)
    least[np.isnan(least)] = np.nanmin(least)
    if scale.is_log:
        return least - 1 / scale.to_log2
    return least if scale.name == "standardised" else np.minimum(least, least / 2)


def typical_spread(x: Floats) -> float:
    """The median standard deviation of the rows that are over half observed; failing those, of any with two values."""
    counts = np.count_nonzero(~np.isnan(x), axis=1)
    for fewest in (max(2, x.shape[1] // 2 + 1), 2):
        if (usable := counts >= fewest).any():
            unit = np.nanmax(np.abs(x)) or 1.0  # Squares of the values themselves could overflow.
            return float(unit * np.median(np.nanstd(x[usable] / unit, axis=1, ddof=1)))
    return 0.0


def impute_minprob(x: Floats, q: float, spread: float, generator: np.random.Generator) -> Imputation:
    """Normal draws with this standard deviation around the ``q`` quantile of each column."""
    columns = Gaps.of(x).columns
    centers = np.array([np.quantile(_observed(column, x), q) for column in x.T])
    return Imputation(generator.normal(centers[columns], spread), info={"centers": centers, "spread": spread})


def _censored_normal(values: Floats, censored: float) -> tuple[float, float]:
    """The mean and standard deviation of a normal of which these values are all but the lowest share ``censored``."""
    levels = np.linspace(0.001, 0.991, _QUANTILES)
    quantiles = np.quantile(values, levels)
    normal = ndtri(censored + (1 - censored) * levels)
    centered = normal - normal.mean()
    slope = max(float(centered @ (quantiles - quantiles[0]) / (centered @ centered)), 0.0)
    return float(quantiles.mean() - slope * normal.mean()), slope


def impute_qrilc(x: Floats, tune_sigma: float, generator: np.random.Generator) -> Imputation:
    """Draws from the lower tail that each column lacks, by a regression of its quantiles on a normal's."""
    columns = Gaps.of(x).columns
    censored = np.clip(np.isnan(x).mean(axis=0), 1e-9, 0.999)
    means, spreads = np.array(
        [_censored_normal(_observed(c, x), share) for c, share in zip(x.T, censored, strict=True)]
    ).T
    log_below = log_ndtr(ndtri(censored) / tune_sigma)
    standard = tune_sigma * ndtri_exp(log_below[columns] - generator.standard_exponential(columns.size))
    return Imputation(means[columns] + spreads[columns] * standard, info={"means": means, "spreads": spreads})

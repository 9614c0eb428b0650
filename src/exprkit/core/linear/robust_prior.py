"""Priors that outlying variances do not sway, and that shrink those less (Phipson and others, 2016)."""

from functools import cache

import numpy as np
from scipy import special

from exprkit.core.arrays import Floats
from exprkit.core.linear.adjust import adjust_p
from exprkit.core.linear.prior_estimates import FLOOR, by_likelihood, by_moments
from exprkit.core.linear.tails import f_quantile, f_tail, log_f_tail
from exprkit.core.lowess import lowess
from exprkit.core.ranks import average_ranks, trimmed_mean

#: The shares of the log variances that are clipped, at the low and the high end.
CLIPPED = (0.05, 0.1)
_TREND_SPAN = 0.4
#: A variance whose adjusted p-value is above this is fully trusted.
_TRUSTED = 0.3
#: Fewer genes than this get the plain estimate by moments.
LEAST_GENES = 10


@cache
def _quadrature() -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(128)
    return (nodes + 1) / 2, weights / 2


def _log_f_density(f: Floats, df1: float, df2: float) -> Floats:
    a, b = df1 / 2, df2 / 2
    if np.isinf(df2):
        return a * np.log(a * f) - a * f - special.gammaln(a) - np.log(f)
    return a * np.log(a * f / b) - (a + b) * np.log1p(a * f / b) - special.betaln(a, b) - np.log(f)


def _clipped_moments(df1: float, df2: float, tails: tuple[float, float]) -> tuple[float, float]:
    """The mean and variance of log F, clipped at its own quantiles."""
    limits = f_quantile((tails[0], 1 - tails[1]), df1, df2, lower=True)
    low, high = limits / (1 + limits)
    nodes, weights = _quadrature()
    shares = low + (high - low) * nodes
    f = shares / (1 - shares)
    inside = (high - low) * weights * np.exp(_log_f_density(f, df1, df2)) / (1 - shares) ** 2
    logs = np.log(np.append(f, limits))
    masses = np.append(inside, tails)
    mean = masses @ logs
    return mean, masses @ (logs - mean) ** 2


def _gene_df(ratios: Floats, df: Floats, tested_df: float, prior_df: float) -> Floats:
    """Each gene's prior degrees of freedom: the fewer, the likelier it is that its variance is an outlier.

    ``ratios`` are those of the variances to a prior with ``tested_df``; an ordinary gene gets ``prior_df``.
    """
    n, tails = len(ratios), f_tail(ratios, df, tested_df)
    ordinary = np.minimum(1, tails * n / (n - average_ranks(ratios) + 0.5))
    if (ordinary == 1).all():
        return np.full(n, prior_df)
    order = np.argsort(tails, kind="stable")
    if np.isinf(prior_df):
        ordered = np.where(ordinary < 1, ordinary * n * df, np.inf)[order]
    else:
        # The degrees of freedom under which the most extreme ratio would be about the median.
        extreme = ratios[order[0]], df[order[0]]
        outlier_df = prior_df * np.log(0.5) / float(log_f_tail(*extreme, tested_df))
        outlier_df *= np.log(0.5) / float(log_f_tail(*extreme, outlier_df))
        ordered = (ordinary * prior_df + (1 - ordinary) * outlier_df)[order]
        means = np.cumsum(ordered) / np.arange(1, n + 1)
        ordered[: means.argmin() + 1] = means.min()
    found = np.empty(n)
    found[order] = np.maximum.accumulate(ordered)
    return found


def _at_largest_df(ratios: Floats, df: Floats, prior_df: float) -> Floats:
    """The ratios with the same tail probability at the largest degrees of freedom."""
    fewer = df < df.max()
    above, below = (f_tail(ratios[fewer], df[fewer], prior_df, lower=lower) for lower in (False, True))
    moved = ratios.copy()
    moved[fewer] = np.where(
        above < below,
        f_quantile(np.maximum(above, np.finfo(float).tiny), df.max(), prior_df),
        f_quantile(np.minimum(below, 0.5), df.max(), prior_df, lower=True),
    )
    return moved


def by_robust_moments(
    variances: Floats, df: Floats, covariate: Floats | None, tails: tuple[float, float] = CLIPPED
) -> tuple[Floats, Floats | float, float]:
    """Match the moments of clipped log variances: the prior variance, each gene's df, and that of an ordinary gene."""
    from scipy.optimize import brentq

    variances = np.maximum(variances, FLOOR * np.median(variances))
    plain, plain_df = by_moments(variances, df, covariate)
    largest = float(df.max())
    logs = np.log(plain * _at_largest_df(variances / plain, df, plain_df))
    centre = trimmed_mean(logs, tails[1]) if covariate is None else lowess(covariate, logs, _TREND_SPAN)
    clipped = np.clip(logs - centre, *np.quantile(logs - centre, (tails[0], 1 - tails[1])))
    spread = clipped.var(ddof=1)

    def to_df(share: float) -> float:
        return share / (1 - share) if share < 1 else np.inf

    def excess(share: float) -> float:
        return np.log(spread / _clipped_moments(largest, to_df(share), tails)[1])

    if spread <= _clipped_moments(largest, np.inf, tails)[1]:
        prior_df = np.inf
    elif np.isinf(plain_df):
        return plain, plain_df, plain_df
    else:
        least = plain_df / (1 + plain_df)
        prior_df = plain_df if excess(least) >= 0 else to_df(brentq(excess, least, 1, xtol=1e-8))
    log_prior = centre + clipped.mean() - _clipped_moments(largest, prior_df, tails)[0]
    ratios = np.exp(logs - log_prior)
    gene_df = _gene_df(ratios, np.full(len(df), largest), prior_df, prior_df)
    return np.exp(log_prior), gene_df, prior_df


def by_robust_likelihood(
    variances: Floats, df: Floats, covariate: Floats | None
) -> tuple[Floats, Floats | float, float]:
    """Maximise the likelihood again with outliers turned down. The results are as from `by_robust_moments`."""
    plain, plain_df = by_likelihood(variances, df, covariate, np.ones(len(df)))
    ratios = variances / plain
    trust = adjust_p(2 * np.minimum(f_tail(ratios, df, plain_df), f_tail(ratios, df, plain_df, lower=True)))
    trust[trust > _TRUSTED] = 1
    if (trust == 1).all():
        return plain, plain_df, plain_df
    prior, prior_df = by_likelihood(variances, df, covariate, trust)
    return prior, _gene_df(ratios, df, plain_df, prior_df), prior_df

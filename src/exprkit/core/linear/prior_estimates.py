"""Two estimates of the scaled F distribution of the genes' variances: by moments, and by likelihood.

Each gives the prior variance, for all genes or as a trend in a covariate, and the prior degrees of freedom.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from exprkit.core.arrays import Floats
from exprkit.core.linear.brent import minimise
from exprkit.core.lowess import adaptive_span, weighted_lowess

#: Variances are raised to this share of their median for the method of moments,
_MOMENTS_FLOOR = 1e-5
#: and to this share otherwise.
FLOOR = 1e-12
#: The trend gains a parameter at each of these numbers of genes.
_SPLINE_STEPS = (3, 6, 30)
#: The likelihood is searched over df / (2 + df).
_SEARCH = (0.5, 0.9998)
_FEW_GENES = 500


def _log_bias(half_df: ArrayLike) -> Floats:
    """How far the mean log of a variance estimate lies below the log of its mean."""
    return np.log(half_df) - special.digamma(half_df)


def _per_value(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    """``function(values)``, evaluated once for each distinct value."""
    distinct = np.unique(values)
    return function(distinct)[np.searchsorted(distinct, values)]


def _trigamma(x: ArrayLike) -> Floats:
    return special.zeta(2, x)


def _inverse_trigamma(value: float) -> float:
    """By Newton's method on the reciprocal, which is nearly a straight line (Smyth 2004)."""
    if value < 1e-6:
        return 1 / value
    x, step = 0.5 + 1 / value, np.inf
    while abs(step) > 1e-8 * x:
        reached = float(_trigamma(x))
        step = reached * (1 - reached / value) / special.polygamma(2, x)
        x += step
    return x


def _natural_spline(x: Floats, knots: Floats) -> Floats:
    """A basis of the cubic splines with these knots that are straight beyond the outer ones.

    It is built from B-splines, by de Boor's recursion, because powers lose many digits on a skewed covariate.
    """
    inside, padded = np.clip(x, knots[0], knots[-1]), np.pad(knots, 3, mode="edge")
    interval = np.searchsorted(knots[1:-1], inside, side="right") + 3
    splines = (np.arange(len(padded) - 1)[:, None] == interval).astype(np.float64)
    for degree in (1, 2, 3):
        widths = padded[degree:] - padded[:-degree]
        rising = splines * (inside - padded[:-degree, None]) / np.where(widths > 0, widths, 1)[:, None]
        splines = rising[:-1] + (splines - rising)[1:]
    # There is no curvature at an end if the three control points nearest to it lie on a line.
    controls = (padded[1:-3] + padded[2:-2] + padded[3:-1]) / 3
    free = np.delete(controls, [1, -2])
    natural = np.array([np.interp(controls, free, unit) for unit in np.eye(len(free))])
    slopes = (np.diff(natural) / np.diff(controls))[:, [0, -1]]
    return (natural @ splines + slopes @ np.array([np.minimum(x - inside, 0), np.maximum(x - inside, 0)])).T


def _knots(x: Floats) -> Floats:
    """Evenly spaced quantiles. One that falls on an end moves an eighth of the way to the next knot, as in R."""
    ordered = np.sort(x)
    count = min(1 + sum(len(x) >= step for step in _SPLINE_STEPS), len(np.unique(ordered)))
    knots = np.interp(np.linspace(0, len(x) - 1, count), np.arange(len(x)), ordered)
    inner = knots[1:-1]
    for end in knots[[0, -1]]:
        if (on_end := inner == end).any():
            others = knots[knots != end]
            inner[on_end] += (others[np.abs(others - end).argmin()] - end) / 8
    return knots


def by_moments(
    variances: Floats, df: Floats, covariate: Floats | None, at: Floats | None = None
) -> tuple[Floats, float]:
    """Match the mean and variance of the log variances (Smyth 2004). A trend is evaluated ``at`` these places."""
    variances = np.maximum(variances, _MOMENTS_FLOOR * np.median(variances))
    logs = np.log(variances) + _per_value(_log_bias, df / 2)
    centre = np.asarray(logs.mean())
    residuals = logs - logs.mean()
    parameters = 1
    if covariate is not None and len(knots := _knots(covariate)) > 1:
        basis = _natural_spline(covariate, knots)
        coefficients, _, rank, _ = np.linalg.lstsq(basis, logs)
        residuals = logs - basis @ coefficients
        parameters = int(rank)
        centre = (basis if at is None else _natural_spline(at, knots)) @ coefficients
    excess = residuals @ residuals / (len(logs) - parameters) - _per_value(_trigamma, df / 2).mean()
    if excess <= 0:
        return (np.exp(centre) if parameters > 1 else np.asarray(variances.mean())), np.inf
    half_df = _inverse_trigamma(excess)
    return np.exp(centre - _log_bias(half_df)), 2 * half_df


def by_likelihood(variances: Floats, df: Floats, covariate: Floats | None, trust: Floats) -> tuple[Floats, float]:
    """Maximise the likelihood, in which each gene counts by its ``trust``. This suits unequal degrees of freedom."""
    variances = np.maximum(variances, FLOOR * np.median(variances[trust > 0]))
    half = df / 2
    logs = np.log(variances) + _per_value(_log_bias, half)
    weights = trust / _per_value(_trigamma, half)
    if covariate is None:
        centre = np.asarray(np.average(logs, weights=weights))
    else:
        typical = np.quantile(weights, 0.75) or weights.max()
        span = adaptive_span(len(logs), _FEW_GENES)
        centre = weighted_lowess(covariate, logs, np.clip(weights / typical, 1e-8, 100), span)

    ratios = half * variances / np.exp(centre)
    halves, which = np.unique(half, return_inverse=True)
    counts, trusted_half = np.bincount(which, trust), trust * half
    constant = (trusted_half * centre).sum()

    def cost(share: float) -> float:
        a = share / (1 - share)
        log_scale = special.digamma(a)
        common = halves * log_scale - special.gammaln(halves + a) + special.gammaln(a)
        return float(
            ((trusted_half + a * trust) * np.log1p(ratios / np.exp(log_scale))).sum() + counts @ common + constant
        )

    share = minimise(cost, *_SEARCH)
    half_df = share / (1 - share)
    return np.exp(centre - _log_bias(half_df)), 2 * half_df

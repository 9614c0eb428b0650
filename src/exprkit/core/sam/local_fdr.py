"""The local FDR: the share of false positives among genes with a score like this one."""

from collections.abc import Callable

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.rng.stream import Stream
from exprkit.core.rng.uniform import sample
from exprkit.core.sam.fit import Fit
from exprkit.core.sam.null import just_above

_POINTS = 100
_KNOTS = 62
_DEGREES_OF_FREEDOM = 10


def local_fdr(fit: Fit, stream: Stream) -> Floats:
    """A fraction per gene: null over observed counts in a window at each of 100 scores, smoothed."""
    ascending, permutations = fit.scores[fit.order], len(fit.null.labels)
    genes, span = ascending.size, ascending[-1] - ascending[0]
    if not span:
        return np.ones(genes)
    half = genes * max(0.01, 50 / genes) / 2
    below = np.searchsorted(ascending, np.linspace(ascending[0], ascending[-1], _POINTS))
    starts = ascending[np.rint(np.maximum(below - half, 1)).astype(int) - 1]
    stops = just_above(ascending[np.minimum(below + half, genes).astype(int) - 1])
    counts = fit.null.count_below(np.concatenate([starts, stops]))
    null = counts[:, _POINTS:] - counts[:, :_POINTS]
    typical = [np.median(column[sample(stream.state, permutations, min(20, permutations))]) for column in null.T]
    rates = fit.summary.pi0 * np.array(typical) / (ascending.searchsorted(stops) - ascending.searchsorted(starts))
    return np.clip(_smoothing_spline(rates)((fit.scores - ascending[0]) / span), 0, 1)


def _smoothing_spline(values: Floats) -> Callable[[Floats], Floats]:
    """R's ``smooth.spline(df = 10)`` through evenly spaced values on 0..1. scipy's cannot thin out the knots."""
    from scipy.interpolate import BSpline
    from scipy.optimize import minimize_scalar

    points = np.linspace(0, 1, _POINTS)
    inner = points[(_POINTS - 1) * np.arange(_KNOTS) // (_KNOTS - 1)]
    knots = np.pad(inner, 3, mode="edge")
    basis = BSpline(knots, np.eye(_KNOTS + 2), 3)
    design, curvature = basis(points), basis(inner, nu=2)
    start = curvature[:-1]
    rise = np.diff(curvature, axis=0)
    widths = np.diff(inner)[:, None]
    mixed = (start * widths).T @ rise
    # R writes 0.333 for the third in this integral.
    roughness = (start * widths).T @ start + (mixed + mixed.T) / 2 + 0.333 * (rise * widths).T @ rise
    gram = design.T @ design
    ratio = gram.diagonal()[2:-3].sum() / roughness.diagonal()[2:-3].sum()

    def penalised(spar: float) -> Floats:
        return gram + ratio * 256 ** (3 * spar - 1) * roughness

    tried = []

    def miss(spar: float) -> float:
        tried.append(spar)
        return 3 + (np.trace(np.linalg.solve(penalised(spar), gram)) - _DEGREES_OF_FREEDOM) ** 2

    # R keeps the last fit that its search tried, not the best.
    minimize_scalar(miss, bounds=(-1.5, 1.5), method="bounded", options={"xatol": 1e-4})
    return BSpline(knots, np.linalg.solve(penalised(tried[-1]), design.T @ values), 3)

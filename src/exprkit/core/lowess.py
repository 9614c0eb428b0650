"""Smoothing by local lines: R's ``lowess``, and limma's variant with prior weights.

Both fit a line, weighted by a tricube kernel, at a few hundred anchors and interpolate between them. Between the
places where some anchor's kernel changes its formula, all that a fit sums is a polynomial in x. So the points of each
such run can be replaced by a dozen weighted nodes without changing the sums, and a pass costs little more than reading
the data once.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from exprkit.core.arrays import Floats, Ints
from exprkit.core.parallel import single_threaded_blas

#: The kernel has degree 9, and a line's sums multiply it by at most x squared.
_DEGREE = 11
_NODES = chebyshev.chebpts1(_DEGREE + 1)
_TO_NODES = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
#: R's kernels are 1 within this share of their radius, and 0 within as much of its end.
_RIM = 0.001
_ANCHOR_SPACING = 0.01
_WEIGHTED_ANCHORS = 200
_NEGLIGIBLE = 1e-7
_OUTLIER_MEDIANS = 6


class _LocalLines:
    """The kernels of these anchors over sorted x, ready to fit any number of series."""

    def __init__(self, x: Floats, anchors: Ints, radii: Floats, rim: float) -> None:
        centres = x[anchors]
        reaches = np.outer((rim, 1 - rim), radii)
        starts = np.searchsorted(x, centres - reaches)
        stops = np.searchsorted(x, centres + reaches, side="right")
        edges = np.unique(np.concatenate([*starts, *stops, [0, len(x)]]))
        low = x[edges[:-1]]
        high = x[edges[1:] - 1]
        sizes = np.diff(edges)
        middle = (low + high) / 2
        half = (high - low) / 2
        within = (x - np.repeat(middle, sizes)) / np.repeat(np.where(half > 0, half, 1), sizes)
        self._shares = chebyshev.chebvander(within, _DEGREE) @ _TO_NODES
        # A run with few points keeps them as its nodes.
        long = sizes > len(_NODES)
        places = np.append(0, np.cumsum(np.where(long, len(_NODES), sizes)))
        self._points = np.flatnonzero(np.repeat(~long, sizes))
        self._point_places = np.flatnonzero(np.repeat(~long, np.diff(places)))
        self._runs = [
            (slice(edges[run], edges[run + 1]), slice(places[run], places[run + 1])) for run in np.flatnonzero(long)
        ]
        nodes = np.empty(places[-1])
        nodes[self._point_places] = x[self._points]
        nodes[places[:-1][long, None] + np.arange(len(_NODES))] = middle[long, None] + half[long, None] * _NODES

        # Powers of the offset x anchors x nodes.
        self._moments = np.zeros((3, len(anchors), len(nodes)))
        first, flat, flat_end, end = places[np.searchsorted(edges, [starts[1], starts[0], stops[0], stops[1]])]
        for anchor, (centre, radius) in enumerate(zip(centres, np.where(radii > 0, radii, 1), strict=True)):
            window = slice(first[anchor], end[anchor])
            offsets = nodes[window] - centre
            scaled = np.abs(offsets) / radius
            root = 1 - scaled * scaled * scaled
            kernel, linear, square = self._moments[:, anchor]
            kernel[window] = root * root * root
            kernel[flat[anchor] : flat_end[anchor]] = 1
            linear[window] = kernel[window] * offsets
            square[window] = linear[window] * offsets

    def _sums(self, series: Floats, orders: int) -> list[Floats]:
        """The kernel-weighted sums of each series (a row) times the first powers of the offset from each anchor."""
        at_nodes = np.empty((self._moments.shape[2], len(series)))
        at_nodes[self._point_places] = series[:, self._points].T
        for points, places in self._runs:
            np.matmul(self._shares[points].T, series[:, points].T, out=at_nodes[places])
        return np.hsplit((self._moments[:orders].reshape(-1, len(at_nodes)) @ at_nodes).T, orders)

    def fit(self, y: Floats, weights: Floats, least_variance: float = 0.0, least_squares: float = 0.0) -> Floats:
        """Series x anchors. Where x varies less than the limits, a line is flat; without any weight, NaN."""
        total, first, second = self._sums(weights, 3)
        level, cross = self._sums(weights * y, 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            centre, mean = first / total, level / total
            squares = second - first * centre
            sloped = squares > np.maximum(least_variance * total, least_squares)
            return mean - np.where(sloped, centre * (cross - first * mean) / squares, 0)


def _radii(x: Floats, anchors: Ints, last: Ints) -> Floats:
    """Each anchor's least distance that covers one of the windows from point i to point ``last[i]``."""
    left, right, centres = x[: len(last)], x[last], x[anchors]
    after = np.searchsorted(left + right, 2 * centres)
    nearest = np.clip([after - 1, after], 0, len(last) - 1)
    return np.maximum(centres - left[nearest], right[nearest] - centres).min(axis=0)


def _spaced_anchors(x: Floats) -> Ints:
    """From the first point on, the last one within a step of the anchor before, or else the next larger one."""
    step, anchors = _ANCHOR_SPACING * (x[-1] - x[0]), [0]
    while (current := x[anchors[-1]]) < x[-1]:
        reached = int(x.searchsorted(current + step, side="right"))
        anchors.append(reached - 1 if x[reached - 1] > current else reached)
    return np.array(anchors)


def _row_medians(values: Floats) -> Floats:
    """As ``np.median``, which is several times slower because it partitions twice."""
    half = values.shape[1] // 2
    parted = np.partition(values, half, axis=1)
    return parted[:, half] if values.shape[1] % 2 else (parted[:, :half].max(axis=1) + parted[:, half]) / 2


@dataclass(frozen=True)
class Lowess:
    """R's ``lowess`` over one sorted x, for any number of series."""

    anchors: Ints
    lines: _LocalLines
    #: For each anchor, how many points lie from it to the next; for each point, how far along that way it is.
    sizes: Ints
    progress: Floats
    least_variance: float

    @classmethod
    def over(cls, x: Floats, span: float) -> "Lowess":
        """Prepare for finite, sorted x. Each local line sees the share ``span`` of the points."""
        window = min(len(x), max(2, int(span * len(x) + _NEGLIGIBLE)))
        anchors = _spaced_anchors(x)
        lines = _LocalLines(x, anchors, _radii(x, anchors, np.arange(window - 1, len(x))), _RIM)
        sizes = np.diff(anchors, append=len(x))
        progress = (x - np.repeat(x[anchors], sizes)) / np.repeat(np.append(np.diff(x[anchors]), 1), sizes)
        return cls(anchors, lines, sizes, progress, (_RIM * (x[-1] - x[0])) ** 2)

    def smooth(self, y: Floats, iterations: int = 3) -> Floats:
        """The fitted values of each row of ``y``, after that many passes that turn down outliers."""
        weights = np.ones((1, y.shape[1]))
        fitted = self._fit(y, weights)
        for _ in range(iterations):
            weights = _robustness(np.subtract(y, fitted, out=fitted), weights)
            fitted = self._fit(y, weights)
        return fitted

    def _fit(self, y: Floats, weights: Floats) -> Floats:
        levels = self.lines.fit(y, weights, least_variance=self.least_variance)
        levels = np.where(np.isnan(levels), y[:, self.anchors], levels)
        fitted = np.repeat(np.diff(levels, append=levels[:, -1:]), self.sizes, axis=1)
        fitted *= self.progress
        fitted += np.repeat(levels, self.sizes, axis=1)
        return fitted


def _robustness(residuals: Floats, before: Floats) -> Floats:
    """Bisquare weights, written over the residuals. A series that is mostly fitted exactly keeps its old ones."""
    sizes = np.abs(residuals, out=residuals)
    limit = _OUTLIER_MEDIANS * _row_medians(sizes)[:, None]
    settled = limit[:, 0] <= _NEGLIGIBLE * sizes.mean(axis=1)
    small = sizes <= _RIM * limit
    large = sizes > (1 - _RIM) * limit
    sizes *= 1 / np.where(settled[:, None], 1, limit)
    weights = np.square(np.subtract(1, np.square(sizes, out=sizes), out=sizes), out=sizes)
    weights[small], weights[large] = 1, 0
    weights[settled] = np.broadcast_to(before, weights.shape)[settled]
    return weights


@single_threaded_blas()
def lowess(x: Floats, y: Floats, span: float, iterations: int = 3) -> Floats:
    """R's ``lowess`` of finite points, in the order given."""
    order = np.argsort(x, kind="stable")
    fitted = np.empty(len(x))
    fitted[order] = Lowess.over(x[order], span).smooth(y[None, order], iterations)[0]
    return fitted


def _even_anchors(x: Floats) -> Ints:
    """Both ends and about `_WEIGHTED_ANCHORS` points between, none of them spent on wide gaps."""
    step = 0.0
    if len(x) > _WEIGHTED_ANCHORS:
        without_widest = np.cumsum(np.sort(np.diff(x)))[::-1][:_WEIGHTED_ANCHORS]
        step = (without_widest / np.arange(_WEIGHTED_ANCHORS, 0, -1)).min()
    anchors = [0]
    while (current := x[anchors[-1]]) < x[-1]:
        anchors.append(min(int(x.searchsorted(current + step, side="right")), len(x) - 1))
    return np.array(anchors)


@single_threaded_blas()
def weighted_lowess(x: Floats, y: Floats, weights: Floats, span: float) -> Floats:
    """limma's ``loessFit`` in one pass: each local line sees the share ``span`` of the positive weights."""
    if np.ptp(weights) < 1e-15:
        return lowess(x, y, span, iterations=0)
    if len(x) < 4 + 1 / span:
        line = np.column_stack([np.ones(len(x)), x])
        roots = np.sqrt(weights)
        return line @ np.linalg.lstsq(line * roots[:, None], y * roots)[0]
    order = np.argsort(x, kind="stable")
    ordered, held = x[order], np.cumsum(weights[order])
    last = np.searchsorted(held, np.append(0, held[:-1]) + span * held[-1])
    anchors = _even_anchors(ordered)
    lines = _LocalLines(ordered, anchors, _radii(ordered, anchors, last[last < len(x)]), rim=0.0)
    levels = lines.fit(y[None, order], weights[None, order], least_squares=_NEGLIGIBLE)[0]
    return np.interp(x, ordered[anchors], levels)


def adaptive_span(n_points: int, few: int, least: float = 0.3) -> float:
    """limma's span: 1 up to ``few`` points, then falling towards ``least``."""
    return min(1.0, least + (1 - least) * (few / n_points) ** (1 / 3))

"""Fills that need no neighbours: means, the hot deck, and the fallback of the neighbour methods."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import Stream


def _gaps(x: Floats) -> tuple[Ints, Ints]:
    """The row and the column of each gap."""
    return np.divmod(np.flatnonzero(np.isnan(x)), x.shape[1])


def _means(x: Floats, gaps: tuple[Ints, Ints], axis: int) -> Floats:
    """The means of the observed cells; NaN where there is none."""
    counts = x.shape[axis] - np.bincount(gaps[1 - axis], minlength=x.shape[1 - axis])
    return x.sum(axis=axis, where=x == x) / np.where(counts > 0, counts, np.nan)


def row_means(x: Floats) -> Floats:
    """The mean of each row's observed cells; NaN where there is none."""
    return _means(x, _gaps(x), 1)


def mean_fills(x: Floats, axis: int) -> Imputation:
    """The mean of the gap's column (axis 0) or row (axis 1). If that has no value, the fallback is the other mean."""
    gaps = _gaps(x)
    fills = _means(x, gaps, axis)[gaps[1 - axis]]
    if (fallback := np.isnan(fills)).any():
        fills[fallback] = _means(x, gaps, 1 - axis)[gaps[axis][fallback]]
    return Imputation(fills, fallback)


def _draws(x: Floats, rows: Ints, generator: np.random.Generator) -> Floats:
    """One observed value from each of these rows; NaN for a row that has none."""
    observed = x == x
    counts = np.count_nonzero(observed, axis=1)
    places = (np.cumsum(counts) - counts)[rows] + generator.integers(np.maximum(counts[rows], 1))
    return np.where(counts[rows] > 0, x[observed].take(places, mode="clip"), np.nan)


def some_of_each_row(x: Floats, count: int, generator: np.random.Generator) -> Floats:
    """Up to this many observed values of each row, chosen at random, and then NaN."""
    order = np.argsort(generator.random(x.shape) + np.isnan(x), axis=1)
    return np.take_along_axis(x, order[:, :count], axis=1)


def hot_deck(x: Floats, axis: int, stream: Stream) -> Imputation:
    """A random observed value of the gap's column (axis 0) or row (axis 1). The fallback draws from the other."""
    generator = stream.generator()
    gaps = _gaps(x)
    first, second = (x, x.T) if axis else (x.T, x)
    fills = _draws(first, gaps[1 - axis], generator)
    if (fallback := np.isnan(fills)).any():
        fills[fallback] = _draws(second, gaps[axis][fallback], generator)
    return Imputation(fills, fallback)


def level_fills(x: Floats) -> Floats:
    """For each gap, its column's mean plus its row's level: the row's mean offset from the column means.

    The level is shrunk by its reliability, as in a one-way random-effects model. It counts almost fully for
    intensities, where genes differ far more than samples do, hardly at all for centred ratios, and is 0 for a row
    without a value.
    """
    gaps = np.isnan(x)
    rows, gap_columns = _gaps(x)
    columns = _means(x, (rows, gap_columns), 0)
    columns[np.isnan(columns)] = np.nanmean(columns)
    offsets = np.where(gaps, 0.0, x - columns)
    unit = np.abs(offsets).max() or 1.0
    offsets /= unit
    counts = x.shape[1] - np.count_nonzero(gaps, axis=1)
    seen = counts > 0
    levels = offsets.sum(axis=1) / np.maximum(counts, 1)
    residual = np.einsum("ij,ij->", offsets, offsets) - (counts * levels**2).sum()
    noise = max(residual, 0.0) / max((counts[seen] - 1).sum(), 1) / np.maximum(counts, 1)
    signal = np.mean((levels**2 - noise)[seen])
    levels *= unit * signal / (signal + noise) if signal > 0 else 0.0
    fills, least = columns[gap_columns] + levels[rows], np.nanmin(x)
    # Unlogged intensities differ by factors, so a weak gene's offset can exceed a sample's mean.
    return np.where(fills < 0, least, fills) if least >= 0 else fills

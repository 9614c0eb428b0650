"""Scaling libraries by the trimmed mean of their log ratios: edgeR's TMM (Robinson and Oshlack 2010)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.extended import r_mean
from exprkit.core.normalise.columns import map_columns
from exprkit.core.ranks import average_ranks
from exprkit.errors import InputError

#: Values within this share of a trimming point may be tied with it.
_CLOSE = 1e-12
_NO_DIFFERENCE = 1e-6


def _library_sizes(counts: Floats, given: Floats | None) -> Floats:
    sizes = counts.sum(axis=0) if given is None else given
    return np.nansum(counts, axis=0) if np.isnan(sizes).any() else sizes


def _exact_log2(values: Floats) -> Floats:
    """The C library's log2, which R uses. numpy's differs from it in the last bit on some processors."""
    return np.fromiter(map(math.log2, values.tolist()), np.float64, len(values))


def _order_statistics(values: Floats, low: int, high: int) -> tuple[float, float]:
    """The values at two places, from 0, in rising order. numpy's fast selection takes one place at a time."""
    rest = np.partition(values, low)[low:]
    least = rest[0]
    rest.partition(high - low)
    return least, rest[high - low]


def _untrimmed(values: Floats, trim: float, logs: Callable[[Ints], Floats]) -> Bools:
    """The positive values whose mean rank is not in the share ``trim`` at either end.

    R ranks their logarithms, whose rounding decides which of them tie, so those at the trimming points get ``logs``.
    """
    first = math.floor(trim * len(values)) + 1
    last = len(values) + 1 - first
    low, high = _order_statistics(values, min(first, last) - 1, max(first, last) - 1)
    kept = (values > low) & (values < high)
    for cut in {low, high}:
        below = values < cut * (1 - _CLOSE)
        close = np.flatnonzero(~below & (values <= cut * (1 + _CLOSE)))
        ranks = np.count_nonzero(below) + (average_ranks(logs(close)) if len(close) > 1 else 1)
        kept[close] = (ranks >= first) & (ranks <= last)
    return kept


def upper_quantiles(counts: Floats, library_sizes: Floats, p: float = 0.75, n_jobs: int | None = None) -> Floats:
    """Each sample's quantile over the genes that have any count, as a share of its library."""
    counted = np.fmax.reduce(counts, axis=1, initial=0) > 0

    def quantile(column: Floats, _: int) -> float:
        values = column[counted & ~np.isnan(column)]
        if not len(values):
            return 0.0
        place = p * (len(values) - 1)
        (low, high), share = _order_statistics(values, math.floor(place), math.ceil(place)), place % 1
        return low if low == high else (1 - share) * low + share * high

    return np.array(map_columns(quantile, counts, n_jobs)) / library_sizes


def _reference_sample(counts: Floats, library_sizes: Floats, n_jobs: int | None) -> int:
    quartiles = upper_quantiles(counts, library_sizes, n_jobs=n_jobs)
    if np.median(quartiles) < 1e-20:
        return int(np.argmax(map_columns(lambda column, _: np.nansum(np.sqrt(column)), counts, n_jobs)))
    # Two samples are equally far from their mean but for its rounding, so the mean must be R's to the last bit.
    return int(np.abs(quartiles - r_mean(quartiles)).argmin())


@dataclass(frozen=True)
class TmmReference:
    """The sample that others are compared with, and the settings of the comparison."""

    counts: Floats
    library_size: float
    ratio_trim: float = 0.3
    level_trim: float = 0.05
    weighted: bool = True
    least_level: float = -1e10

    @classmethod
    def choose(
        cls, counts: Floats, library_sizes: Floats, column: int | None = None, n_jobs: int | None = None
    ) -> "TmmReference":
        """This column or, by default, the one with the most typical upper quartile."""
        if len(empty := np.flatnonzero(~(library_sizes > 0))):
            raise InputError(f"Sample {empty[0] + 1} has no counts at all. Leave it out.")
        column = _reference_sample(counts, library_sizes, n_jobs) if column is None else column
        return cls(counts[:, column].copy(), float(library_sizes[column]))

    def factors(self, counts: Floats, library_sizes: Floats | None = None, *, n_jobs: int | None = None) -> Floats:
        """What each library size should be multiplied by, if the reference's stays. Each sample is treated alone."""
        sizes = _library_sizes(counts, library_sizes)
        ratios = map_columns(lambda column, number: self._ratio(column, sizes[number]), counts, n_jobs)
        return np.array(ratios)

    def _ratio(self, counts: Floats, size: float) -> float:
        """The trimmed, weighted mean ratio of one sample to the reference."""
        shared = np.flatnonzero((counts > 0) & (self.counts > 0))
        own, other = counts[shared], self.counts[shared]
        p, q = own / size, other / self.library_size
        levels = p * q
        if not (high := levels > 4.0 ** min(self.least_level, 0)).all():
            own, other, p, q, levels = own[high], other[high], p[high], q[high], levels[high]
        ratios = p / q
        if not len(ratios) or np.abs(np.log2([ratios.min(), ratios.max()])).max() < _NO_DIFFERENCE:
            return 1.0
        kept = _untrimmed(ratios, self.ratio_trim, lambda at: _exact_log2(ratios[at]))
        kept &= _untrimmed(levels, self.level_trim, lambda at: (_exact_log2(p[at]) + _exact_log2(q[at])) / 2)
        genes = np.flatnonzero(kept)
        variances = 1 / own[genes] - 1 / size + 1 / other[genes] - 1 / self.library_size
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = 1 / variances if self.weighted else np.ones(len(genes))
            mean = (weights * np.log2(ratios[genes])).sum() / weights.sum()
        return float(2**mean) if np.isfinite(mean) else 1.0


def geometric_mean(values: Floats) -> float:
    """The geometric mean of positive values."""
    return float(np.exp(np.log(values).mean()))


def median_ratios(counts: Floats, library_sizes: Floats) -> Floats:
    """Each sample's median ratio to the genes' geometric means, as a share of its library (Anders and Huber 2010)."""
    complete = counts[(counts > 0).all(axis=1)]
    if not len(complete):
        raise InputError("No gene has counts in every sample, so there are no median ratios. Use TMM.")
    return np.median(complete / np.exp(np.log(complete).mean(axis=1, keepdims=True)), axis=0) / library_sizes


def tmm_factors(counts: Floats, library_sizes: Floats | None = None, *, n_jobs: int | None = None) -> Floats:
    """edgeR's ``calcNormFactors`` with its defaults. Gaps are skipped."""
    sizes = _library_sizes(counts, library_sizes)
    ratios = TmmReference.choose(counts, sizes, n_jobs=n_jobs).factors(counts, sizes, n_jobs=n_jobs)
    return ratios / geometric_mean(ratios)

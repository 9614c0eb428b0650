"""Scaling libraries by the trimmed mean of their log ratios: edgeR's TMM (Robinson and Oshlack 2010)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.normalise.columns import map_columns
from exprkit.errors import InputError

#: Values this close to a trimming point may be tied with it.
_CLOSE = 1e-12
_NO_DIFFERENCE = 1e-6


def _library_sizes(counts: Floats, given: Floats | None) -> Floats:
    sizes = counts.sum(axis=0) if given is None else given
    return np.nansum(counts, axis=0) if np.isnan(sizes).any() else sizes


def _exact_log2(values: Floats) -> Floats:
    """The C library's log2, which R uses. numpy's differs from it in the last bit on some processors."""
    distinct, which = np.unique(values, return_inverse=True)
    return np.array([math.log2(value) for value in distinct.tolist()])[which]


def _untrimmed(values: Floats, trim: float, exact: Callable[[Ints], Floats]) -> Bools:
    """The values whose mean rank is not in the share ``trim`` at either end.

    Rounding decides which values tie, so those at the trimming points are computed again by ``exact``.
    """
    first = math.floor(trim * len(values)) + 1
    last = len(values) + 1 - first
    ordered = np.sort(values)
    kept = (values > ordered[first - 1]) & (values < ordered[last - 1])
    for cut in {ordered[first - 1], ordered[last - 1]}:
        close = np.flatnonzero((values >= cut - _CLOSE) & (values <= cut + _CLOSE))
        below = ordered.searchsorted(cut - _CLOSE)
        if len(close) == 1:
            ranks = below + 1
        else:
            _, which, sizes = np.unique(exact(close), return_inverse=True, return_counts=True)
            ranks = (below + np.cumsum(sizes) - (sizes - 1) / 2)[which]
        kept[close] = (ranks >= first) & (ranks <= last)
    return kept


def upper_quantiles(counts: Floats, library_sizes: Floats, p: float = 0.75, n_jobs: int | None = None) -> Floats:
    """Each sample's quantile over the genes that have any count, as a share of its library."""
    counted = (counts > 0).any(axis=1)

    def quantile(column: Floats, _: int) -> float:
        ordered = np.sort(column[counted & ~np.isnan(column)])
        if not len(ordered):
            return 0.0
        place = p * (len(ordered) - 1)
        low, high, share = ordered[math.floor(place)], ordered[math.ceil(place)], place % 1
        return low if low == high else (1 - share) * low + share * high

    return np.array(map_columns(quantile, counts, n_jobs)) / library_sizes


def _reference_sample(counts: Floats, library_sizes: Floats, n_jobs: int | None) -> int:
    quartiles = upper_quantiles(counts, library_sizes, n_jobs=n_jobs)
    if np.median(quartiles) < 1e-20:
        return int(np.nansum(np.sqrt(counts), axis=0).argmax())
    # Two samples are equally far from their mean but for its rounding, which in R is that of extended precision.
    return int(np.abs(quartiles - float(quartiles.mean(dtype=np.longdouble))).argmin())


@dataclass(frozen=True)
class TmmReference:
    """The sample that others are compared with, and the settings of the comparison."""

    counts: Floats
    library_size: float
    #: The geometric mean of the training samples' ratios to the reference; factors are divided by it.
    centre: float = 1.0
    ratio_trim: float = 0.3
    level_trim: float = 0.05
    weighted: bool = True
    least_level: float = -1e10

    @classmethod
    def choose(
        cls, counts: Floats, library_sizes: Floats, column: int | None = None, n_jobs: int | None = None
    ) -> "TmmReference":
        """This column or, by default, the one with the most typical upper quartile; not yet centred."""
        if len(empty := np.flatnonzero(~(library_sizes > 0))):
            raise InputError(f"Sample {empty[0] + 1} has no counts at all. Leave it out.")
        column = _reference_sample(counts, library_sizes, n_jobs) if column is None else column
        return cls(counts[:, column].copy(), float(library_sizes[column]))

    @classmethod
    def fit(cls, counts: Floats, library_sizes: Floats | None = None, *, n_jobs: int | None = None) -> "TmmReference":
        """The reference under which these samples get edgeR's factors."""
        sizes = _library_sizes(counts, library_sizes)
        reference = cls.choose(counts, sizes, n_jobs=n_jobs)
        return replace(reference, centre=geometric_mean(reference.factors(counts, sizes, n_jobs=n_jobs)))

    def factors(self, counts: Floats, library_sizes: Floats | None = None, *, n_jobs: int | None = None) -> Floats:
        """What each sample's library size should be multiplied by. It depends on no other sample given here."""
        sizes = _library_sizes(counts, library_sizes)
        ratios = map_columns(lambda column, number: self._ratio(column, sizes[number]), counts, n_jobs)
        return np.array(ratios) / self.centre

    def _ratio(self, counts: Floats, size: float) -> float:
        shared = np.flatnonzero((counts > 0) & (self.counts > 0))
        own, other = counts[shared], self.counts[shared]
        p, q = own / size, other / self.library_size
        levels = (np.log2(p) + np.log2(q)) / 2
        if not (high := levels > self.least_level).all():
            own, other, p, q, levels = own[high], other[high], p[high], q[high], levels[high]
        ratios = np.log2(p / q)
        if not len(ratios) or np.abs(ratios).max() < _NO_DIFFERENCE:
            return 1.0
        kept = _untrimmed(ratios, self.ratio_trim, lambda at: _exact_log2(p[at] / q[at]))
        kept &= _untrimmed(levels, self.level_trim, lambda at: (_exact_log2(p[at]) + _exact_log2(q[at])) / 2)
        genes = np.flatnonzero(kept)
        variances = 1 / own[genes] - 1 / size + 1 / other[genes] - 1 / self.library_size
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = 1 / variances if self.weighted else np.ones(len(genes))
            mean = (weights * ratios[genes]).sum() / weights.sum()
        return float(2**mean) if np.isfinite(mean) else 1.0


def geometric_mean(values: Floats) -> float:
    """The geometric mean of positive values."""
    return float(np.exp(np.log(values).mean()))


def tmm_factors(counts: Floats, library_sizes: Floats | None = None, *, n_jobs: int | None = None) -> Floats:
    """edgeR's ``calcNormFactors`` with its defaults. Gaps are skipped."""
    sizes = _library_sizes(counts, library_sizes)
    ratios = TmmReference.choose(counts, sizes, n_jobs=n_jobs).factors(counts, sizes, n_jobs=n_jobs)
    return ratios / geometric_mean(ratios)

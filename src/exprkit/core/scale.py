"""What the numbers of a matrix are, and the one guess at it from their values."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.errors import check_choice

#: Each scale's name, and what it is called in a sentence.
SCALES = {
    "counts": "counts",
    "intensities": "unlogged intensities",
    "ratios": "unlogged ratios",
    "linear": "linear values that need no logs",
    "fractions": "fractions between 0 and 1",
    "percentages": "percentages",
    "log2": "logs to base 2",
    "log10": "logs to base 10",
    "ln": "natural logs",
    "standardised": "standardised values",
}
LOG_BASES = {"log2": 2.0, "log10": 10.0, "ln": math.e}
_BOUNDS = {"counts": (0, math.inf), "ratios": (0, math.inf), "fractions": (0, 1), "percentages": (0, 100)}

#: No log scale in use, nor a percentage, goes beyond this.
LARGEST_LOGGED = 100
#: Logs to base 2 stay under this, so values between here and 100 are percentages.
_LEAST_PERCENT_TOP = 45
#: Evenly spaced rows with about this many cells decide, but no fewer than `_SAMPLED_ROWS`.
_SAMPLED_CELLS = 50_000
_SAMPLED_ROWS = 500
#: Fewer rows than this say nothing about how the spread follows the level.
_ENOUGH_ROWS = 20
#: With this many rows, the scatter of their means and spreads is known to a few percent.
_MANY_ROWS = 100
#: The cubes of larger values would overflow.
_HUGE = 1e50
#: Counts reach below this, and intensities that were rounded to whole numbers do not.
_SMALL_COUNT = 10
#: Of estimated counts under that, this share is whole.
_WHOLE_SHARE = 0.4
#: Unlogged values are large in this share of the cells, so that a few stray codes in logs do not decide.
_LARGE_SHARE = 0.001
#: Shares press on their ceiling if `_PRESSING_SHARE` of them lie above this part of it.
_NEAR_CEILING = 0.8
_PRESSING_SHARE = 0.01
#: This share of standardised genes have a mean and a standard deviation within these slacks.
_STANDARD_SHARE = 0.9
_MEAN_SLACK = 0.02
_SPREAD_SLACK = 0.05
_WIDEST_STANDARD = 1.42
#: The means of most standardised samples stray from 0 by less than this share of what those of noise do.
_NEARER_THAN_NOISE = 0.75
#: Unlogged genes span this factor. From the middling to the high ones, their level rises by `_LEAST_RISE`, and their
#: spread by that rise to `_LEAST_POWER`.
_WIDE_RANGE = 8
_LEAST_RISE = 1.3
_LEAST_POWER = 0.75
#: Among ratios, this share of the genes lie within `_NEAR_ONE` of 1, in log2.
_NEAR_ONE_SHARE = 0.75
_NEAR_ONE = 0.5
#: Failing that, their skewness must exceed this.
_PLAIN_TAIL = 2
#: Among fewer distinct values than this, none can be told to be a code.
_MANY_LEVELS = 20


@dataclass(frozen=True)
class Scale:
    """What the numbers of a matrix are. Fold changes, the bounds of fills and the choice of test follow from it."""

    #: One of `SCALES`.
    name: str
    #: Whether a zero stands for "not detected".
    zeros_are_gaps: bool = False
    #: For logs that were taken here: the name of the scale before.
    origin: str | None = None
    source: Literal["user", "format", "guess", "step"] = "user"
    #: Why it is taken to be so, as a clause that can follow "because".
    reason: str = ""

    @classmethod
    def named(cls, name: str) -> "Scale":
        """The scale that a user states."""
        check_choice("scale", name, SCALES)
        return cls(name, reason="it was stated")

    @classmethod
    def guess(cls, x: Floats) -> "Scale":
        """The scale that a genes x samples matrix seems to be on. Logs are taken to be to base 2."""
        rows = sampled_rows(x)
        # Constant rows, such as those of genes that were never seen, say nothing of the others.
        rows = rows[varies] if (varies := _varies(rows)).any() else rows
        values = rows[np.isfinite(rows)]
        name, reason = _judge(x, rows, values) if values.size else ("log2", "there are no values")
        undetected = name == "intensities" and _zeros_lie_apart(values)
        return cls(name, zeros_are_gaps=undetected, source="guess", reason=reason)

    @property
    def is_log(self) -> bool:
        return self.name in LOG_BASES

    @property
    def needs_logs(self) -> bool:
        """Whether effects multiply the values, so that analyses are done on their logs."""
        return self.name in ("counts", "intensities", "ratios")

    @property
    def to_log2(self) -> float:
        """The factor that turns a difference of these logs into a log2 fold change; NaN if they are no logs."""
        return math.log2(LOG_BASES[self.name]) if self.is_log else math.nan

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest possible value. Intensities can be negative, less their background."""
        return _BOUNDS.get(self.name, (-math.inf, math.inf))

    @property
    def description(self) -> str:
        return SCALES[self.name] + (f" of {self.origin}" if self.origin else "")


def sampled_rows(x: Floats) -> Floats:
    """Evenly spaced rows, enough to judge a matrix by, with NaN for all that is not finite."""
    step = max(1, min(x.size // _SAMPLED_CELLS, len(x) // _SAMPLED_ROWS))
    rows = np.asarray(x[::step], dtype=np.float64)
    return np.where(np.isfinite(rows), rows.clip(-_HUGE, _HUGE), np.nan)


def _judge(x: Floats, rows: Floats, values: Floats) -> tuple[str, str]:
    """The name of the scale, and the sign that gives it away."""
    is_large = bool(np.mean(values > LARGEST_LOGGED) > _LARGE_SHARE)
    is_signed = values.min() < 0
    if not is_signed and _are_counts(values, is_large):
        return "counts", "they are whole numbers that run down to a few and have a long upper tail"
    if is_large:
        return "intensities", f"many exceed {LARGEST_LOGGED}"
    means, spreads = _row_moments(rows)
    if is_signed:
        if _are_standardised(means, spreads):
            return "standardised", "each gene has mean 0 and standard deviation 1"
        if _are_part_of_standardised(means, spreads, rows.shape[1]):
            return "standardised", "the genes' means and standard deviations lie nearer 0 and 1 than chance allows"
        return "log2", "some are negative and few are large"
    if total := _common_total(x):
        return "intensities", f"each sample adds up to {total:g}"
    ceiling = 1 if values.max() <= 1 else 100
    presses_on_ceiling = np.mean(values > _NEAR_CEILING * ceiling) > _PRESSING_SHARE
    if not presses_on_ceiling and _spread_follows_level(means, spreads):
        return "intensities", "the spread of a gene is in proportion to its level"
    if ceiling == 1:
        return "fractions", "all lie between 0 and 1"
    if _are_ratios(values, means):
        return "ratios", "they are positive, lie around 1 and have a long upper tail"
    if np.quantile(values, 0.99) > _LEAST_PERCENT_TOP:
        return "percentages", "they lie between 0 and 100, and are too large for logs"
    return "log2", "they are small, and the spread of a gene does not grow with its level"


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    variance = np.mean(centred**2)
    return float(np.mean(centred**2 * centred) / variance**1.5) if variance else 0.0


def _varies(rows: Floats) -> Bools:
    return np.fmax.reduce(rows, axis=1) > np.fmin.reduce(rows, axis=1)


def _row_moments(rows: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each row that varies."""
    rows = rows[_varies(rows)]
    with np.errstate(over="ignore"):
        return np.nanmean(rows, axis=1), np.nanstd(rows, axis=1, ddof=1)


def _are_counts(values: Floats, is_large: bool) -> bool:
    """Whether the values are whole. Logs can be so in many cells: on a floor, or as log2(1 + 1)."""
    if not is_large:
        return bool((values == np.round(values)).all() and values.min() < _SMALL_COUNT and _skewness(values) > 1)
    # Estimated counts, as from RSEM or Salmon, are whole only where no read is shared between genes.
    small = values[(values > values.min()) & (values < _SMALL_COUNT)]
    return bool(small.size and np.mean(small == np.round(small)) > _WHOLE_SHARE)


def _are_standardised(means: Floats, spreads: Floats) -> bool:
    if means.size < 2:
        return False
    # Dividing by the standard deviation with n in its denominator leaves up to the root of 2, the same in each row.
    typical = np.median(spreads)
    is_standard = (np.abs(means) < _MEAN_SLACK) & (np.abs(spreads - typical) < _SPREAD_SLACK)
    return bool(1 - _SPREAD_SLACK < typical < _WIDEST_STANDARD and is_standard.mean() > _STANDARD_SHARE)


def _are_part_of_standardised(means: Floats, spreads: Floats, n_samples: int) -> bool:
    """Whether these are most of the samples that were standardised together. Independent noise strays further."""
    if means.size < _MANY_ROWS or n_samples < 3:
        return False
    # Each is in units of the standard error that it has in independent noise.
    of_means = np.sqrt(np.mean(means**2) * n_samples)
    of_spreads = np.sqrt(np.mean((spreads - 1) ** 2) * 2 * (n_samples - 1))
    return bool(of_means < _NEARER_THAN_NOISE and of_spreads < 1)


def _common_total(x: Floats) -> float | None:
    """1 or 100, if every sample adds up to it."""
    totals = np.nansum(x, axis=0)
    return next((total for total in (1, 100) if len(x) > 2 and np.allclose(totals, total, rtol=0.01)), None)


def _spread_follows_level(means: Floats, spreads: Floats) -> bool:
    """Whether the genes span a wide range, and the highest vary as much for their level as the middling ones.

    That holds for unlogged values in any unit. In logs it can hold among the lowest genes, so those are not asked.
    """
    if means.size < _ENOUGH_ROWS:
        return False
    lowest, middle, upper, top, highest = np.quantile(means, [0.01, 0.4, 0.7, 0.85, 0.99])
    middling = (means >= middle) & (means <= upper)
    high = means >= top
    if highest < _WIDE_RANGE * lowest or not middling.any():
        return False
    rise_of_level = np.median(means[high]) / np.median(means[middling])
    rise_of_spread = np.median(spreads[high]) / np.median(spreads[middling])
    return bool(rise_of_level > _LEAST_RISE and rise_of_spread > rise_of_level**_LEAST_POWER)


def _are_ratios(values: Floats, means: Floats) -> bool:
    """Ratios to a reference put nearly every gene near 1, as no logs do. Where genes differ, the tail must be plain."""
    if not 0.5 < np.median(values) < 2:
        return False
    skewness = _skewness(values)
    if (
        means.size >= _ENOUGH_ROWS
        and np.mean(np.abs(np.log2(means)) < _NEAR_ONE) > _NEAR_ONE_SHARE
        and values.min() > 0
    ):
        return skewness > max(0, _skewness(np.log(values)))
    if values.max() <= 2 or skewness <= _PLAIN_TAIL:
        return False
    skewness_of_logs = _skewness(np.log(values[values > 0]))
    return abs(skewness_of_logs) < skewness / 2


def _zeros_lie_apart(values: Floats) -> bool:
    """Where next to nothing lies between 0 and 100, a zero stands for "not detected"."""
    return bool(values.min() >= 0 and np.mean(values[values > 0] > LARGEST_LOGGED) > 0.99)


def gap_code(x: Floats) -> float | None:
    """A value, such as 0 or -999, that is repeated far outside otherwise logged data, as a code for a gap would be."""
    rows = sampled_rows(x)
    levels, counts = np.unique(rows[np.isfinite(rows)], return_counts=True)
    if levels.size > _MANY_LEVELS:
        for end, others in ((0, levels[1:]), (-1, levels[:-1])):
            is_far = np.abs(others - levels[end]).min() > np.ptp(others) / 2
            if counts[end] > 1 and is_far and levels[end].is_integer() and np.abs(others).max() <= LARGEST_LOGGED:
                return float(levels[end])
    return None

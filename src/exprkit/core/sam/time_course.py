"""Reducing each time series to one number and its standard error."""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Floats, Ints, Names, as_floats
from exprkit.core.sam.estimates import mean_and_variance, mean_of, regress
from exprkit.errors import InputError, quote_some


@dataclass(frozen=True)
class TimeCourses:
    """Which samples form each series, and how a series is summarised. Make one with `time_courses`."""

    #: For each series, its samples in order of time.
    series: list[Ints]
    times: Floats
    by_area: bool

    def summarise(self, values: Floats) -> tuple[Floats, Floats]:
        """Genes x series: the summaries. Per gene: the root mean square of their standard errors."""
        summary = _mean_trapezoid if self.by_area else _slope
        estimates, errors = zip(*(summary(as_floats(values.T[s]), self.times[s]) for s in self.series), strict=True)
        return np.column_stack(estimates), np.sqrt(mean_and_variance(np.array(errors) ** 2)[0])


def time_courses(times: Floats, series: Ints, names: Names, *, by_area: bool) -> TimeCourses:
    """Series given as positions in ``names``, summarised by their slope or by their signed area."""
    if not np.isfinite(times).all():
        raise InputError("Every sample of a time course needs a finite time.")
    by_time = np.argsort(times, kind="stable")
    members = [by_time[series[by_time] == k] for k in range(len(names))]
    if short := [name for name, s in zip(names, members, strict=True) if s.size < 3 or np.ptp(times[s]) == 0]:
        raise InputError(
            "A series needs at least 3 samples, not all at one time, to give a summary and its error. These have "
            f"not: {quote_some(short)}."
        )
    return TimeCourses(members, times, by_area)


def _slope(columns: Floats, times: Floats) -> tuple[Floats, Floats]:
    centred = columns - mean_and_variance(columns)[0]
    slopes, errors = regress(
        centred, mean_and_variance(centred)[0], times - mean_of(times), np.arange(times.size)[None]
    )
    return slopes[0], errors[0]


def _mean_trapezoid(columns: Floats, times: Floats) -> tuple[Floats, Floats]:
    mean, variance = mean_and_variance((columns[1:] + columns[:-1]) / 2 * np.diff(times)[:, None])
    return mean, np.sqrt(variance / times.size)

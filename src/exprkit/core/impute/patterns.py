"""How alike two time courses are in shape: the indices A and M of Lee and Kim (2018)."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import kernel

#: Means of replicates that differ by less than this share are equal but for rounding.
_LEVEL = 1e-14


@kernel
def _course(values: Floats, query: Floats, steps: Ints, course: Floats) -> None:
    """Sum the values of each time over the replicates that the query has. Times without any stay 0."""
    for step in range(len(course)):
        course[step] = 0.0
    for column in range(len(values)):
        if steps[column] >= 0 and query[column] == query[column]:
            course[steps[column]] += values[column]


@kernel
def _average(course: Floats, counts: Floats) -> tuple[float, float]:
    """Turn sums into means, NaN at a time without a value; return the least and the greatest."""
    lowest, highest = np.inf, -np.inf
    for step in range(len(course)):
        course[step] /= counts[step]
        if counts[step]:
            lowest, highest = min(lowest, course[step]), max(highest, course[step])
    return lowest, highest


@kernel
def _compare(queries: Floats, donors: Floats, rows: Ints, steps: Ints, times: int, A: Floats, M: Floats) -> None:
    """Write how often each query and donor move alike to A, and whether their extremes coincide to M."""
    ones = np.ones(len(steps))
    counts = np.empty(times)
    own = np.empty(times)
    other = np.empty(times)
    for i in range(len(queries)):
        query = queries[i]
        _course(ones, query, steps, counts)
        _course(query, query, steps, own)
        own_lowest, own_highest = _average(own, counts)
        observed = 0
        for step in range(times):
            observed += counts[step] > 0
        for place in range(rows.shape[1]):
            _course(donors[rows[i, place]], query, steps, other)
            lowest, highest = _average(other, counts)
            own_slack = _LEVEL * max(abs(own_lowest), abs(own_highest))
            slack = _LEVEL * max(abs(lowest), abs(highest))
            agreeing, same_minimum, same_maximum = 0, False, False
            for step in range(times):
                same_minimum |= (own[step] <= own_lowest + own_slack) & (other[step] <= lowest + slack)
                same_maximum |= (own[step] >= own_highest - own_slack) & (other[step] >= highest - slack)
            for step in range(1, times):
                own_change = own[step] - own[step - 1]
                change = other[step] - other[step - 1]
                rises = (own_change > own_slack) == (change > slack)
                falls = (own_change < -own_slack) == (change < -slack)
                agreeing += rises & falls & (change == change)
            A[i, place] = agreeing / max(observed - 1, 1)
            M[i, place] = 0.5 * same_minimum + 0.5 * same_maximum


def pattern_indices(queries: Floats, donors: Floats, rows: Ints, time: Floats) -> tuple[Floats, Floats]:
    """A and M for each query and each of its neighbours ``rows``, over the times at which the query is observed.

    A is the number of steps between adjacent times in which both rise, fall or stay level, divided by one less than
    the number of observed times. M is 0.5 for a common time of the minimum plus 0.5 for one of the maximum. Replicates
    of a time are averaged, and a column whose time is NaN takes no part.
    """
    timed = ~np.isnan(time)
    distinct = np.unique(time[timed])
    steps = np.where(timed, np.searchsorted(distinct, time), -1)
    A, M = np.empty(rows.shape), np.empty(rows.shape)
    _compare(queries, donors, rows, steps, len(distinct), A, M)
    return A, M

"""The mean squared difference over the columns observed in both rows.

With gaps set to 0, the sum of squared differences of query a and donor b is ``-2 a . b``, plus the squares of a outside
the gaps of b, plus the squares of b outside the gaps of a. The first part is one matrix product. The others take one
subtraction per gap, done for many rows at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exprkit.core.arrays import TINY, Floats, Ints
from exprkit.core.jit import fast_kernel, inlined, kernel

Singles = NDArray[np.float32]

#: The relative error of one operation in single precision.
ROUNDING = 2.0**-24
#: More than underflow can lose in one column.
_UNDERFLOW = 1e-36
_CENTRE_ROWS = 31
#: Donors that are corrected together, so that the work stays in the cache.
_DONOR_RUN = 256


class _Gaps(NamedTuple):
    """Row i has its gaps in ``columns[starts[i] : starts[i + 1]]``."""

    starts: Ints
    columns: Ints


def _gaps(x: Floats) -> _Gaps:
    cells = np.flatnonzero(np.isnan(x))
    return _Gaps(np.searchsorted(cells, np.arange(len(x) + 1) * x.shape[1]), cells % x.shape[1])


def magnitude(*matrices: Floats) -> float:
    """The largest absolute value."""
    return max(abs(extreme.reduce(x, None, initial=0.0)) for x in matrices for extreme in (np.fmin, np.fmax))


class Euclidean:
    """Distances to these donors. ``largest`` is the `magnitude` of the donors and all queries."""

    def __init__(self, donors: Floats, largest: float) -> None:
        self.donors = donors
        self.gaps = _gaps(donors)
        count, n = donors.shape
        # Rounding errors grow with the distance from the origin, so it is moved to the middle of the donors.
        some = np.sort(donors[:: -(-count // _CENTRE_ROWS)], axis=0)
        middle = some[(some == some).sum(axis=0) // 2, np.arange(n)]
        self.centre = np.where(np.isnan(middle), 0.0, middle)
        self.scale = 1 / max(TINY, largest)
        run = min(_DONOR_RUN, count)
        self.terms = np.empty((count, n), np.float32)
        self.squares = np.zeros((-(-count // run), n + 2, run), np.float32)
        for start, squares in zip(range(0, count, run), self.squares, strict=True):
            _prepare(donors[start : start + run], self.centre, self.scale, self.terms[start : start + run], squares)

    def bounds(self, queries: Floats, ceilings: Singles) -> Singles:
        count, n = queries.shape
        terms = np.empty((count, n), np.float32)
        # What each column adds to each query's sum of squares, and then to each one's count of shared columns.
        shares = np.zeros((n + 2, 2 * count), np.float32)
        _prepare(queries, self.centre, self.scale, terms, shares)
        shares[:n, count:] = (queries == queries).T
        shares[-1, count:] = shares[:n, count:].sum(axis=0)
        products = self.terms @ (-2 * terms).T
        error = np.float32((3 * n + 32) * ROUNDING)
        floor = np.float32(n * _UNDERFLOW)
        _bound(products, shares, *_gaps(queries), self.squares, *self.gaps, error, floor, ceilings)
        return products

    def exact(self, queries: Floats, query_of: Ints, donor_of: Ints) -> Floats:
        return mean_squared_differences(queries, self.donors, query_of, donor_of)


@kernel
def _prepare(x: Floats, centre: Floats, scale: float, terms: Singles, table: Singles) -> None:
    """x in single precision with 0 for gaps. The table gets its squares by column, a row of zeros and the totals."""
    count, n = x.shape
    for row in range(count):
        values, line = x[row], terms[row]
        for column in range(n):
            value = np.float32((values[column] - centre[column]) * scale)
            line[column] = value if value == value else np.float32(0)
    totals = table[n + 1]
    for column in range(n):
        squares = table[column]
        for row in range(count):
            squares[row] = terms[row, column] * terms[row, column]
        for row in range(count):
            totals[row] += squares[row]


@inlined
def _totals_without(table: Singles, columns: Ints, start: int, end: int, out: Singles, line: int) -> None:
    """Set ``out[line]`` to the table's totals less its rows ``columns[start:end]``, taken four at a time."""
    zeros = len(table) - 2
    totals = len(table) - 1
    for gap in range(start, max(end, start + 1), 4):
        a = columns[gap] if gap < end else zeros
        b = columns[gap + 1] if gap + 1 < end else zeros
        c = columns[gap + 2] if gap + 2 < end else zeros
        d = columns[gap + 3] if gap + 3 < end else zeros
        if gap == start:
            for i in range(table.shape[1]):
                out[line, i] = table[totals, i] - ((table[a, i] + table[b, i]) + (table[c, i] + table[d, i]))
        else:
            for i in range(table.shape[1]):
                out[line, i] -= (table[a, i] + table[b, i]) + (table[c, i] + table[d, i])


@fast_kernel
def _bound(
    products: Singles,
    shares: Singles,
    query_starts: Ints,
    query_gaps: Ints,
    squares: Singles,
    donor_starts: Ints,
    donor_gaps: Ints,
    error: np.float32,
    floor: np.float32,
    ceilings: Singles,
) -> None:
    """Turn the products into lower bounds, in place."""
    count, run = products.shape[1], squares.shape[2]
    # Read down its columns. The padding keeps those reads from competing for the same places in the cache.
    donor_squares = np.empty((count, _DONOR_RUN + 16), np.float32)
    left = np.empty((1, 2 * count), np.float32)
    query_squares, shared, query_norms = left[0], left[0, count:], shares[-1]
    for first in range(0, len(products), run):
        table, lines = squares[first // run], products[first : first + run]
        for query in range(count):
            _totals_without(table, query_gaps, query_starts[query], query_starts[query + 1], donor_squares, query)
        for place in range(len(lines)):
            donor = first + place
            _totals_without(shares, donor_gaps, donor_starts[donor], donor_starts[donor + 1], left, 0)
            line, ceiling = lines[place], ceilings[donor % len(ceilings)]
            donor_margin = error * table[-1, place] + floor
            for query in range(count):
                total = line[query] + query_squares[query] + donor_squares[query, place]
                margin = error * query_norms[query] + donor_margin
                weight = np.float32(1) / abs(shared[query])
                line[query] = (total - margin) * weight
                upper = (total + margin) * weight
                ceiling[query] = upper if upper < ceiling[query] else ceiling[query]


@kernel
def mean_squared_differences(queries: Floats, donors: Floats, query_of: Ints, donor_of: Ints) -> Floats:
    """Each sum runs in column order, as in R. Four run side by side, since each addition waits for the last."""
    pairs, n = len(query_of), queries.shape[1]
    out = np.empty(pairs)
    squares = np.zeros((4, n))
    shared = np.zeros(4, np.int64)
    for start in range(0, pairs, 4):
        lanes = min(4, pairs - start)
        for lane in range(lanes):
            query = queries[query_of[start + lane]]
            donor = donors[donor_of[start + lane]]
            line = squares[lane]
            count = 0
            for column in range(n):
                difference = query[column] - donor[column]
                observed = difference == difference
                line[column] = difference * difference if observed else 0.0
                count += observed
            shared[lane] = count
        first = second = third = fourth = 0.0
        for column in range(n):
            first += squares[0, column]
            second += squares[1, column]
            third += squares[2, column]
            fourth += squares[3, column]
        sums = (first, second, third, fourth)
        for lane in range(lanes):
            out[start + lane] = sums[lane] / shared[lane] if shared[lane] else np.inf
    return out

"""The mean squared difference over the columns observed in both rows.

With gaps set to 0, and m the query's mask, the sum of squared differences of query a and donor b is
``[-2a, m] . [b, b^2]`` plus the squares of a outside the donor's gaps. The first part is one matrix product.
"""

import numpy as np
from numpy.typing import NDArray

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import fast_kernel, kernel

Singles = NDArray[np.float32]

#: The relative error of one operation in single precision.
ROUNDING = 2.0**-24
#: More than underflow can lose in one column.
_UNDERFLOW = 1e-36
_CENTRE_ROWS = 31


class Euclidean:
    """Distances to these donors. The queries are only looked at for their magnitude."""

    def __init__(self, donors: Floats, queries: Floats) -> None:
        self.donors = donors
        count, n = donors.shape
        # Rounding errors grow with the distance from the origin, so it is moved to the middle of the donors.
        some = np.sort(donors[:: -(-count // _CENTRE_ROWS)], axis=0)
        middle = some[(some == some).sum(axis=0) // 2, np.arange(n)]
        self.centre = np.where(np.isnan(middle), 0.0, middle)
        extremes = (extreme.reduce(x, None, initial=0.0) for x in (donors, queries) for extreme in (np.fmin, np.fmax))
        self.scale = 1 / max(1e-300, *map(abs, extremes))
        self.terms = np.empty((count, 2 * n), np.float32)
        self.norms = np.empty(count, np.float32)
        _donor_terms(donors, self.centre, self.scale, self.terms, self.norms)
        self.gap_columns = np.flatnonzero(np.isnan(donors))
        self.gap_starts = np.searchsorted(self.gap_columns, np.arange(count + 1) * n)
        self.gap_columns %= n

    def bounds(self, queries: Floats, ceilings: Singles) -> Singles:
        count, n = queries.shape
        terms = np.empty((2 * n, count), np.float32)
        shares = np.zeros((n + 1, 2 * count), np.float32)
        _query_terms(queries, self.centre, self.scale, terms, shares)
        products = self.terms @ terms
        error, floor = np.float32((5 * n + 32) * ROUNDING), np.float32(n * _UNDERFLOW)
        totals = shares.sum(axis=0)
        _bound(products, shares, totals, self.norms, self.gap_starts, self.gap_columns, error, floor, ceilings)
        return products

    def exact(self, queries: Floats, query_of: Ints, donor_of: Ints) -> Floats:
        return mean_squared_differences(queries, self.donors, query_of, donor_of)


@fast_kernel
def _donor_terms(donors: Floats, centre: Floats, scale: float, terms: Singles, norms: Singles) -> None:
    n = donors.shape[1]
    for row in range(len(donors)):
        values, linear, squares = donors[row], terms[row], terms[row, n:]
        norm = np.float32(0)
        for column in range(n):
            value = np.float32((values[column] - centre[column]) * scale)
            value = value if value == value else np.float32(0)
            linear[column] = value
            squares[column] = value * value
            norm += value * value
        norms[row] = norm


@kernel
def _query_terms(queries: Floats, centre: Floats, scale: float, terms: Singles, shares: Singles) -> None:
    """Row c of ``shares`` gets what column c adds to each query's sum of squares, then to each one's count."""
    count, n = queries.shape
    for column in range(n):
        for query in range(count):
            value = np.float32((queries[query, column] - centre[column]) * scale)
            observed = np.float32(value == value)
            value = value if value == value else np.float32(0)
            terms[column, query] = np.float32(-2) * value
            terms[n + column, query] = observed
            shares[column, query] = value * value
            shares[column, count + query] = observed


@fast_kernel
def _bound(
    products: Singles,
    shares: Singles,
    totals: Singles,
    norms: Singles,
    gap_starts: Ints,
    gap_columns: Ints,
    error: np.float32,
    floor: np.float32,
    ceilings: Singles,
) -> None:
    """Turn the products into lower bounds, in place."""
    count = products.shape[1]
    zeros = len(shares) - 1
    left = np.empty(2 * count, np.float32)
    shared = left[count:]
    for donor in range(len(products)):
        for i in range(2 * count):
            left[i] = totals[i]
        end = gap_starts[donor + 1]
        for gap in range(gap_starts[donor], end, 4):
            first = shares[gap_columns[gap]]
            second = shares[gap_columns[gap + 1] if gap + 1 < end else zeros]
            third = shares[gap_columns[gap + 2] if gap + 2 < end else zeros]
            fourth = shares[gap_columns[gap + 3] if gap + 3 < end else zeros]
            for i in range(2 * count):
                left[i] -= (first[i] + second[i]) + (third[i] + fourth[i])
        line, ceiling = products[donor], ceilings[donor % len(ceilings)]
        donor_margin = error * norms[donor] + floor
        for query in range(count):
            total = line[query] + left[query]
            margin = error * totals[query] + donor_margin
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
            query, donor, line = queries[query_of[start + lane]], donors[donor_of[start + lane]], squares[lane]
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

"""One minus Pearson's correlation, or its absolute value, over the query's observed columns. Donors have no gaps."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.neighbours.euclidean import ROUNDING, Singles
from exprkit.core.jit import fast_kernel, kernel

#: A distance below this is rounding error, and counts as 0.
_PERFECT = 1e-13


def _standardised(x: Floats) -> Floats:
    """Rows with mean 0 and length 1 over their observed cells. Gaps and flat rows are 0."""
    observed = x == x
    lowest = np.fmin.reduce(x, axis=1, keepdims=True)
    span = np.fmax.reduce(x, axis=1, keepdims=True) - lowest
    rows = np.where(observed, (x - lowest) / np.where(span > 0, span, 1.0), 0.0)
    rows -= observed * (rows.sum(axis=1) / np.maximum(observed.sum(axis=1), 1))[:, None]
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1.0)[:, None]


class Correlation:
    """Distances to these donors."""

    scale = 1.0

    def __init__(self, donors: Floats, absolute: bool) -> None:
        self.donors = donors
        self.absolute = absolute
        self.terms = _standardised(donors).astype(np.float32)
        self.squares = self.terms**2
        self.flat = np.flatnonzero(~self.terms.any(axis=1))

    def bounds(self, queries: Floats, ceilings: Singles) -> Singles:
        mask = (queries == queries).T.astype(np.float32)
        products = self.terms @ _standardised(queries).T.astype(np.float32)
        sums = self.terms @ (mask / np.sqrt(np.maximum(mask.sum(axis=0), 1)))
        error = np.float32((4 * len(mask) + 32) * ROUNDING)
        _bound(products, sums, self.squares @ mask, self.absolute, error, ceilings)
        products[self.flat] = np.inf
        return products

    def exact(self, queries: Floats, query_of: Ints, donor_of: Ints) -> Floats:
        observed = (queries == queries).astype(np.float64)
        return _distances(_standardised(queries), observed, self.donors, query_of, donor_of, self.absolute)


@kernel
def _bound(
    products: Singles, sums: Singles, squares: Singles, absolute: bool, error: np.float32, ceilings: Singles
) -> None:
    """Turn the products into lower bounds, in place."""
    one, infinity = np.float32(1), np.float32(np.inf)
    for donor in range(len(products)):
        line = products[donor]
        total = sums[donor]
        square = squares[donor]
        ceiling = ceilings[donor % len(ceilings)]
        for query in range(len(line)):
            spread = square[query] - total[query] * total[query]
            trusted = spread > np.float32(4) * error
            weight = one / (spread if trusted else one)
            r = line[query] * np.sqrt(weight)
            distance = one - (abs(r) if absolute else r)
            margin = np.float32(2) * error * weight if trusted else infinity
            line[query] = distance - margin
            upper = distance + margin
            ceiling[query] = upper if upper < ceiling[query] else ceiling[query]


@fast_kernel
def _distances(
    queries: Floats, observed: Floats, donors: Floats, query_of: Ints, donor_of: Ints, absolute: bool
) -> Floats:
    """The queries are standardised, and none is flat."""
    out = np.empty(len(query_of))
    for pair in range(len(out)):
        query, mask, donor = queries[query_of[pair]], observed[query_of[pair]], donors[donor_of[pair]]
        first = 0
        while first < len(mask) - 1 and not mask[first]:
            first += 1
        # Measured from one of its own values, a flat donor has a spread of exactly 0.
        origin = donor[first]
        count = total = square = product = 0.0
        for column in range(len(query)):
            value = (donor[column] - origin) * mask[column]
            count += mask[column]
            total += value
            square += value * value
            product += value * query[column]
        spread = square - total * total / count
        r = product / np.sqrt(spread)
        distance = 1 - (abs(r) if absolute else r)
        distance = distance if distance > _PERFECT else 0.0
        out[pair] = distance if 0 < spread < np.inf else np.inf
    return out

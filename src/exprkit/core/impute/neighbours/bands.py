"""Bands of donors with a like level, so that a Euclidean search can pass over most of them.

The root mean squared difference of two rows is at least the difference of their means over the shared columns. A row
with standard deviation s that loses g of its values and keeps c has a mean within ``s * sqrt(g / c)`` of its level.
"""

from typing import NamedTuple

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import fast_kernel

#: The most variable rows go in bands of their own, where they loosen no other's bound.
_STEADY_SHARE = 0.9
_SLACK = 1e-9


class Summary(NamedTuple):
    """Of each row's observed values."""

    level: Floats
    spread: Floats
    gaps: Floats


@fast_kernel
def _summarise(x: Floats, out: Floats) -> None:
    for row in range(len(x)):
        values = x[row]
        total = count = squares = 0.0
        for column in range(len(values)):
            total += values[column] if values[column] == values[column] else 0.0
            count += 1.0 if values[column] == values[column] else 0.0
        level = total / max(count, 1.0)
        for column in range(len(values)):
            deviation = values[column] - level
            squares += deviation * deviation if deviation == deviation else 0.0
        out[0, row] = level
        out[1, row] = np.sqrt(squares / max(count, 1.0))
        out[2, row] = len(values) - count


def _summary(x: Floats) -> Summary:
    out = np.empty((3, len(x)))
    _summarise(x, out)
    return Summary(*out)


def _order(rows: Summary) -> Ints:
    return np.lexsort((rows.level, rows.spread > np.sort(rows.spread)[int(_STEADY_SHARE * len(rows.spread))]))


def levels_differ(donors: Floats) -> bool:
    """Whether bands would pay: they do for intensities, and only add work for centred rows."""
    some = _summary(donors[:: -(-len(donors) // 256)].copy())
    return bool(np.ptp(np.percentile(some.level, (25, 75))) > 2 * np.median(some.spread))


class Bands:
    """The donors cut into ``count`` bands."""

    def __init__(self, donors: Floats, queries: Floats, count: int) -> None:
        self._columns = donors.shape[1]
        self._queries = _summary(queries)
        #: Like queries, which need the same bands, stand together in this order.
        self.query_order = _order(self._queries)
        rows = _summary(donors)
        #: Each band's donors, in increasing order.
        self.members = [np.sort(band) for band in np.array_split(_order(rows), count)]
        self._lowest = np.array([rows.level[band].min() for band in self.members])[:, None]
        self._most = Summary(*(np.array([field[band].max() for band in self.members])[:, None] for field in rows))

    def floors(self, queries: Ints) -> tuple[Ints, Floats]:
        """The bands, most promising first, and for bands x queries a distance that none of the band is below."""
        own, most = Summary(*(field[queries] for field in self._queries)), self._most
        with np.errstate(all="ignore"):
            shared = np.maximum(self._columns - own.gaps - most.gaps, 1)
            drift = own.spread * np.sqrt(most.gaps / shared) + most.spread * np.sqrt(own.gaps / shared)
            above, below = own.level - most.level, self._lowest - own.level
            apart = np.maximum(above, below) - drift - _SLACK * (np.abs(own.level) + own.spread + most.spread)
            promise = np.maximum(np.abs(above), np.abs(below)).mean(axis=1)
            return np.argsort(promise), np.fmax(apart * (1 - _SLACK), 0) ** 2

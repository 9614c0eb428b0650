"""The search: bound every distance cheaply, then compute exactly those that could be among the smallest."""

from functools import cache
from typing import Literal, NamedTuple, Protocol

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.neighbours.bands import Bands, levels_differ
from exprkit.core.impute.neighbours.correlation import Correlation
from exprkit.core.impute.neighbours.euclidean import Euclidean, Singles, magnitude, mean_squared_differences
from exprkit.core.jit import inlined, kernel
from exprkit.core.parallel import thread_map

Distance = Literal["euclidean", "correlation", "absolute_correlation"]

#: Up to this many queries x donors x columns, computing every distance is the quickest way.
_SMALL = 2**17
_TILE_PAIRS = 2**22
_GROUPS_PER_NEIGHBOUR = 4
_BAND_DONORS = 1024
_BAND_QUERIES = 512


class Neighbours(NamedTuple):
    """Queries x k, nearest first; on a tie, the earlier donor first."""

    rows: Ints
    #: The mean squared difference, 1 - r or 1 - abs(r). Infinite where it is undefined.
    distances: Floats


class Metric(Protocol):
    """A distance to a fixed set of donors."""

    #: The bounds are on the distance times the square of this.
    scale: float

    def bounds(self, queries: Floats, ceilings: Singles) -> Singles:
        """Lower bounds, donors x queries. Row g of ``ceilings`` is lowered to the upper bounds of donors g, g + G..."""

    def exact(self, queries: Floats, query_of: Ints, donor_of: Ints) -> Floats:
        """The distances of these pairs."""


@inlined
def offer(rows: Ints, distances: Floats, query: int, row: int, distance: float) -> None:
    """Put a donor in its place among the query's nearest so far, if it has one."""
    k = place = rows.shape[1]
    while place > 0 and (
        distance < distances[query, place - 1]
        or (distance == distances[query, place - 1] and row < rows[query, place - 1])
    ):
        if place < k:
            rows[query, place] = rows[query, place - 1]
            distances[query, place] = distances[query, place - 1]
        place -= 1
    if place < k:
        rows[query, place], distances[query, place] = row, distance


@kernel
def _offer_all(rows: Ints, distances: Floats, query_of: Ints, donor_of: Ints, found: Floats) -> None:
    for pair in range(len(found)):
        offer(rows, distances, query_of[pair], donor_of[pair], found[pair])


def _search(metric: Metric, members: Ints, queries: Floats, tile: Ints, out: Neighbours) -> None:
    """Offer the metric's donors, which are rows ``members`` and at least k, to the queries in ``tile``."""
    k, values = out.rows.shape[1], queries[tile]
    ceilings = np.full((min(_GROUPS_PER_NEIGHBOUR * k, len(members)), len(tile)), np.inf, np.float32)
    lower = metric.bounds(values, ceilings)
    # No donor is needed beyond the k-th found so far, nor beyond the k-th ceiling: k different donors lie within it.
    found_so_far = ((np.sqrt(out.distances[tile, -1]) * metric.scale) ** 2 * (1 + 1e-6)).astype(np.float32)
    pairs = np.flatnonzero(lower <= np.minimum(found_so_far, np.sort(ceilings, axis=0)[k - 1]))
    donor_of = pairs // len(tile)
    query_of = pairs - donor_of * len(tile)
    _offer_all(*out, tile[query_of], members[donor_of], metric.exact(values, query_of, donor_of))


def _runs(order: Ints, step: int) -> list[Ints]:
    return [order[start : start + step] for start in range(0, len(order), step)]


def _search_bands(
    queries: Floats, donors: Floats, count: int, out: Neighbours, n_jobs: int | None, label: str | None
) -> None:
    """Search for each query only in the bands of donors that can hold a neighbour."""
    bands, largest = Bands(donors, queries, count), magnitude(donors, queries)

    @cache
    def metric(band: int) -> Euclidean:
        return Euclidean(donors[bands.members[band]], largest)

    def search(tile: Ints) -> None:
        order, floors = bands.floors(tile)
        for band in order:
            if (hopeful := tile[floors[band] <= out.distances[tile, -1]]).size:
                _search(metric(band), bands.members[band], queries, hopeful, out)

    # The most variable queries, which need the most bands, go first so that the threads finish together.
    thread_map(search, _runs(bands.query_order[::-1], _BAND_QUERIES), n_jobs, label=label)


def nearest(
    queries: Floats,
    donors: Floats,
    k: int,
    distance: Distance = "euclidean",
    n_jobs: int | None = None,
    label: str | None = None,
) -> Neighbours:
    """Each query's k nearest donors, or all of them if there are fewer, over the columns observed in both.

    The correlations need donors without gaps.
    """
    shape = (len(queries), min(k, len(donors)))
    out = Neighbours(np.full(shape, len(donors), np.int64), np.full(shape, np.inf))
    if not out.rows.size:
        return out
    euclidean = distance == "euclidean"
    bands = len(donors) // max(_BAND_DONORS, 8 * k)
    if euclidean and queries.size * len(donors) <= _SMALL:
        pairs = np.divmod(np.arange(len(queries) * len(donors)), len(donors))
        _offer_all(*out, *pairs, mean_squared_differences(queries, donors, *pairs))
    elif euclidean and bands >= 4 and levels_differ(donors):
        _search_bands(queries, donors, bands, out, n_jobs, label)
    else:
        absolute = distance == "absolute_correlation"
        metric: Metric = Euclidean(donors, magnitude(donors, queries)) if euclidean else Correlation(donors, absolute)
        members = np.arange(len(donors))
        tiles = _runs(np.arange(len(queries)), min(max(_TILE_PAIRS // len(donors), 32), 256))
        thread_map(lambda tile: _search(metric, members, queries, tile, out), tiles, n_jobs, label=label)
    return out


def nearest_others(
    queries: Floats,
    own_rows: Ints,
    donors: Floats,
    k: int,
    distance: Distance = "euclidean",
    n_jobs: int | None = None,
    label: str | None = None,
) -> Neighbours:
    """`nearest`, where query i stands among the donors as row ``own_rows[i]`` (or -1) and is not its own neighbour.

    With k donors or fewer, a query that is one of them has an infinite distance in its last place.
    """
    rows, distances = nearest(queries, donors, k + 1, distance, n_jobs, label)
    own = rows == own_rows[:, None]
    distances[own] = np.inf
    order = np.argsort(own, axis=1, kind="stable")[:, :k]
    return Neighbours(np.take_along_axis(rows, order, 1), np.take_along_axis(distances, order, 1))

"""The search: bound every distance cheaply, then compute exactly those that could be among the smallest."""

from typing import Literal, NamedTuple, Protocol

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.neighbours.correlation import Correlation
from exprkit.core.impute.neighbours.euclidean import Euclidean, Singles
from exprkit.core.jit import inlined, kernel
from exprkit.core.parallel import thread_map

Distance = Literal["euclidean", "correlation", "absolute_correlation"]

_TILE_PAIRS = 2**22
_GROUPS_PER_NEIGHBOUR = 4


class Neighbours(NamedTuple):
    """Queries x k, nearest first; on a tie, the earlier donor first."""

    rows: Ints
    #: The mean squared difference, 1 - r or 1 - abs(r). Infinite where it is undefined.
    distances: Floats


class Metric(Protocol):
    """A distance to a fixed set of donors."""

    def bounds(self, queries: Floats, ceilings: Singles) -> Singles:
        """Lower bounds, donors x queries. Row g of ``ceilings`` is lowered to the upper bounds of donors g, g + G..."""

    def exact(self, queries: Floats, query_of: Ints, donor_of: Ints) -> Floats:
        """The distances of these pairs."""


@inlined
def insert(rows: Ints, distances: Floats, held: int, row: int, distance: float) -> None:
    """Put a donor among the ``held`` nearest so far, behind its equals. If there is no room, the farthest goes."""
    place = held
    while place > 0 and distance < distances[place - 1]:
        if place < len(rows):
            rows[place] = rows[place - 1]
            distances[place] = distances[place - 1]
        place -= 1
    if place < len(rows):
        rows[place] = row
        distances[place] = distance


@kernel
def _keep_nearest(query_of: Ints, donor_of: Ints, found: Floats, held: Ints, rows: Ints, distances: Floats) -> None:
    for pair in range(len(found)):
        query = query_of[pair]
        insert(rows[query], distances[query], held[query], donor_of[pair], found[pair])
        held[query] = min(held[query] + 1, rows.shape[1])


def _search_tile(metric: Metric, queries: Floats, groups: int, out: Neighbours) -> None:
    count, k = out.rows.shape
    ceilings = np.full((groups, count), np.inf, np.float32)
    lower = metric.bounds(queries, ceilings)
    # k different donors lie within the k-th smallest ceiling, so no donor beyond it is needed.
    reach = np.sort(ceilings, axis=0)[k - 1]
    pairs = np.flatnonzero(lower <= reach)
    donor_of = pairs // count
    query_of = pairs - donor_of * count
    found = metric.exact(queries, query_of, donor_of)
    _keep_nearest(query_of, donor_of, found, np.zeros(count, np.int64), *out)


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
    k = min(k, len(donors))
    out = Neighbours(np.empty((len(queries), k), np.int64), np.empty((len(queries), k)))
    if not out.rows.size:
        return out
    metric: Metric = (
        Euclidean(donors, queries) if distance == "euclidean" else Correlation(donors, distance != "correlation")
    )
    groups = min(_GROUPS_PER_NEIGHBOUR * k, len(donors))
    step = 32 * min(max(_TILE_PAIRS // len(donors) // 32, 1), 8)

    def search(start: int) -> None:
        tile = slice(start, start + step)
        _search_tile(metric, queries[tile], groups, Neighbours(out.rows[tile], out.distances[tile]))

    thread_map(search, range(0, len(queries), step), n_jobs, label=label)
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

"""Exact nearest neighbours by matrix products, one tile at a time."""

from functools import partial
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import row_blocks
from exprkit.core.jit import inlined, kernel
from exprkit.core.parallel import thread_map
from exprkit.core.progress import progress

#: Points are padded to a multiple of this.
_STRIDE = 64
#: A tile is one product of matrices.
_TILE_ROWS = 512
_TILE_COLUMNS = 1024
#: A pair of groups of this many points is one thread's task.
_GROUP = 2048
#: From this many references on, candidates are found in single precision, which is twice as fast.
_SINGLE_FROM = 4096
#: Further candidates, for the point itself and for rounding.
_SPARE = 3


@inlined
def _insert(keys: Any, found: Ints, worst: Any, owner: int, key: float, point: int) -> None:
    slot = keys.shape[1] - 1
    while slot > 0 and keys[owner, slot - 1] > key:
        keys[owner, slot] = keys[owner, slot - 1]
        found[owner, slot] = found[owner, slot - 1]
        slot -= 1
    keys[owner, slot], found[owner, slot] = key, point
    worst[owner] = keys[owner, keys.shape[1] - 1]


@kernel
def _offer(tile: Any, first_row: int, first_column: int, bounds: Any, keys: Any, found: Ints, worst: Any) -> None:
    """Offer each key to its row's sorted list, and to its column's if it is below that column's bound."""
    for row in range(tile.shape[0]):
        owner = first_row + row
        for start in range(0, tile.shape[1], _STRIDE):
            limit, hits = worst[owner], np.uint32(0)
            for step in range(_STRIDE):
                key = tile[row, np.uint64(start + step)]
                bound = bounds[np.uint64(start + step)]
                hits = np.uint32(hits + (key < (limit if limit > bound else bound)))
            column = start
            while hits and column < start + _STRIDE:
                key = tile[row, np.uint64(column)]
                if key < limit or key < bounds[np.uint64(column)]:
                    hits = np.uint32(hits - 1)
                    if key < worst[owner]:
                        _insert(keys, found, worst, owner, key, first_column + column)
                    if key < bounds[column]:
                        _insert(keys, found, worst, first_column + column, key, owner)
                column += 1


def _runs(start: int, stop: int, length: int) -> list[slice]:
    return [slice(first, min(first + length, stop)) for first in range(start, stop, length)]


class _Lists:
    """For each row of ``left``, the rows of ``right`` that have given the lowest products so far."""

    def __init__(self, left: Any, right: Any, length: int) -> None:
        self.left, self.right = left, right
        self.keys = np.full((len(left), length), np.inf, left.dtype)
        self.worst = self.keys[:, 0].copy()
        self.found = np.zeros(self.keys.shape, np.int64)

    def compare(self, groups: tuple[slice, slice], *, mutual: bool) -> None:
        """Offer the second group to the first, and if ``mutual`` the first to the second."""
        first, second = groups
        closed = np.full(_TILE_COLUMNS, -np.inf, self.left.dtype)
        for columns in _runs(second.start, second.stop, _TILE_COLUMNS):
            bounds = self.worst[columns] if mutual and first != second else closed
            for rows in _runs(first.start, first.stop, _TILE_ROWS):
                tile = self.left[rows] @ self.right[columns].T
                _offer(tile, rows.start, columns.start, bounds, self.keys, self.found, self.worst)


class NeighborSearch:
    """Finds the references that are nearest to new points, or to each other."""

    def __init__(self, references: Floats) -> None:
        self.references = references
        self.centre = np.median(references[:: max(1, len(references) // 1000)], axis=0)
        self.scale = np.abs(references - self.centre).max() or 1.0
        # Shuffled, because points that arrive in order of nearness would each enter every list.
        self.order = np.random.default_rng(0).permutation(len(references))
        scaled = (references[self.order] - self.centre) / self.scale
        dtype = np.float32 if len(scaled) >= _SINGLE_FROM else np.float64
        #: Rows (-r, |r|^2 / 2, 1). The product with (q, 1, |q|^2 / 2) is half the squared distance.
        self.right: Any = np.zeros((len(scaled) + -len(scaled) % _STRIDE, scaled.shape[1] + 2), dtype)
        self.right[: len(scaled), :-2] = -scaled
        self.right[: len(scaled), -2] = np.einsum("ij,ij->i", scaled, scaled) / 2
        self.right[len(scaled) :, -2] = 1e37
        self.right[:, -1] = 1

    def _among_references(self, length: int, n_jobs: int | None) -> Ints:
        """Each product serves both of its points. In a round, no group is in two pairs, so threads never meet."""
        lists = _Lists(np.hstack([-self.right[:, :-2], self.right[:, :-3:-1]]), self.right, length)
        groups = _runs(0, len(self.right), _GROUP)
        with progress("Nearest samples", len(groups)) as advance:
            for total in range(len(groups)):
                partners = [(total - i) % len(groups) for i in range(len(groups))]
                pairs = [(groups[i], groups[j]) for i, j in enumerate(partners) if i <= j]
                thread_map(partial(lists.compare, mutual=True), pairs, n_jobs)
                advance(1)
        return lists.found[np.argsort(self.order)]

    def _for_queries(self, queries: Floats, length: int, n_jobs: int | None) -> Ints:
        left = np.zeros((len(queries), self.right.shape[1]), self.right.dtype)
        left[:, :-2] = np.clip((queries - self.centre) / self.scale, -1e15, 1e15)
        left[:, -2] = 1
        lists = _Lists(left, self.right, length)
        pairs = [(rows, slice(0, len(self.right))) for rows in _runs(0, len(left), _TILE_ROWS)]
        thread_map(partial(lists.compare, mutual=False), pairs, n_jobs, label="Nearest samples")
        return lists.found

    def nearest(self, queries: Floats | None, count: int, n_jobs: int | None = None) -> tuple[Ints, Floats]:
        """The positions and distances of each query's nearest references; for None, each reference's nearest others."""
        length = min(count + _SPARE, len(self.references))
        points = self.references if queries is None else queries
        found = self._among_references(length, n_jobs) if queries is None else self._for_queries(points, length, n_jobs)
        candidates = self.order[found]
        distances = np.empty(candidates.shape)

        def measure(rows: slice) -> None:
            differences = self.references.take(candidates[rows], axis=0)
            differences -= points[rows, None]
            differences /= self.scale
            distances[rows] = np.sqrt(np.einsum("ijk,ijk->ij", differences, differences)) * self.scale

        thread_map(measure, row_blocks((len(points), length * points.shape[1]), 2**18), n_jobs)
        if queries is None:
            distances[candidates == np.arange(len(points))[:, None]] = np.inf
        closest = np.argsort(distances, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(candidates, closest, 1), np.take_along_axis(distances, closest, 1)

    def nearest_others(self, rows: Ints, count: int, n_jobs: int | None = None) -> Ints:
        """For these references, the positions of their nearest others."""
        if 2 * len(rows) > len(self.references):
            return self.nearest(None, count, n_jobs)[0][rows]
        found = self.nearest(self.references[rows], count + 1, n_jobs)[0]
        return np.take_along_axis(found, np.argsort(found == rows[:, None], axis=1, kind="stable")[:, :count], 1)

"""Exact nearest neighbours by matrix products, one cache-sized tile at a time."""

from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import kernel
from exprkit.core.parallel import thread_map

_QUERIES, _REFERENCES = 256, 1024
#: From this many references on, candidates are found in single precision, which is twice as fast.
_SINGLE_FROM = 4096
_SPARE = 3


@kernel
def _keep_lowest(tile: Any, offset: int, keys: Any, positions: Ints) -> None:
    """Merge each row of the tile into that query's sorted list of lowest keys."""
    last = keys.shape[1] - 1
    for query in range(tile.shape[0]):
        best, where = keys[query], positions[query]
        worst = best[last]
        for start in range(0, tile.shape[1], 64):
            below = np.int32(0)
            for step in range(64):
                below |= np.int32(tile[query, np.uint64(start + step)] < worst)
            if not below:
                continue
            for column in range(np.uint64(start), np.uint64(start + 64)):
                key = tile[query, column]
                if key < worst:
                    slot = last
                    while slot > 0 and best[slot - 1] > key:
                        best[slot], where[slot] = best[slot - 1], where[slot - 1]
                        slot -= 1
                    best[slot], where[slot] = key, offset + np.int64(column)
                    worst = best[last]


class NeighborSearch:
    """The reference points, laid out so that one product with (q, 1) gives |r|^2 / 2 - q.r."""

    def __init__(self, references: Floats) -> None:
        self.references = references
        self.centre = np.median(references[:: max(1, len(references) // 1000)], axis=0)
        centred = references - self.centre
        self.scale = np.abs(centred).max() or 1.0
        centred /= self.scale
        self.dtype = np.float32 if len(references) >= _SINGLE_FROM else np.float64
        width = min(_REFERENCES, len(references) + -len(references) % 64)
        # Shuffled, because points that arrive in order of nearness would each enter every list.
        self.order = np.random.default_rng(0).permutation(len(references))
        padded = np.zeros((len(references) + -len(references) % width, references.shape[1] + 1), self.dtype)
        padded[: len(references), :-1] = -centred[self.order]
        padded[: len(references), -1] = np.einsum("ij,ij->i", centred, centred)[self.order] / 2
        padded[len(references) :, -1] = np.finfo(self.dtype).max
        self.tiles = padded.reshape(-1, width, padded.shape[1])

    def _nearest(self, queries: Floats, count: int, selves: Ints | None) -> tuple[Ints, Floats]:
        extended = np.ones((len(queries), queries.shape[1] + 1), self.dtype)
        extended[:, :-1] = np.clip((queries - self.centre) / self.scale, -1e15, 1e15)
        keys = np.full((len(queries), min(count + _SPARE, len(self.references))), np.inf, self.dtype)
        positions = np.zeros(keys.shape, np.int64)
        products = np.empty((len(queries), self.tiles.shape[1]), self.dtype)
        for number, tile in enumerate(self.tiles):
            _keep_lowest(np.matmul(extended, tile.T, out=products), number * len(tile), keys, positions)
        candidates = self.order[positions]
        distances = np.empty(keys.shape)
        for column, points in enumerate(candidates.T):
            differences = (self.references[points] - queries) / self.scale
            distances[:, column] = np.sqrt(np.einsum("ij,ij->i", differences, differences)) * self.scale
        if selves is not None:
            distances[candidates == selves[:, None]] = np.inf
        closest = np.argsort(distances, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(candidates, closest, 1), np.take_along_axis(distances, closest, 1)

    def nearest(self, queries: Floats | None, count: int, n_jobs: int | None = None) -> tuple[Ints, Floats]:
        """The positions and distances of each query's nearest references; for None, each reference's nearest others."""
        points = self.references if queries is None else queries

        def search(start: int) -> tuple[Ints, Floats]:
            some = points[start : start + _QUERIES]
            return self._nearest(some, count, start + np.arange(len(some)) if queries is None else None)

        found = thread_map(search, range(0, len(points), _QUERIES), n_jobs, label="Nearest samples")
        return np.concatenate([part[0] for part in found]), np.concatenate([part[1] for part in found])

"""Working through the samples of a genes x samples matrix, each as a contiguous vector."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.parallel import thread_map

R = TypeVar("R")

#: As many columns as share a cache line are copied together.
_GROUP = 8


def column_groups(n_columns: int, size: int = _GROUP) -> list[slice]:
    """Runs of columns. They depend on the shape alone, so threads never change a result."""
    return [slice(start, min(start + size, n_columns)) for start in range(0, n_columns, size)]


def map_columns(function: Callable[[Floats, int], R], x: Floats, n_jobs: int | None = None) -> list[R]:
    """``function(values, position)`` for each column, on threads. The values are a copy."""

    def on_group(group: slice) -> list[R]:
        columns = np.array(x[:, group].T, order="C")
        return [function(column, position) for position, column in enumerate(columns, group.start)]

    return [result for results in thread_map(on_group, column_groups(x.shape[1]), n_jobs) for result in results]


def transform_columns(function: Callable[[Floats], Floats], x: Floats, n_jobs: int | None = None) -> Floats:
    """A new matrix of ``function(values)`` for each column, on threads. The values are a copy."""
    result = np.empty(x.shape)

    def on_group(group: slice) -> None:
        result[:, group] = np.array([function(column) for column in np.array(x[:, group].T, order="C")]).T

    thread_map(on_group, column_groups(x.shape[1]), n_jobs)
    return result

"""Working through a genes x samples matrix in blocks of rows, whether or not it fits in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from exprkit.core.arrays import Floats, Ints, Names, check_no_infinity
from exprkit.core.parallel import task_map
from exprkit.errors import InputError

R = TypeVar("R")

BLOCK_CELLS = 2**21


class RowSource(Protocol):
    """A matrix that gives runs of rows as C-contiguous float64. Such an ndarray is one; so is a matrix on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> Floats: ...


@dataclass(frozen=True)
class DerivedRows:
    """The `RowSource` of ``function(values, rows)``, computed from each run of another's rows as it is read."""

    source: RowSource
    function: Callable[[Floats, slice], Floats]
    #: The number of columns, if the function changes it.
    width: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape[0], self.source.shape[1] if self.width is None else self.width

    def __getitem__(self, rows: slice, /) -> Floats:
        return self.function(self.source[rows], rows)


def row_blocks(shape: tuple[int, ...], cells: int = BLOCK_CELLS) -> list[slice]:
    """Runs of rows with about ``cells`` cells. They depend on the shape alone, so storage never changes a result."""
    step = max(1, cells // max(1, shape[1]))
    return [slice(start, min(start + step, shape[0])) for start in range(0, shape[0], step)]


def loaded(source: RowSource) -> Floats:
    """All rows as a new array. They are read in blocks, so what computes them never holds more than one."""
    values = np.empty(source.shape)
    for rows in row_blocks(source.shape):
        values[rows] = source[rows]
    return values


def _on_block(function: Callable[[Floats, slice], R], source: RowSource, rows: slice) -> R:
    return function(source[rows], rows)


def _on_values(function: Callable[[Floats, slice], R], block: tuple[Floats, slice]) -> R:
    return function(*block)


def map_blocks(
    function: Callable[[Floats, slice], R],
    source: RowSource,
    n_jobs: int | None = None,
    *,
    cells: int = BLOCK_CELLS,
    label: str | None = None,
) -> list[R]:
    """``function(values, rows)`` for each block of rows, under the rules of `task_map`."""
    blocks = row_blocks(source.shape, cells)
    if isinstance(source, np.ndarray):
        # Each machine of a cluster then receives its own blocks, not the whole matrix.
        return task_map(partial(_on_values, function), [(source[rows], rows) for rows in blocks], n_jobs, label=label)
    return task_map(partial(_on_block, function, source), blocks, n_jobs, label=label)


def _count_gaps(genes: Names | None, samples: Names | None, block: Floats, rows: slice) -> Ints:
    finite = np.isfinite(block)
    if finite.all():
        return np.zeros(block.shape[1], dtype=np.int64)
    at, columns = np.divmod(np.flatnonzero(~finite), block.shape[1])
    if np.isinf(block[at, columns]).any():
        check_no_infinity(block, range(rows.start + 1, rows.stop + 1) if genes is None else genes[rows], samples)
    return np.bincount(columns, minlength=block.shape[1])


def gaps_per_sample(source: RowSource, genes: Names | None, samples: Names | None, n_jobs: int | None) -> Ints:
    """Count the gaps in each column, and refuse an infinite value by its names."""
    return np.sum(map_blocks(partial(_count_gaps, genes, samples), source, n_jobs), axis=0)


def check_complete(
    purpose: str, source: RowSource, genes: Names | None, samples: Names | None, n_jobs: int | None = None
) -> None:
    """Refuse infinite and missing values."""
    if gaps := int(gaps_per_sample(source, genes, samples, n_jobs).sum()):
        raise InputError(
            f"{purpose} needs a matrix without gaps, but {gaps:,} values are missing. Impute first, with "
            "exprkit.pp.impute or an imputer in the pipeline."
        )

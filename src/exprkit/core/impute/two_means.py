"""The recursive two-means split by which impute.knn cuts the genes into blocks. Gaps count as 0 here, as in R."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.jit import fast_kernel, kernel
from exprkit.core.rng.stream import Stream
from exprkit.core.rng.uniform import sample
from exprkit.core.row_subsets import RowSubset

_ROUNDS = 5
_TOLERANCE = 0.001
#: R's distance from any row to the centre of an empty cluster.
_TO_EMPTY = 1e10
#: Two distances closer than this share of their sum could be ranked differently by another order of summing.
_CLOSE_CALL = 1e-9
_ROWS_AHEAD = 4
_CACHE_LINE = 64


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    """Ask for the memory at this address to be brought into the cache. A cluster's rows lie scattered."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        read, keep, data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), read, keep, data])

    return types.void(types.intp), generate


@fast_kernel
def _quick_sums_of_squares(block: Floats, row: int, centres: Floats) -> tuple[float, float]:
    first = second = 0.0
    for column in range(block.shape[1]):
        value = block[row, column]
        value = value if value == value else 0.0
        first += (value - centres[0, column]) * (value - centres[0, column])
        second += (value - centres[1, column]) * (value - centres[1, column])
    return first, second


@kernel
def _assign(block: Floats, rows: Ints, centres: Floats, empty: int, in_first: Bools, sums: Floats) -> float:
    """Assign each row to a centre and add it to that cluster's sums, if any are kept; return the total distance."""
    n = block.shape[1]
    total = 0.0
    for place in range(len(rows)):
        row = rows[place]
        ahead = np.intp(block.ctypes.data) + rows[min(place + _ROWS_AHEAD, len(rows) - 1)] * block.strides[0]
        for offset in range(0, min(block.strides[0], 16 * _CACHE_LINE), _CACHE_LINE):
            _prefetch(ahead + offset)  # type: ignore[call-arg]
        first, second = _quick_sums_of_squares(block, row, centres)
        if abs(first - second) <= _CLOSE_CALL * (first + second):
            first = second = 0.0
            for column in range(n):
                value = block[row, column]
                value = value if value == value else 0.0
                first += (value - centres[0, column]) * (value - centres[0, column])
                second += (value - centres[1, column]) * (value - centres[1, column])
        first = _TO_EMPTY if empty == 0 else first / n
        second = _TO_EMPTY if empty == 1 else second / n
        in_first[place] = first < second
        total += min(first, second)
        if len(sums):
            cluster = 0 if first < second else 1
            for column in range(n):
                value = block[row, column]
                sums[cluster, column] += value if value == value else 0.0
    return total


def _two_means(subset: RowSubset, centres: Floats) -> tuple[Bools, float]:
    """Which rows end in the first cluster, and their total distance from their centres."""
    in_first = np.empty(len(subset.rows), np.bool_)
    previous, empty = 0.0, -1
    for rounds_left in reversed(range(_ROUNDS)):
        sums = np.zeros((2 if rounds_left else 0, centres.shape[1]))
        total = sum(_assign(block, rows, centres, empty, in_first[at], sums) for block, rows, at in subset.pieces())
        if not rounds_left or total == 0 or (previous and abs(total - previous) / previous <= _TOLERANCE):
            break
        size = np.count_nonzero(in_first)
        previous = total
        empty = {0: 0, len(in_first): 1}.get(int(size), -1)
        centres = sums / np.maximum([[size], [len(in_first) - size]], 1)
    return in_first, total


def _draw_centres(subset: RowSubset, stream: Stream) -> Floats:
    drawn = np.array([subset.row(place) for place in sample(stream.state, len(subset.rows), 2)])
    return np.where(np.isnan(drawn), 0.0, drawn)


def _split(subset: RowSubset, stream: Stream) -> Bools | None:
    """The rows of the first of two clusters, or None if the rows cannot be told apart."""
    centres = _draw_centres(subset, stream)
    in_first, total = _two_means(subset, centres)
    if total and np.array_equal(*centres) and in_first.all() == in_first.any():
        # R draws again, and would fail in the same way with any other two equal rows.
        while np.array_equal(*centres):
            centres = _draw_centres(subset, stream)
        in_first, _ = _two_means(subset, centres)
    return None if in_first.all() == in_first.any() else in_first


def two_means_blocks(genes: RowSubset, largest: int, k: int, stream: Stream) -> Iterator[tuple[Ints, RowSubset]]:
    """Blocks of at most ``largest`` (or k) rows, depth first: their row numbers in the matrix, and their values."""
    pending = [(genes.rows, genes)]
    while pending:
        rows, subset = pending.pop()
        if len(rows) <= largest or (len(rows) <= k and subset is not genes):
            yield rows, subset
            continue
        subset = subset.compacted()
        in_first = _split(subset, stream)
        if in_first is None:
            for part in np.array_split(np.arange(len(rows)), -(-len(rows) // largest)):
                yield rows[part], subset.where(part)
        else:
            pending += [(rows[side], subset.where(side)) for side in (~in_first, in_first)]

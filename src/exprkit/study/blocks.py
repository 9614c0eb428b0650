"""The matrix of a view in blocks, so that neither a sparse one nor one on disk is ever dense as a whole."""

from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Names, check_no_infinity
from exprkit.core.blocks import DerivedRows, RowSource, row_blocks
from exprkit.core.two_ways import TwoWays
from exprkit.errors import InputError
from exprkit.study.matrix import MatrixView
from exprkit.study.view import ExpressionView


def two_ways(view: MatrixView) -> TwoWays:
    """The matrix by genes and by samples, not yet checked for infinities."""
    if view.in_memory:
        return TwoWays.of(view.turn(view.stored))
    from exprkit.study.lazy import LazyRows

    return TwoWays(LazyRows(view.stored, view.genes_in_obs), LazyRows(view.stored, not view.genes_in_obs))


def _measured(
    filled: RowSource | None, zeros_are_gaps: bool, genes: Names, samples: Names, block: Floats, rows: slice
) -> Floats:
    check_no_infinity(block, genes[rows], samples)
    if filled is not None:
        block = np.where(filled[rows] > 0, np.nan, block)
    return np.where(block == 0, np.nan, block) if zeros_are_gaps else block


def measured_rows(view: ExpressionView) -> RowSource:
    """Genes x samples, with gaps for fills and for zeros that mean "not detected". Reading an infinity is an error."""
    filled = None if (mask := view.mask) is None else two_ways(mask).by_gene
    names = view.genes.index.to_numpy(), view.samples.index.to_numpy()
    return DerivedRows(two_ways(view).by_gene, partial(_measured, filled, view.scale.zeros_are_gaps, *names))


@dataclass(frozen=True)
class _ForDask:
    rows: RowSource
    dtype = np.dtype(np.float64)
    ndim = 2

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rows.shape

    def __getitem__(self, index: tuple[slice, slice]) -> Floats:
        first, end, step = index[0].indices(self.shape[0])
        return self.rows[first:end][::step, index[1]]


def as_stored(view: MatrixView, rows: RowSource) -> Any:
    """The rows as an array if the view's matrix is in memory, and otherwise as a Dask array that reads them."""
    blocks = row_blocks(rows.shape)
    if view.in_memory:
        values = np.empty(rows.shape)
        for block in blocks:
            values[block] = rows[block]
        return values
    if find_spec("dask") is None:
        raise InputError("Changing a matrix that is not in memory needs exprkit's extra 'dask'.")
    import dask.array

    return dask.array.from_array(_ForDask(rows), (blocks[0].stop, -1), name=False, fancy=False, meta=np.empty((0, 0)))

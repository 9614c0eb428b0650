"""The matrix of a view in blocks, so that neither a sparse one nor one on disk is ever dense as a whole."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse

from exprkit.core.arrays import Bools, Floats, Names, check_no_infinity
from exprkit.core.blocks import DerivedRows, RowSource, loaded, row_blocks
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


def _finite(genes: Names, samples: Names, block: Floats, rows: slice) -> Floats:
    check_no_infinity(block, genes[rows], samples)
    return block


def _finite_samples(genes: Names, samples: Names, block: Floats, rows: slice) -> Floats:
    check_no_infinity(block.T, genes, samples[rows])
    return block


def finite_rows(view: MatrixView) -> RowSource:
    """Genes x samples as they are stored. Reading an infinity is an error."""
    names = view.genes.index.to_numpy(), view.samples.index.to_numpy()
    return DerivedRows(two_ways(view).by_gene, partial(_finite, *names))


def filled_rows(view: ExpressionView) -> RowSource | None:
    """Genes x samples, above 0 where an imputer filled the cell; None if the matrix was not imputed."""
    return None if (mask := view.mask) is None else two_ways(mask).by_gene


def _measured(filled: RowSource | None, zeros_are_gaps: bool, block: Floats, rows: slice) -> Floats:
    if filled is not None:
        block = np.where(filled[rows] > 0, np.nan, block)
    return np.where(block == 0, np.nan, block) if zeros_are_gaps else block


def rows_without_fills(view: ExpressionView) -> RowSource:
    """`finite_rows` with gaps for fills."""
    return DerivedRows(finite_rows(view), partial(_measured, filled_rows(view), False))


def samples_without_fills(view: ExpressionView) -> RowSource:
    """`rows_without_fills` as samples x genes."""
    names = view.genes.index.to_numpy(), view.samples.index.to_numpy()
    filled = None if (mask := view.mask) is None else two_ways(mask).by_sample
    finite = DerivedRows(two_ways(view).by_sample, partial(_finite_samples, *names))
    return DerivedRows(finite, partial(_measured, filled, False))


def measured_rows(view: ExpressionView) -> RowSource:
    """`finite_rows` with gaps for fills and for zeros that mean "not detected"."""
    return DerivedRows(finite_rows(view), partial(_measured, filled_rows(view), view.scale.zeros_are_gaps))


def any_cell(source: RowSource, test: Callable[[Floats], Bools]) -> bool:
    """Whether the test holds for a cell. Reading stops at the first block that has one."""
    return any(test(source[rows]).any() for rows in row_blocks(source.shape))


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


def as_sparse(rows: RowSource) -> sparse.csr_array:
    """The rows as a sparse matrix, made a block at a time."""
    return sparse.vstack([sparse.csr_array(rows[block]) for block in row_blocks(rows.shape)])


def as_stored(view: MatrixView, rows: RowSource, *, keeps_zeros: bool = False) -> Any:
    """The rows as an array if the view's matrix is in memory, and otherwise as a Dask array that reads them.

    With ``keeps_zeros``, they are zero wherever the view's matrix is, and so are sparse if that is.
    """
    if keeps_zeros and sparse.issparse(view.stored):
        return view.turn(type(view.stored)(view.turn(as_sparse(rows))))
    if view.in_memory:
        return loaded(rows)
    if find_spec("dask") is None:
        raise InputError("Changing a matrix that is not in memory needs exprkit's extra 'dask'.")
    from exprkit.study.lazy import from_rows

    return from_rows(_ForDask(rows))

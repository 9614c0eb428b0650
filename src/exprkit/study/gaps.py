"""Turning an imputer's values, one per gap, into matrices of the kind that the AnnData holds."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.errors import InputError
from exprkit.study.view import ExpressionView


class GapsInMemory:
    """The gaps of a dense or sparse matrix. What it makes has the input's orientation and sparse format."""

    def __init__(self, view: ExpressionView, values: Floats) -> None:
        self._view = view
        genes, samples = np.divmod(np.flatnonzero(np.isnan(values)), values.shape[1])
        self.per_gene: Ints = np.bincount(genes, minlength=len(values))
        #: Positions in the stored matrix, read row by row.
        self._gaps = np.ravel_multi_index(
            (genes, samples) if view.genes_in_obs else (samples, genes), view.stored.shape
        )

    def are_gaps_of(self, other: ExpressionView) -> bool:
        """Whether another matrix is known to lack all these cells too."""
        if not self._gaps.size or not other.in_memory or other.stored.dtype.kind != "f":
            return False
        stored = other.stored.tocsr() if sparse.issparse(other.stored) else other.stored
        return bool(np.isnan(stored[np.divmod(self._gaps, stored.shape[1])]).all())

    def spread(self, per_gap: Any) -> Any:
        """These values in the gaps, and zero elsewhere."""
        return self._insert(per_gap, np.zeros(self._view.stored.shape, dtype=per_gap.dtype))

    def filled(self, fills: Floats) -> Any:
        """A copy of the input, in its own precision, with these values in the gaps."""
        stored = self._view.stored
        return self._insert(
            fills, stored.toarray(order="C") if sparse.issparse(stored) else np.array(stored, order="C")
        )

    def _insert(self, per_gap: Any, dense: Any) -> Any:
        dense.put(self._gaps, per_gap)
        stored = self._view.stored
        if not sparse.issparse(stored):
            return dense
        compress = sparse.csr_array if isinstance(stored, sparse.sparray) else sparse.csr_matrix
        return compress(dense).asformat(stored.format)


def _gaps_per_gene(block: Floats, rows: slice) -> Ints:
    return np.isnan(block).sum(axis=1)


@dataclass(frozen=True, eq=False)
class _Overlay:
    """Genes x samples with values put into the gaps, made as it is read."""

    source: RowSource
    #: Where each gene's gaps begin in ``per_gap``.
    starts: Ints
    per_gap: Any
    keeps_observed: bool
    dtype: Any
    ndim = 2

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __getitem__(self, index: tuple[slice, slice]) -> Any:
        first, end, step = index[0].indices(self.shape[0])
        values = self.source[first:end]
        block = values.astype(self.dtype) if self.keeps_observed else np.zeros(values.shape, self.dtype)
        block[np.isnan(values)] = self.per_gap[self.starts[first] : self.starts[end]]
        return block[::step, index[1]]


class GapsOnDisk:
    """The gaps of a matrix that is not in memory. It makes Dask arrays, which hold only the values for the gaps."""

    def __init__(self, view: ExpressionView, source: RowSource, n_jobs: int | None) -> None:
        if find_spec("dask") is None:
            raise InputError("Imputing a matrix that is not in memory needs exprkit's extra 'dask'.")
        self._view = view
        self._source = source
        self.per_gene: Ints = np.concatenate(map_blocks(_gaps_per_gene, source, n_jobs))
        self._starts = np.concatenate([[0], np.cumsum(self.per_gene)])

    def are_gaps_of(self, other: ExpressionView) -> bool:
        """Finding out would take a pass of its own."""
        return False

    def spread(self, per_gap: Any) -> Any:
        return self._lazy(_Overlay(self._source, self._starts, per_gap, False, per_gap.dtype))

    def filled(self, fills: Floats) -> Any:
        return self._lazy(_Overlay(self._source, self._starts, fills, True, self._view.stored.dtype))

    def _lazy(self, overlay: _Overlay) -> Any:
        from exprkit.study.lazy import from_rows

        return self._view.turn(from_rows(overlay))


def find_gaps(view: ExpressionView, source: RowSource, n_jobs: int | None) -> GapsInMemory | GapsOnDisk:
    """The gaps of the view, whose `source` is given."""
    return GapsInMemory(view, source[:]) if view.in_memory else GapsOnDisk(view, source, n_jobs)

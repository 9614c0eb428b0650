"""Reading runs of genes from a matrix that is not in memory: backed h5ad, zarr or Dask."""

import sys
from dataclasses import dataclass
from typing import Any

import h5py
from anndata.io import sparse_dataset
from scipy import sparse

from exprkit.core.arrays import Floats, as_floats


@dataclass(frozen=True)
class _InFile:
    """A matrix in an HDF5 file, held by name: it pickles for other machines, and outlives the AnnData's handle."""

    path: str
    name: str

    def __getitem__(self, index: tuple[slice, slice]) -> Any:
        with h5py.File(self.path, "r") as file:
            element = file[self.name]
            return (sparse_dataset(element) if isinstance(element, h5py.Group) else element)[index]


class LazyRows:
    """The `RowSource` of a stored matrix."""

    def __init__(self, stored: Any, genes_in_rows: bool) -> None:
        element = getattr(stored, "group", stored)
        in_file = isinstance(element, h5py.Dataset | h5py.Group)
        self._stored = _InFile(element.file.filename, element.name) if in_file else stored
        self._genes_in_rows = genes_in_rows
        self.shape: tuple[int, ...] = tuple(stored.shape) if genes_in_rows else tuple(stored.shape)[::-1]

    def __getitem__(self, rows: slice, /) -> Floats:
        block = self._stored[(rows, slice(None)) if self._genes_in_rows else (slice(None), rows)]
        if hasattr(block, "compute"):
            # Blocks are already read side by side. Only an array persisted on a cluster needs that cluster's scheduler.
            persisted = "distributed" in sys.modules and sys.modules["distributed"].futures_of(block)
            block = block.compute(scheduler=None if persisted else "synchronous")
        dense = block.toarray() if sparse.issparse(block) else block
        return as_floats(dense if self._genes_in_rows else dense.T)

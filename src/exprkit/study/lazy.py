"""Reading runs of genes from a matrix that is not in memory: backed h5ad, zarr or Dask."""

import os
import platform
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

import h5py
import numpy as np
from anndata.experimental import read_elem_lazy
from anndata.io import sparse_dataset
from scipy import sparse

from exprkit.core.arrays import Floats, as_floats
from exprkit.core.blocks import row_blocks
from exprkit.errors import InputError


@dataclass(frozen=True)
class _Origin:
    """The file or store that a matrix is read from by name. zarr would read a store that has gone as zeros."""

    path: Path
    machine: str
    inode: int
    #: None for a file that is open for writing, which even closing it changes.
    changed_at: int | None

    @classmethod
    def of(cls, element: Any) -> Self:
        """The address of a part of an open HDF5 file, or of a zarr store that was opened by its absolute path."""
        if isinstance(element, h5py.HLObject):
            path = Path(element.file.filename).absolute()
            status = os.fstat(element.file.id.get_vfd_handle())
            return cls(path, platform.node(), status.st_ino, status.st_mtime_ns if element.file.mode == "r" else None)
        path = Path(element.store.root, element.path)
        status = path.stat()
        return cls(path, platform.node(), status.st_ino, status.st_mtime_ns)

    def vouch_for(self, block: Any) -> Any:
        """The block, if the file is still the one that was opened. Another machine may have a copy in its place."""
        if not self.path.exists():
            raise InputError(
                f"The matrix is read from {self.path}, which is not there (on {platform.node()}). A backed file must "
                "stay in place, and each worker of a cluster must see it under that path."
            )
        status = self.path.stat()
        same = status.st_ino == self.inode and self.changed_at in (None, status.st_mtime_ns)
        if platform.node() == self.machine and not same:
            raise InputError(f"The matrix is read from {self.path}, which was written anew since. Read the file again.")
        return block


@dataclass(frozen=True)
class _InFile:
    """A matrix in an HDF5 file, held by name: it pickles for other machines, and outlives the AnnData's handle."""

    origin: _Origin
    name: str
    shape: tuple[int, ...]
    dtype: Any
    ndim = 2

    def __getitem__(self, index: tuple[slice, slice]) -> Any:
        with h5py.File(self.origin.vouch_for(self.origin.path), "r") as file:
            element = file[self.name]
            return (sparse_dataset(element) if isinstance(element, h5py.Group) else element)[index]


#: The matrix in an HDF5 file behind each array of `as_dask_array`, by the array's name.
_IN_FILES: WeakValueDictionary[str, _InFile] = WeakValueDictionary()
#: What each array of `from_rows` reads, by the array's name, and by that of its transpose. Its graph keeps it alive.
_BEHIND: WeakValueDictionary[tuple[str, bool], Any] = WeakValueDictionary()


def from_rows(matrix: Any) -> Any:
    """A Dask array of a matrix that computes runs of its rows when it is sliced."""
    import dask.array

    chunks, meta = (row_blocks(matrix.shape)[0].stop, -1), np.empty((0, 0), matrix.dtype)
    array = dask.array.from_array(matrix, chunks, name=False, fancy=False, meta=meta)
    _BEHIND[array.name, True] = _BEHIND[array.T.name, False] = matrix
    return array


def as_dask_array(element: Any) -> Any:
    """A matrix in an h5ad file or a zarr store, which is read when it is used."""
    import dask.array

    origin, array = _Origin.of(element), read_elem_lazy(element)
    if not isinstance(element, h5py.HLObject):
        return array.map_blocks(origin.vouch_for, meta=array._meta)
    in_file = _InFile(origin, element.name, array.shape, array.dtype)
    array = dask.array.from_array(in_file, array.chunks, name=False, asarray=False, fancy=False, meta=array._meta)
    _IN_FILES[array.name] = in_file
    return array


class LazyRows:
    """The `RowSource` of a stored matrix."""

    def __init__(self, stored: Any, genes_in_rows: bool) -> None:
        element = getattr(stored, "group", stored)
        in_file = isinstance(element, h5py.Dataset | h5py.Group)
        name = getattr(stored, "name", "")
        self._stored: Any = (
            _InFile(_Origin.of(element), element.name, stored.shape, stored.dtype)
            if in_file
            else _IN_FILES.get(name, stored)
        )
        self._genes_in_rows = genes_in_rows
        self.shape: tuple[int, ...] = tuple(stored.shape) if genes_in_rows else tuple(stored.shape)[::-1]
        # Dask would compute a whole chunk for a few rows, and do so again at each step of a chain.
        if (behind := _BEHIND.get((name, genes_in_rows))) is not None:
            self._stored, self._genes_in_rows = behind, True

    def __getitem__(self, rows: slice, /) -> Floats:
        block = self._stored[(rows, slice(None)) if self._genes_in_rows else (slice(None), rows)]
        if hasattr(block, "compute"):
            # Blocks are already read side by side. Only an array persisted on a cluster needs that cluster's scheduler.
            persisted = "distributed" in sys.modules and sys.modules["distributed"].futures_of(block)
            block = block.compute(scheduler=None if persisted else "synchronous")
        dense = block.toarray() if sparse.issparse(block) else block
        return as_floats(dense if self._genes_in_rows else dense.T)

"""A matrix that waits in a temporary file."""

import tempfile
import weakref
from collections.abc import Iterable
from threading import Lock
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.blocks import RowSource, row_blocks


class ScratchRows:
    """Blocks of rows, one under another, in a nameless file that goes when the object does. Pickled, it is an array."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.shape = (0, 0)
        for block in blocks:
            self._file.write(block.data)
            self.shape = (self.shape[0] + len(block), block.shape[1])
            self.dtype = block.dtype

    def __getitem__(self, rows: slice, /) -> Any:
        start, stop, _ = rows.indices(self.shape[0])
        block = np.empty((stop - start, self.shape[1]), self.dtype)
        with self._lock:
            self._file.seek(start * self.shape[1] * self.dtype.itemsize)
            self._file.readinto(block.data)
        return block

    def __reduce__(self) -> Any:
        return np.asarray, (self[:],)


def by_columns(source: RowSource) -> Floats:
    """A read-only copy that is mapped from a nameless file, column after column. The system pages in what is read."""
    n_rows, itemsize = source.shape[0], np.dtype(np.float64).itemsize
    with tempfile.TemporaryFile() as file:
        for rows in row_blocks(source.shape):
            for number, column in enumerate(np.ascontiguousarray(source[rows].T, dtype=np.float64)):
                file.seek((number * n_rows + rows.start) * itemsize)
                file.write(column.data)
        file.flush()
        return np.asarray(np.memmap(file, np.float64, "r", shape=source.shape, order="F"))

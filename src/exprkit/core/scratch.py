"""A matrix that waits in a temporary file."""

import tempfile
import weakref
from collections.abc import Iterable
from threading import Lock
from typing import Any

import numpy as np


class ScratchRows:
    """Blocks of rows, one under another, in a nameless file that goes when the object does. Pickled, it is an array."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.shape = (0, 0)
        for block in blocks:
            self._file.write(block.data)
            self.shape, self.dtype = (self.shape[0] + len(block), block.shape[1]), block.dtype

    def __getitem__(self, rows: slice, /) -> Any:
        start, stop, _ = rows.indices(self.shape[0])
        block = np.empty((stop - start, self.shape[1]), self.dtype)
        with self._lock:
            self._file.seek(start * self.shape[1] * self.dtype.itemsize)
            self._file.readinto(block.data)
        return block

    def __reduce__(self) -> Any:
        return np.asarray, (self[:],)

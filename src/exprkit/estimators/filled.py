"""Carrying the mask of an imputer's fills to the next step of a scikit-learn pipeline."""

from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats
from exprkit.errors import InputError


class FilledArray(np.ndarray):
    """An imputer's output. Any array derived from it, such as a slice or a sum, knows of no fills."""

    #: Samples x genes: the cells that were filled.
    filled: Bools | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar or not array.ndim else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return with_fills, (np.asarray(self), self.filled)


def with_fills(values: Floats, filled: Bools | None) -> Floats:
    """The values (samples x genes), not copied, marked with the cells that were filled if there are any."""
    if filled is None or not filled.any():
        return values
    # A view of a view, so that numpy keeps it as the base of the plain arrays that later wrap it.
    marked = values.view(FilledArray).view(FilledArray)
    marked.filled = filled
    return marked


def fills_of(X: Any, filled: Any = None) -> Bools | None:
    """The filled cells of X: those given, else those that an imputer marked, else None."""
    if filled is not None:
        if np.shape(filled) != np.shape(X):
            raise InputError(f"filled must have the shape of X, {np.shape(X)}; it has {np.shape(filled)}.")
        return np.asarray(filled, dtype=bool)
    # With set_output(transform="pandas"), scikit-learn wraps the marked array in a DataFrame without copying it.
    values = owner = X.to_numpy() if isinstance(X, pd.DataFrame) else X
    while isinstance(owner, np.ndarray):
        if isinstance(owner, FilledArray) and owner.filled is not None:
            return owner.filled if _layout(owner) == _layout(values) else None
        owner = owner.base
    return None


def _layout(array: np.ndarray) -> tuple[Any, ...]:
    return array.ctypes.data, array.shape, array.strides

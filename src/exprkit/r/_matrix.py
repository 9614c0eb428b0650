"""Taking an R-style matrix argument, and giving its labels back to the result."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from exprkit.core.arrays import Floats, as_floats, check_no_infinity
from exprkit.errors import InputError, quote_some


def numeric_matrix(x: Any, argument: str, *, allow_infinite: bool = False) -> Floats:
    """An array or DataFrame as float64 with NaN for gaps. Refuses text, infinities and other shapes."""
    names: tuple[Any, Any] = (None, None)
    if isinstance(x, pd.DataFrame):
        kinds = zip(x.columns, x.dtypes, strict=True)
        if others := [name for name, dtype in kinds if not pd.api.types.is_numeric_dtype(dtype)]:
            raise InputError(f"{argument} must be numeric, but these columns are not: {quote_some(others)}.")
        names = (x.index, x.columns)
        x = x.to_numpy(dtype=np.float64, na_value=np.nan)
    try:
        x = np.ma.filled(x.astype(np.float64), np.nan) if np.ma.isMaskedArray(x) else x
        values = as_floats(x.toarray() if sparse.issparse(x) else x)
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument} must be a numeric matrix: {error}.") from error
    if values.ndim != 2 or values.size == 0:
        raise InputError(f"{argument} must be a matrix with rows and columns; its shape is {values.shape}.")
    if not allow_infinite:
        check_no_infinity(values, *names)
    return values


def check_order(value: Any, argument: str, *axes: Any) -> None:
    """Refuse a Series or DataFrame that has the names of these axes in another order: R would take it by position."""
    for own, names in zip(value.axes if isinstance(value, pd.Series | pd.DataFrame) else (), axes, strict=False):
        if isinstance(names, pd.Index) and own.dtype.kind not in "iu" and not own.equals(names) and {*own} == {*names}:
            raise InputError(
                f"{argument} has its names in another order than the data: {quote_some(own, 3)} against "
                f"{quote_some(names, 3)}. Reorder it with .reindex(), or pass .to_numpy() to go by position."
            )


def labelled_like(values: Floats, original: Any) -> Any:
    """A DataFrame with the original's labels if the original is one, else the array."""
    if isinstance(original, pd.DataFrame):
        return pd.DataFrame(values, index=original.index, columns=original.columns, copy=False)
    return values

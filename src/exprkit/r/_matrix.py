"""Taking an R-style matrix argument, and giving its labels back to the result."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from exprkit.core.arrays import Floats, as_floats, check_no_infinity
from exprkit.errors import InputError, quote_some


def numeric_matrix(x: Any, argument: str) -> Floats:
    """An array or DataFrame as float64 with NaN for gaps. Refuses text, infinities and other shapes."""
    names: tuple[Any, Any] = (None, None)
    if isinstance(x, pd.DataFrame):
        kinds = zip(x.columns, x.dtypes, strict=True)
        if others := [name for name, dtype in kinds if not pd.api.types.is_numeric_dtype(dtype)]:
            raise InputError(f"{argument} must be numeric, but these columns are not: {quote_some(others)}.")
        names = (x.index, x.columns)
        x = x.to_numpy(dtype=np.float64, na_value=np.nan)
    try:
        values = as_floats(x.toarray() if sparse.issparse(x) else x)
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument} must be a numeric matrix: {error}.") from error
    if values.ndim != 2 or values.size == 0:
        raise InputError(f"{argument} must be a matrix with rows and columns; its shape is {values.shape}.")
    check_no_infinity(values, *names)
    return values


def labelled_like(values: Floats, original: Any) -> Any:
    """A DataFrame with the original's labels if the original is one, else the array."""
    if isinstance(original, pd.DataFrame):
        return pd.DataFrame(values, index=original.index, columns=original.columns, copy=False)
    return values

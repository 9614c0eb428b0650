"""A table with numeric and categorical columns as one matrix of numbers, and back."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats
from exprkit.errors import InputError, quote_some
from exprkit.r._matrix import check_order, labelled_like, numeric_matrix


@dataclass(frozen=True)
class MixedTable:
    """An array or DataFrame in which each category is replaced by its number."""

    original: Any
    values: Floats
    #: The categories of each categorical column, by position.
    levels: dict[int, pd.CategoricalDtype]

    @classmethod
    def read(cls, x: Any, argument: str, levels: dict[int, pd.CategoricalDtype] | None = None) -> Self:
        """Number the categories as x does, or as ``levels`` does; a label that is not among those becomes -1."""
        if not isinstance(x, pd.DataFrame):
            return cls(x, numeric_matrix(x, argument), {})
        if levels is None:
            levels = {j: dtype for j, dtype in enumerate(x.dtypes) if isinstance(dtype, pd.CategoricalDtype)}
        others = [j for j, dtype in enumerate(x.dtypes) if j not in levels and dtype.kind not in "iuf"]
        if others:
            raise InputError(
                f"These columns of {argument} are neither numeric nor categorical: {quote_some(x.columns[others])}. "
                "Convert them with .astype(float) or .astype('category')."
            )
        numbers = x.copy(deep=False)
        for j, dtype in levels.items():
            labels = x.iloc[:, j].to_numpy(dtype=object)
            numbers.isetitem(j, np.where(pd.isna(labels), np.nan, dtype.categories.get_indexer(labels)))
        return cls(x, numeric_matrix(numbers, argument), levels)

    @property
    def names(self) -> pd.Index:
        """The column names; for an array, positions from 1."""
        is_frame = isinstance(self.original, pd.DataFrame)
        return self.original.columns if is_frame else pd.RangeIndex(1, self.values.shape[1] + 1)

    @property
    def categorical(self) -> Bools:
        """Which columns are categorical."""
        return np.isin(np.arange(self.values.shape[1]), list(self.levels))

    def read_alike(self, x: Any, argument: str) -> Self:
        """A version of this table with its gaps filled. Categories are matched by label."""
        if np.shape(x) != self.values.shape:
            raise InputError(f"{argument} must have the shape of xmis, {self.values.shape}; it has {np.shape(x)}.")
        check_order(x, argument, *getattr(self.original, "axes", ()))
        other = self.read(x, argument, self.levels)
        if np.isnan(other.values[np.isnan(self.values)]).any():
            raise InputError(f"{argument} must have a value in each gap of xmis.")
        return other

    def restore(self, values: Floats) -> Any:
        """Complete values with the labels and categories of the original."""
        restored = labelled_like(values, self.original)
        for j, dtype in self.levels.items():
            restored.isetitem(j, pd.Categorical.from_codes(values[:, j].astype(np.intp), dtype=dtype))
        return restored

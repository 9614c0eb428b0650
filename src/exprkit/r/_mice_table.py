"""A table of numbers, truth values, factors and text as the matrix that the chains work on, and back."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from exprkit.attributes import label_text
from exprkit.core.arrays import Floats
from exprkit.core.impute.mice.factors import Factor
from exprkit.errors import InputError, quote_some
from exprkit.r._factors import as_factor
from exprkit.r._matrix import numeric_matrix
from exprkit.r._model_matrix import coded

NUMERIC = "numeric"
LOGICAL = "logical"
FACTOR = "factor"
TEXT = "text"
_KINDS_OF_OBJECTS = {"boolean": LOGICAL, "string": TEXT, "mixed": TEXT, "mixed-integer": TEXT} | dict.fromkeys(
    ("floating", "integer", "mixed-integer-float", "empty"), NUMERIC
)


def _kind(column: pd.Series) -> str | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return FACTOR
    return _KINDS_OF_OBJECTS.get(pd.api.types.infer_dtype(column))


def _numbers(column: pd.Series, kind: str, like: pd.Series) -> Floats:
    """A factor's levels count from 1, in the order of ``like``. Text is constant."""
    if kind == FACTOR:
        codes = like.cat.categories.get_indexer(column.to_numpy(dtype=object))
        if (unknown := column[(codes < 0) & column.notna().to_numpy()]).size:
            raise InputError(f"The column {column.name!r} has no level {quote_some(unknown.unique())}.")
        return np.where(codes < 0, np.nan, codes + 1)
    if kind == TEXT:
        return np.where(column.isna(), np.nan, 0)
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {column.name!r} must be {kind}: {error}.") from None


def _evened(contrasts: Floats) -> Floats:
    """Levels that a polynomial gives the same value get the same bits, so that no tree cuts between them."""
    first_equal = np.isclose(contrasts[:, :, None], contrasts[:, None], rtol=1e-12, atol=1e-15).argmax(axis=2)
    return np.take_along_axis(contrasts, first_equal, axis=1)


@dataclass(frozen=True)
class MiceTable:
    """The data of a run."""

    #: Numbers are floats here. The columns of an array are called V1, V2, ..., as in R.
    frame: pd.DataFrame
    values: Floats
    kinds: list[str]

    @classmethod
    def read(cls, data: Any) -> Self:
        """Read an array or a DataFrame."""
        if not isinstance(data, pd.DataFrame):
            values = numeric_matrix(data, "data")
            frame = pd.DataFrame(values, columns=[f"V{j + 1}" for j in range(values.shape[1])], copy=True)
            return cls(frame, values, [NUMERIC] * values.shape[1])
        if not data.columns.is_unique:
            repeated = data.columns[data.columns.duplicated()].unique()
            raise InputError(f"mice needs distinct column names, but these repeat: {quote_some(repeated)}.")
        kinds = [NUMERIC if dtype.kind in "iuf" else _kind(data.iloc[:, j]) for j, dtype in enumerate(data.dtypes)]
        if others := [name for name, kind in zip(data.columns, kinds, strict=True) if kind is None]:
            raise InputError(
                f"The columns {quote_some(others)} hold neither numbers, truth values, categories nor text."
            )
        known = [kind for kind in kinds if kind]
        values = cls(data, np.empty(0), known).encode(data, "data")
        frame = pd.DataFrame(values, data.index, data.columns, copy=True)
        for j in (j for j, kind in enumerate(kinds) if kind != NUMERIC):
            frame.isetitem(j, data.iloc[:, j].astype("boolean" if kinds[j] == LOGICAL else data.dtypes.iloc[j]).copy())
        return cls(frame, values, known)

    def encode(self, data: Any, argument: str) -> Floats:
        """The numbers of a table with these columns."""
        if not isinstance(data, pd.DataFrame):
            data = pd.DataFrame(data if np.ndim(data) == 2 else numeric_matrix(data, argument))
        if data.shape[1] != len(self.kinds):
            raise InputError(f"{argument} must have the {len(self.kinds)} columns of the data; it has {data.shape[1]}.")
        numbers = data.copy(deep=False)
        for j, (kind, dtype) in enumerate(zip(self.kinds, data.dtypes, strict=True)):
            if kind != NUMERIC or dtype.kind not in "iuf":
                numbers.isetitem(j, _numbers(data.iloc[:, j], kind, self.frame.iloc[:, j]))
        return numeric_matrix(numbers, argument)

    def labels(self, j: int, numbers: Floats) -> Any:
        """Numbers of column j as its categories, if it has any."""
        if self.kinds[j] != FACTOR:
            return numbers
        return pd.Categorical.from_codes(np.nan_to_num(numbers).astype(np.intp) - 1, dtype=self.frame.dtypes.iloc[j])

    def decode(self, values: Floats) -> pd.DataFrame:
        """A version of the table from its numbers. As in R, truth values that were imputed stay 0 and 1."""
        frame = pd.DataFrame(values, self.frame.index, self.frame.columns, copy=False)
        for j, kind in enumerate(self.kinds):
            if kind == FACTOR:
                frame.isetitem(j, self.labels(j, values[:, j]))
            elif kind == TEXT or (kind == LOGICAL and np.array_equal(values[:, j], self.values[:, j], equal_nan=True)):
                frame.isetitem(j, self.frame.iloc[:, j].array.copy())
        return frame

    def fills(self, j: int, imputed: Floats, rows: Any) -> pd.DataFrame:
        """Imputations x cells of column j, as a table of its rows x the imputations 1 to m."""
        index = self.frame.index[rows]
        numbers = pd.RangeIndex(1, len(imputed) + 1)
        if self.kinds[j] != FACTOR:
            return pd.DataFrame(imputed.T, index, numbers)
        return pd.DataFrame(dict(enumerate(self.labels(j, one) for one in imputed)), index).set_axis(numbers, axis=1)

    def numbers(self, j: int, fills: pd.DataFrame) -> Floats:
        """The reverse of `fills`."""
        if self.kinds[j] != FACTOR:
            return (
                numeric_matrix(fills, "The fills", allow_infinite=True).T if len(fills) else np.empty(fills.shape[::-1])
            )
        return np.array([_numbers(column, FACTOR, self.frame.iloc[:, j]) for _, column in fills.items()])

    def factors(self) -> tuple[dict[int, Factor], list[str]]:
        """The factors by position; and the names of the columns, followed by those of the factors' predictors."""
        factors, names = {}, [str(name) for name in self.frame.columns]
        for j, dtype in enumerate(self.frame.dtypes):
            if self.kinds[j] == FACTOR and len(dtype.categories) > 1:
                texts = [label_text(level) for level in dtype.categories]
                contrasts = coded(names[j], pd.Categorical(texts, texts, dtype.ordered), all_levels=False)
                order = np.arange(len(texts)) if dtype.ordered else as_factor(texts).codes.argsort()
                factors[j] = Factor(_evened(np.array(list(contrasts.values()))), dtype.ordered, order + 1)
                names += [names[j] + end for end in contrasts]
        return factors, names

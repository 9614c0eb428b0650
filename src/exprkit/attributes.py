"""The columns of a DataFrame as a decision tree's attributes: numbers, and categories that are matched by label."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints, as_floats, check_no_infinity
from exprkit.errors import ExprkitWarning, InputError, quote_some

#: The labels of each categorical attribute, by its position.
Levels = Mapping[int, Sequence[str]]


def label_text(label: Any) -> str:
    """A label as R writes it, so that 1 and 1.0 are the same category."""
    if isinstance(label, bool | np.bool_):
        return str(label).upper()
    return str(int(label)) if isinstance(label, float | np.floating) and float(label).is_integer() else str(label)


def _is_number(dtype: Any) -> bool:
    return dtype.kind in "iuf" and not isinstance(dtype, pd.CategoricalDtype)


def _other_than_numbers(frame: pd.DataFrame) -> list[int]:
    dtypes = frame.dtypes.tolist()
    others = {dtype for dtype in set(dtypes) if not _is_number(dtype)}
    return [position for position, dtype in enumerate(dtypes) if dtype in others] if others else []


def column_levels(column: pd.Series) -> list[str]:
    """The declared categories of a column or else, like R's ``factor``, its sorted values. Empty for numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(dict.fromkeys(map(label_text, column.cat.categories)))
    kind = pd.api.types.infer_dtype(column.dropna())
    if kind == "boolean":
        return ["FALSE", "TRUE"]
    if kind == "string":
        return sorted(column.dropna().unique())
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "empty"):
        return []
    raise InputError(
        f"Column {str(column.name)!r} holds {kind} values. Convert it to numbers, or to categories with "
        ".astype('category')."
    )


def find_levels(frame: pd.DataFrame) -> dict[int, list[str]]:
    """The levels of each column that is not numeric."""
    found = {position: column_levels(frame.iloc[:, position]) for position in _other_than_numbers(frame)}
    return {position: levels for position, levels in found.items() if levels}


def level_counts(levels: Levels, n_attributes: int) -> Ints:
    """The number of levels of each attribute; 0 for a numeric one."""
    counts = np.zeros(n_attributes, np.int64)
    counts[list(levels)] = [len(labels) for labels in levels.values()]
    return counts


def match_labels(column: pd.Series, levels: Sequence[str]) -> tuple[Ints, list[str]]:
    """Each value's position among the levels, or -1; and the labels that are not among them."""
    codes, labels = pd.factorize(column)
    position = {level: number for number, level in enumerate(levels)}
    texts = [label_text(label) for label in labels]
    matched = np.array([*(position.get(text, -1) for text in texts), -1], dtype=np.int64)
    return matched[codes], [text for text in texts if text not in position]


def _numbers(frame: pd.DataFrame) -> Floats:
    if others := _other_than_numbers(frame):
        if wrong := [frame.columns[position] for position in others if _has_labels(frame.iloc[:, position])]:
            raise InputError(f"These columns were numeric when the tree was fitted, but not now: {quote_some(wrong)}.")
        frame = frame.astype(object).where(frame.notna(), np.nan)
    return as_floats(frame.to_numpy(dtype=np.float64, na_value=np.nan).T)


def _has_labels(column: pd.Series) -> bool:
    return bool(column.notna().any() and column_levels(column))


def attribute_values(frame: pd.DataFrame, levels: Levels) -> Floats:
    """Attributes x rows. A category is its level's number; a gap, or a label not among the levels, is NaN."""
    if levels:
        values = np.empty(frame.shape[::-1])
        numeric = np.flatnonzero(level_counts(levels, frame.shape[1]) == 0)
        values[numeric] = _numbers(frame.iloc[:, numeric])
    else:
        values = _numbers(frame)
    for position, labels in levels.items():
        codes, unseen = match_labels(frame.iloc[:, position], labels)
        values[position] = np.where(codes < 0, np.nan, codes)
        if unseen:
            message = f"Column {str(frame.columns[position])!r} has labels that the fit did not: {quote_some(unseen)}."
            warnings.warn(f"{message} They count as missing.", ExprkitWarning, stacklevel=2)
    check_no_infinity(values, frame.columns, frame.index)
    return values

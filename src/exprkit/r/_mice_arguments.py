"""The arguments of `mice` as a plan for the chains."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools
from exprkit.core.impute.mice.plan import Tuning
from exprkit.errors import InputError, check_choice, quote_some

_VISIT_ORDERS = ("roman", "arabic", "monotone", "revmonotone")
_TUNING = ("donors", "matchtype", "ridge", "maxcor")
_PASSED_ON = (*_TUNING, "ls_meth", "remove_collinear")


def column_names(data: Any) -> pd.Index:
    """The names of a DataFrame's columns; V1, V2, ... for an array, as in R."""
    if not isinstance(data, pd.DataFrame):
        return pd.Index([f"V{j + 1}" for j in range(np.shape(data)[1])])
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise InputError(f"mice needs distinct column names, but these repeat: {quote_some(repeated)}.")
    if logical := [name for name, column in data.items() if column.dtype.kind == "b" and column.isna().any()]:
        raise InputError(
            f"The columns {quote_some(logical)} hold truth values with gaps, which R fills by logistic regression. "
            "exprkit's mice takes numbers only: convert them to floats to fill them by matching."
        )
    return data.columns


def _positions(option: str, labels: Any, names: pd.Index) -> list[int]:
    if unknown := [label for label in labels if label not in names]:
        raise InputError(f"{option} names columns that the data do not have: {quote_some(unknown)}.")
    return [names.get_loc(label) for label in labels]


def methods_by_column(method: Any, default: str, names: pd.Index) -> list[str]:
    """From None, one name, a list with a name for each column, or a dict or Series by column."""
    if method is None or isinstance(method, str):
        return [default if method is None else method] * len(names)
    if isinstance(method, Mapping | pd.Series):
        _positions("method", method.keys(), names)
        return [method.get(name, default) for name in names]
    if np.shape(method) != names.shape:
        raise InputError(f"method must be one name, or one for each of the {len(names)} columns; got {method!r}.")
    return list(method)


def flags(option: str, value: Any, shape: tuple[int, ...]) -> Bools:
    """An array of this shape that holds only true and false, or 1 and 0."""
    array = np.asarray(value)
    if array.shape != shape or pd.isna(array).any() or not np.isin(array, (0, 1)).all():
        raise InputError(
            f"{option} must have the shape {shape} and hold only 0 and 1, or False and True, without gaps."
        )
    return array.astype(bool)


def predictor_flags(matrix: Any, names: pd.Index) -> Bools:
    """Targets x predictors. A DataFrame that is labelled with the columns is matched by label."""
    if isinstance(matrix, pd.DataFrame) and not isinstance(matrix.columns, pd.RangeIndex):
        _positions("predictorMatrix", [*matrix.index, *matrix.columns], names)
        matrix = matrix.reindex(index=names, columns=names)
    allowed = flags("predictorMatrix", matrix, (len(names), len(names)))
    np.fill_diagonal(allowed, False)
    return allowed


def visiting_order(sequence: Any, names: pd.Index, where: Bools) -> list[int]:
    """The positions of the columns in one iteration, from a keyword or a list of names."""
    if sequence is not None and not isinstance(sequence, str):
        return _positions("visitSequence", sequence, names)
    keyword = sequence or "roman"
    check_choice("visitSequence", keyword, _VISIT_ORDERS)
    order = where.sum(axis=0).argsort(kind="stable") if "monotone" in keyword else np.arange(len(names))
    return order[:: -1 if keyword in ("arabic", "revmonotone") else 1].tolist()


def tuning(options: Mapping[str, Any]) -> Tuning:
    """The options that R passes on through ``...``."""
    if unknown := [name for name in options if name not in _PASSED_ON]:
        raise InputError(f"mice does not support {quote_some(unknown)}. Its further options: {', '.join(_PASSED_ON)}.")
    solver = options.get("ls_meth", "qr")
    check_choice("ls_meth", solver, ("qr", "ridge"))
    return Tuning(always_ridge=solver == "ridge", **{name: options[name] for name in _TUNING if name in options})

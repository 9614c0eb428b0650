"""The arguments of `mice` as a plan for the chains."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Ints
from exprkit.core.impute.mice.plan import LOGISTIC_METHODS, METHODS, Tuning
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.r._mice_table import FACTOR, NUMERIC, TEXT, MiceTable

_VISIT_ORDERS = ("roman", "arabic", "monotone", "revmonotone")
_TUNING = ("donors", "matchtype", "ridge", "maxcor", "quantify", "minbucket", "cp", "ntree")
_PASSED_ON = (*_TUNING, "ls_meth", "remove_collinear")
_FOR_NUMBERS_ONLY = tuple(method for method in METHODS if method not in ("pmm", "sample"))
_MOST_CATEGORIES = 50


def positions(option: str, labels: Any, names: pd.Index) -> list[int]:
    """Where these labels stand among the names."""
    if unknown := [label for label in labels if label not in names]:
        raise InputError(f"{option} names {quote_some(unknown)}, which is not among {quote_some(names)}.")
    return [names.get_loc(label) for label in labels]


def default_methods(table: MiceTable, defaults: Sequence[str]) -> list[str]:
    """For each column, one of the methods for numbers, two levels, more levels and more ordered levels."""
    given = [defaults] if isinstance(defaults, str) else list(defaults)
    for_numbers, for_two, for_more, for_ordered = [*given, *("pmm", *LOGISTIC_METHODS)[len(given) :]][:4]

    def default(kind: str, dtype: Any) -> str:
        if kind == FACTOR and len(dtype.categories) > 2:
            return for_ordered if dtype.ordered else for_more
        return {NUMERIC: for_numbers, TEXT: ""}.get(kind, for_two)

    return [default(kind, dtype) for kind, dtype in zip(table.kinds, table.frame.dtypes, strict=True)]


def check_method(method: str, table: MiceTable, j: int) -> None:
    """Refuse a method that cannot give values of its column's kind."""
    if not isinstance(method, str):
        raise InputError(f"A method is a name such as 'pmm', or text such as '~I(a * b)'; got {method!r}.")
    name, kind, values = table.frame.columns[j], table.kinds[j], table.values[:, j]
    if kind == FACTOR and method in _FOR_NUMBERS_ONLY:
        raise InputError(f"{name!r} is categorical, but {method} gives numbers. Use pmm, logreg, polyreg or polr.")
    if method not in LOGISTIC_METHODS:
        return
    seen = np.unique(values[~np.isnan(values)])
    binary = len(table.frame[name].cat.categories) <= 2 if kind == FACTOR else np.isin(seen, (0, 1)).all()
    if method == "logreg" and not binary:
        raise InputError(f"logreg needs two levels, or 0 and 1, which {name!r} does not have. Use polyreg or pmm.")
    if method != "logreg" and kind != FACTOR:
        raise InputError(f"{method} needs categories. Convert {name!r} with .astype('category'), or use pmm.")
    if seen.size > _MOST_CATEGORIES:
        raise InputError(f"{name!r} has {seen.size} categories, and {method} takes {_MOST_CATEGORIES}. Use pmm.")


def methods_by_column(method: Any, defaults: list[str], names: pd.Index) -> list[str]:
    """Each column's method, from None, one name, a list of names, or a dict or Series by column."""
    if method is None or isinstance(method, str):
        return defaults if method is None else [method] * len(names)
    if isinstance(method, Mapping | pd.Series):
        positions("method", method.keys(), names)
        return [method.get(name, default) for name, default in zip(names, defaults, strict=True)]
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


def predictor_flags(matrix: Any, blocks: pd.Index, names: pd.Index) -> Bools:
    """Blocks x predictors; by default all. A DataFrame that is labelled with the columns is matched by label."""
    if matrix is None:
        return np.ones((len(blocks), len(names)), dtype=bool)
    if isinstance(matrix, pd.DataFrame) and not isinstance(matrix.columns, pd.RangeIndex):
        positions("predictorMatrix", matrix.index, blocks)
        positions("predictorMatrix", matrix.columns, names)
        matrix = matrix.reindex(index=blocks, columns=names)
    return flags("predictorMatrix", matrix, (len(blocks), len(names)))


def visiting_order(sequence: Any, names: pd.Index, n_cells: Ints) -> list[int]:
    """The positions of the blocks in one iteration, from a keyword or a list of names."""
    if sequence is not None and not isinstance(sequence, str):
        return positions("visitSequence", sequence, names)
    keyword = sequence or "roman"
    check_choice("visitSequence", keyword, _VISIT_ORDERS)
    order = n_cells.argsort(kind="stable") if "monotone" in keyword else np.arange(len(names))
    return order[:: -1 if keyword in ("arabic", "revmonotone") else 1].tolist()


def tuning(options: Mapping[str, Any]) -> Tuning:
    """The options that R passes on through ``...``."""
    if unknown := [name for name in options if name not in _PASSED_ON]:
        raise InputError(f"mice does not support {quote_some(unknown)}. Its further options: {', '.join(_PASSED_ON)}.")
    solver = options.get("ls_meth", "qr")
    check_choice("ls_meth", solver, ("qr", "ridge"))
    return Tuning(always_ridge=solver == "ridge", **{name: options[name] for name in _TUNING if name in options})

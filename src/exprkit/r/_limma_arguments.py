"""Reading the arguments that the functions of limma, edgeR and sva share. Numbers count from 1, as in R."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.errors import InputError, quote_some
from exprkit.r._matrix import check_order, numeric_matrix
from exprkit.r._notices import differs_from_r


def axes(x: Any) -> tuple[pd.Index, pd.Index]:
    """The names of a matrix's rows and columns; for an array, their positions."""
    rows, columns = x.axes if isinstance(x, pd.DataFrame) else map(pd.RangeIndex, np.shape(x))
    return rows, columns


def refuse(function: str, **given: bool) -> None:
    """Refuse each of R's arguments that was used but is not supported."""
    if used := [name for name, is_used in given.items() if is_used]:
        raise InputError(f"{function} does not support this use of {', '.join(used)}.")


def number(name: str, value: Any, low: float = -np.inf, high: float = np.inf) -> float:
    """A numeric option within these bounds."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}; got {value!r}.")
    return float(value)


def sample_columns(values: Any, argument: str, samples: pd.Index) -> pd.DataFrame:
    """Finite numbers with a row for each sample. Columns without names are x1, x2 and so on."""
    if isinstance(values, str):
        raise InputError(f"{argument} must be a matrix. Make one with model_matrix({values!r}, samples).")
    check_order(values, argument, samples)
    table = values.to_frame() if isinstance(values, pd.Series) else values
    matrix = numeric_matrix(np.reshape(table, (-1, 1)) if np.ndim(table) == 1 else table, argument)
    if len(matrix) != len(samples):
        raise InputError(f"{argument} has {len(matrix)} rows, but the data have {len(samples)} samples, as columns.")
    if (missing := np.isnan(matrix).any(axis=1)).any():
        raise InputError(f"{argument} has missing values for these samples: {quote_some(samples[missing])}.")
    named = isinstance(table, pd.DataFrame) and not isinstance(table.columns, pd.RangeIndex)
    return pd.DataFrame(matrix, samples, table.columns if named else [f"x{n + 1}" for n in range(matrix.shape[1])])


def design_matrix(design: Any, samples: pd.Index) -> pd.DataFrame:
    """The design; by default, one mean."""
    return sample_columns(np.ones(len(samples)) if design is None else design, "design", samples)


def positive_per_sample(values: Any, argument: str, samples: pd.Index) -> Floats:
    """One positive number for each sample, or one for all."""
    table = sample_columns(np.full(len(samples), values) if np.ndim(values) == 0 else values, argument, samples)
    if table.shape[1] > 1:
        raise InputError(f"{argument} needs one number for each sample.")
    found = table.to_numpy()[:, 0]
    if (found <= 0).any():
        raise InputError(f"{argument} must be positive, but is not for {quote_some(samples[found <= 0])}.")
    return found


def read_weights(weights: Any, genes: pd.Index, samples: pd.Index) -> Floats | None:
    """Weights per sample, or genes x samples. One that is missing or not positive becomes 0."""
    if weights is None:
        return None
    shape = (len(genes), len(samples))
    values = numeric_matrix(weights if np.ndim(weights) == 2 else np.reshape(np.asarray(weights), (1, -1)), "weights")
    values = values if (values > 0).all() else np.where(values > 0, values, 0.0)
    if values.shape == shape and np.ndim(weights) == 2:
        check_order(weights, "weights", genes, samples)
        return values
    if values.shape == (1, len(samples)):
        check_order(weights, "weights", samples)
        if len(genes) == len(samples) and np.ndim(weights) == 1:
            differs_from_r(
                "weights_of_a_square_matrix", "The weights are the samples', where R gives them to the genes"
            )
        return values[0]
    if values.size in (1, len(genes)) and 1 in values.shape:
        check_order(weights, "weights", genes)
        return np.broadcast_to(values.reshape(-1, 1), shape)
    raise InputError(f"weights must be one per sample, one per gene, or of shape {shape}; got {np.shape(weights)}.")


def _is_whole(item: Any) -> bool:
    return isinstance(item, Integral) or (isinstance(item, float) and item.is_integer())


def positions(chosen: Any, names: pd.Index, argument: str) -> Ints:
    """The places of what is chosen by name, by number from 1, by a mask or by a slice."""
    everything = np.arange(len(names))
    if isinstance(chosen, slice):
        return everything[chosen]
    items = np.atleast_1d(np.asarray(list(chosen) if isinstance(chosen, set | frozenset) else chosen, dtype=object))
    kind = pd.api.types.infer_dtype(items)
    if kind == "boolean":
        if len(items) != len(names):
            raise InputError(f"As a mask, {argument} needs {len(names)} values; got {len(items)}.")
        check_order(chosen, argument, names)
        return everything[items.astype(bool)]
    if kind == "integer" or all(map(_is_whole, items)):
        numbers = items.astype(np.intp)
        if (outside := (numbers < 1) | (numbers > len(names))).any():
            raise InputError(
                f"As in R, the numbers in {argument} count from 1, here to {len(names)}; got {numbers[outside][0]}."
            )
        return numbers - 1
    found, absent = names.get_indexer_non_unique(pd.Index(items))
    if len(absent):
        raise InputError(f"{argument} names {quote_some(items[absent])}, but there are only {quote_some(names)}.")
    return found


def split_key(key: Any, rows: pd.Index, columns: pd.Index) -> tuple[Ints, Ints]:
    """The rows and columns of ``x[key]``."""
    first, second = key if isinstance(key, tuple) else (key, slice(None))
    return positions(first, rows, "the choice of rows"), positions(second, columns, "the choice of columns")


def annotation(table: Any, argument: str, names: pd.Index) -> pd.DataFrame | None:
    """A table with a row for each of these names. A single column without a name is called ID."""
    if table is None:
        return None
    check_order(table, argument, names)
    frame = pd.DataFrame({getattr(table, "name", None) or "ID": table} if np.ndim(table) == 1 else table)
    if len(frame) != len(names):
        raise InputError(f"{argument} has {len(frame)} rows, but {len(names)} are needed.")
    return frame.set_axis(names)

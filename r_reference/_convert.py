"""Python values to R objects and back, bit for bit, with factors and NA intact."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from r_reference._interface import interface

_NA_INTEGER = np.iinfo(np.int32).min
_NA_REAL = np.array([0x7FF00000000007A2], dtype=np.uint64).view(np.float64)[0]


def _base(name: str, *args: Any, **named: Any) -> Any:
    return interface().baseenv[name](*args, **named)


def _text(values: Any) -> Any:
    ri = interface()
    return ri.StrSexpVector([ri.NA_Character if pd.isna(value) else str(value) for value in values])


def _vector(values: np.ndarray) -> Any:
    ri = interface()
    if values.dtype.kind == "b":
        return _base("as.logical", _vector(values.astype(np.int32)))
    if values.dtype.kind in "iu" and (values.dtype == np.int32 or np.abs(values).max(initial=0) < 2**31):
        return ri.IntSexpVector.from_memoryview(np.ascontiguousarray(values, dtype=np.int32).data)
    if values.dtype.kind in "iuf":
        return ri.FloatSexpVector.from_memoryview(np.where(np.isnan(values), _NA_REAL, values).data)
    return _text(values)


def _column(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy().astype(np.int32)
        kind = ["ordered", "factor"] if column.cat.ordered else ["factor"]
        vector = _vector(np.where(codes < 0, _NA_INTEGER, codes + 1).astype(np.int32))
        return _base("structure", vector, **{"levels": _text(column.cat.categories), "class": _text(kind)})
    if column.dtype.kind in "biuf" and not isinstance(column.dtype, np.dtype):
        vector = _vector(column.to_numpy(dtype=np.float64, na_value=np.nan))
        return _base({"b": "as.logical", "f": "as.double"}.get(column.dtype.kind, "as.integer"), vector)
    return _vector(column.to_numpy())


def _named_list(names: Any, values: list[Any]) -> Any:
    return _base("names<-", interface().ListSexpVector(values), _text(names))


def to_r(value: Any) -> Any:
    """None, a scalar, sequence, array, Series, Categorical, DataFrame or dict as R's counterpart."""
    ri = interface()
    if value is None:
        return ri.NULL
    if isinstance(value, ri.Sexp):
        return value
    if isinstance(value, Mapping):
        return _named_list(value.keys(), [to_r(entry) for entry in value.values()])
    if isinstance(value, pd.DataFrame):
        columns = _named_list(value.columns, [_column(column) for _, column in value.items()])
        numbered = isinstance(value.index, pd.RangeIndex) or not value.index.is_unique
        rows = _vector(np.arange(1, len(value) + 1)) if numbered else _text(value.index)
        return _base("structure", columns, **{"row.names": rows, "class": _text(["data.frame"])})
    if isinstance(value, pd.Series | pd.Categorical):
        return _column(pd.Series(value))
    array = np.asarray(value)
    vector = _vector(array.ravel(order="F"))
    return _base("dim<-", vector, _vector(np.array(array.shape))) if array.ndim > 1 else vector


def from_r(value: Any) -> Any:
    """An R vector as an array (1-D even for one value), a factor as a Categorical, a list as a dict or list.

    Whole numbers and logicals with an NA come back as floats with NaN. Other kinds of object stay as they are.
    """
    ri = interface()
    if value is ri.NULL or value.typeof == ri.RTYPES.NILSXP:
        return None
    attributes = set(value.list_attrs())
    if value.typeof == ri.RTYPES.VECSXP:
        entries = [from_r(entry) for entry in value]
        if "data.frame" in value.rclass:
            index = from_r(_base("rownames", value)) if _base(".row_names_info", value)[0] > 0 else None
            frame = pd.DataFrame(dict(enumerate(entries)), index=index)
            return frame.set_axis(list(value.names), axis=1)
        return dict(zip(value.names, entries, strict=True)) if "names" in attributes else entries
    if value.typeof == ri.RTYPES.STRSXP:
        array = np.array([None if entry is ri.NA_Character else entry for entry in value], dtype=object)
    elif value.typeof == ri.RTYPES.REALSXP:
        array = np.array(value.memoryview(), dtype=np.float64).ravel(order="F") if len(value) else np.empty(0)
        array[np.isnan(array)] = np.nan
    elif value.typeof in (ri.RTYPES.INTSXP, ri.RTYPES.LGLSXP):
        whole = np.array(_base("as.integer", value).memoryview()) if len(value) else np.empty(0, np.int32)
        missing = whole == _NA_INTEGER
        if "factor" in value.rclass:
            levels = from_r(value.do_slot("levels"))
            return pd.Categorical.from_codes(np.where(missing, 0, whole) - 1, levels, "ordered" in value.rclass)
        kind = bool if value.typeof == ri.RTYPES.LGLSXP else np.int64
        array = np.where(missing, np.nan, whole) if missing.any() else whole.astype(kind)
    else:
        return value
    return array.reshape(tuple(value.do_slot("dim")), order="F") if "dim" in attributes else array

"""Writing an rds file: a genes x samples matrix, with the two tables as its attributes."""

import gzip
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import convert_python_to_r_data
from rdata.conversion.to_r import build_r_char, build_r_list, build_r_object
from rdata.missing import R_FLOAT_NA, R_INT_NA
from rdata.parser import RObject, RObjectType
from rdata.unparser import unparse_fileobj

from exprkit.access.view import ExpressionView


def _vector(kind: RObjectType, values: Any, attributes: dict[str, RObject] | None = None) -> RObject:
    pairs = [
        (build_r_object(RObjectType.SYM, value=build_r_char(name, encoding="utf-8")), entry)
        for name, entry in (attributes or {}).items()
    ]
    is_object = "class" in (attributes or {})
    return build_r_object(kind, value=values, is_object=is_object, attributes=build_r_list(pairs) if pairs else None)


def _strings(values: Iterable[Any]) -> RObject:
    texts = [None if pd.isna(value) is True else str(value) for value in values]
    return _vector(RObjectType.STR, [build_r_char(text, encoding="utf-8") for text in texts])


def _with_na(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), R_FLOAT_NA, values)


def _column(values: pd.Series) -> RObject:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy().astype(np.int32)
        classes = ["ordered", "factor"] if values.cat.ordered else ["factor"]
        slots = {"levels": _strings(values.cat.categories), "class": _strings(classes)}
        return _vector(RObjectType.INT, np.where(codes < 0, R_INT_NA, codes + 1), slots)
    if values.dtype.kind not in "biuf":
        return _strings(values)
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    if values.dtype.kind == "f" or (np.abs(numbers) >= 2**31).any():
        return _vector(RObjectType.REAL, _with_na(numbers))
    whole = np.where(np.isnan(numbers), R_INT_NA, numbers).astype(np.int32)
    return _vector(RObjectType.LGL if values.dtype.kind == "b" else RObjectType.INT, whole)


def _data_frame(frame: pd.DataFrame) -> RObject:
    slots = {"names": _strings(frame.columns), "class": _strings(["data.frame"]), "row.names": _strings(frame.index)}
    return _vector(RObjectType.VEC, [_column(values) for _, values in frame.items()], slots)


def write_rds(view: ExpressionView, path: Path) -> None:
    values = view.source()[:]
    slots = {
        "dim": _vector(RObjectType.INT, np.array(values.shape, dtype=np.int32)),
        "dimnames": _vector(RObjectType.VEC, [_strings(view.genes.index), _strings(view.samples.index)]),
    }
    tables = {"samples": view.samples, "genes": view.genes}
    slots.update({name: _data_frame(frame) for name, frame in tables.items() if len(frame.columns)})
    content = convert_python_to_r_data(None)
    content.object = _vector(RObjectType.REAL, _with_na(values.ravel(order="F")), slots)
    with gzip.GzipFile(path, "wb", compresslevel=4, mtime=0) as file:
        unparse_fileobj(file, content)

"""Writing an rds file: a genes x samples matrix, with the two tables as its attributes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from isal import igzip
from rdata.conversion import ConverterFromPythonToR
from rdata.missing import R_FLOAT_NA
from rdata.parser import RObject
from rdata.unparser import unparse_fileobj

from exprkit.core.arrays import Floats
from exprkit.study.view import ExpressionView

#: R 2.3.0 and later read it.
_FORMAT_VERSION = 2
_LARGEST_INTEGER = 2**31 - 1


@dataclass(frozen=True)
class _Attributed:
    """A vector or list with R's attributes."""

    content: Any
    attributes: dict[str, Any]


def write_rds(view: ExpressionView, path: Path) -> None:
    values = view.source()[:]
    attributes = {"dim": np.array(values.shape), "dimnames": [_strings(view.genes.index), _strings(view.samples.index)]}
    tables = {"samples": view.samples, "genes": view.genes}
    attributes |= {name: _data_frame(frame) for name, frame in tables.items() if len(frame.columns)}
    matrix = _Attributed(_reals(values.ravel(order="F")), attributes)
    converter = ConverterFromPythonToR(format_version=_FORMAT_VERSION, constructor_dict={_Attributed: _convert})
    with igzip.IGzipFile(path, "wb", mtime=0) as file:
        unparse_fileobj(file, converter.convert_to_r_data(matrix))


def _convert(attributed: _Attributed, converter: Any) -> RObject:
    node = converter.convert_to_r_object(attributed.content)
    node.attributes = converter.convert_to_r_attributes(attributed.attributes)
    node.info.attributes = True
    node.info.object = "class" in attributed.attributes
    return node


def _strings(values: Any) -> np.ndarray:
    return np.array([None if pd.isna(value) is True else str(value) for value in values], dtype=object)


def _reals(values: Floats) -> Floats:
    """The numbers as R stores them, with its NA, which is one of the NaNs, for the gaps."""
    return np.where(np.isnan(values), R_FLOAT_NA, values)


def _data_frame(frame: pd.DataFrame) -> _Attributed:
    attributes = {"names": _strings(frame.columns), "class": "data.frame", "row.names": _strings(frame.index)}
    return _Attributed([_column(values) for _, values in frame.items()], attributes)


def _column(values: pd.Series) -> Any:
    gaps = values.isna().to_numpy()
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = np.ma.array(values.cat.codes.to_numpy(np.int32) + 1, mask=gaps)
        classes = ["ordered", "factor"] if values.cat.ordered else ["factor"]
        return _Attributed(codes, {"levels": _strings(values.cat.categories), "class": _strings(classes)})
    if values.dtype.kind not in "biuf":
        return _strings(values)
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    if values.dtype.kind == "f" or (np.abs(numbers) > _LARGEST_INTEGER).any():
        return _reals(numbers)
    return np.ma.array(np.nan_to_num(numbers).astype(bool if values.dtype.kind == "b" else np.int32), mask=gaps)

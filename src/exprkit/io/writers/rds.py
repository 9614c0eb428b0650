"""Writing an rds file: a genes x samples matrix, with the two tables as its attributes.

Each function gives the pieces of one object.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from isal import igzip

from exprkit.io import _r_format as codes
from exprkit.study.view import ExpressionView

Pieces = Iterator[Any]

_INTEGER_NA, _REAL_NA = -(2**31), 0x7FF00000000007A2
#: Format 2, as written by R 4.0.0, for R 2.3.0 and later.
_START = b"X\n" + struct.pack(">3i", 2, 0x040000, 0x020300)
_two_ints = codes.TWO_INTS.pack


def _characters(text: str | None) -> bytes:
    if text is None:
        return _two_ints(codes.CHARACTERS, -1)
    encoded = text.encode()
    return _two_ints(codes.CHARACTERS | (codes.ASCII if text.isascii() else codes.UTF8), len(encoded)) + encoded


def _vector(kind: int, length: int, content: Any, attributes: dict[str, Pieces] | None = None) -> Pieces:
    flags = kind | codes.HAS_ATTRIBUTES | codes.IS_OBJECT * ("class" in attributes) if attributes else kind
    yield _two_ints(flags, length) if length < 2**31 else _two_ints(flags, -1) + struct.pack(">q", length)
    yield from content
    if attributes:
        for name, entry in attributes.items():
            yield _two_ints(codes.PAIR | codes.HAS_TAG, codes.SYMBOL) + _characters(name)
            yield from entry
        yield struct.pack(">i", codes.END)


def _strings(values: Any) -> Pieces:
    values = pd.Index(values, tupleize_cols=False)
    texts = (None if gap else str(value) for value, gap in zip(values.tolist(), values.isna().tolist(), strict=True))
    return _vector(codes.STRINGS, len(values), [b"".join(map(_characters, texts))])


def _list(entries: list[Pieces], attributes: dict[str, Pieces] | None = None) -> Pieces:
    return _vector(codes.LIST, len(entries), (piece for entry in entries for piece in entry), attributes)


def _integers(values: Any, kind: int = codes.INTEGER, attributes: dict[str, Pieces] | None = None) -> Pieces:
    return _vector(kind, len(values), [np.asarray(values, ">i4").tobytes()], attributes)


def _reals(columns: np.ndarray, attributes: dict[str, Pieces] | None = None) -> Pieces:
    content = (np.where(np.isnan(x), _REAL_NA, x.view(np.int64)).astype(">i8").tobytes() for x in columns)
    return _vector(codes.REAL, columns.size, content, attributes)


def _column(values: pd.Series) -> Pieces:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.cat.codes.to_numpy().astype(np.int32)
        classes = ["ordered", "factor"] if values.cat.ordered else ["factor"]
        slots = {"levels": _strings(values.cat.categories), "class": _strings(classes)}
        return _integers(np.where(levels < 0, _INTEGER_NA, levels + 1), attributes=slots)
    if values.dtype.kind not in "biuf":
        return _strings(values)
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    if values.dtype.kind == "f" or (np.abs(numbers) >= 2**31).any():
        return _reals(numbers[None])
    return _integers(
        np.nan_to_num(numbers, nan=_INTEGER_NA), codes.LOGICAL if values.dtype.kind == "b" else codes.INTEGER
    )


def _data_frame(frame: pd.DataFrame) -> Pieces:
    slots = {"names": _strings(frame.columns), "class": _strings(["data.frame"]), "row.names": _strings(frame.index)}
    return _list([_column(values) for _, values in frame.items()], slots)


def write_rds(view: ExpressionView, path: Path) -> None:
    values = view.source()[:]
    names = _list([_strings(view.genes.index), _strings(view.samples.index)])
    slots = {"dim": _integers(values.shape), "dimnames": names}
    tables = {"samples": view.samples, "genes": view.genes}
    slots.update({name: _data_frame(frame) for name, frame in tables.items() if len(frame.columns)})
    with igzip.IGzipFile(path, "wb", mtime=0) as file:
        file.write(_START)
        file.writelines(_reals(values.T, slots))

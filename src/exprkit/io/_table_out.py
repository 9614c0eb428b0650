"""Writing tables as delimited text or xlsx, so that numbers keep every digit and text stays text."""

import bz2
import gzip
import io
import lzma
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exprkit.core.arrays import Floats
from exprkit.errors import InputError
from exprkit.io._atomic import atomic_path
from exprkit.io._cells import guarded

SEPARATORS = {".tsv": "\t", ".txt": "\t", ".tab": "\t", ".csv": ","}
_FLOATS = (float, np.floating)
_COMPRESSED = (".gz", ".bz2", ".xz")


def ending(path: Path) -> str:
    """The ending that names the format: ``.tsv`` for ``a.TSV.gz``."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSED


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """A UTF-8 file to write, compressed as its name says."""
    suffix = path.suffix.lower()
    stream: Any = (
        gzip.GzipFile(path, "wb", compresslevel=4, mtime=0)
        if suffix == ".gz"
        else {".bz2": bz2.open, ".xz": lzma.open}.get(suffix, open)(path, "wb")  # type: ignore[operator]
    )
    with io.TextIOWrapper(stream, encoding="utf-8", newline="") as file:
        yield file


def cell_text(value: Any) -> str:
    """A value as text, before any quoting."""
    if isinstance(value, _FLOATS):
        return str(value).replace("inf", "Inf") if value == value else "NA"
    return "NA" if pd.isna(value) is True else str(value)


def line(values: Iterable[Any], separator: str) -> str:
    """Cells with separators between them, and no line end."""
    texts = [guarded(value) if isinstance(value, str) else cell_text(value) for value in values]
    joined = separator.join(texts)
    if joined.count(separator) < len(texts) and not ('"' in joined or "\n" in joined or "\r" in joined):
        return joined
    special = {separator, '"', "\n", "\r"}
    return separator.join(text if special.isdisjoint(text) else '"' + text.replace('"', '""') + '"' for text in texts)


def number_lines(values: Floats, separator: str, gap: str = "NA") -> list[str]:
    """Each row as text, with the fewest digits that give the same float64 back."""
    cells = pa.array(values.ravel(), from_pandas=True).cast(pa.string())
    if np.isinf(values).any():
        cells = pc.replace_substring(cells, "inf", "Inf")
    rows = pa.FixedSizeListArray.from_arrays(cells.fill_null(gap), values.shape[1]).cast(pa.list_(pa.string()))
    return pc.binary_join(rows, separator).to_pylist()


def frame_rows(frame: pd.DataFrame) -> Iterator[Iterable[Any]]:
    """The header and the rows. The index comes first, unless it only counts the rows."""
    with_index = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels * with_index)]
    yield [*(level.name or "" for level in levels), *frame.columns]
    yield from zip(*(column.tolist() for column in [*levels, *(column for _, column in frame.items())]), strict=True)


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
    """Write a table of results as tsv, csv or xlsx, by the name's ending.

    In tsv and csv, text that a spreadsheet would run as a formula, such as ``=1+1``, gets an apostrophe in front.
    """
    path = Path(path)
    if path.suffix.lower() != ".xlsx" and ending(path) not in SEPARATORS:
        raise InputError(f"Cannot tell the format of {path.name}. End the name with .tsv, .csv or .xlsx.")
    with atomic_path(path, overwrite=overwrite) as temporary:
        if ending(path) == ".xlsx":
            from exprkit.io._xlsx_out import write_workbook

            write_workbook(temporary, {"table": frame_rows(frame)}, (len(frame) + 1, frame.shape[1] + 1))
        else:
            with open_text(temporary) as file:
                file.writelines(line(row, SEPARATORS[ending(path)]) + "\n" for row in frame_rows(frame))

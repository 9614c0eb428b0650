"""Cells as text, so that numbers keep every digit and text stays text; and the files that hold them."""

import bz2
import gzip
import io
import lzma
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exprkit.core.arrays import Floats
from exprkit.core.blocks import row_blocks
from exprkit.io.tables.cells import guarded
from exprkit.study.view import ExpressionView

#: Without a time stamp, the same data give the same file.
COMPRESSORS: dict[str, Any] = {
    ".gz": partial(gzip.GzipFile, compresslevel=4, mtime=0),
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
#: R's spellings of the floats that are not finite, by Python's.
_NOT_FINITE = {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in COMPRESSORS


def ending(path: Path) -> str:
    """The ending that names the format: ``.tsv`` for ``a.TSV.gz``."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """A UTF-8 file to write, compressed as its name says."""
    opener = COMPRESSORS.get(path.suffix.lower(), open)
    with io.TextIOWrapper(opener(path, "wb"), encoding="utf-8", newline="") as file:
        yield file


def cell_text(value: Any) -> str:
    """A value as text, before any quoting."""
    if isinstance(value, float | np.floating):
        text = str(value)
        return _NOT_FINITE.get(text, text)
    return "NA" if pd.isna(value) is True else str(value)


def line(values: Iterable[Any], separator: str) -> str:
    """Cells with separators between them, and no line end."""
    return separator.join(_delimited_cells(values, separator))


def column_cells(values: pd.Series, separator: str) -> list[str]:
    """The cells of a column, ready to stand between separators."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":  # Numbers need no guard and no quotes.
        return [_NOT_FINITE.get(text, text) for text in map(str, values.tolist())]
    return _delimited_cells(values.tolist(), separator)


def _delimited_cells(values: Iterable[Any], separator: str) -> list[str]:
    """Values as text that a spreadsheet does not run, in quotes where it would break the row."""
    texts = [guarded(value) if isinstance(value, str) else cell_text(value) for value in values]
    if not _needs_quotes("".join(texts), separator):
        return texts
    return ['"' + text.replace('"', '""') + '"' if _needs_quotes(text, separator) else text for text in texts]


def _needs_quotes(text: str, separator: str) -> bool:
    return any(mark in text for mark in (separator, '"', "\n", "\r"))


def number_rows(values: Floats, separator: str, gap: str) -> pa.Array:
    """Each row as text, with the fewest digits that give the same float64 back."""
    cells = pa.array(values.ravel(), from_pandas=True).cast(pa.string())
    if np.isinf(values).any():
        cells = pc.replace_substring(cells, "inf", "Inf")
    if cells.null_count:
        cells = cells.fill_null(gap)
    rows = pa.FixedSizeListArray.from_arrays(cells, values.shape[1]).cast(pa.list_(pa.string()))
    return pc.binary_join(rows, separator)


def write_gene_lines(file: IO[str], view: ExpressionView, genes: pd.DataFrame, separator: str, gap: str = "NA") -> None:
    """For each gene its name, its cells of ``genes`` and its values, a block of genes at a time."""
    source = view.source()
    starts = (line(cells, separator) for cells in genes.itertuples(name=None))
    for rows in row_blocks(source.shape):
        numbers = number_rows(source[rows], separator, gap).to_pylist()
        file.writelines(f"{next(starts)}{separator}{cells}\n" for cells in numbers)

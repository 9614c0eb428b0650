"""Cells as text, so that numbers keep every digit and text stays text; and the files that hold them."""

import bz2
import gzip
import io
import lzma
import math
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
        return "NA" if math.isnan(value) else str(value).replace("inf", "Inf")
    return "NA" if pd.isna(value) is True else str(value)


def line(values: Iterable[Any], separator: str) -> str:
    """Cells with separators between them, and no line end."""
    texts = [guarded(value) if isinstance(value, str) else cell_text(value) for value in values]
    joined = separator.join(texts)
    if joined.count(separator) < len(texts) and not any(mark in joined for mark in '"\n\r'):
        return joined
    return separator.join(_quoted(text, separator) for text in texts)


def _quoted(text: str, separator: str) -> str:
    if {separator, '"', "\n", "\r"}.isdisjoint(text):
        return text
    return '"' + text.replace('"', '""') + '"'


def number_lines(values: Floats, separator: str, gap: str = "NA") -> list[str]:
    """Each row as text, with the fewest digits that give the same float64 back."""
    cells = pa.array(values.ravel(), from_pandas=True).cast(pa.string())
    if np.isinf(values).any():
        cells = pc.replace_substring(cells, "inf", "Inf")
    rows = pa.FixedSizeListArray.from_arrays(cells.fill_null(gap), values.shape[1]).cast(pa.list_(pa.string()))
    return pc.binary_join(rows, separator).to_pylist()


def write_gene_lines(file: IO[str], view: ExpressionView, genes: pd.DataFrame, separator: str, gap: str = "NA") -> None:
    """For each gene its name, its cells of ``genes`` and its values, a block of genes at a time."""
    source = view.source()
    starts = (line(cells, separator) for cells in genes.itertuples(name=None))
    for rows in row_blocks(source.shape):
        file.writelines(f"{next(starts)}{separator}{cells}\n" for cells in number_lines(source[rows], separator, gap))

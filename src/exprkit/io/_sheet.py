"""Reading a sample sheet."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Ints
from exprkit.errors import InputError, quote_some
from exprkit.io._detect import open_file
from exprkit.io.assemble import annotation_frame
from exprkit.io.readers.cls import read_cls
from exprkit.io.readers.delimited import TextRows
from exprkit.io.readers.geo import series_samples
from exprkit.io.reading import Columns, Options, Reading
from exprkit.io.source import naming
from exprkit.io.tables.cells import MISSING, annotation
from exprkit.io.tables.header import SAMPLE_KEYS, find_header, plain
from exprkit.io.tables.rows import Rows
from exprkit.io.writers.text import cell_text


@dataclass(frozen=True)
class SheetColumn:
    name: str
    #: As text, to find samples by.
    cells: list[str]
    #: The values, if the source gives them a type.
    typed: pd.Series | None = None
    separator: str | None = None

    @property
    def names_samples(self) -> bool:
        return plain(self.name) in SAMPLE_KEYS

    def take(self, rows: Ints) -> Any:
        """The values in these rows, missing for -1. Rows that are not taken have no say in the type."""
        if self.typed is None:
            return annotation([self.cells[row] if row >= 0 else "" for row in rows], self.separator)
        values = self.typed.reset_index(drop=True)
        if pd.api.types.is_string_dtype(values.dtype) or (values.dtype == bool and (rows < 0).any()):
            values = values.astype("category")
        taken = values.reindex(rows).array
        return taken.remove_unused_categories() if isinstance(taken, pd.Categorical) else taken


def read_samples(path: str | os.PathLike[str], *, encoding: str | None = None) -> pd.DataFrame:
    """Read a sample sheet alone: text, xlsx, CLS, or the samples of a GEO series matrix, even one without values.

    Returns
    -------
    A row per sample, named by the column "sample", or else by the first.
    """
    path = Path(path).expanduser()
    with naming(path):
        sheet = load_sheet(path, Reading(Options(encoding=encoding)), [])
        key = max(sheet, key=lambda column: column.names_samples)
        columns = [(column.name, column.take(np.arange(len(key.cells)))) for column in sheet if column is not key]
        return annotation_frame(key.cells, columns, "sample", [])


def frame_sheet(frame: pd.DataFrame) -> list[SheetColumn]:
    counts_rows = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    columns = [*([] if counts_rows else [(frame.index.name or "", frame.index.to_series())]), *frame.items()]
    if not columns:
        raise InputError("It is empty.")
    return _typed([(str(name), values) for name, values in columns])


def _typed(columns: Columns) -> list[SheetColumn]:
    return [
        SheetColumn(name, [cell_text(value).strip() for value in values], pd.Series(values)) for name, values in columns
    ]


def load_sheet(path: Path, reading: Reading, names: list[str]) -> list[SheetColumn]:
    """``names`` are the samples of the matrix, if there is one."""
    kind, data = open_file(path, reading)
    if kind == "series_matrix":
        return _typed(series_samples(TextRows(data, reading)))
    if kind == "cls":
        columns = read_cls(data)
        count = len(columns[0][1])
        if names and len(names) != count:
            raise InputError(f"It has {count} labels, but the matrix has {len(names)} samples.")
        reading.notes.append("A CLS file has no sample names, so its labels were joined by position.")
        return _typed([("sample", names or [str(number + 1) for number in range(count)]), *columns])
    if kind == "xlsx":
        from exprkit.io.readers.xlsx import first_sheet

        return _from_rows(first_sheet(data, reading, prefer="samples"), names)
    if kind != "text":
        raise InputError("A sample sheet must be delimited text, xlsx, CLS or a GEO series matrix.")
    return _from_rows(TextRows(data, reading), names)


def _from_rows(rows: Rows, names: list[str]) -> list[SheetColumn]:
    header = find_header(rows)
    table = rows.table(header, range(len(header.cells)), pad=True)
    if not len(table):
        raise InputError("It has a header but no rows.")
    sheet, known = [], set(names)
    for position, name in enumerate(table.names):
        cells = table.text(position)
        if name in known and name not in cells and not known.isdisjoint(cells):
            raise InputError(f"It starts with the sample {name!r}. Add a header row, such as 'sample' and 'group'.")
        if name or any(cells):
            sheet.append(SheetColumn(name, cells, separator=rows.separator))
        if words := sorted({cell for cell in cells if cell.lower() in MISSING} - {"", "NA"}):
            rows.reading.notes.append(f"In column {name!r}, {quote_some(words)} was taken as a missing value.")
    return sheet

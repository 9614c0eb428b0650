"""Reading a sample sheet."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Ints
from exprkit.errors import InputError, quote_some
from exprkit.io.assemble import annotation_frame
from exprkit.io.detect import open_file
from exprkit.io.readers.cls import read_cls
from exprkit.io.readers.delimited import TextRows
from exprkit.io.readers.geo import geo_rows, series_samples
from exprkit.io.reading import Columns, Reading
from exprkit.io.samples.matching import find_rows, find_within
from exprkit.io.source import naming
from exprkit.io.tables.cells import MISSING, annotation
from exprkit.io.tables.header import find_header
from exprkit.io.tables.names import SAMPLE_KEYS, plain
from exprkit.io.tables.rows import Rows
from exprkit.io.writers.text import cell_text

SampleSheet: TypeAlias = str | os.PathLike[str] | pd.DataFrame

#: The column of an SDRF file that names the runs.
_SDRF_KEY = "comment[data file]"
#: More names than this for each row of a sheet are those of genes, and slow to search.
_MOST_NAMES_PER_ROW = 100


@dataclass(frozen=True)
class SheetColumn:
    """One column of a sample sheet."""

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


@dataclass(frozen=True)
class Sheet:
    """A sample sheet as it was read, before it is matched with any samples."""

    path: Path
    columns: list[SheetColumn]
    notes: list[str] = field(default_factory=list)
    #: A CLS file has no names.
    by_position: bool = False

    def find(self, *spellings: Sequence[str]) -> tuple[SheetColumn, Ints] | None:
        """The column that names the samples, and each sample's row or -1. Earlier spellings of them come first."""
        titled = [column for column in self.columns if column.names_samples]
        others = [column for column in self.columns if not column.names_samples]
        for search in (find_rows, find_within):
            for columns in (titled, others):
                found = [(each, _first_found([search(each.cells, names) for names in spellings])) for each in columns]
                if any((rows >= 0).any() for _, rows in found):
                    return max(found, key=lambda pair: np.count_nonzero(pair[1] >= 0))
        return None

    def lists(self, names: Sequence[str]) -> Bools:
        """Which of the names are the sheet's samples. A chance match with a class or a number does not count."""
        keys = [column for column in self.columns if column.names_samples]
        keys = keys or [column for column in self.columns if 2 * len(set(column.cells)) > len(column.cells)]
        are_too_many = len(names) > _MOST_NAMES_PER_ROW * len(self.columns[0].cells)
        found = None if self.by_position or are_too_many else replace(self, columns=keys).find(names)
        if found is None or 2 * np.count_nonzero(found[1] >= 0) < min(len(names), len(found[0].cells)):
            return np.zeros(len(names), dtype=bool)
        return found[1] >= 0


def _first_found(candidates: list[Ints]) -> Ints:
    return np.select([rows >= 0 for rows in candidates], candidates, -1)


def read_samples(path: str | os.PathLike[str], *, encoding: str | None = None) -> pd.DataFrame:
    """Read a sample sheet alone: text, xlsx, parquet, SDRF, CLS, or the samples of a GEO series matrix.

    Returns
    -------
    A row per sample, named by the column "sample", by SDRF's data file, or else by the first column.
    """
    sheet = load_sheet(path, encoding)
    key = max(sheet.columns, key=lambda column: (column.names_samples, column.name.lower() == _SDRF_KEY))
    rows = np.arange(len(key.cells))
    columns = [(column.name, column.take(rows)) for column in sheet.columns if column is not key]
    with naming(sheet.path):
        return annotation_frame(key.cells, columns, "sample", [])


def load_sheet(source: SampleSheet, encoding: str | None) -> Sheet:
    path = Path("The sample sheet") if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    with naming(path):
        if isinstance(source, pd.DataFrame):
            return Sheet(path, _from_frame(source))
        reading = Reading({"encoding": encoding})
        kind, data = open_file(path, reading)
        return Sheet(path, _columns(kind.name, data, reading), reading.notes, by_position=kind.name == "cls")


def _columns(kind: str, data: Any, reading: Reading) -> list[SheetColumn]:
    """The columns of a sample sheet in any of its formats."""
    if kind == "series_matrix":
        return _typed(series_samples(geo_rows(data, reading)))
    if kind == "cls":
        columns = read_cls(data)
        return _typed([("sample", [str(number + 1) for number in range(len(columns[0][1]))]), *columns])
    # Their libraries load only for these files.
    if kind == "xlsx":
        from exprkit.io.readers.xlsx import first_sheet

        return _from_rows(first_sheet(data, reading, ["samples"]))
    if kind == "parquet":
        from exprkit.io.readers.parquet import parquet_rows

        with parquet_rows(data, reading) as rows:
            return _from_rows(rows)
    if kind != "text":
        raise InputError("A sample sheet must be delimited text, xlsx, parquet, CLS or a GEO series matrix.")
    return _from_rows(TextRows(data, reading))


def _from_frame(frame: pd.DataFrame) -> list[SheetColumn]:
    columns = [(str(name), values) for name, values in frame.items()]
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        columns.insert(0, (str(frame.index.name or ""), frame.index.to_series()))
    if not columns:
        raise InputError("It is empty.")
    return _typed(columns)


def _typed(columns: Columns) -> list[SheetColumn]:
    return [
        SheetColumn(name, [cell_text(value).strip() for value in values], pd.Series(values)) for name, values in columns
    ]


def _from_rows(rows: Rows) -> list[SheetColumn]:
    header = find_header(rows)
    table = rows.table(header, range(len(header.cells)), pad=True)
    if not len(table):
        raise InputError("It has a header but no rows.")
    columns = [SheetColumn(name, table.text(at), separator=rows.separator) for at, name in enumerate(table.names)]
    for column in columns:
        if spelled := {cell for cell in column.cells if cell.lower() in MISSING} - {"", "NA"}:
            gaps = pd.isna(column.take(np.arange(len(table))))
            if lost := sorted(spelled.intersection(np.array(column.cells, dtype=object)[gaps])):
                rows.reading.notes.append(
                    f"In column {column.name!r}, {quote_some(lost)} was taken as a missing value."
                )
    return [column for column in columns if column.name or any(column.cells)] or columns

"""Excel workbooks. No formula is ever run, and none is ever written."""

import datetime
import io
import math
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula

from exprkit.access.view import ExpressionView
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.io._cells import annotation, guarded
from exprkit.io._layouts import read_layout
from exprkit.io._limits import MAX_SHEET_CELLS, check_unpacked_size
from exprkit.io._reading import Columns, Matrix, Reading
from exprkit.io._rows import Row, Rows
from exprkit.io._table_out import cell_text, frame_rows

#: Excel's own limits.
_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 2**20, 2**14, 2**15 - 1
#: The sheets that `write_xlsx` makes.
_SHEETS = ["expression", "samples", "genes"]
_FORMULAS = (ArrayFormula, DataTableFormula)


class SheetRows(Rows):
    def __init__(self, rows: list[Row], reading: Reading) -> None:
        super().__init__(reading)
        self.rows = rows

    def __iter__(self) -> Iterator[Row]:
        return (Row(row.line, row.cells.copy()) for row in self.rows)


@contextmanager
def _opened(data: pa.Buffer, *, formulas: bool) -> Iterator[Any]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions.
            file = io.BytesIO(data)
            check_unpacked_size(sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()), data.size)
            yield openpyxl.load_workbook(file, read_only=True, data_only=not formulas, keep_links=False)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl have no common class for a damaged file.
        raise InputError(f"It is damaged, cut off or not an xlsx workbook ({error}).") from error


def _titles(book: Any) -> list[str]:
    """The visible sheets, then the hidden ones."""
    return [sheet.title for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")]


def _sheet_rows(data: pa.Buffer, sheet: Any, reading: Reading) -> SheetRows:
    rows: dict[int, list[str]] = {}
    formulas: set[tuple[int, int]] = set()
    decimal = reading.options.decimal
    for line, values in _cells(sheet, values_only=True):
        rows[line] = [_text(value, decimal) for value in values]
        formulas.update((line, column) for column, value in enumerate(values) if _may_be_formula(value))
    if formulas:
        # A second pass finds the results that the spreadsheet program saved with them.
        with _opened(data, formulas=False) as book:
            for line, cells in _cells(book[sheet.title], values_only=False):
                for column, cell in enumerate(cells):
                    if (line, column) in formulas:
                        if cell.value is None and cell.data_type == "n":
                            raise InputError(
                                f"Line {line}, column {column + 1}, holds a formula that was never calculated. Open "
                                "the workbook in a spreadsheet program and save it."
                            )
                        rows[line][column] = _text(cell.value, decimal)
    filled = [Row(line, cells) for line, cells in rows.items() if any(cells)]
    if len(filled) * max((row.extent for row in filled), default=0) > MAX_SHEET_CELLS:
        raise _too_large(sheet.title)
    return SheetRows(filled, reading)


def _may_be_formula(value: Any) -> bool:
    return value.startswith("=") if isinstance(value, str) else isinstance(value, _FORMULAS)


def _too_large(title: str) -> InputError:
    return InputError(f"Its sheet {title!r} spans more than {MAX_SHEET_CELLS:,} cells, the limit. Save it as CSV.")


def _cells(sheet: Any, *, values_only: bool) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut the sheet short.
    count = 0
    for line, cells in enumerate(sheet.iter_rows(values_only=values_only), 1):
        count += len(cells)
        if count > MAX_SHEET_CELLS or line > _MAX_ROWS:
            raise _too_large(sheet.title)
        if cells:
            yield line, cells


def _text(value: Any, decimal: str | None) -> str:
    """A cell as delimited text would have it."""
    if isinstance(value, str):
        # An apostrophe in a cell is part of the text, so it must survive the removal of those that guard formulas.
        return guarded(value.strip()) if value.startswith("'") else value.strip()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def first_sheet(data: pa.Buffer, reading: Reading, prefer: str | None = None) -> SheetRows:
    """The sheet that the options name, or the preferred one, or else the first that holds a table."""
    with _opened(data, formulas=True) as book:
        return _first_sheet(data, book, reading, prefer)


def _first_sheet(data: pa.Buffer, book: Any, reading: Reading, prefer: str | None = None) -> SheetRows:
    titles, chosen = _titles(book), reading.options.sheet
    if chosen is not None:
        check_choice("sheet", chosen, titles)
    for title in [chosen] if chosen else sorted(titles, key=lambda title: title.lower() != prefer):
        rows = _sheet_rows(data, book[title], reading)
        if chosen or sum(row.filled > 1 for row in rows.rows) > 1:
            reading.facts["sheet"] = title
            if not chosen and len(titles) > 1 and titles != _SHEETS:
                reading.notes.append(f"Read the sheet {title!r}, one of {quote_some(titles)}.")
            return rows
    raise InputError("No sheet holds a table with a header and at least two columns.")


def read_xlsx(data: pa.Buffer, reading: Reading) -> Matrix:
    with _opened(data, formulas=True) as book:
        rows = _first_sheet(data, book, reading)
        ours = reading.facts["sheet"] == _SHEETS[0] and _titles(book) == _SHEETS
        tables = [_sheet_rows(data, book[title], Reading()) for title in _SHEETS[1:] if ours]
    matrix = read_layout(rows)
    if tables:
        matrix.sample_columns += _annotations(tables[0], "samples", matrix.samples, reading.notes)
        matrix.gene_columns += _annotations(tables[1], "genes", matrix.genes, reading.notes)
    return matrix


def _annotations(rows: SheetRows, title: str, names: list[str], notes: list[str]) -> Columns:
    table = rows.table(rows.rows[0]) if rows.rows else None
    if table is None or table.text(0) != names:
        notes.append(f"Left out the sheet {title!r}, since it does not list the names of the matrix in their order.")
        return []
    return [(name, annotation(table.text(column))) for column, name in enumerate(table.names) if column and name]


def write_xlsx(view: ExpressionView, path: Path) -> None:
    def expression() -> Iterator[Iterable[Any]]:
        yield ["gene", *view.samples.index]
        for gene, values in zip(view.genes.index, view.source()[:], strict=True):
            yield [gene, *values.tolist()]

    tables = [frame_rows(view.samples.rename_axis("sample")), frame_rows(view.genes.rename_axis("gene"))]
    shape = (len(view.genes) + 1, len(view.samples) + 1)
    write_workbook(path, dict(zip(_SHEETS, [expression(), *tables], strict=True)), shape)


def write_workbook(path: Path, sheets: Mapping[str, Iterable[Iterable[Any]]], shape: tuple[int, int]) -> None:
    """``shape`` is that of the largest sheet."""
    if shape[0] > _MAX_ROWS or shape[1] > _MAX_COLUMNS:
        raise InputError(
            f"A sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, but this table has {shape[0]:,} and "
            f"{shape[1]:,}. Write tsv or h5ad instead."
        )
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        try:
            for row in rows:
                sheet.append([_cell(sheet, value) for value in row])
        finally:
            sheet.close()
    book.save(path)


def _cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, float) and math.isfinite(value):
        # Given as text of a numeric type, a number keeps all 17 digits; openpyxl itself would write 16.
        short = float(f"{value:.16g}") == value
        return value if short else _typed(sheet, str(value), "n")
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if pd.isna(value) is True:
        return None
    text = cell_text(value)
    if len(text) > _MAX_TEXT or ILLEGAL_CHARACTERS_RE.search(text):
        raise InputError(
            f"{text[:40]!r} is too long for a cell of xlsx, or holds a control character. Write tsv instead."
        )
    return _typed(sheet, text, "n" if isinstance(value, Real) and math.isfinite(value) else "s")


def _typed(sheet: Any, text: str, kind: str) -> Any:
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = kind
    return cell

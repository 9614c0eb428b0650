"""Reading Excel workbooks. No formula is ever run."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from exprkit.errors import InputError, check_choice, quote_some
from exprkit.io.limits import MAX_SHEET_CELLS, check_unpacked_size
from exprkit.io.reading import OUR_SHEETS, Columns, Matrix, Reading
from exprkit.io.registry import TOOLS
from exprkit.io.tables.cells import annotation, guarded
from exprkit.io.tables.dispatch import read_rows
from exprkit.io.tables.frames import ListedRows
from exprkit.io.tables.names import named
from exprkit.io.tables.rows import Row, Rows


class SheetRows(ListedRows):
    def __init__(self, rows: list[Row], reading: Reading, book: "_Workbook") -> None:
        super().__init__(rows, reading)
        self.book = book

    def sibling(self, title: str) -> Rows | None:
        with _worded():
            return self.book.rows(title, Reading()) if title in self.book.titles else None


class _Workbook:
    """An xlsx file whose sheets are checked for size before they are read."""

    def __init__(self, data: pa.Buffer) -> None:
        self.parts = zipfile.ZipFile(io.BytesIO(data))
        check_unpacked_size(sum(entry.file_size for entry in self.parts.infolist()), data.size)
        self.book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = (sheet for sheet in self.book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
        #: The visible sheets, then the hidden ones.
        self.titles = [each.name for each in sorted(sheets, key=lambda each: each.visible != SheetVisibleEnum.Visible)]

    def rows(self, title: str, reading: Reading) -> SheetRows:
        self._check_formulas(title)
        sheet: Any = self.book.get_sheet_by_name(title, load_merged_cells=False)
        top, left = sheet.start or (0, 0)
        if sheet.height * (left + sheet.width) > MAX_SHEET_CELLS:
            raise InputError(
                f"Its sheet {title!r} spans more than {MAX_SHEET_CELLS:,} cells, the limit. Delete any stray cells far "
                "from the table, or save it as CSV."
            )
        rows, decimal = [], reading.option("decimal") or "."
        for line, values in enumerate(sheet.to_python(preserve_errors=True), top + 1):
            if any(cells := [_text(value, decimal) for value in values]):
                rows.append(Row(line, [""] * left + cells))
        return SheetRows(rows, reading, self)

    def _markup(self, title: str) -> bytes:
        """The XML of a sheet."""
        sheets = ElementTree.fromstring(self.parts.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(self.parts.read("xl/_rels/workbook.xml.rels"))
        sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
        link = next(value for name, value in sheet.items() if name.endswith("}id"))
        target = next(each.get("Target", "") for each in links if each.get("Id") == link)
        return self.parts.read(str(PurePosixPath("/xl", target)).lstrip("/"))

    def _check_formulas(self, title: str) -> None:
        """Refuse a formula that was saved without its result, which would pass for an empty cell."""
        if not re.search(rb"f(?<=[<:]f)[\s/>]", markup := self._markup(title)):
            return
        for _, element in ElementTree.iterparse(io.BytesIO(markup)):
            if element.tag.endswith("}row"):
                for cell in element.iterfind("{*}c[{*}f]"):
                    if cell.get("t", "n") == "n" and not cell.findtext("{*}v"):
                        raise InputError(
                            f"Cell {cell.get('r', '?')} holds a formula that was never calculated. Open the workbook "
                            "in a spreadsheet program and save it."
                        )
                element.clear()


@contextmanager
def _worded() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile, the XML parser and calamine have no common class for a damaged file.
        raise InputError(f"It is damaged, cut off, too large or not an xlsx workbook ({error}).") from error


def _text(value: Any, decimal: str) -> str:
    """A cell as delimited text would have it."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, str):
        # An apostrophe in a cell is part of the text, so it must survive the removal of those that guard formulas.
        return guarded(value.strip()) if value.startswith("'") else value.strip()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.value if isinstance(value, CellError) else str(value)


def first_sheet(data: pa.Buffer, reading: Reading, preferred: Iterable[str]) -> SheetRows:
    """The sheet that the options name, or a preferred one, or else the first that holds a table."""
    with _worded():
        book = _Workbook(data)
        titles = book.titles
        if (chosen := reading.option("sheet")) is not None:
            check_choice("sheet", chosen, titles)
            reading.facts["sheet"] = chosen
            return book.rows(chosen, reading)
        for title in [*(titles[at] for at in named(titles, preferred)), *titles]:
            rows = book.rows(title, reading)
            if sum(row.filled > 1 for row in rows.rows) > 1:
                reading.facts["sheet"] = title
                if len(titles) > 1 and titles != OUR_SHEETS:
                    reading.notes.append(f"Read the sheet {title!r}, one of {quote_some(titles)}.")
                return rows
    raise InputError("No sheet holds a table with a header and at least two columns.")


def read_xlsx(data: pa.Buffer, reading: Reading) -> Matrix:
    rows = first_sheet(data, reading, [title for tool in TOOLS for title in tool.sheets])
    matrix = read_rows(rows)
    expression, samples, genes = OUR_SHEETS
    if reading.facts["sheet"] == expression and rows.book.titles == OUR_SHEETS:
        with _worded():
            matrix.sample_columns += _annotations(
                rows.book.rows(samples, Reading()), samples, matrix.samples, reading.notes
            )
            matrix.gene_columns += _annotations(rows.book.rows(genes, Reading()), genes, matrix.genes, reading.notes)
    return matrix


def _annotations(rows: SheetRows, title: str, names: list[str], notes: list[str]) -> Columns:
    table = rows.table(rows.rows[0]) if rows.rows else None
    if table is None or table.text(0) != names:
        notes.append(f"Left out the sheet {title!r}, since it does not list the names of the matrix in their order.")
        return []
    return [(name, annotation(table.text(column))) for column, name in enumerate(table.names) if column and name]

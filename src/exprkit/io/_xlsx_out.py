"""Writing Excel workbooks. No formula is ever written."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from exprkit.errors import InputError
from exprkit.io._table_out import cell_text, frame_rows
from exprkit.io._xlsx import OUR_SHEETS
from exprkit.study.view import ExpressionView

#: Excel's own limits.
_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 2**20, 2**14, 2**15 - 1
#: The start of text such as _x0041_, which in a cell would stand for the letter A.
_ESCAPE_LIKE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


def write_xlsx(view: ExpressionView, path: Path) -> None:
    def expression() -> Iterator[Iterable[Any]]:
        yield ["gene", *view.samples.index]
        for gene, values in zip(view.genes.index, view.source()[:], strict=True):
            yield [gene, *values.tolist()]

    tables = [frame_rows(view.samples.rename_axis("sample")), frame_rows(view.genes.rename_axis("gene"))]
    shape = (len(view.genes) + 1, len(view.samples) + 1)
    write_workbook(path, dict(zip(OUR_SHEETS, [expression(), *tables], strict=True)), shape)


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
    # A numeric cell would round a longer whole number.
    if (
        isinstance(value, Real)
        and math.isfinite(value)
        and not (isinstance(value, Integral) and abs(int(value)) > 2**53)
    ):
        return _typed(sheet, text, "n")
    return _typed(sheet, _ESCAPE_LIKE.sub("_x005F_", text), "s")


def _typed(sheet: Any, text: str, kind: str) -> Any:
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = kind
    return cell

"""Writing Excel workbooks (ECMA-376). No formula is ever written.

Arrow spells the cells a block at a time. Libraries that take them one by one need ten times as long.
"""

import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from itertools import groupby
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from exprkit.core.blocks import row_blocks
from exprkit.errors import InputError
from exprkit.io.reading import OUR_SHEETS
from exprkit.io.writers.text import cell_text, number_rows
from exprkit.study.view import ExpressionView

#: Excel's own limits.
_MAX_ROWS = 2**20
_MAX_COLUMNS = 2**14
_MAX_TEXT = 2**15 - 1
_MAX_TITLE = 31
#: A numeric cell would round a larger whole number.
_MAX_WHOLE = 2**53
_BLOCK_CELLS = 2**17
_RAW_DEFLATE = -15
#: A sheet of more cells may pass the 2 GiB that a zip entry holds without the format's extension.
_ZIP64_CELLS = 2**24
_NOT_XML = "\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
_NOT_IN_TEXT = re.compile(f"[{_NOT_XML}]")
_NOT_IN_TITLES = re.compile(rf"[][:*?/\\\t\r\n{_NOT_XML}]|^'|'$")
#: The start of text such as _x0041_, which in a cell would stand for the letter A.
_ESCAPE_LIKE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_EMPTY = "<c/>"
_BOLD = ' s="1"'
_STYLES = (
    f'<styleSheet xmlns="{_MAIN}">'
    '<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>'
    '<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    '<cellXfs count="2"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>'
    '<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" applyFont="1"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
    "</styleSheet>"
)
_FROZEN_NAMES = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane xSplit="1" ySplit="1" topLeftCell="B2" activePane="bottomRight" state="frozen"/>'
    "</sheetView></sheetViews>"
)
#: Of a column, in characters.
_NARROWEST = 12
_WIDEST = 50
#: The width of a column is set by this many first rows.
_MEASURED_ROWS = 100


def write_xlsx(view: ExpressionView, path: Path) -> None:
    """Write the matrix, the sample table and the gene table as three sheets."""
    expression = pd.DataFrame(view.source()[:], view.genes.index, view.samples.index)
    tables = [
        frame.reset_index(names=corner, allow_duplicates=True)
        for corner, frame in [("gene", expression), ("sample", view.samples), ("gene", view.genes)]
    ]
    write_sheets(dict(zip(OUR_SHEETS, tables, strict=True)), path)


def write_sheets(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write the columns of each table as a sheet."""
    for frame in tables.values():
        if len(frame) >= _MAX_ROWS or frame.shape[1] > _MAX_COLUMNS:
            raise InputError(
                f"A sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, but this table has "
                f"{len(frame) + 1:,} and {frame.shape[1]:,}. Write tsv or h5ad instead."
            )
    sheets = [f"worksheets/sheet{number}.xml" for number in range(1, len(tables) + 1)]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name, markup in _fixed_parts(_legal_titles(tables), sheets).items():
            with book.open(name, "w") as part:
                part.write((_DECLARATION + markup).encode())
        for name, frame in zip(sheets, tables.values(), strict=True):
            with book.open(f"xl/{name}", "w", force_zip64=frame.size > _ZIP64_CELLS) as part:
                # zipfile takes no compressor as an argument. Should it ignore this one, it only gets slower.
                part._compressor = isal_zlib.compressobj(wbits=_RAW_DEFLATE)  # type: ignore[attr-defined]
                part.writelines(_sheet(frame))


def _legal_titles(titles: Iterable[str]) -> list[str]:
    legal = []
    taken = {"history"}  # Excel keeps this one for itself.
    for wanted in titles:
        title = stem = _NOT_IN_TITLES.sub("_", str(wanted)[:_MAX_TITLE]) or "table"
        number = 1
        while title.casefold() in taken:
            number += 1
            suffix = f" ({number})"
            title = stem[: _MAX_TITLE - len(suffix)] + suffix
        taken.add(title.casefold())
        legal.append(title)
    return legal


def _fixed_parts(titles: list[str], sheets: list[str]) -> dict[str, str]:
    """The parts that say what the workbook holds."""
    linked = {**dict.fromkeys(sheets, "worksheet"), "styles.xml": "styles"}
    types = "".join(
        f'<Override PartName="/xl/{name}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"/>'
        for name, kind in {"workbook.xml": "sheet.main", **linked}.items()
    )
    listed = "".join(
        f'<sheet name="{escape(title)}" sheetId="{number}" r:id="rId{number}"/>'
        for number, title in enumerate(titles, 1)
    )
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>'
        ),
        "_rels/.rels": _relationships({"xl/workbook.xml": "officeDocument"}),
        "xl/workbook.xml": (
            f'<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}">'
            f"<bookViews><workbookView/></bookViews><sheets>{listed}</sheets></workbook>"
        ),
        "xl/_rels/workbook.xml.rels": _relationships(linked),
        "xl/styles.xml": _STYLES,
    }


def _relationships(kinds: Mapping[str, str]) -> str:
    links = "".join(
        f'<Relationship Id="rId{number}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for number, (target, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def _sheet(frame: pd.DataFrame) -> Iterator[bytes | memoryview]:
    """The markup of a sheet, in pieces."""
    yield f'{_DECLARATION}<worksheet xmlns="{_MAIN}">'.encode()
    if frame.columns.empty:
        yield b"<sheetData/></worksheet>"
        return
    extent = f'<dimension ref="A1:{_letters(frame.shape[1])}{len(frame) + 1}"/>'
    widths = "".join(
        f'<col min="{number}" max="{number}" width="{width}" customWidth="1"/>'
        for number, width in enumerate(_widths(frame), 1)
    )
    header = "".join(_text_cell(cell_text(name), _BOLD) for name in frame.columns)
    yield f'{extent}{_FROZEN_NAMES}<cols>{widths}</cols><sheetData><row r="1">{header}</row>'.encode()
    for rows in row_blocks(frame.shape, _BLOCK_CELLS):
        yield _rows(frame.iloc[rows], first_number=rows.start + 2)
    yield b"</sheetData></worksheet>"


def _rows(frame: pd.DataFrame, first_number: int) -> memoryview:
    """The markup of some rows. Neighbouring columns of floats are spelled together, which is faster."""
    parts = []
    for are_floats, run in groupby(enumerate(frame.dtypes), key=lambda column: column[1].kind == "f"):
        columns = [position for position, _ in run]
        if are_floats:
            parts.append(_float_cells(frame.iloc[:, columns[0] : columns[-1] + 1]))
        else:
            parts += [_cells(frame.iloc[:, column]) for column in columns]
    numbers = pa.array(np.arange(len(frame)) + first_number).cast(pa.string())
    rows = pc.binary_join_element_wise('<row r="', numbers, '">', *parts, "</row>", "")
    _, _, characters = rows.buffers()
    return memoryview(characters)[: pc.sum(pc.binary_length(rows)).as_py()]


def _letters(number: int) -> str:
    """The name of a column, counted from 1."""
    rest, last = divmod(number - 1, 26)
    return (_letters(rest) if rest else "") + chr(ord("A") + last)


def _widths(frame: pd.DataFrame) -> Iterator[int]:
    """For each column a width that fits its name and, if it holds text, its first cells."""
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        cells = [] if pd.api.types.is_numeric_dtype(dtype) else frame.iloc[:_MEASURED_ROWS, position]
        longest = max(len(str(text)) for text in [name, *cells])
        yield min(max(longest + 2, _NARROWEST), _WIDEST)


def _float_cells(frame: pd.DataFrame) -> pa.Array:
    """For each row the markup of its floats."""
    values = frame.to_numpy(np.float64, na_value=np.nan)
    rows = pc.binary_join_element_wise("<c><v>", number_rows(values, "</v></c><c><v>", "NA"), "</v></c>", "")
    # A numeric cell holds only finite numbers.
    for value in np.unique(values[~np.isfinite(values)]):
        rows = pc.replace_substring(rows, f"<c><v>{cell_text(value)}</v></c>", _cell(value))
    return rows


def _cells(values: pd.Series) -> pa.Array:
    """The markup of a column's cells."""
    if values.dtype == object:  # Its values may be of any kind, so True must not pass for 1.
        return pa.array([_cell(value) for value in values], pa.string())
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return pa.array([_cell(value) for value in distinct], pa.string()).take(codes)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _text_cell(value)
    if pd.isna(value) is True:
        return _EMPTY
    if isinstance(value, bool | np.bool_):
        return f'<c t="b"><v>{int(value)}</v></c>'
    is_exact = not isinstance(value, Integral) or abs(int(value)) <= _MAX_WHOLE
    if isinstance(value, Real) and is_exact and math.isfinite(value):
        return f"<c><v>{value}</v></c>"
    return _text_cell(cell_text(value))


def _text_cell(text: str, style: str = "") -> str:
    if len(text) > _MAX_TEXT or _NOT_IN_TEXT.search(text):
        raise InputError(
            f"{text[:40]!r} is too long for a cell of xlsx, or holds a control character. Write tsv instead."
        )
    markup = escape(_ESCAPE_LIKE.sub("_x005F_", text), quote=False).replace("\r", "&#13;")
    return f'<c t="inlineStr"{style}><is><t xml:space="preserve">{markup}</t></is></c>'

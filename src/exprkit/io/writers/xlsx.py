"""Writing Excel workbooks (ECMA-376). No formula is ever written.

Arrow spells the cells a block at a time. Libraries that take them one by one need ten times as long.
"""

import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from exprkit.errors import InputError
from exprkit.io.reading import OUR_SHEETS
from exprkit.io.writers.text import cell_text
from exprkit.study.view import ExpressionView

#: Excel's own limits.
_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT, _MAX_TITLE = 2**20, 2**14, 2**15 - 1, 31
#: A numeric cell would round a larger whole number.
_MAX_WHOLE = 2**53
_BLOCK_CELLS = 2**20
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
_NARROWEST, _WIDEST = 12, 50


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
                part.writelines(markup.encode() for markup in _sheet(frame))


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
        f'<sheet name={quoteattr(title)} sheetId="{number}" r:id="rId{number}"/>'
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


def _sheet(frame: pd.DataFrame) -> Iterator[str]:
    """The markup of a sheet, in pieces."""
    yield f'{_DECLARATION}<worksheet xmlns="{_MAIN}">'
    if frame.columns.empty:
        yield "<sheetData/></worksheet>"
        return
    widths = "".join(
        f'<col min="{number}" max="{number}" width="{_width(name, values)}" customWidth="1"/>'
        for number, (name, values) in enumerate(frame.head(100).items(), 1)
    )
    header = "".join(_text_cell(cell_text(name), _BOLD) for name in frame.columns)
    yield f'<dimension ref="A1:{_letters(frame.shape[1])}{len(frame) + 1}"/>{_FROZEN_NAMES}<cols>{widths}</cols>'
    yield f'<sheetData><row r="1">{header}</row>'
    step = _BLOCK_CELLS // frame.shape[1]
    for start in range(0, len(frame), step):
        columns = [_cells(values) for _, values in frame.iloc[start : start + step].items()]
        rows = pc.binary_join_element_wise(*columns, "").to_pylist()
        yield "".join(f'<row r="{number}">{cells}</row>' for number, cells in enumerate(rows, start + 2))
    yield "</sheetData></worksheet>"


def _letters(number: int) -> str:
    """The name of a column, counted from 1."""
    rest, last = divmod(number - 1, 26)
    return (_letters(rest) if rest else "") + chr(ord("A") + last)


def _width(name: Any, values: pd.Series) -> int:
    texts = [name] if pd.api.types.is_numeric_dtype(values) else [name, *values]
    longest = max(len(str(text)) for text in texts)
    return min(max(longest + 2, _NARROWEST), _WIDEST)


def _cells(values: pd.Series) -> pa.Array:
    """The markup of a column's cells."""
    if values.dtype.kind == "f":
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        if not np.isinf(numbers).any():
            digits = pa.array(numbers, from_pandas=True).cast(pa.string())
            return pc.binary_join_element_wise("<c><v>", digits, "</v></c>", "").fill_null(_EMPTY)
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
    markup = escape(_ESCAPE_LIKE.sub("_x005F_", text), {"\r": "&#13;"})
    return f'<c t="inlineStr"{style}><is><t xml:space="preserve">{markup}</t></is></c>'

"""Telling a file's format from its content."""

import re
from pathlib import Path

import pyarrow as pa

from exprkit.atomic import is_zarr
from exprkit.errors import InputError, Option, quote_some
from exprkit.io.declaration import Format
from exprkit.io.reading import Reading
from exprkit.io.registry import FORMATS, PLAIN, TEXT_FORMAT, TOOLS, ZARR_FORMAT
from exprkit.io.source import as_utf8, load, start_of
from exprkit.io.tables.names import plain

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
#: Comments may stand before the line that gives a text format away.
_START_OF_TEXT = 2**16


def format_names() -> list[str]:
    """What the ``format`` option of `exprkit.read` takes."""
    return list(dict.fromkeys(each.name for each in (PLAIN, *TOOLS, *FORMATS)))


def open_file(path: Path, reading: Reading) -> tuple[Format, pa.Buffer | None]:
    """The kind of file and its bytes, with text as UTF-8. A zarr store is left to its library."""
    stated = reading.given.get("format")
    if stated is not None and plain(str(stated)) not in map(plain, format_names()):
        raise InputError(f"{Option('format')} takes {quote_some(format_names(), 50)}; got {stated!r}.")
    kind, data = _detect(path, reading)
    forced = next((each for each in FORMATS if stated and plain(each.name) == plain(stated)), None)
    if forced is None:
        return kind, data
    if forced != kind and not (forced.is_text and kind.is_text):
        raise InputError(f"It is {kind.description}, so {Option('format', stated)} does not fit it.")
    reading.used.add("format")
    return forced, data


def _detect(path: Path, reading: Reading) -> tuple[Format, pa.Buffer | None]:
    """The file's format by its first bytes, and its content unless it is a store."""
    if path.is_dir():
        if not is_zarr(path):
            raise InputError("It is a folder, and not a zarr store. Name a file.")
        return ZARR_FORMAT, None
    data = load(path)
    if start_of(data).startswith(_OLD_EXCEL):
        raise InputError("It is an old .xls workbook, or protected by a password. Save it as plain .xlsx or as CSV.")
    for kind in FORMATS:
        if kind.magic and not kind.is_text and re.match(kind.magic, start_of(data)):
            return kind, data
    data = as_utf8(data, reading.option("encoding"))
    start = start_of(data, _START_OF_TEXT).removeprefix(_BYTE_ORDER_MARK).replace(b"\r", b"\n").lstrip(b" \t\n,;")
    marked = (kind for kind in FORMATS if kind.magic and kind.is_text and re.match(kind.magic, start, re.IGNORECASE))
    return next(marked, TEXT_FORMAT), data

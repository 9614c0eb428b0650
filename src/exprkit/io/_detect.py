"""Telling a file's format from its content."""

import re
from pathlib import Path

import pyarrow as pa

from exprkit.atomic import is_zarr
from exprkit.errors import InputError
from exprkit.io.reading import Reading
from exprkit.io.source import as_utf8, load, start_of

_BINARY = {
    "h5ad": rb"\x89HDF",
    "xlsx": rb"PK\x03\x04",
    "rds": rb"(RD[XAB][23]\r?\n)?(X\n\0\0\0|A\r?\n[23]\r?\n|B\n[\0\2\3]\0\0)",
}
_TEXT = {
    "gct": rb'"?#1\.[0-9]"?[\s,;]*\n',
    "series_matrix": rb'"?!(series|sample)_',
    "soft": rb'"?\^(database|dataset|series|platform|sample) *=',
    "arff": rb"(%[^\n]*\n\s*)*@relation\b",
    "cls": rb"([0-9]+[ \t]+[0-9]+[ \t]+1\s*\n#|#numeric\s)",
}


def open_file(path: Path, reading: Reading) -> tuple[str, pa.Buffer | None]:
    """The kind of file and its bytes, with text as UTF-8. h5ad and zarr are left to their libraries."""
    if path.is_dir():
        if not is_zarr(path):
            raise InputError("It is a folder, and not a zarr store. Name a file.")
        return "zarr", None
    data = load(path)
    if start_of(data).startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("It is an old .xls workbook, or protected by a password. Save it as plain .xlsx or as CSV.")
    for kind, magic in _BINARY.items():
        if re.match(magic, start_of(data)):
            return kind, data
    data = as_utf8(data, reading.options.encoding)
    start = start_of(data, 2**16).removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n").lstrip(b" \t\n,;")
    return next((kind for kind, magic in _TEXT.items() if re.match(magic, start, re.IGNORECASE)), "text"), data

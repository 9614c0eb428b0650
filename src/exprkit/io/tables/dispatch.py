"""Telling which tool wrote a table, and handing it to the reader of that layout."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse, islice

from exprkit.errors import InputError, Option, quote_some
from exprkit.io.declaration import Tool, resolve
from exprkit.io.reading import Matrix
from exprkit.io.registry import PLAIN, TOOLS
from exprkit.io.tables.cells import looks_like_number
from exprkit.io.tables.header import accept_header, find_header, likely_header, stated_header
from exprkit.io.tables.long import read_long
from exprkit.io.tables.names import NameList, plain
from exprkit.io.tables.plain import read_plain
from exprkit.io.tables.rows import Row, Rows
from exprkit.io.tables.wide import read_wide

#: A tool's header stands among this many first rows.
_TOP_ROWS = 60
#: This many cells tell whether a row holds data.
_TELLING_CELLS = 50


def read_rows(rows: Rows) -> Matrix:
    """Read a table in a tool's layout, or else by its shape."""
    reading = rows.reading
    forced = plain(reading.given.get("format", ""))
    named = [tool for tool in TOOLS if plain(tool.name) == forced]
    if named or forced == PLAIN.name:
        reading.used.add("format")
    candidates = [] if forced == PLAIN.name else named or TOOLS
    if found := next(_recognised(candidates, rows), None):
        tool, header = found
    elif named:
        header = stated_header(rows) or likely_header(rows.head)
        tool = _nearest(named, header)
    else:
        return read_plain(PLAIN, rows, find_header(rows))
    reading.tool = tool
    if tool.reader:
        return resolve(tool.reader)(tool, rows, header)
    header = accept_header(rows, header)
    if tool.sample_column:
        return read_long(tool, rows, header)
    return read_wide(tool, rows, header)


def _possible_headers(rows: Rows) -> Iterator[Row]:
    """The rows down to the first that holds data."""
    if (stated := stated_header(rows)) is not None:
        yield stated
        return
    for number, row in enumerate(islice(rows, _TOP_ROWS)):
        yield row
        cells = list(filter(None, row.cells[1:][-_TELLING_CELLS:]))
        holds_data = row.cells[0] and len(cells) > 1 and 2 * sum(map(looks_like_number, cells)) > len(cells)
        if number and holds_data:
            return


def _recognised(candidates: Sequence[Tool], rows: Rows) -> Iterator[tuple[Tool, Row]]:
    for row in _possible_headers(rows):
        names = NameList(row.cells)
        for tool in candidates:
            if all(map(names.has, tool.signature)) and (tool.test is None or resolve(tool.test)(rows, row)):
                yield tool, row


def _lacking(tool: Tool, header: Row) -> list[str]:
    """The names of the tool's signature that the header does not have."""
    return list(filterfalse(NameList(header.cells).has, tool.signature))


def _nearest(layouts: list[Tool], header: Row) -> Tool:
    """Which of a tool's layouts is meant, when the user names the tool and the header does not bear it out."""
    tool = min(layouts, key=lambda layout: (len(_lacking(layout, header)), len(layout.signature)))
    lacking = _lacking(tool, header)
    if tool.reader and lacking and not tool.quantities:
        raise InputError(
            f"{Option('format', tool.name)} does not fit it: {tool.description} has the columns {quote_some(lacking)}."
        )
    return tool

"""Progenesis's measurements. Above the header, one row starts each quantity's columns and one each condition's."""

from itertools import takewhile

from exprkit.errors import InputError
from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.names import named
from exprkit.io.tables.rows import Row, Rows
from exprkit.io.tables.wide import read_wide

_TITLES = ("Normalised abundance", "Normalized abundance", "Raw abundance")


def _above(rows: Rows, header: Row) -> list[Row]:
    """The rows from that of the quantities down to the header."""
    above = list(takewhile(lambda row: row.line < header.line, rows.head))[-2:]
    return next((above[at:] for at, row in enumerate(above) if row.start and named([row.corner], _TITLES)), [])


def is_progenesis(rows: Rows, header: Row) -> bool:
    return bool(header.cells[0]) and bool(_above(rows, header))


def _carried(row: Row, width: int) -> list[str]:
    """Each cell, or if it is empty the last before it."""
    cells = [row.cell(0)]
    for column in range(1, width):
        cells.append(row.cell(column) or cells[-1])
    return cells


def read_progenesis(tool: Tool, rows: Rows, header: Row) -> Matrix:
    """Read the columns of one quantity."""
    above, width = _above(rows, header), header.extent
    if not above:
        raise InputError(f"It lacks the row above the header in which {tool.description} name the quantities.")
    titles = _carried(above[0], width)
    first = above[0].corner
    # Identifications may follow the last quantity, without a title of their own.
    block = [name for name, title in zip(header.cells, titles, strict=False) if title == first]
    samples = set(takewhile(lambda name: not name.startswith("Accepted "), block))
    names = [
        f"{title}: {name}" if title and name in samples else name
        for name, title in zip(header.cells, titles, strict=False)
    ]
    labels = [Row(row.line, ["condition", *_carried(row, width)[1:]]) for row in above[1:]]
    return read_wide(tool, rows, Row(header.line, names), labels=labels)

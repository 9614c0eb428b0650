"""MetaboAnalyst's layouts: the samples' names, their classes and the values, in rows or in columns."""

from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.cells import MISSING_NUMBERS, looks_like_number
from exprkit.io.tables.header import accept_header
from exprkit.io.tables.names import names_samples, plain
from exprkit.io.tables.plain import read_plain
from exprkit.io.tables.rows import Row, Rows


def _are_classes(cells: list[str], values: list[str]) -> bool:
    """Words that repeat, or a few whole numbers where the values have decimals."""
    levels = set(cells)
    are_words = not any(looks_like_number(cell) or cell.lower() in MISSING_NUMBERS[:4] for cell in levels)
    are_codes = all(len(cell) == 1 and cell.isdecimal() for cell in levels) and not any(map(str.isdecimal, values))
    repeat = len(levels) < len(cells) if are_words else 1 < len(levels) <= len(cells) / 3
    return repeat and (are_words or are_codes) and any(map(looks_like_number, values))


def _row_of_classes(rows: Rows, header: Row) -> Row | None:
    second = rows.below(header)
    cells, values = (row.cells[1 : header.extent] for row in (second, rows.below(second)))
    return second if _are_classes(cells, values) else None


def has_row_of_classes(rows: Rows, header: Row) -> bool:
    """Whether the classes stand in a row under the header.

    With a row per sample, the layout is told as for any table.
    """
    corner = header.cells[0]
    is_corner = names_samples(corner) or plain(corner) == "name"
    return is_corner and not rows.reading.given.get("transpose") and _row_of_classes(rows, header) is not None


def read_metaboanalyst(tool: Tool, rows: Rows, header: Row) -> Matrix:
    header = accept_header(rows, header)
    second = rows.below(header)
    has_words = not any(map(looks_like_number, second.cells[1:]))
    if has_words or _row_of_classes(rows, header):
        return read_plain(tool, rows, header, class_row=second)
    rows.reading.turned = True
    return read_plain(tool, rows, header, class_column=1)

"""Finding a table's header."""

import re
from collections import Counter

from exprkit.errors import InputError, Option
from exprkit.io.tables.cells import looks_like_number
from exprkit.io.tables.names import SAMPLE_KEYS, names_ids, plain
from exprkit.io.tables.rows import Row, Rows, note_skipped

#: Names that start a header and never a row of data. IDS, for one, is a gene.
_CORNERS = ("gene", "geneid", "genesymbol", "probeid", "idref", "id", *SAMPLE_KEYS)


def stated_header(rows: Rows) -> Row | None:
    """The header, if the kind of file or the user says where it is."""
    if rows.has_names:
        return rows.head[0]
    wanted = rows.reading.option("header_row")
    if wanted is None:
        return None
    header = next((row for row in rows if row.line == wanted), None)
    if header is None:
        raise InputError(f"{Option('header_row', wanted)} names a row that is blank or beyond the end.")
    return header


def find_header(rows: Rows) -> Row:
    """The header of a table of no known layout."""
    return accept_header(rows, stated_header(rows) or likely_header(rows.head))


def accept_header(rows: Rows, header: Row) -> Row:
    """The header, with an empty name put in front if R left out that of the row names. Notes the rows above it."""
    if rows.has_names:
        return header
    note_skipped(rows.reading, [row for row in rows.head if row.line < header.line], "above the header")
    rows.reading.facts["header_row"] = header.line
    body = [row for row in rows.head if row.line > header.line and row.filled > 1]
    widths = Counter(len(row.cells) for row in body).most_common(1)
    if rows.separator is None or not widths or widths[0][0] != len(header.cells) + 1:
        return header
    corner = header.cells[0]
    if all(row.extent <= len(header.cells) for row in body):
        if not corner or names_ids(corner) or rows.reading.tool:
            return Row(header.line, [*header.cells, ""])
    elif not (names_ids(corner) and re.fullmatch(r"-?[0-9]*[.,][0-9]+", body[0].cells[1])):
        rows.reading.notes.append("The header is one name short, as R writes it, so the first column holds row names.")
        return Row(header.line, ["", *header.cells])
    raise InputError(
        f"The header on line {header.line} is one name short of the rows below it, and it is unclear whether the first "
        "or the last column lacks its name. Add the name."
    )


def likely_header(head: list[Row]) -> Row:
    """The first row that spans the table, unless a later one above the numbers starts with a name such as Gene."""
    spanning = _spanning(head) or head[:1]
    while len(spanning) > 1 and _is_comment(spanning[0]) and not _heads(*spanning[:2]):
        del spanning[0]
    header = spanning[0]
    for row in spanning[1:]:
        if plain(header.corner) in _CORNERS:
            break
        has_corner = plain(row.corner) in _CORNERS
        if _has_numbers(row):
            return row if has_corner and row.filled > header.filled + 1 else header
        is_longer = (row.filled, len(row.cells)) > (header.filled, len(header.cells))
        if has_corner or (is_longer and (names_ids(row.corner) or not row.cells[0])):
            return row
    return header


def _spanning(head: list[Row]) -> list[Row]:
    """The rows that have cells in most of the columns that the table uses."""
    counts = Counter(column for row in head[-20:] for column, cell in enumerate(row.cells) if cell)
    used = sorted(column for column, count in counts.items() if count > 1 or len(head) < 3)
    after_ids = used[0] + 1 if used else 1

    def spans(row: Row) -> bool:
        is_one_short = 1 < row.filled == len(row.cells) == len(used) - 1
        return is_one_short or 2 * sum(map(bool, row.cells[after_ids:])) >= len(used)

    return list(filter(spans, head))


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#")


def _heads(comment: Row, below: Row) -> bool:
    """A commented row is the header only if the numbers start right under it."""
    starts_data = _has_numbers(below) and not _is_comment(below) and plain(below.corner) not in _CORNERS
    return starts_data and len(comment.cells) == len(below.cells)


def _has_numbers(row: Row) -> bool:
    return any(map(looks_like_number, row.cells[1:]))

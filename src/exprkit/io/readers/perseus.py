"""Perseus matrices, in which rows such as #!{Type} and #!{C:Group} follow the header."""

import re

from exprkit.errors import InputError
from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.cells import annotation
from exprkit.io.tables.header import accept_header
from exprkit.io.tables.matrix import matrix_of
from exprkit.io.tables.rows import Row, Rows

_MARK = re.compile(r"#!\{(?:[CN]:)?(.*?)\}(.*)")
_MAIN = "E"
_TEXT = "T"


def is_perseus(rows: Rows, header: Row) -> bool:
    return rows.below(header).cells[0].startswith("#!{")


def read_perseus(tool: Tool, rows: Rows, header: Row) -> Matrix:
    """The main columns are the samples, and the first text column names the genes."""
    header = accept_header(rows, header).trimmed()
    marks = ((_MARK.fullmatch(row.cells[0]), row) for row in rows.head)
    marked = {mark[1]: Row(row.line, [mark[2], *row.cells[1:]]) for mark, row in marks if mark}
    types = marked.pop("Type", header).cells[: len(header.cells)]
    if _MAIN not in types or _TEXT not in types:
        raise InputError("It looks like a Perseus matrix, but its row #!{Type} lacks main (E) or text (T) columns.")
    ids = types.index(_TEXT)
    samples = [column for column, kind in enumerate(types) if kind == _MAIN]
    others = [column for column, kind in enumerate(types) if kind != _MAIN and column != ids]
    table = rows.labelled_table(header, {0, ids, *others}, lambda row: row.corner.startswith("#!{"))
    table.labels = []
    matrix = matrix_of(table, ids, samples, others, rows.reading)
    matrix.sample_columns = [(name, annotation([row.cell(at) for at in samples])) for name, row in marked.items()]
    rows.reading.notes.append(f"The gene ids are those in the column {table.names[ids]!r}.")
    return matrix

"""Stanford's PCL and CDT layouts: ids, names and weights, then the samples."""

from exprkit.errors import InputError
from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.header import accept_header
from exprkit.io.tables.matrix import matrix_of
from exprkit.io.tables.rows import Row, Rows


def is_pcl(rows: Rows, header: Row) -> bool:
    return "GWEIGHT" in map(str.upper, header.cells) or rows.below(header).cells[0].upper() == "EWEIGHT"


def read_pcl(tool: Tool, rows: Rows, header: Row) -> Matrix:
    """Rows of sample weights may follow the header. CDT adds a column GID in front."""
    header = accept_header(rows, header).trimmed()
    names = [name.upper() for name in header.cells]
    ids = int(names[0] == "GID")
    weights = [column for column, name in enumerate(names) if name in ("GWEIGHT", "GORDER")]
    first = max([ids + 1, *weights]) + 1
    if first >= len(names):
        raise InputError(f"The header on line {header.line} names no samples.")
    table = rows.labelled_table(header, range(first), lambda row: row.corner.upper() in ("EWEIGHT", "EORDER", "AID"))
    annotations = [column for column in range(first) if column != ids]
    return matrix_of(table, ids, range(first, len(names)), annotations, rows.reading)

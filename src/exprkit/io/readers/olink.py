"""Olink's wide table: rows that describe the assays, a row per sample, and a footer that describes the assays again."""

import re

from exprkit.errors import InputError
from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.declared import state_scale
from exprkit.io.tables.frames import ListedRows
from exprkit.io.tables.matrix import matrix_of
from exprkit.io.tables.names import plain
from exprkit.io.tables.rows import Row, Rows

_ASSAY = re.compile(r"OID\d+")
_ABOUT_ASSAYS = re.compile(
    "panel|assay|uniprot(id)?|unit|(max|plate)?lod|missingdatafreq|normalization|[lu]loq|lowestquantifiablelevel|"
    "assaywarning"
)


def is_wide(rows: Rows, header: Row) -> bool:
    return plain(header.cells[0]) == "olinkid"


def read_wide(tool: Tool, rows: Rows, header: Row) -> Matrix:
    """Read a table with a column per assay.

    ``header`` is the row of Olink's ids. Columns without one, such as the plate, describe the samples.
    """
    reading = rows.reading
    labels = [row for row in rows if _ABOUT_ASSAYS.fullmatch(plain(row.cells[0]))]
    by_name = {plain(row.cells[0]): row for row in labels}
    if "assay" not in by_name:
        raise InputError(f"It looks like {tool.description}, but has no row 'Assay'.")
    width = max(header.extent, by_name["assay"].extent)
    assays = [column for column in range(width) if _ASSAY.fullmatch(header.cell(column))]
    names = [header.cell(column) or by_name["assay"].cell(column) for column in range(width)]
    label_lines = {row.line for row in labels}
    body = ListedRows([row for row in rows if row.line not in label_lines and row.cells[0]], reading)
    table = body.table(Row(header.line, names))
    table.separator, table.labels = rows.separator, labels
    others = [column for column in range(1, width) if column not in assays]
    # The other export has concentrations, with a row of their units.
    state_scale(tool, "intensities" if "unit" in by_name else "log2", reading)
    return matrix_of(table, 0, assays, others, reading).transposed()

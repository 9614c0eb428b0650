"""Metabolon's workbooks: the older with a stepped header, the newer with sheets of annotations beside the values."""

from exprkit.errors import InputError
from exprkit.io.declaration import Tool
from exprkit.io.reading import Columns, Matrix
from exprkit.io.tables.cells import annotation, looks_like_number
from exprkit.io.tables.declared import state_scale
from exprkit.io.tables.matrix import matrix_of
from exprkit.io.tables.names import named
from exprkit.io.tables.rows import Row, Rows
from exprkit.io.tables.stepped import described_columns, stepped_matrix, steps_above

#: The rows that may name the samples, in order of preference.
_SAMPLE_NAMES = ("SAMPLE NAME", "PARENT SAMPLE NAME", "CLIENT IDENTIFIER", "SAMPLE ID")
#: The scale of a sheet, by how its title starts.
_SCALES = {
    "origscale": "intensities",
    "peak area": "intensities",
    "scaledimp": "ratios",
    "batch-norm": "ratios",
    "log": "ln",
}


def _state_scale(tool: Tool, rows: Rows) -> None:
    title = rows.reading.facts.get("sheet", "").lower()
    state_scale(tool, next((scale for start, scale in _SCALES.items() if title.startswith(start)), None), rows.reading)


def is_stepped(rows: Rows, header: Row) -> bool:
    return 0 < steps_above(rows, header)[0] < header.extent - 1


def read_stepped(tool: Tool, rows: Rows, header: Row) -> Matrix:
    """Read a sheet with a stepped header.

    The header's row also holds the samples' groups, so its corner has two names, as in "Group   HMDB".
    """
    if not is_stepped(rows, header):
        raise InputError(f"It lacks the rows above the header in which {tool.description} names the samples.")
    step, labels = steps_above(rows, header)
    naming = labels[[*named([row.corner for row in labels], _SAMPLE_NAMES), 0][0]]
    samples = range(step + 1, header.extent)
    corner = header.cells[step].split(maxsplit=1)
    names = [
        *header.cells[:step],
        corner[-1] if corner else "",
        *(naming.cell(at) or header.cells[at] for at in samples),
    ]
    matrix = stepped_matrix(tool, rows, Row(header.line, names), samples, labels)
    matrix.sample_columns = [column for column in matrix.sample_columns if column[0] != naming.corner]
    groups = [header.cells[column] for column in described_columns(samples, labels)]
    if groups != matrix.samples:
        matrix.sample_columns.append(("Group", annotation(groups)))
    _state_scale(tool, rows)
    return matrix


def is_data_table(rows: Rows, header: Row) -> bool:
    """The chemicals are named by numbers."""
    return header.extent > 1 and all(map(looks_like_number, header.cells[1 : header.extent]))


def read_data_tables(tool: Tool, rows: Rows, header: Row) -> Matrix:
    table = rows.table(header.trimmed())
    matrix = matrix_of(table, 0, range(1, header.extent), [], rows.reading).transposed()
    matrix.sample_columns = _looked_up(rows.sibling("Sample Meta Data"), "PARENT_SAMPLE_NAME", matrix.samples)
    matrix.gene_columns = _looked_up(rows.sibling("Chemical Annotation"), "CHEM_ID", matrix.genes)
    _state_scale(tool, rows)
    return matrix


def _looked_up(sheet: Rows | None, key: str, names: list[str]) -> Columns:
    """The other columns of a sheet, for the rows that have these names in its key column."""
    if sheet is None or key not in sheet.head[0].cells:
        return []
    header, *body = sheet
    by_name = {row.cell(header.cells.index(key)): row for row in body}
    found = [by_name.get(name, Row(0, [])) for name in names]
    return [
        (name, annotation([row.cell(column) for row in found]))
        for column, name in enumerate(header.cells)
        if name and name != key
    ]

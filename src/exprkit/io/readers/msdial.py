"""MS-DIAL's alignment: a stepped header, and after the samples the mean and deviation of each class."""

from exprkit.errors import InputError
from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.declared import state_scale
from exprkit.io.tables.header import accept_header
from exprkit.io.tables.names import named
from exprkit.io.tables.plain import read_plain
from exprkit.io.tables.rows import Row, Rows
from exprkit.io.tables.stepped import stepped_matrix, steps_above

_SUMMARIES = ("Average", "Stdev")
_LAST_ANNOTATIONS = ("MS/MS spectrum", "EI spectrum")


def read_msdial(tool: Tool, rows: Rows, header: Row) -> Matrix:
    """Read the samples' columns, without the statistics that follow them."""
    step, labels = steps_above(rows, header)
    if not labels:
        # Users often cut off the rows above the header.
        header = accept_header(rows, header)
        step = max(named(header.cells, _LAST_ANNOTATIONS), default=0)
        if not step:
            return read_plain(tool, rows, header)
    header = header.trimmed()
    columns = range(step + 1, len(header.cells))
    samples = [column for column in columns if not any(row.cell(column) in _SUMMARIES for row in labels)]
    if not labels:
        samples = _before_summaries(header.cells, samples)
    if not samples:
        raise InputError(f"It looks like {tool.description}, but has no samples.")
    state_scale(tool, tool.scale, rows.reading)
    return stepped_matrix(tool, rows, header, samples, labels)


def _before_summaries(names: list[str], columns: list[int]) -> list[int]:
    """The columns before the list of classes that comes twice at the end."""
    tail = [names[column] for column in columns]
    counts = (count for count in range(len(tail) // 2, 0, -1) if tail[-count:] == tail[-2 * count : -count])
    return columns[: len(columns) - 2 * next(counts, 0)]

"""Tables with a stepped header: rows that describe the samples, whose names stand in the last column of annotations."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.declared import id_column, kept_columns
from exprkit.io.tables.matrix import matrix_of
from exprkit.io.tables.rows import Row, Rows


def steps_above(rows: Rows, header: Row) -> tuple[int, list[Row]]:
    """The column in which the rows above the header have their names, and those rows. 0 if there are none."""
    above = list(takewhile(lambda row: row.line < header.line, rows))
    starts = Counter(row.start for row in above if row.start and row.filled > 1)
    step = starts.most_common(1)[0][0] if starts else 0
    # A title may stand to the left of a step.
    return step, [Row(row.line, [""] * step + row.cells[step:]) for row in above if step and row.cell(step)]


def described_columns(columns: Sequence[int], labels: Sequence[Row]) -> list[int]:
    """The columns that the rows above describe, and so not those that users added."""
    return [column for column in columns if any(row.cell(column) for row in labels)] or list(columns)


def stepped_matrix(tool: Tool, rows: Rows, header: Row, columns: Sequence[int], labels: Sequence[Row]) -> Matrix:
    """The matrix of the samples among these columns. The others, and those before them, are annotations."""
    samples = described_columns(columns, labels)
    added = sorted(set(columns) - set(samples))
    table = rows.table(header, [*range(samples[0]), *added])
    table.labels = list(labels)
    ids = id_column(tool, table, rows.reading) or 0
    annotations = [column for column in kept_columns(tool, header.cells[: samples[0]]) if column != ids]
    return matrix_of(table, ids, samples, [*annotations, *added], rows.reading)

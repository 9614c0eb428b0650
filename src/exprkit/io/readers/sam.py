"""The layout of SAM's spreadsheet: two columns of gene labels, and the response in place of sample names."""

import re

import pandas as pd

from exprkit.errors import InputError
from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.cells import annotation, looks_like_number
from exprkit.io.tables.header import accept_header
from exprkit.io.tables.matrix import matrix_of
from exprkit.io.tables.rows import Row, Rows

_NUMBER = r"-?[0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]+)?"
_SURVIVAL = re.compile(r"\( *([0-9.]+) *, *([01]) *\)")
_RESPONSE = re.compile(rf"{_NUMBER}((block|time){_NUMBER}(start|end)?)?|{_SURVIVAL.pattern}", re.IGNORECASE)


def is_sam(rows: Rows, header: Row) -> bool:
    responses = header.cells[2 : header.extent]
    if len(responses) < 2 or any(header.cells[:2]) or not all(map(_RESPONSE.fullmatch, responses)):
        return False
    body = [row for row in rows.head if row.line > header.line]
    return any(row.cells[0] for row in body) and any(looks_like_number(cell) for row in body for cell in row.cells[2:])


def read_sam(tool: Tool, rows: Rows, header: Row) -> Matrix:
    """Read the values, with the response that stands over each sample."""
    reading = rows.reading
    responses = accept_header(rows, header).trimmed().cells[2:]
    if not responses:
        raise InputError(f"Line {header.line} has no responses after its first two cells.")
    samples = [str(number + 1) for number in range(len(responses))]
    table = rows.table(Row(header.line, ["", "name", *samples]), (0, 1))
    matrix = matrix_of(table, 0, range(2, 2 + len(samples)), [], reading)
    matrix.gene_columns = [("name", pd.Categorical([name or None for name in table.text(1)]))]
    matrix.sample_columns = [("response", annotation(responses, rows.separator, reading.facts.get("decimal")))]
    survival = [found.groups() for cell in responses if (found := _SURVIVAL.fullmatch(cell))]
    if len(survival) == len(responses):
        times, events = zip(*survival, strict=True)
        matrix.sample_columns += [("time", annotation(times)), ("event", annotation(events))]
    reading.notes.append("The first row is in the column 'response', and the samples are numbered from 1.")
    return matrix

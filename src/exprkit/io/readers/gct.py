"""The Broad Institute's GCT format, versions 1.2 and 1.3."""

import re
from itertools import islice

import pyarrow as pa

from exprkit.errors import InputError
from exprkit.io.readers.delimited import TextRows
from exprkit.io.reading import Columns, Matrix, Reading
from exprkit.io.tables.cells import annotation, unguarded
from exprkit.io.tables.matrix import matrix_of
from exprkit.io.tables.rows import Row

#: What the Connectivity Map's tools write for a missing annotation.
_NO_VALUE = re.compile(r"-666(\.0*)?")


def read_gct(data: pa.Buffer, reading: Reading) -> Matrix:
    """Read the matrix and its annotations, and check them against the declared size."""
    rows = TextRows(data, reading)
    remaining = iter(rows)
    top = list(islice(remaining, 3))
    if len(top) < 3:
        raise InputError("The GCT file ends before its header.")
    version = top[0].cells[0]
    sizes = " ".join(top[1].cells).split()
    header = top[2]
    expected = {"#1.2": 2, "#1.3": 4}.get(version)
    if expected is None:
        raise InputError(f"It is GCT version {version[1:20]}; exprkit reads 1.2 and 1.3.")
    if len(sizes) not in (2, expected) or not all(size.isdecimal() and len(size) < 19 for size in sizes):
        raise InputError(
            f"Line {top[1].line} must hold {expected} counts, rows and columns first; it has {top[1].text!r}."
        )
    genes, samples, *fields = map(int, sizes)
    gene_fields, sample_fields = fields or (int(version == "#1.2"), 0)
    first, width = 1 + gene_fields, header.extent
    if width != first + samples:
        raise InputError(
            f"Line {top[1].line} declares {samples:,} samples, but the header names {max(0, width - first):,}."
        )
    names, sample_columns = header.cells[:width], Columns()
    for header in islice(remaining, sample_fields):
        if len(header.cells) < width or header.extent > width:
            raise InputError(f"Line {header.line} has {len(header.cells)} cells, but the header has {width}.")
        sample_columns.append((unguarded(header.cells[0]), annotation(_gaps(header.cells[first:width]))))
    table = rows.table(Row(header.line, names), range(first))
    if len(table) != genes:
        raise InputError(
            f"Line {top[1].line} declares {genes:,} genes, but there are {len(table):,}. The file may be cut off; if "
            "rows were changed on purpose, correct the count."
        )
    matrix = matrix_of(table, 0, range(first, width), [], rows.reading)
    matrix.sample_columns = sample_columns
    matrix.gene_columns = [
        (table.names[column], annotation(_gaps(table.text(column)), None)) for column in range(1, first)
    ]
    return matrix


def _gaps(cells: list[str]) -> list[str]:
    return ["" if _NO_VALUE.fullmatch(cell) else cell for cell in cells]

"""The Broad Institute's GCT format, versions 1.2 and 1.3."""

from itertools import islice

from exprkit.errors import InputError
from exprkit.io.readers.delimited import TextRows
from exprkit.io.reading import Columns, Matrix
from exprkit.io.tables.cells import annotation, unguarded
from exprkit.io.tables.rows import Row
from exprkit.io.tables.table import matrix_of


def read_gct(rows: TextRows) -> Matrix:
    remaining = iter(rows)
    top = list(islice(remaining, 3))
    if len(top) < 3:
        raise InputError("The GCT file ends before its header.")
    version, sizes, header = top[0].cells[0], " ".join(top[1].cells).split(), top[2]
    expected = {"#1.2": 2, "#1.3": 4}.get(version)
    if expected is None:
        raise InputError(f"It is GCT version {version[1:20]}; exprkit reads 1.2 and 1.3.")
    if len(sizes) not in (2, expected) or not all(size.isdecimal() and len(size) < 19 for size in sizes):
        raise InputError(
            f"Line {top[1].line} must hold {expected} counts, rows and columns first; it has {top[1].text!r}."
        )
    genes, samples, gene_fields, sample_fields = [*map(int, sizes), int(version == "#1.2"), 0][:4]
    first, width = 1 + gene_fields, header.extent
    if width != first + samples:
        raise InputError(
            f"Line {top[1].line} declares {samples:,} samples, but the header names {max(0, width - first):,}."
        )
    names, sample_columns = header.cells[:width], Columns()
    for header in islice(remaining, sample_fields):
        if len(header.cells) < width or header.extent > width:
            raise InputError(f"Line {header.line} has {len(header.cells)} cells, but the header has {width}.")
        sample_columns.append((unguarded(header.cells[0]), annotation(_gaps(header.cells[first:width]), None)))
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
    """The Connectivity Map's tools write -666 for a missing annotation."""
    return ["" if cell == "-666" else cell for cell in cells]

"""Proteome Discoverer's exports, which name a sample by its file, channel, type and study factors."""

from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.header import accept_header
from exprkit.io.tables.rows import Row, Rows
from exprkit.io.tables.wide import read_wide


def read_discoverer(tool: Tool, rows: Rows, header: Row) -> Matrix:
    """Read the abundances. With isobaric labels, each file is a plex, and so a batch."""
    matrix = read_wide(tool, rows, accept_header(rows, header))
    columns = dict(matrix.sample_columns)
    if "channel" in columns and "file" in columns:
        matrix.sample_columns.append(("plex", columns["file"].copy()))
    return matrix

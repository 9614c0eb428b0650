"""Rows that are not parsed from text: those of a sheet, and the typed columns of parquet or an R data frame."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from exprkit.io.reading import Reading
from exprkit.io.tables.cells import TEXT
from exprkit.io.tables.rows import HEAD_ROWS, Row, Rows, Table


class ListedRows(Rows):
    """Rows that are in memory."""

    def __init__(self, rows: list[Row], reading: Reading) -> None:
        super().__init__(reading)
        self.rows = rows

    def __iter__(self) -> Iterator[Row]:
        return (Row(row.line, row.cells.copy()) for row in self.rows)


class FrameRows(Rows):
    """Named columns. Iterating gives the names and the first rows; `table` gives all."""

    has_names = True

    def __init__(self, names: list[str], reading: Reading) -> None:
        super().__init__(reading)
        self.names = names

    def columns(self, wanted: Collection[int], count: int | None = None) -> list[pa.Array]:
        """These columns, or at least their first ``count`` cells."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[Row]:
        yield Row(0, self.names.copy())
        columns = self.columns(range(len(self.names)), HEAD_ROWS)
        texts = [_typed(column[:HEAD_ROWS]).cast(TEXT).fill_null("").to_pylist() for column in columns]
        for line, cells in enumerate(zip(*texts, strict=True), 1):
            if any(cells):
                yield Row(line, list(cells))

    def table(
        self, header: Row, keep_text: Collection[int] = (0,), *, pad: bool = False, only: Collection[int] | None = None
    ) -> Table:
        wanted = range(len(header.cells)) if only is None else sorted({0, *only})
        found = dict(zip(wanted, (_typed(column[header.line :]) for column in self.columns(wanted)), strict=True))
        unread = pa.nulls(len(found[0]))
        columns = [found.get(position, unread) for position in range(len(header.cells))]
        return Table(header.cells, columns, lambda row: f"Row {header.line + row + 1}", is_guarded=False)


def _typed(column: pa.Array) -> pa.Array:
    """Numbers, or else stripped text that is empty at the gaps."""
    if pa.types.is_integer(column.type):
        return column
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        numbers = column.cast(pa.float64())
        is_nan = pc.is_nan(numbers)
        return pc.if_else(is_nan, None, numbers) if pc.any(is_nan).as_py() else numbers
    if pa.types.is_nested(column.type):
        return pa.array(["" if cell is None else str(cell) for cell in column.to_pylist()], TEXT)
    return pc.utf8_trim_whitespace(column.cast(TEXT).fill_null(""))

"""Rows of text cells, from any source, and the table that lies under a header."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exprkit.errors import InputError
from exprkit.io.reading import Reading
from exprkit.io.tables.cells import TEXT, unguarded

#: The layout of a file is judged by its first rows: at least this many cells,
HEAD_CELLS = 5000
#: and at least this many rows.
HEAD_ROWS = 12
#: What a spreadsheet user calls a last row or column that sums up the others.
SUMMARY = "(?i:(grand ?)?total|sum|mean|average)"


class Row(NamedTuple):
    """One row of a table, as text."""

    #: Counted from 1, as an editor or a spreadsheet shows it.
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1]), 0)

    @property
    def start(self) -> int:
        """The column of the first cell that is filled."""
        return next((column for column, cell in enumerate(self.cells) if cell), 0)

    @property
    def corner(self) -> str:
        """The first cell that is filled."""
        return self.cells[self.start]

    def cell(self, column: int) -> str:
        """The cell in a column, which is empty beyond the row's end."""
        return self.cells[column] if column < len(self.cells) else ""

    def trimmed(self) -> "Row":
        """The row without the empty cells at its end."""
        return Row(self.line, self.cells[: self.extent])

    @property
    def text(self) -> str:
        """The start of the row, for a message."""
        return " ".join(filter(None, self.cells))[:80]


@dataclass
class Table:
    """Named Arrow columns. Each is text, or numbers if the source could already tell."""

    names: list[str]
    columns: list[Any]
    #: Says where the row at a position stands in the file.
    locate: Callable[[int], str]
    separator: str | None = None
    #: Rows between the header and the body that describe the samples.
    labels: list[Row] = field(default_factory=list)
    #: Whether an apostrophe may stand before text that a spreadsheet would run.
    is_guarded: bool = True

    def __post_init__(self) -> None:
        if self.is_guarded:
            self.names = [unguarded(name) for name in self.names]

    def __len__(self) -> int:
        return len(self.columns[0])

    def text(self, column: int) -> list[str]:
        cells = self.columns[column].cast(TEXT).fill_null("")
        texts = cells.to_numpy(zero_copy_only=False).tolist()
        has_guards = self.is_guarded and pc.any(pc.starts_with(cells, "'")).as_py()
        return list(map(unguarded, texts)) if has_guards else texts

    def stacked(self, columns: Iterable[int]) -> pa.Array:
        """The cells of text columns, one column after another."""
        return pa.concat_arrays([pa.array([], TEXT), *(self.columns[column] for column in columns)])


class Rows:
    """The rows that are not blank, with each cell stripped of surrounding space."""

    #: None where cells are not text between separators.
    separator: str | None = None
    #: Whether the first row is known to be the names of the columns.
    has_names = False

    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    def __iter__(self) -> Iterator[Row]:
        raise NotImplementedError

    @cached_property
    def head(self) -> list[Row]:
        rows, cells = [], 0
        for row in self:
            rows.append(row)
            cells += row.filled
            if cells >= HEAD_CELLS and len(rows) >= HEAD_ROWS:
                break
        if not rows:
            raise InputError("The file is empty.")
        return rows

    def below(self, row: Row) -> Row:
        """The next of the first rows, or this one if there is none."""
        return next((each for each in self.head if each.line > row.line), row)

    def sibling(self, title: str) -> "Rows | None":
        """Another sheet of the same workbook, if there is one of this title."""
        return None

    def table(
        self, header: Row, keep_text: Collection[int] = (0,), *, pad: bool = False, only: Collection[int] | None = None
    ) -> Table:
        """The rows under the header.

        Columns outside ``keep_text`` may come as numbers, and those outside ``only`` may be left unread. ``pad``
        allows short rows.
        """
        width = len(header.cells)
        needed = 0 if pad or self.separator is None else header.extent
        lines: list[int] = []
        batches, batch = [], []
        for row in self._body(header):
            if len(row.cells) != width:
                if len(row.cells) < needed or row.extent > width:
                    raise InputError(_uneven(row, header))
                row.cells[:] = row.cells[:width] + [""] * (width - len(row.cells))
            lines.append(row.line)
            batch += row.cells
            if len(batch) > 2**18:
                batches.append(pa.array(batch, TEXT))
                batch = []
        cells = pa.concat_arrays([*batches, pa.array(batch, TEXT)])
        cells = cells.take(np.arange(len(cells)).reshape(-1, width).ravel(order="F"))
        columns = [cells.slice(column * len(lines), len(lines)) for column in range(width)]
        return Table(header.cells, columns, lambda row: f"Line {lines[row]}", self.separator)

    def labelled_table(
        self, header: Row, keep_text: Collection[int], is_label: Callable[[Row], bool], *, pad: bool = False
    ) -> Table:
        """`table`, with the first rows set apart as long as ``is_label`` accepts them."""
        below = (row for row in self.head if row.line > header.line and not _is_rule(row))
        labels = list(takewhile(is_label, below))
        for row in labels:
            if row.extent > len(header.cells) or (self.separator is not None and len(row.cells) < header.extent):
                raise InputError(_uneven(row, header))
        table = self.table(Row(labels[-1].line, header.cells) if labels else header, keep_text, pad=pad)
        table.labels = labels
        return table

    def _body(self, header: Row) -> Iterator[Row]:
        """Rows without comments, rules, and a footer: totals, or a sentence set off by a blank row."""
        previous, comments = header.line, []
        footer: list[Row] = []
        for row in self:
            if row.line <= header.line:
                continue
            first = row.cells[0]
            is_lone = row.filled == 1 and header.filled > 1
            is_set_off = row.line > previous + 1 and " " in row.text
            if first.startswith("# ") or (is_lone and first.startswith("#")) or _is_rule(row):
                comments.append(row)
            elif re.fullmatch(SUMMARY, first) or (is_lone and (footer or is_set_off)):
                footer.append(row)
            else:
                yield from footer
                footer = []
                yield row
            previous = row.line
        note_skipped(self.reading, comments, "without data")
        note_skipped(self.reading, footer, "below the table")


def _is_rule(row: Row) -> bool:
    return not row.cells[0].strip("-") and not "".join(row.cells).strip("-")


def note_skipped(reading: Reading, rows: list[Row], where: str) -> None:
    if rows:
        count = "1 row" if len(rows) == 1 else f"{len(rows):,} rows"
        reading.notes.append(f"Skipped {count} {where}, from line {rows[0].line}: {rows[0].text!r}.")


def _uneven(row: Row, header: Row) -> str:
    cause = (
        "The file may be cut off; otherwise write NA in each cell that has no value."
        if len(row.cells) < len(header.cells)
        else "A name or a number may hold the separator without quotes around it, or a column may lack its name."
    )
    return (
        f"Line {row.line} ({row.text[:30]!r}) has {len(row.cells)} cells, but the header has "
        f"{len(header.cells)}. {cause}"
    )

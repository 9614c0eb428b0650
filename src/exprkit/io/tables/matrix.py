"""From a table whose columns have their roles to the matrix."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from exprkit.core.arrays import Floats, Ints
from exprkit.core.parallel import thread_map
from exprkit.errors import InputError, Option, quote_some
from exprkit.io.reading import Columns, Matrix, Reading
from exprkit.io.registry import PLAIN
from exprkit.io.tables.cells import (
    MISSING_NUMBERS,
    NUMBER_LIKE,
    TEXT,
    annotation,
    find_decimal,
    is_among,
    looks_like_number,
    matches,
    parse_numbers,
)
from exprkit.io.tables.rows import Row, Table

#: A column with a number, and no more different words than this, is a sample with faults.
_STRAY_WORDS = 3
_CELLS_PER_THREAD = 2**19


def matrix_of(table: Table, ids: int, samples: Sequence[int], annotations: Iterable[int], reading: Reading) -> Matrix:
    """The matrix of a table with a row per gene."""
    values = column_values(table, samples, reading)
    names = [table.names[column] for column in samples]
    columns = [(table.names[column], typed(table.text(column), table, reading)) for column in annotations]
    return Matrix(values, names, table.text(ids), label_columns(table.labels, samples, table, reading), columns)


def typed(cells: Sequence[str], table: Table, reading: Reading) -> Any:
    """Cells of the table as an annotation column."""
    return annotation(cells, table.separator, reading.option("decimal"))


def label_columns(rows: Iterable[Row], samples: Sequence[int], table: Table, reading: Reading) -> Columns:
    """Rows that describe the samples, under the names that they start with."""
    return [(row.corner, typed([row.cell(column) for column in samples], table, reading)) for row in rows]


def check_not_empty(table: Table) -> None:
    if not len(table):
        raise InputError("The table has a header but no rows.")


def position(names: Sequence[str], name: str) -> int:
    """Where the column stands that the user names."""
    if name not in names:
        raise InputError(f"There is no column {name!r}. The columns are {quote_some(names, 20)}.")
    return names.index(name)


def _gap_words(reading: Reading) -> list[str]:
    return [*MISSING_NUMBERS, *(reading.tool or PLAIN).gaps, *(reading.option("missing") or ())]


def column_kinds(table: Table, reading: Reading) -> tuple[set[int], set[int]]:
    """The columns that hold text rather than numbers, and those that hold nothing.

    A word counts once, so that a sample in which most cells say "n.d." does not pass for an annotation.
    """
    check_not_empty(table)
    empty = {at for at, column in enumerate(table.columns) if column.null_count == len(column)}
    textual = set()
    text = [at for at, column in enumerate(table.columns) if column.type == TEXT]
    cells = table.stacked(text)
    gaps = is_among(cells, _gap_words(reading)).reshape(-1, len(table))
    numeric = matches(cells, NUMBER_LIKE).reshape(gaps.shape) & ~gaps
    for column, is_number, is_word in zip(text, numeric, ~(numeric | gaps), strict=True):
        numbers = int(is_number.sum())
        if not is_word.any():
            empty |= set() if numbers else {column}
        elif not numbers or len(pc.unique(table.columns[column].filter(is_word))) > max(numbers, _STRAY_WORDS):
            textual.add(column)
    return textual, empty


def column_values(table: Table, columns: Sequence[int], reading: Reading) -> Floats:
    """Columns x rows as numbers."""
    check_not_empty(table)
    reading.used.add("decimal")
    values = np.empty((len(columns), len(table)))
    is_text = np.array([table.columns[column].type == TEXT for column in columns], dtype=bool)
    if is_text.any():
        values[is_text] = _parse(table, np.asarray(columns)[is_text].tolist(), reading).reshape(-1, len(table))

    def copy(positions: Ints) -> None:
        for at in positions:
            values[at] = table.columns[columns[at]].to_numpy(zero_copy_only=False)

    thread_map(copy, np.array_split(np.flatnonzero(~is_text), 1 + values.size // _CELLS_PER_THREAD))
    # A code such as -999 is a gap however it is written or stored.
    codes = [word for word in reading.option("missing") or () if re.fullmatch(r"(?i)-?([0-9]{1,15}|inf)", word)]
    if codes:
        values[np.isin(values, list(map(float, codes)))] = np.nan
    return values


def _parse(table: Table, columns: list[int], reading: Reading) -> Floats:
    """The numbers in these columns. An error names the first cell that is none."""

    def place(at: int) -> str:
        column, row = divmod(at, len(table))
        return f"{table.locate(row)}, column {table.names[columns[column]]!r},"

    cells = table.stacked(columns)
    gaps = is_among(cells, _gap_words(reading))
    first_row = cells[:: len(table)].to_pylist()
    starts_with_words = not gaps[:: len(table)].any() and not any(map(looks_like_number, first_row))
    if starts_with_words and len(table) > 1 and len(columns) > 1:
        raise InputError(
            f"{table.locate(0)} holds text such as {first_row[0][:80]!r} where the numbers should start, like a second "
            f"header. If it holds the classes, add {Option('format', 'metaboanalyst')}. Otherwise remove one of the "
            f"two rows, or name the lower with {Option('header_row')}."
        )
    decimal = reading.option("decimal") or find_decimal(cells, table.separator, place)
    if decimal:
        reading.facts["decimal"] = decimal
    if unusual := sorted(set(pc.unique(cells.filter(gaps)).to_pylist()) - {"", "NA", "NaN", "nan"}):
        reading.notes.append(f"Cells that hold {quote_some(unusual)} were taken as gaps.")
    return parse_numbers(cells, gaps, decimal or ".", place, reading.option("missing") or ())

"""Delimited text as rows. Arrow reads a large, regular body; Python's csv module reads the rest and finds faults."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from exprkit.errors import InputError
from exprkit.io.limits import MAX_CELL_LENGTH, MAX_COLUMNS
from exprkit.io.reading import Matrix, Reading
from exprkit.io.source import lines
from exprkit.io.tables import rows as _rows
from exprkit.io.tables.cells import MISSING_NUMBERS, NUMBER_LIKE, TEXT, find_decimal, is_among, matches
from exprkit.io.tables.dispatch import read_rows
from exprkit.io.tables.rows import SUMMARY, Row, Rows, Table

#: In order of preference: a decimal comma can make any other separator's rows look comma-separated.
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_GAP_SPELLINGS = ["NaN", *(spell(word) for word in MISSING_NUMBERS for spell in (str.lower, str.upper, str.title))]
#: The size of the blocks that Arrow parses, in bytes.
_BYTES_PER_COLUMN = 2**13
_SMALLEST_BLOCK = 2**20
_LARGEST_BLOCK = 2**30


def _split(text: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows of delimited text, with their line numbers."""
    if separator == " ":
        text = (line.strip() + "\n" for line in text)
    # The module's limit is shared by the whole process, and below the length of MaxQuant's lists of evidence.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise InputError(f"Line {start} has more than {MAX_COLUMNS:,} cells, which is the limit.")
            if reader.line_num > start and any(_swallowed_a_row(cell, separator, len(cells)) for cell in cells):
                raise InputError(f"Line {start} opens a quote that runs on into the next rows. Close or remove it.")
            cells = list(map(str.strip, cells))
            if any(cells):
                yield Row(reader.line_num, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {start} cannot be split into cells ({error}). Is a quote left open?") from error


def _swallowed_a_row(cell: str, separator: str, width: int) -> bool:
    return ("\n" in cell or "\r" in cell) and cell.count(separator) >= width - 1


def _find_separator(data: pa.Buffer) -> str:
    """The separator that gives the most rows one and the same number of cells."""
    sample, size = [], 0
    for line in lines(data):
        if line.strip() and not line.startswith("#"):
            sample.append(line)
            size += len(line)
        if len(sample) == 200 or (size > 20_000 and len(sample) > 20):
            break
    if sum("\t" in line.strip() for line in sample) > len(sample) / 2:
        return "\t"

    def regular_rows(separator: str) -> int:
        widths: Counter[int] = Counter()
        try:
            widths.update(len(row.cells) for row in _split(sample, separator) if len(row.cells) > 1)
        except InputError:
            # Reading proper reports the fault, if this is the right separator.
            widths = Counter(line.count(separator) for line in sample if separator in line)
        return max(widths.values(), default=0)

    present = [separator for separator in SEPARATORS if any(separator in line for line in sample)]
    return max(present, key=regular_rows, default="\t")


class TextRows(Rows):
    """The rows of a text file, at the separator that was given or found."""

    separator: str

    def __init__(self, data: pa.Buffer, reading: Reading, separator: str | None = None) -> None:
        super().__init__(reading)
        self.data = data
        self.separator = reading.option("separator") or separator or _find_separator(data)
        reading.facts["separator"] = self.separator

    def __iter__(self) -> Iterator[Row]:
        return _split(lines(self.data), self.separator)

    def table(
        self, header: Row, keep_text: Collection[int] = (0,), *, pad: bool = False, only: Collection[int] | None = None
    ) -> Table:
        count = max(2, _rows.HEAD_CELLS // len(header.cells))
        first = list(islice((row for row in self if row.line > header.line), count + 1))
        if len(first) > count and all(len(row.cells) == len(header.cells) for row in first):
            wanted = range(len(header.cells)) if only is None else sorted({0, *only})
            unread = set(range(len(header.cells))).difference(wanted)
            types, decimal = self._column_types(first, {*keep_text, *unread})
            all_text = [TEXT] * len(types)
            for attempt in [types] if types == all_text else [types, all_text]:
                if columns := self._regular_columns(header, attempt, decimal or ".", wanted):
                    if decimal and attempt != all_text:
                        self.reading.facts["decimal"] = decimal
                    return Table(header.cells, columns, lambda row: self._locate(header, row), self.separator)
        return super().table(header, keep_text, pad=pad)

    def _locate(self, header: Row, position: int) -> str:
        return f"Line {next(islice((row for row in self if row.line > header.line), position, None)).line}"

    def _column_types(self, rows: list[Row], keep_text: Collection[int]) -> tuple[list[pa.DataType], str | None]:
        """The types and the decimal mark that the first rows suggest."""
        width = len(rows[0].cells)
        cells = pa.array([cell for row in rows for cell in row.cells], TEXT)
        fitting = matches(cells, NUMBER_LIKE) | is_among(cells, MISSING_NUMBERS)
        numeric = np.asarray(fitting.reshape(-1, width).all(axis=0))
        numeric[list(keep_text)] = False
        try:
            numbers = cells.filter(np.tile(numeric, len(rows)))
            decimal = self.reading.option("decimal") or find_decimal(numbers, self.separator, str)
        except InputError:
            return [TEXT] * width, None  # The whole file may settle it.
        if self.reading.option("missing") or decimal == self.separator:
            return [TEXT] * width, None
        # Whole numbers say nothing about the mark, so a later 1.234 must fail here and get a closer look.
        number = pa.float64() if decimal else pa.int64()
        return [number if is_number else TEXT for is_number in numeric], decimal

    def _regular_columns(
        self, header: Row, types: list[pa.DataType], decimal: str, wanted: Collection[int]
    ) -> list[Any] | None:
        """The body through Arrow, or None if it has a cell of another type, or a row that needs a closer look."""
        names = [str(column) for column in range(len(types))]
        # Arrow's cost per block grows with the columns, so wide tables get larger blocks, but one for each core.
        block_size = min(_BYTES_PER_COLUMN * len(types), self.data.size // pa.cpu_count() + 1)
        block_size = max(_SMALLEST_BLOCK, min(block_size, _LARGEST_BLOCK))
        # Runs of spaces count as one separator, so between spaces there are no empty cells.
        gaps = [gap for gap in _GAP_SPELLINGS if gap or self.separator != " "]
        suspect = "[\r\n]" if "" in gaps else "[\r\n]|^$"
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(self.data),
                arrow_csv.ReadOptions(column_names=names, skip_rows=header.line, block_size=block_size),
                arrow_csv.ParseOptions(delimiter=self.separator),
                arrow_csv.ConvertOptions(
                    column_types=dict(zip(names, types, strict=True)),
                    null_values=gaps,
                    decimal_point=decimal,
                    include_columns=[names[at] for at in wanted],
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [pa.nulls(len(table))] * len(types)
        for position, column in zip(wanted, table.columns, strict=True):
            columns[position] = column
            if types[position] == TEXT:
                cells = columns[position].combine_chunks()
                columns[position] = pc.utf8_trim_whitespace(cells)
                if matches(cells, suspect).any() or pc.any(pc.starts_with(columns[position], '"')).as_py():
                    return None
        # Blank rows, comments, rules and footers show in the first column.
        last = columns[0][-1].as_py()
        rest = (column[-1].as_py() for column in columns[1:])
        footer = re.fullmatch(SUMMARY, last) or (" " in last and all(cell in (None, "") for cell in rest))
        return None if footer or matches(columns[0], "^(-*$|#)").any() else columns


def read_delimited(data: pa.Buffer, reading: Reading) -> Matrix:
    return read_rows(TextRows(data, reading))

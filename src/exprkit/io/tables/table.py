"""A table of genes x samples: which column holds the ids, which are samples, and which describe the genes."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pyarrow.compute as pc

from exprkit.core.arrays import Floats, Ints
from exprkit.core.parallel import thread_map
from exprkit.errors import InputError, quote_some
from exprkit.io.reading import Columns, Matrix, Reading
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
from exprkit.io.tables.header import LABEL_NAMES, annotation_names, names_ids, plain
from exprkit.io.tables.rows import Row, Rows, Table

#: A column with a number, and no more different words than this, is a sample with faults.
_STRAY_WORDS = 3
#: The rows in which HTSeq and STAR count the reads that belong to no gene.
_READ_TALLIES = {
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
}


def read_table(rows: Rows, header: Row) -> Matrix:
    """A table whose layout no format prescribes."""
    reading = rows.reading
    starts = (next(at for at, cell in enumerate(row.cells) if cell) for row in rows.head if row.line >= header.line)
    first = min(starts, default=0)
    described = _described(header.cells, reading)
    chosen = [] if reading.options.id_column is None else [_position(header.cells, reading.options.id_column)]
    keep_text = {0, first, *described, *chosen} & set(range(len(header.cells)))
    table = rows.labelled_table(header, keep_text, lambda name: plain(name) in LABEL_NAMES)
    if table.labels:
        reading.notes.append(f"The rows {quote_some(row.corner for row in table.labels)} were taken as annotations.")
    matrix = table_matrix(table, reading)
    corner = header.cells[min(first, len(header.cells) - 1)]
    if reading.options.header_row is None and corner and not names_ids(corner) and _are_values(matrix.samples):
        raise InputError(
            f"Line {header.line} ({header.text[:30]!r}) looks like data, so the header seems to be missing. Add a "
            f"row of sample names, or pass header_row={header.line} if these numbers are the names."
        )
    return _without_tallies(matrix, reading)


def _without_tallies(matrix: Matrix, reading: Reading) -> Matrix:
    if _READ_TALLIES.isdisjoint(matrix.genes):
        return matrix
    is_gene = np.array([name not in _READ_TALLIES for name in matrix.genes])
    tallies = {matrix.genes[row]: matrix.values[:, row].copy() for row in np.flatnonzero(~is_gene)}
    reading.notes.append(f"The rows {quote_some(tallies)} count no gene, and became sample columns.")
    return Matrix(
        matrix.values.compress(is_gene, axis=1),
        matrix.samples,
        list(compress(matrix.genes, is_gene)),
        [*matrix.sample_columns, *tallies.items()],
        [(name, cells[is_gene]) for name, cells in matrix.gene_columns],
    )


def _are_values(names: list[str]) -> bool:
    return all(looks_like_number(name) or name.lower() in MISSING_NUMBERS for name in names)


def table_matrix(table: Table, reading: Reading) -> Matrix:
    """Give each column its role, by its name and its cells."""
    _check_not_empty(table)
    numbers, words = _count_kinds(table, reading)
    present = [column for column, name in enumerate(table.names) if name or numbers[column] or words[column]]
    if len(present) < 2:
        raise InputError(
            "It has only one column. A table needs gene ids and a column per sample, with tabs, commas or semicolons "
            "between them."
        )
    described = _described(table.names, reading)
    textual = {column for column in present if words[column] > (numbers[column] and max(numbers[column], _STRAY_WORDS))}
    ids, counter = _id_column(table, present, textual, reading)
    others = [column for column in present if column not in (ids, counter)]
    annotations = [column for column in others if column in described or column in textual]
    samples = [column for column in others if column not in described and column not in textual]
    if not samples:
        raise InputError("No column beside the ids holds numbers. Is this a sample sheet, or is the separator wrong?")
    if unnamed := [column for column in samples if not table.names[column]]:
        raise InputError(f"Column {unnamed[0] + 1} holds numbers but has no name in the header. Name it or remove it.")
    if annotations:
        names = quote_some(table.names[column] for column in annotations)
        reading.notes.append(f"These columns were taken as annotations, not as measurements: {names}.")
    return matrix_of(table, ids, samples, annotations, reading)


def matrix_of(table: Table, ids: int, samples: Sequence[int], annotations: Sequence[int], reading: Reading) -> Matrix:
    """The matrix, once each column's role is known."""
    _check_not_empty(table)
    values = _values(table, samples, reading)
    columns: Columns = [
        (table.names[column], annotation(table.text(column), table.separator, reading.options.decimal))
        for column in annotations
    ]
    labels: Columns = [
        (row.corner, annotation([row.cells[column] for column in samples], table.separator, reading.options.decimal))
        for row in table.labels
    ]
    return Matrix(values, [table.names[column] for column in samples], table.text(ids), labels, columns)


def _check_not_empty(table: Table) -> None:
    if not len(table):
        raise InputError("The table has a header but no rows.")


def _position(names: list[str], name: str) -> int:
    if name not in names:
        raise InputError(f"There is no column {name!r}. The columns are {quote_some(names, 20)}.")
    return names.index(name)


def _described(names: list[str], reading: Reading) -> set[int]:
    """The columns that are annotations whatever they hold."""
    named = reading.options.annotations
    return annotation_names(names) if named is None else {_position(names, name) for name in named}


def _gap_words(reading: Reading) -> list[str]:
    return [*MISSING_NUMBERS, *(reading.options.missing or ())]


def _count_kinds(table: Table, reading: Reading) -> tuple[list[int], list[int]]:
    """For each column, its cells that look like numbers and its different words.

    A word counts once, so that a sample in which most cells say "n.d." does not pass for an annotation.
    """
    numbers = [len(column) - column.null_count for column in table.columns]
    words = [0] * len(numbers)
    text = [position for position, column in enumerate(table.columns) if column.type == TEXT]
    cells = table.stacked(text)
    gaps = is_among(cells, _gap_words(reading)).reshape(-1, len(table))
    numeric = matches(cells, NUMBER_LIKE).reshape(gaps.shape) & ~gaps
    for column, is_number, is_word in zip(text, numeric, ~(numeric | gaps), strict=True):
        numbers[column] = int(is_number.sum())
        if is_word.any():
            words[column] = len(pc.unique(table.columns[column].filter(is_word))) if numbers[column] else 1
    return numbers, words


def _id_column(table: Table, present: list[int], textual: set[int], reading: Reading) -> tuple[int, int | None]:
    """The column of the ids, and the column that only counts the rows, if there is one."""
    first, second = present[:2]
    name, counter = table.names[first], None
    ids = [] if first in textual else table.text(first)
    if ids and plain(name) in ("", "x", "unnamed0", "index", "no", "row"):
        counts = ids[0] in ("0", "1") and ids == [str(int(ids[0]) + row) for row in range(len(ids))]
        counter = first if counts else None
    if reading.options.id_column is not None:
        return _position(table.names, reading.options.id_column), counter
    if counter is not None and (second in textual or names_ids(table.names[second])):
        reading.notes.append(f"The first column only counts the rows, so the ids are those in {table.names[second]!r}.")
        return second, counter
    if ids and name and counter is None and not names_ids(name) and _are_values(ids):
        if len(named := [column for column in textual if names_ids(table.names[column])]) == 1:
            reading.notes.append(f"The gene ids are those in the column {table.names[named[0]]!r}.")
            return named[0], None
        raise InputError(
            f"The first column, {name!r}, holds numbers, so it may be a sample rather than the gene ids. Name the "
            f"column of ids with id_column={name!r} or another, or add one."
        )
    return first, None


def _values(table: Table, samples: Sequence[int], reading: Reading) -> Floats:
    """Samples x genes."""
    values = np.empty((len(samples), len(table)))
    is_text = np.array([table.columns[column].type == TEXT for column in samples], dtype=bool)
    if is_text.any():
        values[is_text] = _parse(table, np.asarray(samples)[is_text].tolist(), reading).reshape(-1, len(table))

    def copy(positions: Ints) -> None:
        for position in positions:
            values[position] = table.columns[samples[position]].to_numpy(zero_copy_only=False)

    thread_map(copy, np.array_split(np.flatnonzero(~is_text), 1 + values.size // 2**19))
    return values


def _parse(table: Table, columns: list[int], reading: Reading) -> Floats:
    def place(position: int) -> str:
        column, row = divmod(position, len(table))
        return f"{table.locate(row)}, column {table.names[columns[column]]!r},"

    cells = table.stacked(columns)
    gaps = is_among(cells, _gap_words(reading))
    first_row = cells[:: len(table)].to_pylist()
    if len(table) > 1 < len(columns) and not gaps[:: len(table)].any() and not any(map(looks_like_number, first_row)):
        raise InputError(
            f"{table.locate(0)} holds text such as {first_row[0][:80]!r} where the numbers should start, like a second "
            "header. Remove one of the two rows, or pass header_row= for the lower. Groups belong in a sample sheet."
        )
    decimal = reading.options.decimal or find_decimal(cells, table.separator, place)
    if decimal:
        reading.facts["decimal"] = decimal
    if unusual := sorted(set(pc.unique(cells.filter(gaps)).to_pylist()) - {"", "NA", "NaN", "nan"}):
        reading.notes.append(f"Cells that hold {quote_some(unusual)} were taken as gaps.")
    values = parse_numbers(cells, gaps, decimal or ".", place)
    # A whole-number code such as -999 is a gap also where it is written -999.0.
    values[
        np.isin(values, [int(word) for word in reading.options.missing or () if re.fullmatch(r"-?[0-9]{1,15}", word)])
    ] = np.nan
    return values

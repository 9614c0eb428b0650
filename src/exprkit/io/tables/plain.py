"""A table whose samples no declaration names: its shape and the sample sheet tell which columns they are."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from exprkit.core.arrays import Bools
from exprkit.errors import InputError, Option, quote_some
from exprkit.io.declaration import Tool
from exprkit.io.reading import ORIGINAL, Matrix, Reading
from exprkit.io.registry import PLAIN
from exprkit.io.tables.cells import MISSING_NUMBERS, annotation, looks_like_number
from exprkit.io.tables.declared import id_candidates, id_column, state_scale
from exprkit.io.tables.long import long_matrix
from exprkit.io.tables.matrix import column_kinds, matrix_of, position
from exprkit.io.tables.names import LABEL_NAMES, annotation_names, named, names_genes, names_ids, names_samples, plain
from exprkit.io.tables.orientation import has_samples_in_rows, sample_annotations
from exprkit.io.tables.quantities import one_quantity
from exprkit.io.tables.rows import Row, Rows, Table
from exprkit.io.tables.strays import without_strays

#: The rows in which HTSeq and STAR count the reads that belong to no gene.
_READ_TALLIES = {
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
}
#: What R, pandas and spreadsheets call a column that only counts the rows.
_COUNTER_NAMES = ("", "x", "unnamed0", "index", "no", "row")
#: The median step between the row numbers of a filtered table is under this.
_SMALL_STEP = 3


@dataclass(frozen=True)
class _Roles:
    """The columns of a table, as far as their names and the kind of their cells tell."""

    ids: int
    textual: set[int]
    #: Annotations, whatever they hold.
    described: set[int]
    #: All that have a name or a cell, but for the ids and a counter of rows.
    others: list[int]


def read_plain(
    tool: Tool, rows: Rows, header: Row, *, class_row: Row | None = None, class_column: int | None = None
) -> Matrix:
    """Read a table that is one quantity by samples, or that its shape shows how to make one of.

    A layout may prescribe the row or the column that holds the classes.
    """
    reading = rows.reading
    starts = (row.start for row in rows.head if row.line >= header.line)
    first = min(starts, default=0)
    described = _described(tool, header.cells, reading).union([] if class_column is None else [class_column])
    keep_text = {0, first, *described, *id_candidates(tool, header.cells, reading)} & set(range(len(header.cells)))

    def is_label(row: Row) -> bool:
        return row == class_row or plain(row.corner) in LABEL_NAMES

    table = rows.labelled_table(header, keep_text, is_label, pad=tool.ragged)
    if table.labels:
        reading.notes.append(f"The rows {quote_some(row.corner for row in table.labels)} were taken as annotations.")
    roles = _roles(tool, table, described, reading)
    may_be_long = tool is PLAIN and "sample_pattern" not in reading.given
    if may_be_long and (matrix := long_matrix(table, roles.ids, roles.textual, described, reading)):
        return matrix

    matrix = _all_numbers(table, roles, reading)
    corner = header.cell(first)
    is_stated = rows.has_names or "header_row" in reading.given
    if not is_stated and corner and not (names_ids(corner) or names_samples(corner)) and _are_values(matrix.samples):
        raise InputError(
            f"Line {header.line} ({header.text[:30]!r}) looks like data, so the header seems to be missing. Add a "
            f"row of sample names, or add {Option('header_row', header.line)} if these numbers are the names."
        )
    known = [table.names[column] for column in roles.others if column in described - roles.textual]
    matrix = _only_samples(tool, matrix, table.names[roles.ids], known, reading)
    if matrix.gene_columns and not tool.signature:
        names = quote_some(name for name, _ in matrix.gene_columns)
        reading.notes.append(f"These columns were taken as annotations, not as measurements: {names}.")
    state_scale(tool, tool.scale, reading)
    return _without_tallies(matrix, reading)


def _described(tool: Tool, names: list[str], reading: Reading) -> set[int]:
    """The columns that are annotations whatever they hold. One that the sample sheet lists is not."""
    if (stated := reading.option("annotations")) is not None:
        return {position(names, name) for name in stated}
    described = annotation_names(names).union(named(names, tool.annotations))
    return described.difference(np.flatnonzero(reading.listed(names))) if described - {0} else described


def _roles(tool: Tool, table: Table, described: set[int], reading: Reading) -> _Roles:
    textual, empty = column_kinds(table, reading)
    present = [column for column, name in enumerate(table.names) if name or column not in empty]
    if len(present) < 2:
        raise InputError(
            "It has only one column. A table needs gene ids and a column per sample, with tabs, commas or semicolons "
            "between them."
        )
    counter = present[0] if _counts_rows(table, present[0], textual) else None
    ids = id_column(tool, table, reading)
    if ids is None:
        ids = _likely_ids(table, present, counter is not None, textual, reading)
    return _Roles(ids, textual, described, [column for column in present if column not in (ids, counter)])


def _counts_rows(table: Table, column: int, textual: Collection[int]) -> bool:
    """Whether a column holds row numbers. R keeps those of the rows that were there before it filtered them."""
    if column in textual or plain(table.names[column]) not in _COUNTER_NAMES:
        return False
    cells = table.text(column)
    if not all(re.fullmatch("0|[1-9][0-9]{0,8}", cell) for cell in cells):
        return False
    steps = np.diff(list(map(int, cells)))
    if cells[0] in ("0", "1") and (steps == 1).all():
        return True
    # The row numbers of a filtered table still rise, mostly by small steps.
    ids_follow = any(names_ids(name) for name in table.names[column + 1 : column + 2])
    return bool(ids_follow and (steps > 0).all() and np.median([1, *steps]) < _SMALL_STEP)


def _likely_ids(table: Table, present: list[int], counts_rows: bool, textual: set[int], reading: Reading) -> int:
    """The column that most likely holds the gene ids."""
    first, second = present[:2]
    name = table.names[first]
    if counts_rows and (second in textual or names_ids(table.names[second])):
        reading.notes.append(f"The first column only counts the rows, so the ids are those in {table.names[second]!r}.")
        return second
    says_ids = not name or counts_rows or names_ids(name) or names_samples(name)
    if says_ids or first in textual or not _are_values(table.text(first)):
        return first
    candidates = [column for column in textual if names_ids(table.names[column])]
    candidates = [column for column in candidates if names_genes(table.names[column])] or candidates
    if len(candidates) != 1:
        raise InputError(
            f"The first column, {name!r}, holds numbers, so it may be a sample rather than the gene ids. Name the "
            f"column of ids with {Option('id_column', name)} or another, or add one."
        )
    reading.notes.append(f"The gene ids are those in the column {table.names[candidates[0]]!r}.")
    return candidates[0]


def _are_values(names: list[str]) -> bool:
    return all(looks_like_number(name) or name.lower() in MISSING_NUMBERS for name in names)


def _all_numbers(table: Table, roles: _Roles, reading: Reading) -> Matrix:
    """The matrix of all columns that may be samples, or of those that the user's pattern names."""
    samples = [column for column in roles.others if column not in roles.textual and column not in roles.described]
    if not samples:
        raise InputError("No column beside the ids holds numbers. Is this a sample sheet, or is the separator wrong?")
    names = None
    if (pattern := reading.option("sample_pattern")) is not None and pattern != "*":
        names = _matching(table, [column for column in roles.others if column not in roles.textual], pattern)
        samples = list(names)
    if unnamed := [column for column in samples if not table.names[column]]:
        raise InputError(f"Column {unnamed[0] + 1} holds numbers but has no name in the header. Name it or remove it.")
    matrix = matrix_of(table, roles.ids, samples, sorted(set(roles.others) - set(samples)), reading)
    if names and list(names.values()) != matrix.samples:
        matrix.sample_columns.insert(0, (ORIGINAL, annotation(matrix.samples)))
        matrix.samples = list(names.values())
    return matrix


def _matching(table: Table, columns: list[int], pattern: str) -> dict[int, str]:
    """The columns that a pattern names, and their samples: what its star stands for, if words set that apart."""
    alternatives = ("(.*)".join(map(re.escape, each.split("*"))) for each in pattern.split("|"))
    expression = re.compile("|".join(alternatives))
    found = {column: match for column in columns if (match := expression.fullmatch(table.names[column]))}
    if not found:
        raise InputError(
            f"No column of numbers matches {Option('sample_pattern', pattern)}, in which * stands for any text. They "
            f"are {quote_some((table.names[column] for column in columns), 20)}."
        )
    is_set_apart = expression.groups == 1 and "|" not in pattern and not re.search(r"[^\W_]\*|\*[^\W_]", pattern)
    samples = {column: match[1 if is_set_apart else 0] for column, match in found.items()}
    # A number alone, as in "WT_*", is a poor name.
    are_numbers = all(name.isdecimal() or not name for name in samples.values())
    return {column: table.names[column] for column in found} if are_numbers else samples


def _only_samples(tool: Tool, matrix: Matrix, corner: str, known: list[str], reading: Reading) -> Matrix:
    """The columns of numbers that are samples. ``known`` are those that their names have taken out."""
    if "sample_pattern" in reading.given:
        return matrix
    listed = reading.listed(matrix.samples)
    is_settled = listed.all() or reading.turned or reading.given.get("transpose")
    if not is_settled and (narrowed := one_quantity(matrix, reading)):
        return narrowed
    if tool is PLAIN:
        reading.turned = has_samples_in_rows(matrix, corner, reading)
    if "annotations" in reading.given:
        return matrix
    if reading.turned or reading.given.get("transpose"):
        return matrix.with_annotations(sample_annotations(matrix))
    return without_strays(matrix, listed, known, reading, anywhere=not tool.signature)


def _without_tallies(matrix: Matrix, reading: Reading) -> Matrix:
    if _READ_TALLIES.isdisjoint(matrix.genes):
        return matrix
    is_gene: Bools = np.array([name not in _READ_TALLIES for name in matrix.genes])
    tallies = {matrix.genes[row]: matrix.values[:, row].copy() for row in np.flatnonzero(~is_gene)}
    reading.notes.append(f"The rows {quote_some(tallies)} count no gene, and became sample columns.")
    return replace(matrix.with_genes(is_gene), sample_columns=[*matrix.sample_columns, *tallies.items()])

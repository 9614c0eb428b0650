"""Tables that a program's layout marks by their header: PCL, SAM's spreadsheet, MaxQuant's and Perseus's."""

import re

import numpy as np
import pandas as pd

from exprkit.errors import InputError, check_choice
from exprkit.io.assemble import ORIGINAL
from exprkit.io.reading import Matrix
from exprkit.io.tables.cells import annotation
from exprkit.io.tables.header import find_header
from exprkit.io.tables.rows import Row, Rows
from exprkit.io.tables.table import matrix_of, read_table

_SAM_NUMBER = r"-?[0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]+)?"
_SAM_SURVIVAL = re.compile(r"\( *([0-9.]+) *, *([01]) *\)")
_SAM_RESPONSE = re.compile(rf"{_SAM_NUMBER}((block|time){_SAM_NUMBER}(start|end)?)?|{_SAM_SURVIVAL.pattern}", re.I)

#: In order of preference.
_QUANTITIES = ("LFQ intensity", "Reporter intensity corrected", "Reporter intensity", "Intensity", "iBAQ")
_NOT_A_SAMPLE = re.compile("(corrected|not corrected|count) .*|peptides")
_MAXQUANT_FLAGS = ("reverse", "potential contaminant", "contaminant", "only identified by site")
_MAXQUANT_TEXT = ("majority protein ids", "protein names", "gene names", "fasta headers", "peptides", "unique peptides")


def read_layout(rows: Rows) -> Matrix:
    """A table in one of the layouts, or else a plain one."""
    top = rows.head[0]
    header = top if _is_sam(top, rows) and rows.reading.options.header_row is None else find_header(rows)
    names = [name.lower() for name in header.cells]
    below = next((row for row in rows.head if row.line > header.line), header)
    if below.cells[0].startswith("#!{"):
        layout, read = "perseus", _read_perseus
    elif "protein ids" in names and "majority protein ids" in names:
        layout, read = "maxquant", _read_maxquant
    elif "gweight" in names or below.cells[0].upper() == "EWEIGHT":
        layout, read = "pcl", _read_pcl
    elif _is_sam(header, rows):
        layout, read = "sam", _read_sam
    else:
        return read_table(rows, header)
    rows.reading.facts["format"] = layout
    return read(rows, Row(header.line, header.cells[: header.extent]))


def _read_pcl(rows: Rows, header: Row) -> Matrix:
    """Ids, names and weights, then the samples; rows of sample weights may follow the header. CDT adds a GID."""
    names = [name.upper() for name in header.cells]
    ids = int(names[0] == "GID")
    first = max([ids + 1, *(column for column, name in enumerate(names) if name in ("GWEIGHT", "GORDER"))]) + 1
    if first >= len(names):
        raise InputError(f"The header on line {header.line} names no samples.")
    table = rows.labelled_table(header, range(first), lambda name: name.upper() in ("EWEIGHT", "EORDER", "AID"))
    annotations = [column for column in range(first) if column != ids]
    return matrix_of(table, ids, range(first, len(names)), annotations, rows.reading)


def _read_perseus(rows: Rows, header: Row) -> Matrix:
    """Rows such as #!{Type} and #!{C:Group} follow the header. Columns of type E are samples, those of type T text."""
    marked = {}
    for row in rows.head:
        if mark := re.fullmatch(r"#!\{(?:[CN]:)?(.*?)\}(.*)", row.cells[0]):
            marked[mark[1]] = Row(row.line, [mark[2], *row.cells[1:], *[""] * len(header.cells)])
    types = marked.pop("Type", header).cells[: len(header.cells)]
    if not {"E", "T"} <= set(types):
        raise InputError("It looks like a Perseus matrix, but its row #!{Type} lacks main (E) or text (T) columns.")
    samples, others = ([column for column, kind in enumerate(types) if (kind == "E") == main] for main in (True, False))
    table = rows.labelled_table(header, {0, *others}, lambda corner: corner.startswith("#!{"))
    table.labels, ids = [], types.index("T")
    matrix = matrix_of(table, ids, samples, [column for column in others if column != ids], rows.reading)
    matrix.sample_columns = [(name, annotation([row.cells[at] for at in samples])) for name, row in marked.items()]
    rows.reading.notes.append(f"The gene ids are those in the column {table.names[ids]!r}.")
    return matrix


def _is_sam(header: Row, rows: Rows) -> bool:
    responses = header.cells[2 : header.extent]
    return (
        len(responses) > 1
        and not any(header.cells[:2])
        and all(_SAM_RESPONSE.fullmatch(cell) for cell in responses)
        and any(row.cells[0] for row in rows.head if row.line > header.line)
    )


def _read_sam(rows: Rows, header: Row) -> Matrix:
    """Two columns of gene labels, and the response where other tables have the sample names."""
    responses = header.cells[2:]
    samples = [str(number + 1) for number in range(len(responses))]
    table = rows.table(Row(header.line, ["", "name", *samples]), (0, 1))
    matrix = matrix_of(table, 0, range(2, len(header.cells)), [], rows.reading)
    matrix.gene_columns = [("name", pd.Categorical([name or None for name in table.text(1)]))]
    matrix.sample_columns = [("response", annotation(responses, rows.separator, rows.reading.facts.get("decimal")))]
    survival = [found.groups() for cell in responses if (found := _SAM_SURVIVAL.fullmatch(cell))]
    if len(survival) == len(responses):
        times, events = zip(*survival, strict=True)
        matrix.sample_columns += [("time", annotation(times)), ("event", annotation(events))]
    rows.reading.notes.append("The first row is in the column 'response', and the samples are numbered from 1.")
    return matrix


def _read_maxquant(rows: Rows, header: Row) -> Matrix:
    reading = rows.reading
    names = [name.lower() for name in header.cells]
    found = {quantity: columns for quantity in _QUANTITIES if (columns := _quantity_columns(names, quantity))}
    if not found:
        raise InputError(f"It looks like MaxQuant's protein groups, but has no {' or '.join(_QUANTITIES)} per sample.")
    quantity = reading.facts["assay"] = reading.options.assay or next(iter(found))
    check_choice("assay", quantity, found)
    samples = found[quantity]
    table = rows.table(header, set(range(len(names))) - set(samples) | {0})
    described = [names.index(name) for name in _MAXQUANT_TEXT if name in names]
    matrix = matrix_of(table, names.index("protein ids"), samples, described, reading)
    reading.notes.append(f"The values are the columns {quantity!r}; assay= chooses among {', '.join(found)}.")
    if not quantity.startswith("Reporter"):
        # What follows is the experiment's name. A reporter's channel number alone would be a poor one.
        matrix.sample_columns = [(ORIGINAL, pd.Categorical(matrix.samples))]
        matrix.samples = [name[len(quantity) :].strip() for name in matrix.samples]
    for column in (names.index(flag) for flag in _MAXQUANT_FLAGS if flag in names):
        marked = np.array([cell == "+" for cell in table.text(column)], dtype=bool)
        matrix.gene_columns.append((header.cells[column], marked))
        if marked.any():
            reading.notes.append(
                f"Kept {marked.sum():,} proteins that are marked in the column {header.cells[column]!r}."
            )
    return matrix


def _quantity_columns(names: list[str], quantity: str) -> list[int]:
    prefix = f"{quantity.lower()} "
    return [
        column
        for column, name in enumerate(names)
        if name.startswith(prefix) and not _NOT_A_SAMPLE.fullmatch(name.removeprefix(prefix))
    ]

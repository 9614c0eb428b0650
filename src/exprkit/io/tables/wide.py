"""A tool's table with a row per gene, read as its declaration says."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from exprkit.errors import InputError, Option, quote_some
from exprkit.io.declaration import Quantity, Tool
from exprkit.io.reading import ORIGINAL, Matrix
from exprkit.io.tables.cells import annotation
from exprkit.io.tables.declared import id_candidates, id_column, kept_columns, state_scale
from exprkit.io.tables.matrix import matrix_of
from exprkit.io.tables.names import named, pattern
from exprkit.io.tables.plain import read_plain
from exprkit.io.tables.quantities import Family, choose_quantity, companions, label
from exprkit.io.tables.rows import Row, Rows


def read_wide(
    tool: Tool, rows: Rows, header: Row, *, narrow: Callable[[Family], Family] = dict, labels: Sequence[Row] = ()
) -> Matrix:
    """Read one quantity. ``narrow`` takes out the columns that are no samples; ``labels`` describe the samples."""
    reading, names = rows.reading, header.cells
    if not tool.quantities or {"sample_pattern", "annotations"} & reading.given.keys():
        return read_plain(tool, rows, header)
    declared = {_label(quantity): quantity for quantity in tool.quantities}
    found = _declared_families(tool, names)
    if not found:
        raise InputError(
            f"It looks like {tool.description}, but has no columns {quote_some(declared)} for each sample. Name the "
            f"samples' columns by a pattern, such as {Option('sample_pattern', 'LFQ *')}."
        )
    families = {name: narrow(family) for name, family in found.items()}
    default = next(iter(families))
    per_sample = {column for family in found.values() for column in family}
    for name, family in companions(names, list(families[default].values())).items():
        if per_sample.isdisjoint(family):
            families.setdefault(name, family)
            per_sample.update(family)
    chosen = choose_quantity(families, names, reading, default)
    family, quantity = families[chosen], declared.get(chosen, Quantity(chosen, None))

    annotations = [column for column in kept_columns(tool, names) if column not in per_sample]
    others = {0, *annotations, *id_candidates(tool, names, reading)}
    table = rows.table(header, others, pad=tool.ragged, only={*others, *family})
    table.labels = list(labels)
    key = id_column(tool, table, reading) or 0
    if key in family:
        raise InputError(f"It looks like {tool.description}, but lacks its ids. Name them with {Option('id_column')}.")
    matrix = matrix_of(table, key, list(family), [column for column in annotations if column != key], reading)
    _name_samples(matrix, list(family.values()), tool, quantity)
    state_scale(tool, quantity.scale, reading)
    return _without_repeats(matrix, reading.notes)


def _label(quantity: Quantity) -> str:
    before, _, after = quantity.columns.partition("*")
    return label((before, after))


def _declared_families(tool: Tool, names: Sequence[str]) -> dict[str, Family]:
    """The columns of each quantity that there is. "A MaxLFQ Intensity" is not the intensity of "A MaxLFQ"."""
    families: dict[str, Family] = {_label(quantity): {} for quantity in tool.quantities}
    longest_first = sorted(tool.quantities, key=lambda quantity: -len(quantity.columns))
    ignored = set(named(names, tool.ignored))
    for column, name in enumerate(names):
        fitting = ((quantity, pattern(quantity.columns).fullmatch(name)) for quantity in longest_first)
        quantity, found = next(((quantity, found) for quantity, found in fitting if found), (None, None))
        if quantity and found and column not in ignored and re.fullmatch(tool.sample_name, found[1]):
            families[_label(quantity)][column] = found[1]
    return {name: family for name, family in families.items() if family}


def _name_samples(matrix: Matrix, samples: list[str], tool: Tool, quantity: Quantity) -> None:
    """Name the samples without their quantity, and make columns of what else their names say."""
    matched = [re.fullmatch(tool.sample_name, sample) for sample in samples]
    parts = pd.DataFrame([found.groupdict("") if found else {} for found in matched]).fillna("")
    if "sample" in parts:
        samples = parts.pop("sample").tolist()
    matrix.sample_columns += [(name, annotation(cells.tolist())) for name, cells in parts.items() if any(cells)]
    if not quantity.keeps_name and samples != matrix.samples:
        matrix.sample_columns.insert(0, (ORIGINAL, pd.Categorical(matrix.samples)))
        matrix.samples = samples


def _without_repeats(matrix: Matrix, notes: list[str]) -> Matrix:
    """A report with a row per peptide repeats the quantities of their protein."""
    genes = pd.Index(matrix.genes)
    if 2 * genes.nunique() > len(genes):
        return matrix
    is_first = ~genes.duplicated()
    first = np.flatnonzero(is_first)[pd.factorize(genes)[0]]
    if not np.array_equal(matrix.values, matrix.values[:, first], equal_nan=True):
        return matrix
    notes.append(f"Left out {np.count_nonzero(~is_first):,} rows that repeat the id and the values of another.")
    return matrix.with_genes(is_first)

"""Long tables, which have a row for each pair of a sample and a gene."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exprkit.core.arrays import Floats, Ints
from exprkit.errors import InputError, Option, quote_some
from exprkit.io.declaration import Quantity, Tool
from exprkit.io.limits import check_unpacked_size
from exprkit.io.reading import Columns, Matrix, Reading
from exprkit.io.tables.cells import TEXT, is_among, matches, unguarded
from exprkit.io.tables.declared import id_candidates, id_column, kept_columns, state_scale
from exprkit.io.tables.matrix import check_not_empty, column_values, position, typed
from exprkit.io.tables.names import named, names_genes, names_samples, words
from exprkit.io.tables.quantities import choose_quantity
from exprkit.io.tables.rows import Row, Rows, Table

#: Samples and genes are looked for among this many first columns.
_KEY_COLUMNS = 80
#: The least share of all pairs that has a row, if names mark the samples and genes;
_SPARSE_GRID = 0.2
#: and if nothing but the shape does.
_FULL_GRID = 0.7


@dataclass(frozen=True)
class _Key:
    """What tells the samples apart, or the genes: the names in order of appearance, and each row's."""

    columns: list[int]
    names: list[str]
    codes: Ints

    @classmethod
    def of(cls, table: Table, column: int, parts: Iterable[int] = ()) -> "_Key":
        telling = [part for part in parts if len(pc.unique(table.columns[part])) > 1]
        cells = [_cells(table, each) for each in (column, *telling)]
        cells[1:] = [pc.if_else(is_among(part, ["", "NA"]), None, part) for part in cells[1:]]
        joined = pc.binary_join_element_wise(*cells, pa.scalar("_", TEXT), null_handling="skip").dictionary_encode()
        names = list(map(unguarded, joined.dictionary.to_pylist()))
        return cls([column, *telling], names, joined.indices.to_numpy().astype(np.int64))

    @cached_property
    def first_rows(self) -> Ints:
        return np.unique(self.codes, return_index=True)[1]

    def determines(self, other: "_Key") -> bool:
        """Whether the other has one value in all the rows of each of these."""
        return bool((other.codes[self.first_rows][self.codes] == other.codes).all())


def _cells(table: Table, column: int) -> pa.Array:
    cells = table.columns[column].cast(TEXT).fill_null("")
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def read_long(tool: Tool, rows: Rows, header: Row) -> Matrix:
    """A tool's long table, read as its declaration says."""
    reading, names = rows.reading, header.cells
    stated = reading.option("sample_column")
    sample = named(names, tool.sample_column)[:1] if stated is None else [position(names, stated)]
    ids = id_candidates(tool, names, reading)
    declared = {names[at]: quantity for quantity in tool.quantities for at in named(names, [quantity.columns])}
    if (wanted := reading.given.get("quantity")) in names:
        declared.setdefault(wanted, Quantity(wanted, None))
    if not (sample and ids and declared):
        raise InputError(f"It lacks columns of {tool.description}. Name them with {_three_options()}.")
    chosen = choose_quantity({name: {} for name in declared}, [], reading, next(iter(declared)))
    value = names.index(chosen)

    sample_parts = named(names, tool.sample_parts)
    id_parts = [] if "id_column" in reading.given else named(names, tool.id_parts)
    annotations = [column for column in kept_columns(tool, names) if names[column] not in declared]
    others = {0, *sample, *ids, *sample_parts, *id_parts, *annotations}
    table = rows.table(header, others - {value} | {0}, only={value, *others})
    check_not_empty(table)
    samples = _Key.of(table, sample[0], sample_parts)
    genes = _Key.of(table, id_column(tool, table, reading) or 0, id_parts)
    if tool.repeats_samples:
        samples = _told_apart(samples, genes)
    counted = named(names, tool.peptides)
    matrix = _pivot(table, samples, genes, value, annotations, reading, counted=counted)
    state_scale(tool, declared[chosen].scale, reading)
    return matrix


def _three_options(sample: str | None = None, gene: str | None = None, value: str | None = None) -> str:
    return f"{Option('sample_column', sample)}, {Option('id_column', gene)} and {Option('quantity', value)}"


def _told_apart(samples: _Key, genes: _Key) -> _Key:
    """The samples, with a second row for the same gene taken for a second sample of that name."""
    turns = pd.DataFrame({"sample": samples.codes, "gene": genes.codes}).groupby(["sample", "gene"]).cumcount()
    codes, distinct = pd.factorize(turns.to_numpy() * len(samples.names) + samples.codes)
    return _Key(samples.columns, [samples.names[code % len(samples.names)] for code in distinct], codes)


def long_matrix(
    table: Table, ids: int, textual: Collection[int], described: Collection[int], reading: Reading
) -> Matrix | None:
    """The matrix of a table of no known tool, or None if the table is not long."""
    stated = reading.option("sample_column")
    keys = _possible_keys(table, ids, textual, reading)
    if stated is not None:
        samples = _Key.of(table, position(table.names, stated))
        keys = [key for key in keys if key.columns != samples.columns]
        genes = _Key.of(table, ids) if "id_column" in reading.given else _partner(samples, keys, table)
    elif (pair := _grid(table, ids, keys, textual, reading)) is not None:
        samples, genes = pair
    else:
        return None
    others = [
        column for column, name in enumerate(table.names) if name and [column] not in (samples.columns, genes.columns)
    ]
    value = _value_column(table, samples, genes, [at for at in others if at not in textual], described, reading)
    reading.notes.append(
        f"It is a long table: the samples are in the column {table.names[samples.columns[0]]!r}, the genes in "
        f"{table.names[genes.columns[0]]!r} and the values in {table.names[value]!r}."
    )
    return _pivot(table, samples, genes, value, [column for column in others if column != value], reading)


def _possible_keys(table: Table, ids: int, textual: Collection[int], reading: Reading) -> list[_Key]:
    """The columns of text or whole numbers whose cells repeat. There are none if the table is plainly not long."""
    columns = range(min(len(table.names), _KEY_COLUMNS))
    if "sample_column" not in reading.given:
        has_own_rows = not _repeats(table, ids)
        says_whose = names_genes(table.names[ids]) or names_samples(table.names[ids])
        is_marked = any(_marks_samples(table.names[column]) for column in columns if column != ids)
        is_wide = "transpose" in reading.given or reading.listed(table.names).sum() > 1
        if is_wide or (has_own_rows and (says_whose or not is_marked)):
            return []
    return [
        _Key.of(table, column)
        for column in columns
        if _repeats(table, column) and (column in textual or matches(_cells(table, column), "^[0-9]+$").all())
    ]


def _repeats(table: Table, column: int) -> bool:
    return 1 < len(pc.unique(table.columns[column])) <= len(table) / 1.5


def _marks_samples(name: str) -> bool:
    return names_samples(name) or any(map(names_samples, words(name)[-1:]))


def _pairs(first: _Key, second: _Key) -> int:
    return len(pd.unique(first.codes * len(second.names) + second.codes))


def _partner(samples: _Key, keys: Sequence[_Key], table: Table) -> _Key:
    """The genes that go with these samples: the column that tells the most rows of a sample apart."""
    if not keys:
        raise InputError(f"No column beside the samples repeats, as genes would. Name it with {Option('id_column')}.")
    return max(keys, key=lambda key: (_pairs(samples, key), names_genes(table.names[key.columns[0]]), -len(key.names)))


def _grid(
    table: Table, ids: int, keys: Sequence[_Key], textual: Collection[int], reading: Reading
) -> tuple[_Key, _Key] | None:
    """The samples and the genes, if two columns cross as those would."""

    def name(key: _Key) -> str:
        return table.names[key.columns[0]]

    def is_sample(key: _Key) -> int:
        is_listed = reading.listed(key.names).mean() > 0.5 and (key.columns[0] in textual or _marks_samples(name(key)))
        return 2 * int(is_listed) + _marks_samples(name(key))

    marks = {key.columns[0]: is_sample(key) for key in keys}
    ids_repeat = _repeats(table, ids)
    crossing = []
    for first, second in combinations(keys, 2):
        columns = (first.columns[0], second.columns[0])
        is_marked = marks[columns[0]] != marks[columns[1]]
        are_names = all(at in textual or at == ids or marks[at] or names_genes(table.names[at]) for at in columns)
        # Two columns of numbers in a table of many are samples.
        if not are_names and (len(table.names) - len(textual) > 3 or not ids_repeat):
            continue
        pairs = _pairs(first, second)
        is_crossed = pairs >= 1.5 * max(len(first.names), len(second.names))
        is_full = pairs >= (_SPARSE_GRID if are_names else _FULL_GRID) * len(first.names) * len(second.names)
        # A table of peptides has several rows for each pair, but then its ids repeat and its samples are marked.
        signs = is_marked + ids_repeat + (pairs > _FULL_GRID * len(table))
        if is_crossed and is_full and signs > 1:
            crossing.append(((is_marked, pairs, max(marks[at] for at in columns), are_names), first, second))
    if not crossing:
        return None
    (is_marked, _, _, are_names), first, second = max(crossing, key=lambda found: found[0])
    if is_marked:
        samples, genes = sorted([first, second], key=lambda key: -marks[key.columns[0]])
        return samples, _Key.of(table, ids) if "id_column" in reading.given else genes
    samples, genes = sorted([first, second], key=lambda key: (names_genes(name(key)), len(key.names)))
    numeric = [
        at for at in range(len(table.names)) if at not in textual and [at] not in (first.columns, second.columns)
    ]
    if not numeric:
        return None
    if are_names and len(numeric) == 1 and names_genes(name(genes)) and not names_genes(name(samples)):
        return samples, genes
    raise InputError(
        f"It looks like a long table, with a row for each pair of {name(genes)!r} and {name(samples)!r}. Say which "
        f"columns hold the samples, the genes and the values, such as "
        f"{_three_options(name(samples), name(genes), table.names[numeric[-1]])}. If it has a column per sample, add "
        f"{Option('sample_pattern', '*')}."
    )


def _value_column(
    table: Table, samples: _Key, genes: _Key, numeric: Sequence[int], described: Collection[int], reading: Reading
) -> int:
    """The column that the user names, or the only one of numbers that varies within both samples and genes."""
    if (stated := reading.option("quantity")) is not None:
        return position(table.names, stated)
    keys = {column: _Key.of(table, column) for column in numeric if column not in described}
    varying = [column for column, key in keys.items() if not samples.determines(key) and not genes.determines(key)]
    names = [table.names[column] for column in varying or keys]
    if len(names) == 1:
        return table.names.index(names[0])
    if not names:
        raise InputError("No column beside the ids holds numbers. Is this a sample sheet, or is the separator wrong?")
    raise InputError(
        f"It is a long table with several quantities for each sample and gene: {quote_some(names, 30)}. Choose one, "
        f"such as {Option('quantity', names[0])}. If those are the genes, and each row is a sample, add "
        f"{Option('transpose', True)}."
    )


def _pivot(
    table: Table,
    samples: _Key,
    genes: _Key,
    value: int,
    annotations: Iterable[int],
    reading: Reading,
    *,
    counted: Collection[int] = (),
) -> Matrix:
    """The matrix. A column with one value per gene or sample describes those; ``counted`` ones give a gene a count."""
    values = _spread(table, samples, genes, column_values(table, [value], reading)[0])
    gene_columns: Columns = []
    sample_columns: Columns = []
    for column in annotations:
        if [column] in (samples.columns, genes.columns):
            continue
        name, key = table.names[column], _Key.of(table, column)
        if column in counted:
            gene_columns.append((name, _count(genes, key, typed(key.names, table, reading))))
            continue
        owners = [(genes, gene_columns), (samples, sample_columns)]
        # A column with one value in all says as much of either, so its name decides: SampleType.
        if any(map(names_samples, words(name)[:1])):
            owners.reverse()
        for owner, columns in owners:
            if owner.determines(key):
                columns.append((name, typed([key.names[code] for code in key.codes[owner.first_rows]], table, reading)))
                break
    matrix = Matrix(values, samples.names, genes.names, sample_columns, gene_columns)
    has_id = np.array([bool(name) for name in genes.names])
    if not has_id.all():
        reading.notes.append(f"Left out the rows that have nothing in the column {table.names[genes.columns[0]]!r}.")
    return matrix.with_genes(has_id)


def _count(genes: _Key, key: _Key, values: object) -> np.ndarray:
    """For each gene the largest of its numbers, or how many different texts it has."""
    if isinstance(values, np.ndarray):
        return pd.Series(values[key.codes]).groupby(genes.codes).max().to_numpy()
    return pd.Series(key.codes).groupby(genes.codes).nunique().to_numpy()


def _spread(table: Table, samples: _Key, genes: _Key, cells: Floats) -> Floats:
    """Samples x genes, with gaps for the pairs that have no row."""
    check_unpacked_size(8 * len(samples.names) * len(genes.names), cells.nbytes)
    values = np.full((len(samples.names), len(genes.names)), np.nan)
    has_id = np.array([bool(name) for name in genes.names])[genes.codes]
    rows = np.flatnonzero(~np.isnan(cells) & has_id)
    places = samples.codes[rows], genes.codes[rows]
    values[places] = cells[rows]
    if (clashing := rows[values[places] != cells[rows]]).size:
        row = int(clashing[0])
        raise InputError(
            f"It is a long table with several values for {genes.names[genes.codes[row]]!r} in the sample "
            f"{samples.names[samples.codes[row]]!r} ({table.locate(row).lower()}), as a table of peptides or of "
            f"repeated measurements has. Summarise them first, or name columns that tell the rows apart with "
            f"{Option('id_column')} and {Option('sample_column')}."
        )
    return values

"""Sample sheets, and joining one to a matrix by name."""

import os
import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.access.record import own_data, record
from exprkit.access.view import GeneAxis, expression_view
from exprkit.errors import ExprkitWarning, InputError, quote_some
from exprkit.io._assemble import ORIGINAL, annotation_frame, column_keys
from exprkit.io._cells import MISSING, annotation
from exprkit.io._delimited import TextRows
from exprkit.io._detect import open_file
from exprkit.io._header import find_header, plain
from exprkit.io._reading import Columns, Options, Reading
from exprkit.io._rows import Rows
from exprkit.io._source import naming
from exprkit.io._table_out import cell_text

SampleSheet = str | os.PathLike[str] | pd.DataFrame
#: A column's name, its cells as text to find samples by, and its values.
_Sheet = list[tuple[str, list[str], pd.Series]]
_KEY_NAMES = ("sample", "samples", "sampleid", "samplename")


def read_samples(path: str | os.PathLike[str], *, encoding: str | None = None) -> pd.DataFrame:
    """Read a sample sheet alone: text, xlsx, or the samples of a GEO series matrix, even of one without values.

    Returns
    -------
    A row per sample, named by the column "sample", or else by the first.
    """
    path = Path(path).expanduser()
    with naming(path):
        sheet = _load(path, Reading(Options(encoding=encoding)), None)
        key = max(sheet, key=lambda column: plain(column[0]) in _KEY_NAMES)
        columns = [(column[0], column[2].array) for column in sheet if column is not key]
        return annotation_frame(key[1], columns, "sample", [])


def join_samples(
    adata: AnnData, samples: SampleSheet, *, gene_axis: GeneAxis = None, encoding: str | None = None
) -> None:
    """Add the columns of a sample sheet to the sample table, matching samples by name.

    Samples that only one side has are named in a warning and in ``uns["read"]["notes"]``. A CLS file has no names,
    so it alone is joined by position.
    """
    view = expression_view(adata, gene_axis=gene_axis)
    reading = Reading(Options(encoding=encoding))
    path = Path("The sample sheet") if isinstance(samples, pd.DataFrame) else Path(samples).expanduser()
    with naming(path):
        names = view.samples.index.astype(str).tolist()
        sheet = _from_frame(samples) if isinstance(samples, pd.DataFrame) else _load(path, reading, names)
        originals = view.samples[ORIGINAL].astype(str).tolist() if ORIGINAL in view.samples else names
        key, rows = _match(sheet, names, originals, view.genes.index, reading.notes)
    columns: Columns = [(column[0], _take(column[2], rows)) for column in sheet if column is not sheet[key]]
    keys = column_keys([name for name, _ in columns], [str(view.samples.index.name)], reading.notes)
    if replaced := [name for name in keys if name in view.samples]:
        reading.notes.append(f"Its columns {quote_some(replaced)} replace those that the matrix came with.")
    doubts = _mismatches(names, sheet[key][1], rows) + _spellings(columns)
    for doubt in doubts:
        warnings.warn(doubt, ExprkitWarning, stacklevel=2)

    own_data(adata)
    for name, (_, values) in zip(keys, columns, strict=True):
        view.samples[name] = values
    entry = adata.uns.setdefault("read", record({}))
    notes = [*entry.get("notes", []), *(f"{path.name}: {note}" for note in reading.notes), *doubts]
    entry.update(notes=np.array(notes, dtype=object), sample_sheet=path.name)


def _from_frame(frame: pd.DataFrame) -> _Sheet:
    counts_rows = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    columns = [*([] if counts_rows else [(frame.index.name or "", frame.index.to_series())]), *frame.items()]
    return _from_columns([(str(name), values) for name, values in columns])


def _from_columns(columns: Columns) -> _Sheet:
    series = [(name, pd.Series(values)) for name, values in columns]
    return [(name, [cell_text(value).strip() for value in values], values) for name, values in series]


def _load(path: Path, reading: Reading, names: list[str] | None) -> _Sheet:
    kind, data = open_file(path, reading)
    rows: Rows
    if kind == "series_matrix":
        from exprkit.io._geo import series_samples

        return _from_columns(series_samples(TextRows(data, reading)))
    if kind == "cls":
        from exprkit.io._cls import read_cls

        columns = read_cls(data)
        count = len(columns[0][1])
        if names is not None and len(names) != count:
            raise InputError(f"It has {count} labels, but the matrix has {len(names)} samples.")
        reading.notes.append("A CLS file has no sample names, so its labels were joined by position.")
        return _from_columns([("sample", names or [str(number + 1) for number in range(count)]), *columns])
    if kind == "xlsx":
        from exprkit.io._xlsx import first_sheet

        rows = first_sheet(data, reading, prefer="samples")
    elif kind == "text":
        rows = TextRows(data, reading)
    else:
        raise InputError("A sample sheet must be delimited text, xlsx, CLS or a GEO series matrix.")
    return _from_rows(rows, names or [])


def _from_rows(rows: Rows, names: list[str]) -> _Sheet:
    header = find_header(rows)
    table = rows.table(header, range(len(header.cells)), pad=True)
    if not len(table):
        raise InputError("It has a header but no rows.")
    sheet, known = [], set(names)
    for position, name in enumerate(table.names):
        cells = table.text(position)
        if name in known and name not in cells and not known.isdisjoint(cells):
            raise InputError(f"It starts with the sample {name!r}. Add a header row, such as 'sample' and 'group'.")
        if name or any(cells):
            sheet.append((name, cells, pd.Series(annotation(cells, rows.separator))))
        if words := sorted({cell for cell in cells if cell.lower() in MISSING} - {"", "NA"}):
            rows.reading.notes.append(f"In column {name!r}, {quote_some(words)} was taken as a missing value.")
    return sheet


def _loosely(name: str) -> str:
    """A name without what R and typists change: case, the kind of punctuation, and an X before a digit."""
    return re.sub(r"^x(?=[0-9])", "", re.sub(r"[^\w+]|_", ".", name.casefold()))


def _find_rows(cells: list[str], names: list[str], originals: list[str]) -> np.ndarray:
    """For each sample its row in the sheet, or -1."""
    rows = np.full(len(names), -1)
    first = {cell: row for row, cell in reversed(list(enumerate(cells)))}
    for spelling in (names, originals):
        rows = np.where(rows < 0, [first.get(name, -1) for name in spelling], rows)
    used = {cells[row] for row in rows if row >= 0}
    left = {cell: row for cell, row in first.items() if cell not in used}
    in_sheet, in_matrix = Counter(map(_loosely, first)), Counter(map(_loosely, names))
    loose = {key: row for cell, row in left.items() if in_sheet[key := _loosely(cell)] == in_matrix[key] == 1}
    return np.where(rows < 0, [loose.get(_loosely(name), -1) for name in names], rows)


def _match(
    sheet: _Sheet, names: list[str], originals: list[str], genes: pd.Index, notes: list[str]
) -> tuple[int, np.ndarray]:
    """The column that names the samples, and each sample's row."""
    found = [_find_rows(cells, names, originals) for _, cells, _ in sheet]
    counts = [int((rows >= 0).sum()) for rows in found]
    if not any(counts):
        turned = any(genes.isin(cells).any() for _, cells, _ in sheet[:1])
        advice = "It names the matrix's rows: if those are the samples, pass transpose=True." if turned else ""
        listed = f"its first column has {quote_some(sheet[0][1], 3)}" if sheet else "it is empty"
        raise InputError(
            f"No column names the samples of the matrix ({quote_some(names, 3)}); {listed}. {advice}".strip()
        )
    key = max(range(len(sheet)), key=lambda at: (counts[at] > 0 and plain(sheet[at][0]) in _KEY_NAMES, counts[at]))
    name, cells, _ = sheet[key]
    rows, seen = found[key], {cells[row]: row for row in found[key] if row >= 0}
    for row, cell in enumerate(cells):
        if cell in seen and any(text[row] != text[seen[cell]] for _, text, _ in sheet):
            raise InputError(f"It lists the sample {cell!r} twice, with different values. Keep one row.")
    notes.append(f"Joined {counts[key]} of {len(names)} samples by the names in column {name or key + 1!r}.")
    pairs = [(names[at], cells[row]) for at, row in enumerate(rows) if row >= 0 and cells[row] != originals[at]]
    if loose := [f"{theirs!r} as {ours!r}" for ours, theirs in pairs if ours != theirs]:
        notes.append(f"{len(loose)} of its names differ in case or punctuation: took {', '.join(loose[:3])}.")
    return key, rows


def _take(values: pd.Series, rows: np.ndarray) -> pd.api.extensions.ExtensionArray:
    if pd.api.types.is_string_dtype(values.dtype) or (values.dtype == bool and (rows < 0).any()):
        values = values.astype("category")
    taken = values.reset_index(drop=True).reindex(rows).array
    return taken.remove_unused_categories() if isinstance(taken, pd.Categorical) else taken


def _mismatches(names: list[str], cells: list[str], rows: np.ndarray) -> list[str]:
    doubts = []
    if absent := [name for name, row in zip(names, rows, strict=True) if row < 0]:
        doubts.append(f"The sample sheet lacks {quote_some(absent)}. They were kept, with missing annotations.")
    used = {cells[row] for row in rows if row >= 0}
    if extra := [cell for cell in cells if cell not in used]:
        doubts.append(f"The sample sheet also lists {quote_some(extra)}, which the matrix lacks.")
    return doubts


def _spellings(columns: Columns) -> list[str]:
    doubts = []
    for name, values in columns:
        labels = [str(label) for label in values.categories] if isinstance(values, pd.Categorical) else []
        counts = Counter(label.casefold() for label in labels)
        if alike := [label for label in labels if counts[label.casefold()] > 1]:
            doubts.append(
                f"In column {name!r}, {quote_some(alike)} differ only in case and count as different classes."
            )
    return doubts

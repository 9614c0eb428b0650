"""Joining a sample sheet to a matrix by name."""

import os
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core.arrays import Ints
from exprkit.errors import ExprkitWarning, InputError, quote_some
from exprkit.io._sheet import SheetColumn, frame_sheet, load_sheet
from exprkit.io.assemble import ORIGINAL, check_no_nul, column_keys
from exprkit.io.reading import Columns, Options, Reading
from exprkit.io.source import naming
from exprkit.study.record import own_data, record
from exprkit.study.view import GeneAxis, expression_view

SampleSheet: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def join_samples(
    adata: AnnData, samples: SampleSheet, *, gene_axis: GeneAxis = None, encoding: str | None = None
) -> None:
    """Add the columns of a sample sheet to the sample table, matching samples by name.

    Samples that only one side has are named in a warning and in ``uns["read"]["notes"]``. A CLS file has no names,
    so it alone is joined by position.
    """
    view = expression_view(adata, gene_axis=gene_axis)
    reading = Reading(Options(encoding=encoding))
    names = view.samples.index.astype(str).tolist()
    originals = [str(name) for name in view.samples.get(ORIGINAL, names)]
    path = Path("The sample sheet") if isinstance(samples, pd.DataFrame) else Path(samples).expanduser()
    with naming(path):
        sheet = frame_sheet(samples) if isinstance(samples, pd.DataFrame) else load_sheet(path, reading, names)
        key, rows = _match(sheet, names, originals, view.genes.index)
        columns: Columns = [(column.name, column.take(rows)) for column in sheet if column is not key]
        check_no_nul([], columns)
    notes = reading.notes
    notes.append(f"Joined {(rows >= 0).sum()} of {len(names)} samples by the names in column {key.name!r}.")
    matched = [(key.cells[row], names[at], originals[at]) for at, row in enumerate(rows) if row >= 0]
    if loose := [f"{theirs!r} as {ours[0]!r}" for theirs, *ours in matched if theirs not in ours]:
        notes.append(f"{len(loose)} of its names differ in case or punctuation: took {', '.join(loose[:3])}.")
    keys = column_keys([name for name, _ in columns], [str(view.samples.index.name)], notes)
    if replaced := [name for name in keys if name in view.samples]:
        notes.append(f"Its columns {quote_some(replaced)} replace those that the matrix came with.")
    doubts = _mismatches(names, key.cells, rows) + _spellings(columns)
    for doubt in doubts:
        warnings.warn(doubt, ExprkitWarning, stacklevel=2)

    own_data(adata)
    joined = pd.DataFrame(dict(zip(keys, (values for _, values in columns), strict=True)), index=view.samples.index)
    setattr(
        adata, "var" if view.genes_in_obs else "obs", pd.concat([view.samples.drop(columns=replaced), joined], axis=1)
    )
    entry = adata.uns.setdefault("read", record({}))
    notes = [*entry.get("notes", []), *(f"{path.name}: {note}" for note in notes), *doubts]
    entry.update(notes=np.array(notes, dtype=object), sample_sheet=path.name)


def _loosely(name: str) -> str:
    """A name without what R and typists change: case, the kind of punctuation, and an X before a digit.

    A sign at the end stays, since CD4+ and CD4- are different samples.
    """
    return re.sub(r"^x(?=[0-9])", "", re.sub(r"(?!\+|-$)[\W_]", ".", name.casefold()))


def _find_rows(cells: list[str], names: list[str], originals: list[str]) -> Ints:
    """For each sample its row in the sheet, or -1. A loose match counts only if it is the sole one on both sides."""
    first = {cell: row for row, cell in reversed(list(enumerate(cells)))}
    rows = [first.get(name, first.get(original, -1)) for name, original in zip(names, originals, strict=True)]
    in_sheet, in_matrix = Counter(map(_loosely, first)), Counter(map(_loosely, names))
    loose = {key: row for cell, row in first.items() if in_sheet[key := _loosely(cell)] == in_matrix[key] == 1}
    # R writes a dot for a plus and a minus alike.
    unsigned = Counter(_loosely(re.sub("[+-]", ".", cell)) for cell in first)
    for key in (_loosely(name) for name in names if "-" not in name):
        if unsigned[key] > 1:
            loose.pop(key, None)
    return np.array([row if row >= 0 else loose.get(_loosely(name), -1) for row, name in zip(rows, names, strict=True)])


def _match(
    sheet: list[SheetColumn], names: list[str], originals: list[str], genes: pd.Index
) -> tuple[SheetColumn, Ints]:
    """The column that names the samples, and each sample's row."""
    found = [(column, rows) for column in sheet if (rows := _find_rows(column.cells, names, originals)).max() >= 0]
    if not found:
        turned = genes.isin(sheet[0].cells).any()
        raise InputError(
            f"No column names the samples of the matrix ({quote_some(names, 3)}); its first column has "
            f"{quote_some(sheet[0].cells, 3)}."
            + (" Those name the matrix's rows: if its rows are the samples, pass transpose=True." if turned else "")
        )
    key, rows = max(found, key=lambda pair: (pair[0].names_samples, (pair[1] >= 0).sum()))
    joined = {key.cells[row]: row for row in rows if row >= 0}
    for row, cell in enumerate(key.cells):
        if cell in joined and any(column.cells[row] != column.cells[joined[cell]] for column in sheet):
            raise InputError(
                f"Its column {key.name!r} lists the sample {cell!r} twice, with different values. Keep one row."
            )
    return key, rows


def _mismatches(names: list[str], cells: list[str], rows: Ints) -> list[str]:
    doubts = []
    if absent := [name for name, row in zip(names, rows, strict=True) if row < 0]:
        doubts.append(
            f"The sample sheet lacks {quote_some(absent)}. They were kept, with missing annotations. If they are no "
            "samples, name them in annotations=."
        )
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

"""Joining a sample sheet to a matrix by name."""

import warnings

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core.arrays import Ints
from exprkit.errors import ExprkitWarning, InputError, Option, quote_some
from exprkit.io.assemble import check_no_nul, column_keys
from exprkit.io.reading import ORIGINAL
from exprkit.io.samples.sheet import SampleSheet, Sheet, SheetColumn, load_sheet
from exprkit.io.source import naming
from exprkit.io.standard import one_spelling
from exprkit.study.record import own_data, record
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

#: The sample columns in which readers leave a sample's other names.
_OTHER_NAMES = (ORIGINAL, "file", "name", "File.Name", "CLIENT IDENTIFIER", "CLIENT_IDENTIFIER", "CLIENT_SAMPLE_ID")


def join_samples(
    adata: AnnData, samples: SampleSheet, *, gene_axis: GeneAxis = None, encoding: str | None = None
) -> None:
    """Add the columns of a sample sheet to the sample table, matching samples by name.

    Samples that only one side has are named in a warning and in ``uns["read"]["notes"]``. A CLS file has no names,
    so it alone is joined by position.
    """
    join_sheet(expression_view(adata, gene_axis=gene_axis), load_sheet(samples, encoding))


def join_sheet(view: ExpressionView, sheet: Sheet, advice: str = "") -> None:
    """`join_samples` for a sheet that is loaded. ``advice`` is for columns of the matrix that it lacks."""
    names = view.samples.index.astype(str).tolist()
    with naming(sheet.path):
        key, rows = _by_position(sheet, names) if sheet.by_position else _by_name(sheet, view)
        spelled = [(each.name, *one_spelling(each.name, each.take(rows))) for each in sheet.columns if each is not key]
        check_no_nul([], [(name, values) for name, values, _ in spelled])
    notes = [*sheet.notes, *_how_joined(sheet, key, rows, names)]
    keys = column_keys([name for name, _, _ in spelled], [str(view.samples.index.name)], notes)
    if replaced := [name for name in keys if name in view.samples]:
        notes.append(f"Its columns {quote_some(replaced)} replace those that the matrix came with.")
    doubts = _mismatches(names, key.cells, rows, advice) + [doubt for _, _, doubt in spelled if doubt]
    for doubt in doubts:
        warnings.warn(doubt, ExprkitWarning, stacklevel=3)

    adata = view.adata
    own_data(adata)
    joined = pd.DataFrame({key: column[1] for key, column in zip(keys, spelled, strict=True)}, view.samples.index)
    table = pd.concat([view.samples.drop(columns=replaced), joined], axis=1)
    setattr(adata, "var" if view.genes_in_obs else "obs", table)
    entry = adata.uns.setdefault("read", record({}))
    notes = [*entry.get("notes", []), *(f"{sheet.path.name}: {note}" for note in notes), *doubts]
    entry.update(notes=np.array(notes, dtype=object), sample_sheet=sheet.path.name)


def _by_position(sheet: Sheet, names: list[str]) -> tuple[SheetColumn, Ints]:
    numbers = sheet.columns[0]
    if len(numbers.cells) != len(names):
        raise InputError(f"It has {len(numbers.cells)} labels, but the matrix has {len(names)} samples.")
    return numbers, np.arange(len(names))


def _by_name(sheet: Sheet, view: ExpressionView) -> tuple[SheetColumn, Ints]:
    """The column that names the samples, and each sample's row."""
    names = view.samples.index.astype(str).tolist()
    others = [view.samples[name] for name in _OTHER_NAMES if name in view.samples]
    spellings = [list(map(str, column)) for column in others if column.name == ORIGINAL or column.is_unique]
    found = sheet.find(names, *spellings)
    if found is None:
        first = sheet.columns[0].cells
        turned = f" Those name the matrix's rows: if its rows are the samples, add {Option('transpose', True)}."
        raise InputError(
            f"No column names the samples of the matrix ({quote_some(names, 3)}); its first column has "
            f"{quote_some(first, 3)}.{turned if view.genes.index.isin(first).any() else ''}"
        )
    key, rows = found
    if key.name in names and key.name not in key.cells:
        raise InputError(f"It starts with the sample {key.name!r}. Add a header row, such as 'sample' and 'group'.")
    joined = {key.cells[row]: row for row in rows if row >= 0}
    for row, cell in enumerate(key.cells):
        if cell in joined and any(column.cells[row] != column.cells[joined[cell]] for column in sheet.columns):
            raise InputError(
                f"Its column {key.name!r} lists the sample {cell!r} twice, with different values. Keep one row."
            )
    return key, rows


def _how_joined(sheet: Sheet, key: SheetColumn, rows: Ints, names: list[str]) -> list[str]:
    if sheet.by_position:
        return ["A CLS file has no sample names, so its labels were joined by position."]
    notes = [f"Joined {(rows >= 0).sum()} of {len(names)} samples by the names in column {key.name!r}."]
    pairs = [(key.cells[row], name) for row, name in zip(rows, names, strict=True) if row >= 0]
    if loose := [f"{theirs!r} as {ours!r}" for theirs, ours in pairs if theirs != ours]:
        notes.append(f"{len(loose)} of its names are spelled otherwise in the matrix: took {', '.join(loose[:3])}.")
    return notes


def _mismatches(names: list[str], cells: list[str], rows: Ints, advice: str) -> list[str]:
    doubts = []
    if absent := [name for name, row in zip(names, rows, strict=True) if row < 0]:
        doubts.append(f"The sample sheet lacks {quote_some(absent)}. They were kept, with missing annotations.{advice}")
    used = {cells[row] for row in rows if row >= 0}
    if extra := [cell for cell in cells if cell not in used]:
        doubts.append(f"The sample sheet also lists {quote_some(extra)}, which the matrix lacks.")
    return doubts

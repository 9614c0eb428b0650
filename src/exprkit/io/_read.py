"""`read`: choosing the reader, and recording what it did."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from anndata import AnnData

from exprkit.core.arrays import check_count
from exprkit.core.scale import Scale
from exprkit.errors import ExprkitWarning, InputError, Option, check_choice
from exprkit.io.assemble import assemble, name_stored
from exprkit.io.companion import restore
from exprkit.io.declaration import Format, Tool, resolve
from exprkit.io.detect import open_file
from exprkit.io.readers.delimited import SEPARATORS
from exprkit.io.readers.stores import read_store
from exprkit.io.reading import ORIGINAL, Matrix, Reading
from exprkit.io.registry import TEXT_FORMAT
from exprkit.io.samples.join import join_sheet
from exprkit.io.samples.sheet import SampleSheet, load_sheet
from exprkit.io.source import naming
from exprkit.io.standard import add_standard_columns, one_spelling
from exprkit.io.tables.strays import check_one_scale
from exprkit.study.lineage import Lineage, record_lineage
from exprkit.study.record import record
from exprkit.study.scale import scale_note
from exprkit.study.view import ExpressionView, expression_view

#: The options that suit every format. The encoding may be the sample sheet's.
_ALWAYS = {"encoding", "transpose", "scale"}
#: With fewer values, the guess is too weak to stand against a tool's layout.
_ENOUGH_TO_OVERRULE = 100


def read(
    path: str | os.PathLike[str],
    *,
    samples: SampleSheet | None = None,
    format: str | None = None,
    quantity: str | None = None,
    scale: str | None = None,
    transpose: bool | None = None,
    backed: bool = False,
    zeros_are_gaps: bool | None = None,
    sample_pattern: str | None = None,
    sample_column: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    id_column: str | None = None,
    annotations: Sequence[str] | None = None,
    missing: Sequence[str] | None = None,
    sheet: str | None = None,
    name: str | None = None,
    assay: str | None = None,
) -> AnnData:
    """Read an expression matrix. Its format and layout are told from the content.

    A file that leaves doubt is refused, with the option that settles it. So is an option that the file cannot use.

    Parameters
    ----------
    path
        A table in delimited text, xlsx or parquet, plain or as an instrument's software wrote it; GEO, GCT, ARFF,
        mzTab, rds or RData; each also compressed; or h5ad or zarr. :doc:`/files` lists them.
    samples
        A sample sheet to join by name: text, xlsx, parquet, a GEO series matrix or a DataFrame; or a CLS file.
    format
        The tool that wrote the table, such as "diann", or "table" for none.
    quantity
        Which of several quantities per sample to read, such as "iBAQ"; in a long table, the column of the values.
    scale
        What the numbers are: "counts", "intensities", "ratios", "linear", "fractions", "percentages", "log2", "log10",
        "ln" or "standardised". By default, or as "auto", what the file says, or else a guess.
    transpose
        Whether the file is the other way round from its format's custom, such as a table with a row per sample.
    backed
        Leave ``X`` and the layers of an h5ad file or a zarr store on disk.
    zeros_are_gaps
        Read zeros as missing values. By default only those of tools that write 0 for "not detected" are.
    sample_pattern
        The names of the columns that are samples, with ``*`` for any text and a bar between alternatives: "LFQ *".
        "*" takes every column of numbers as it is.
    sample_column
        In a long table, the column of the sample names.
    separator, decimal
        The character between cells, and "." or ",". Both are found from the file unless it leaves doubt.
    encoding
        Of the matrix and the sample sheet, if they are text in another encoding than UTF-8.
    header_row
        The line of the sample names, counted from 1.
    id_column
        The name of the column of gene ids, if it is not the first.
    annotations
        The columns of numbers that describe the genes, in place of those that would be found.
    missing
        Further cell contents that mark a gap, such as "n.d." or "-999".
    sheet
        The sheet of a workbook; by default the first.
    name
        The object of an RData file, if several could be meant.
    assay
        Which of the matrices in a file becomes ``X``: an assay of an R object, or a quantity.

    Returns
    -------
    Samples x genes as float64 with NaN for gaps, under indexes named "sample" and "gene". h5ad and zarr keep their
    stored type and orientation. ``uns["read"]`` has ``file``, ``format``, the options given in ``params``, whichever
    of ``separator``, ``decimal``, ``header_row``, ``sheet``, ``object``, ``assay``, ``quantity``, ``platform``,
    ``sample_sheet`` and ``from_ids`` (gene columns made from the ids) apply, and ``notes``: sentences that say what was
    read and assumed. ``uns["scale"]`` has the scale.

    Examples
    --------
    >>> import exprkit as ek
    >>> example = ek.datasets.golub()
    >>> ek.write(example, "expr.tsv")
    >>> example.obs.to_csv("samples.csv")
    >>> adata = ek.read("expr.tsv", samples="samples.csv")
    >>> adata.shape, adata.obs["group"].cat.categories.tolist()
    ((38, 3051), ['ALL', 'AML'])
    """
    path = Path(path).expanduser()
    reading = _reading(
        format=format,
        quantity=quantity,
        scale=None if scale == "auto" else scale,
        transpose=transpose,
        zeros_are_gaps=zeros_are_gaps,
        sample_pattern=sample_pattern,
        sample_column=sample_column,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header_row=header_row,
        id_column=id_column,
        annotations=_texts(annotations),
        missing=_texts(missing),
        sheet=sheet,
        name=name,
        assay=assay,
    )
    params = dict(reading.given)
    with naming(path):
        kind, data = open_file(path, reading)
    sample_sheet = None if samples is None else load_sheet(samples, encoding)
    if sample_sheet is not None:
        reading.listed = sample_sheet.lists
    with naming(path):
        adata = (
            _read_store(path, kind, backed, reading)
            if kind.reader is None
            else _read_matrix(path, kind, data, backed, reading)
        )
        if unused := sorted(params.keys() - reading.used - _ALWAYS):
            raise InputError(f"{Option(unused[0])} does not apply to {(reading.tool or kind).description}.")
    # A matrix on disk is not read for a guess until something needs it.
    is_due = not backed or "scale" in params
    if is_due and adata.X is not None and adata.X.dtype.kind in "fiub" and 0 not in adata.shape:
        _settle_scale(expression_view(adata), reading)
    _record(adata, path, kind, params, reading)
    if sample_sheet is not None:
        advice = f" If they are no samples, name them in {Option('annotations')}."
        join_sheet(expression_view(adata), sample_sheet, advice if "annotations" in reading.used else "")
    return adata


def _texts(values: Sequence[str] | None) -> list[str] | None:
    return None if values is None else [str(value) for value in np.atleast_1d(np.array(values, dtype=object))]


def _reading(**options: Any) -> Reading:
    """Check the options that need no file."""
    given = {option: value for option, value in options.items() if value is not None}
    check_choice("decimal", options["decimal"], (".", ",", None))
    for option in ("format", "quantity", "sample_pattern", "sample_column", "id_column", "assay"):
        if not isinstance(given.get(option, ""), str):
            raise InputError(f"{Option(option)} takes text; got {given[option]!r}.")
    separator = given.get("separator", ",")
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"The separator must be one character, as in {Option('separator', ';')}; got {separator!r}.")
    if "header_row" in given:
        check_count("header_row", given["header_row"])
    if "scale" in given:
        Scale.named(given["scale"])
    return Reading(given)


def _read_store(path: Path, kind: Format, backed: bool, reading: Reading) -> AnnData:
    transpose = bool(reading.option("transpose"))
    if not reading.given.get("zeros_are_gaps"):
        reading.used.add("zeros_are_gaps")
    if transpose and backed:
        raise InputError(f"A backed file cannot be transposed. Leave out {Option('backed', True)}, or convert it once.")
    adata = read_store(path, kind.name, backed=backed)
    return name_stored(adata.T if transpose else adata, transpose, reading.notes)


def _read_matrix(path: Path, kind: Format, data: pa.Buffer, backed: bool, reading: Reading) -> AnnData:
    """Read any format but h5ad and zarr into an AnnData."""
    if backed:
        raise InputError(
            f"Only h5ad and zarr open with {Option('backed', True)}. Convert the file to one of them first."
        )
    matrix: Matrix = resolve(str(kind.reader))(data, reading)
    restore(matrix, path, reading)
    if reading.turned or reading.option("transpose"):
        matrix = matrix.transposed()
    _zeros_to_gaps(matrix, reading)
    check_one_scale(matrix, reading)
    for at, (column, cells) in enumerate(matrix.sample_columns):
        merged, doubt = (cells, None) if column == ORIGINAL else one_spelling(column, cells)
        if doubt:
            matrix.sample_columns[at] = column, merged
            reading.notes.append(doubt)
            warnings.warn(doubt, ExprkitWarning, stacklevel=3)
    add_standard_columns(matrix, reading)
    return assemble(matrix, reading.notes)


def _zeros_to_gaps(matrix: Matrix, reading: Reading) -> None:
    stated = reading.option("zeros_are_gaps")
    by_tool = reading.tool is not None and reading.scale is not None and reading.scale.zeros_are_gaps
    if (by_tool if stated is None else stated) and (zeros := matrix.values == 0).any():
        matrix.values[zeros] = np.nan
        reading.notes.append(f"{zeros.sum():,} zeros were taken as gaps; {Option('zeros_are_gaps', False)} keeps them.")


def _settle_scale(view: ExpressionView, reading: Reading) -> None:
    """Record the scale that the user states, else that of the file, else the guess."""
    found, implied = view.scale, reading.scale
    if implied is not None and not _was_logged_since(implied, view, reading.tool):
        found = implied
    scale = found
    if (stated := reading.given.get("scale")) is not None and (stated != found.name or found.source != "step"):
        scale = replace(Scale.named(stated), zeros_are_gaps=found.zeros_are_gaps and stated == found.name)
    if (zeros_are_gaps := reading.given.get("zeros_are_gaps")) is not None:
        scale = replace(scale, zeros_are_gaps=zeros_are_gaps)
    has_entered_before = "scale" in view.adata.uns or "read" in view.adata.uns
    if not has_entered_before or scale != view.scale:
        record_lineage(view, replace(view.lineage, scale=scale) if scale.name == view.scale.name else Lineage(scale))
        reading.notes.append(scale_note(scale))


def _was_logged_since(implied: Scale, view: ExpressionView, tool: Tool | None) -> bool:
    """Whether a tool's table holds logs, although its header says otherwise.

    Users take logs and keep a tool's header. A sheet whose title says what it holds is believed.
    """
    is_by_header = tool is not None and not tool.sheets and implied.name in ("intensities", "counts")
    return is_by_header and view.scale.is_log and len(view.genes) * len(view.samples) >= _ENOUGH_TO_OVERRULE


def _record(adata: AnnData, path: Path, kind: Format, params: dict[str, Any], reading: Reading) -> None:
    earlier = adata.uns.get("read")
    if isinstance(earlier, dict) and "format_version" in earlier:
        # How the values were first read still describes them.
        earlier["notes"] = np.array([*earlier.get("notes", []), *reading.notes], dtype=object)
        return
    notes = [_summary(adata, path, kind, reading), *reading.notes]
    name = (reading.tool or kind).name
    adata.uns["read"] = record(params, file=path.name, format=name, notes=notes, **reading.facts)


def _summary(adata: AnnData, path: Path, kind: Format, reading: Reading) -> str:
    samples, genes = adata.shape[::-1] if adata.obs_names.name == "gene" else adata.shape
    description = (reading.tool or kind).description
    if kind is TEXT_FORMAT and reading.tool is None:
        separator = reading.facts["separator"]
        description = f"text with {SEPARATORS.get(separator, repr(separator))} between the cells"
    commas = ", with decimal commas" if reading.facts.get("decimal") == "," else ""
    return f"Read {genes:,} genes and {samples:,} samples from {path.name}, as {description}{commas}."

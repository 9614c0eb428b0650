"""`read`: choosing the reader, and recording what it did."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa
from anndata import AnnData

from exprkit.core.arrays import check_count
from exprkit.errors import InputError, check_choice
from exprkit.io._detect import open_file
from exprkit.io._samples import SampleSheet, join_samples
from exprkit.io.assemble import ORIGINAL, assemble, rename_repeats
from exprkit.io.readers.arff import read_arff
from exprkit.io.readers.delimited import SEPARATORS, TextRows
from exprkit.io.readers.gct import read_gct
from exprkit.io.readers.geo import read_series_matrix, read_soft
from exprkit.io.readers.stores import read_store
from exprkit.io.reading import Matrix, Options, Reading
from exprkit.io.source import naming
from exprkit.io.tables.layouts import read_layout
from exprkit.study.record import record

_CELL_OPTIONS = {"decimal", "missing"}
_TEXT_OPTIONS = {"separator", *_CELL_OPTIONS}
_COLUMN_OPTIONS = {"id_column", "annotations", *_CELL_OPTIONS}
#: Each format's name in a sentence, and the options that apply to it.
_FORMATS: dict[str, tuple[str, set[str]]] = {
    "text": ("delimited text", {"header_row", "separator", *_COLUMN_OPTIONS}),
    "xlsx": ("an Excel workbook", {"header_row", "sheet", *_COLUMN_OPTIONS}),
    "sam": ("a table in SAM's layout", {"header_row", "sheet", *_TEXT_OPTIONS}),
    "pcl": ("a PCL file", {"header_row", "sheet", *_TEXT_OPTIONS}),
    "maxquant": ("MaxQuant's protein groups", {"header_row", "sheet", "assay", *_TEXT_OPTIONS}),
    "perseus": ("a Perseus matrix", {"header_row", "sheet", *_TEXT_OPTIONS}),
    "gct": ("a GCT file", _TEXT_OPTIONS),
    "series_matrix": ("a GEO series matrix", _TEXT_OPTIONS),
    "soft": ("a GEO data set", _TEXT_OPTIONS),
    "arff": ("an ARFF file", set()),
    "rds": ("an R data file", {"name", "assay", *_COLUMN_OPTIONS}),
    "h5ad": ("an h5ad file", set()),
    "zarr": ("a zarr store", set()),
}


def read(
    path: str | os.PathLike[str],
    *,
    samples: SampleSheet | None = None,
    transpose: bool = False,
    backed: bool = False,
    zeros_are_gaps: bool | None = None,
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
    """Read an expression matrix. The format is told from the content; an option that it cannot use is an error.

    Parameters
    ----------
    path
        Delimited text, xlsx (also in SAM's layout), a GEO series matrix or GDS file, GCT, PCL, ARFF, MaxQuant's
        proteinGroups, a Perseus matrix, rds or RData, each also compressed; or h5ad or zarr.
    samples
        A sample sheet to join by name: text, xlsx, a GEO series matrix or a DataFrame; or a CLS file.
    transpose
        The file is the other way round from its format's custom, such as a table with a row per sample.
    backed
        Leave ``X`` and the layers of an h5ad file or a zarr store on disk.
    zeros_are_gaps
        Read zeros as missing values. By default only MaxQuant's are.
    separator, decimal
        The character between cells, and "." or ",". Both are found from the file unless it leaves doubt.
    encoding
        Of the matrix and the sample sheet, if they are text in another encoding than UTF-8.
    header_row
        The line of the sample names, counted from 1.
    id_column
        The name of the column of gene ids, if it is not the first.
    annotations
        The columns of numbers that describe the genes, in place of those known by name, such as Length.
    missing
        Further cell contents that mark a gap, such as "n.d." or "-999".
    sheet
        The sheet of a workbook; by default the first.
    name
        The object of an RData file, if several could be meant.
    assay
        The assay of an R object that becomes ``X``, or MaxQuant's quantity, such as "iBAQ".

    Returns
    -------
    Samples x genes as float64 with NaN for gaps, under indexes named "sample" and "gene". h5ad and zarr keep their
    stored type and orientation. ``uns["read"]`` has ``file``, ``format``, the options given in ``params``, whichever
    of ``separator``, ``decimal``, ``header_row``, ``sheet``, ``object``, ``assay``, ``platform`` and ``sample_sheet``
    apply, and ``notes``: sentences that say what was read and assumed.
    """
    path = Path(path).expanduser()
    options = Options(
        separator, decimal, encoding, header_row, id_column, _texts(annotations), _texts(missing), sheet, name, assay
    )
    _check(options)
    reading = Reading(options)
    with naming(path):
        kind, data = open_file(path, reading)
        reading.facts["format"] = kind
        if kind in ("h5ad", "zarr"):
            if zeros_are_gaps:
                raise InputError(f"zeros_are_gaps does not apply to {_FORMATS[kind][0]}.")
            adata = _stored(read_store(path, kind, backed=backed), transpose, backed, reading)
        else:
            if backed:
                raise InputError("Only h5ad and zarr open with backed=True. Convert the file to one of them first.")
            matrix = _read_matrix(kind, data, reading)
            if reading.facts["format"] == "maxquant" if zeros_are_gaps is None else zeros_are_gaps:
                _zeros_to_gaps(matrix, reading)
            adata = assemble(matrix.transposed() if transpose else matrix, reading.notes)
        description, applicable = _FORMATS[reading.facts["format"]]
        given = {option: value for option, value in asdict(options).items() if value is not None}
        if unused := sorted(given.keys() - applicable - {"encoding"}):
            raise InputError(f"{unused[0]}= does not apply to {description}.")
    if isinstance(adata.uns.get("read"), dict) and "format_version" in adata.uns["read"]:
        # How the values were first read still describes them.
        adata.uns["read"]["notes"] = np.array([*adata.uns["read"].get("notes", []), *reading.notes], dtype=object)
    else:
        notes = [_summary(adata, path, description, reading), *reading.notes]
        params = {**given, "transpose": transpose, "zeros_are_gaps": zeros_are_gaps}
        adata.uns["read"] = record(params, file=path.name, notes=notes, **reading.facts)
    if samples is not None:
        join_samples(adata, samples, encoding=encoding)
    return adata


def _texts(values: Sequence[str] | None) -> list[str] | None:
    return None if values is None else [str(value) for value in np.atleast_1d(np.array(values, dtype=object))]


def _check(options: Options) -> None:
    check_choice("decimal", options.decimal, (".", ",", None))
    separator = options.separator
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise InputError(f"separator must be one character, such as ';'; got {separator!r}.")
    if options.header_row is not None:
        check_count("header_row", options.header_row)


def _read_matrix(kind: str, data: pa.Buffer, reading: Reading) -> Matrix:
    # calamine and rdata load only for their own files.
    if kind == "xlsx":
        from exprkit.io.readers.xlsx import read_xlsx

        return read_xlsx(data, reading)
    if kind == "rds":
        from exprkit.io.readers.rds import read_rds

        return read_rds(data, reading)
    if kind == "cls":
        raise InputError("A CLS file holds only labels. Read the GCT file, and pass this one as samples=.")
    if kind == "arff":
        return read_arff(data, reading)
    readers: dict[str, Callable[[TextRows], Matrix]] = {
        "text": read_layout,
        "gct": read_gct,
        "series_matrix": read_series_matrix,
        "soft": read_soft,
    }
    return readers[kind](TextRows(data, reading, "\t" if kind == "soft" else None))


def _zeros_to_gaps(matrix: Matrix, reading: Reading) -> None:
    zeros = matrix.values == 0
    matrix.values[zeros] = np.nan
    reading.notes.append(f"{zeros.sum():,} zeros were taken as gaps; zeros_are_gaps=False keeps them.")


def _stored(adata: AnnData, transpose: bool, backed: bool, reading: Reading) -> AnnData:
    """Give a stored AnnData the index names and the unique names that other files get."""
    if transpose:
        if backed:
            raise InputError("A backed file cannot be transposed. Pass gene_axis='obs' to each function instead.")
        adata = adata.T
    turned = not transpose and (adata.obs_names.name == "gene" or adata.var_names.name == "sample")
    for axis, what in zip(("obs", "var"), ("gene", "sample") if turned else ("sample", "gene"), strict=True):
        frame = getattr(adata, axis)
        index = frame.index
        if (renamed := rename_repeats(index, what, reading.notes)) is not None:
            frame[ORIGINAL], index = index.to_numpy(dtype=object), renamed
        if (index.name is None or transpose) and what not in frame:
            index = index.rename(what)
        setattr(adata, f"{axis}_names", index)
    return adata


def _summary(adata: AnnData, path: Path, description: str, reading: Reading) -> str:
    samples, genes = adata.shape[::-1] if adata.obs_names.name == "gene" else adata.shape
    if reading.facts["format"] == "text":
        separator = reading.facts["separator"]
        description = f"text with {SEPARATORS.get(separator, repr(separator))} between the cells"
    commas = ", with decimal commas" if reading.facts.get("decimal") == "," else ""
    return f"Read {genes:,} genes and {samples:,} samples from {path.name}, as {description}{commas}."

"""What a declaration in the registry consists of.

Names of columns are matched whatever their case and punctuation, since R and spreadsheets rewrite both. In a name,
``*`` stands for any text, and in a quantity's for the sample.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

Names = tuple[str, ...]


def resolve(place: str) -> Callable[..., Any]:
    """The function at a place in `exprkit.io`, such as "readers.gct.read_gct". Its libraries load only now."""
    module, _, name = place.rpartition(".")
    return getattr(import_module(f"exprkit.io.{module}"), name)


@dataclass(frozen=True)
class Format:
    """A kind of file."""

    name: str
    #: What it is called in a sentence.
    description: str
    #: The places of ``reader(data, reading) -> Matrix`` and ``writer(view, path)``. AnnData's own formats have none.
    reader: str | None = None
    writer: str | None = None
    #: The endings that `exprkit.write` knows it by.
    endings: Names = ()
    #: What its content starts with.
    magic: bytes | None = None
    is_text: bool = True
    #: Whether what is written has the sample and gene tables in it.
    keeps_annotations: bool = True


@dataclass(frozen=True)
class Quantity:
    """Something that a tool measures in each sample."""

    #: The name of its columns, such as "LFQ intensity *"; in a long table, of its one column.
    columns: str
    #: One of `exprkit.core.scale.SCALES`, or None if it must be guessed.
    scale: str | None = "intensities"
    #: Whether the samples keep the whole name of their column, as what ``*`` stands for is a poor one.
    keeps_name: bool = False


@dataclass(frozen=True)
class Tool:
    """A layout of table that some software writes, in whatever kind of file. Several may share a name."""

    name: str
    #: What it is called in a sentence.
    description: str
    #: Names that its header has, all of them. A bar separates alternatives.
    signature: Names = ()
    #: The column of the ids: the first of these that there is, or else the table's first.
    ids: Names = ()
    #: In order of preference. Without any, the samples are the columns of numbers that are not `annotations`.
    quantities: tuple[Quantity, ...] = ()
    #: The scale, if there are no `quantities`.
    scale: str | None = None
    #: Whether a zero among intensities or ratios stands for "not detected".
    zeros_are_gaps: bool = True
    #: What it writes for a gap, beside the usual words.
    gaps: Names = ()
    #: Its fixed columns that may hold numbers, or nothing at all.
    annotations: Names = ()
    #: Columns that are left out, though they may look like a quantity's.
    ignored: Names = ()
    #: The only columns to keep as annotations, beside those named below; None for all.
    kept: Names | None = None
    #: A regular expression that the name of a sample must match. Its group ``sample`` is the name to keep, and other
    #: named groups become sample columns.
    sample_name: str = ".+"
    #: Whether rows may lack their last cells.
    ragged: bool = False

    #: For a long table, the column of the sample names: the first of these that there is.
    sample_column: Names = ()
    #: Columns that go into the name of a sample or a gene of a long table, where they tell any apart.
    sample_parts: Names = ()
    id_parts: Names = ()
    #: Whether a long table may hold several samples of one name, such as a control on each plate.
    repeats_samples: bool = False

    #: The sources of ``var["symbol"]`` and ``var["peptides"]``: the first that there is.
    symbols: Names = ()
    peptides: Names = ()
    #: The columns that flag decoys and contaminants.
    decoy: Names = ()
    contaminant: Names = ()
    #: The sources of the sample columns ``group``, ``sample_type``, ``batch`` and ``injection_order``.
    roles: Mapping[str, Names] = field(default_factory=dict)

    #: The titles of a workbook's sheet that holds the table, if it is not the first.
    sheets: Names = ()
    #: For a layout that names cannot describe: the places of ``test(rows, header) -> bool``, which it must pass too,
    #: and of ``reader(tool, rows, header) -> Matrix``.
    test: str | None = None
    reader: str | None = None

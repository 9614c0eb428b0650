"""CLS files: the class labels, or numeric profiles, that go with a GCT file."""

import pandas as pd
import pyarrow as pa

from exprkit.errors import InputError, Option, quote_some
from exprkit.io.reading import Columns, Matrix, Reading
from exprkit.io.source import lines
from exprkit.io.tables.cells import annotation


def read_cls(data: pa.Buffer) -> Columns:
    """The column ``group`` with the classes in the file's order, or a column per numeric profile."""
    rows = [text.strip() for text in lines(data) if text.strip()]
    if rows[0].lower().startswith("#numeric"):
        return _profiles(rows[1:])
    counts = rows[0].split()
    classes = " ".join(rows[1:2]).lstrip("#").split()
    labels = " ".join(rows[2:]).split()
    are_distinct = len(set(classes)) == len(classes)
    are_as_declared = counts[:2] == [str(len(labels)), str(len(classes))]
    if not (labels and are_distinct and are_as_declared):
        raise InputError(
            f"Its first line is {rows[0][:40]!r}, but it has {len(labels)} labels and names the classes "
            f"{quote_some(classes) or 'nowhere'}."
        )
    by_name = {name.casefold(): name for name in classes}
    if len(by_name) == len(classes) and all(label.casefold() in by_name for label in labels):
        labels = [by_name[label.casefold()] for label in labels]
    elif not set(labels) <= set(classes):
        met = list(dict.fromkeys(labels))
        # GSEA gives the names to the labels in order of appearance, GenePattern in order of their numbers.
        out_of_order = all(map(str.isdecimal, met)) and met != sorted(met, key=lambda number: (len(number), number))
        misplaced = any(by_name.get(label.casefold(), name) != name for label, name in zip(met, classes, strict=False))
        if len(met) != len(classes) or out_of_order or misplaced:
            raise InputError(
                f"It is unclear which of the labels {quote_some(met)} is which of the classes {quote_some(classes)}. "
                "Write the class names in place of the labels."
            )
        labels = [classes[met.index(label)] for label in labels]
    return [("group", pd.Categorical(labels, categories=classes))]


def _profiles(rows: list[str]) -> Columns:
    names, values = rows[::2], [row.split() for row in rows[1::2]]
    are_named = len(names) == len(values) and all(name.startswith("#") for name in names)
    are_equally_long = len({len(row) for row in values}) == 1
    if not (are_named and are_equally_long):
        raise InputError(
            "A numeric CLS file needs, for each profile, a line '#name' and a line with a value per sample."
        )
    return [(name[1:].strip(), annotation(row)) for name, row in zip(names, values, strict=True)]


def refuse_as_matrix(data: pa.Buffer, reading: Reading) -> Matrix:
    raise InputError(f"A CLS file holds only labels. Read the GCT file, and pass this one as {Option('samples')}.")

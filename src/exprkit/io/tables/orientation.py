"""Whether a table of no known tool has a row per gene or a row per sample."""

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools
from exprkit.errors import InputError, Option, quote_some
from exprkit.io.reading import Matrix, Reading
from exprkit.io.tables.names import LABEL_NAMES, names_genes, names_samples, plain
from exprkit.io.tables.profiles import Profiles, shares_of_levels, some_rows

#: The values of a smaller table say nothing.
_FEWEST_ROWS = 5
_FEWEST_COLUMNS = 6
#: Genes account for more than this share of the variance,
_LARGE_SHARE = 0.3
#: and for this many times as much as samples do.
_TIMES = 3
#: A table with this many times more rows than columns has its genes in the rows.
_FAR_LONGER = 20
#: One with this many times more columns than rows has them in the columns.
_FAR_WIDER = 5
#: Classes that are coded by numbers have no more levels than this.
_FEW_CODES = 6


def has_samples_in_rows(matrix: Matrix, corner: str, reading: Reading) -> bool:
    """Decide by the user, the sample sheet, the name of the ids and the values, in that order. Doubt is an error."""
    if (stated := reading.given.get("transpose")) is not None:
        return stated
    columns, rows = matrix.values.shape
    listed_columns = reading.listed(matrix.samples).mean()
    if listed_columns <= 0.5 and rows > 1 and reading.listed(matrix.genes).mean() > 0.5:
        return _turn("the sample sheet lists them", reading)
    if listed_columns or names_genes(corner) or matrix.sample_columns:
        return False

    names = [*matrix.samples, *(name for name, _ in matrix.gene_columns)]
    has_labels = any(plain(name) in LABEL_NAMES for name in names)
    genes_in_rows, genes_in_columns = _where_levels_differ(matrix)
    if names_samples(corner):
        has_classes = has_labels or any(is_class_like(cells) for _, cells in matrix.gene_columns[:1])
        is_wide = columns > rows >= _FEWEST_ROWS
        # A corner "Sample" may as well head the row of sample names, but "Patient" hardly does.
        is_plain = not plain(corner).startswith(("sample", "run", "file"))
        if genes_in_columns or (not genes_in_rows and (has_classes or is_wide or is_plain)):
            return _turn(f"its first column is named {corner!r}", reading)
        is_doubtful = not genes_in_rows and rows >= _FEWEST_ROWS and (plain(corner) != "sample" or columns > rows / 2)
    elif rows > _FAR_LONGER * columns:
        return False
    elif genes_in_columns and has_labels:
        return _turn("they have classes, and the columns differ in level as genes do", reading)
    else:
        is_doubtful = genes_in_columns or (not genes_in_rows and columns > _FAR_WIDER * max(rows, _FEWEST_ROWS))
    if is_doubtful:
        raise InputError(
            f"Its rows ({quote_some(matrix.genes, 3)}) may be the samples, and its columns "
            f"({quote_some(matrix.samples, 3)}) the genes. If so, add {Option('transpose', True)}; if the rows are "
            f"the genes, add {Option('transpose', False)}."
        )
    return False


def _turn(reason: str, reading: Reading) -> bool:
    reading.notes.append(
        f"The rows were taken as the samples, since {reason}; {Option('transpose', False)} takes them as the genes."
    )
    return True


def _where_levels_differ(matrix: Matrix) -> tuple[bool, bool]:
    """Whether the rows differ in level as genes do, and whether the columns do."""
    columns, rows = matrix.values.shape
    if rows < _FEWEST_ROWS or columns < 3:
        return False, False
    values = some_rows(matrix.values)
    # A few annotations among the samples must not pass for a range of genes.
    unlike = Profiles(values).unlike
    between_columns, between_rows = shares_of_levels(values[~unlike] if unlike.mean() <= 1 / 3 else values)
    in_rows = between_rows > max(_LARGE_SHARE + 1 / columns, _TIMES * between_columns)
    in_columns = between_columns > max(_LARGE_SHARE + 1 / rows, _TIMES * between_rows)
    return in_rows, in_columns and columns >= _FEWEST_COLUMNS


def is_class_like(cells: object) -> bool:
    """Whether an annotation is text that takes a few values, each more than once."""
    return isinstance(cells, pd.Categorical) and 1 < len(cells.categories) <= len(cells) / 2


def sample_annotations(matrix: Matrix) -> Bools:
    """In a table with a row per sample, the columns of numbers that are no genes: labels, and codes of classes."""
    is_label = np.array([plain(name) in LABEL_NAMES for name in matrix.samples])
    finite = np.nan_to_num(matrix.values)
    is_whole = np.asarray((finite == np.round(finite)).all(axis=1))
    if is_whole.mean() < 0.5:
        # Genes with hardly a value are whole too, but they do not stand at the edge.
        for edge in (0, -1):
            cells = matrix.values[edge]
            has_few_levels = 1 < len(np.unique(cells)) <= min(_FEW_CODES, len(cells) / 3)
            is_label[edge] |= is_whole[edge] and has_few_levels and np.isfinite(cells).all()
    return is_label

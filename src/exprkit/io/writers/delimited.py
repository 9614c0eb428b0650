"""Writing delimited text."""

from pathlib import Path

import pandas as pd

from exprkit.core.blocks import row_blocks
from exprkit.io.writers.text import column_cells, ending, line, open_text, write_gene_lines
from exprkit.study.view import ExpressionView

SEPARATORS = {".tsv": "\t", ".txt": "\t", ".tab": "\t", ".csv": ","}
#: So many cells of a table are held as text at a time.
_CELLS_AT_ONCE = 2**18


def write_delimited(view: ExpressionView, path: Path) -> None:
    """Write genes x samples, with the names and nothing else."""
    separator = SEPARATORS[ending(path)]
    with open_text(path) as file:
        file.write(line(["gene", *view.samples.index], separator) + "\n")
        write_gene_lines(file, view, view.genes[[]], separator)


def write_delimited_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns of a table."""
    separator = SEPARATORS[ending(path)]
    with open_text(path) as file:
        file.write(line(frame.columns, separator) + "\n")
        for rows in row_blocks(frame.shape, _CELLS_AT_ONCE):
            columns = [column_cells(column, separator) for _, column in frame.iloc[rows].items()]
            file.writelines(separator.join(row) + "\n" for row in zip(*columns, strict=True))

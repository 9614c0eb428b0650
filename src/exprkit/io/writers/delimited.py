"""Writing delimited text."""

from pathlib import Path

import pandas as pd

from exprkit.io.writers.text import column_cells, ending, line, open_text, write_gene_lines
from exprkit.study.view import ExpressionView

SEPARATORS = {".tsv": "\t", ".txt": "\t", ".tab": "\t", ".csv": ","}


def write_delimited(view: ExpressionView, path: Path) -> None:
    """Write genes x samples, with the names and nothing else."""
    separator = SEPARATORS[ending(path)]
    with open_text(path) as file:
        file.write(line(["gene", *view.samples.index], separator) + "\n")
        write_gene_lines(file, view, view.genes[[]], separator)


def write_delimited_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns of a table."""
    separator = SEPARATORS[ending(path)]
    columns = [column_cells(column, separator) for _, column in frame.items()]
    with open_text(path) as file:
        file.write(line(frame.columns, separator) + "\n")
        file.writelines(separator.join(row) + "\n" for row in zip(*columns, strict=True))

"""Writing a matrix as delimited text, a block of genes at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pandas as pd

from exprkit.core.blocks import row_blocks
from exprkit.io._table_out import SEPARATORS, ending, line, number_lines, open_text
from exprkit.study.view import ExpressionView


def write_delimited(view: ExpressionView, path: Path) -> None:
    """Genes x samples, with the names and nothing else."""
    separator = SEPARATORS[ending(path)]
    with open_text(path) as file:
        file.write(line(["gene", *view.samples.index], separator) + "\n")
        write_gene_lines(file, view, view.genes[[]], separator)


def write_gene_lines(file: IO[str], view: ExpressionView, genes: pd.DataFrame, separator: str, gap: str = "NA") -> None:
    """For each gene its name, its cells of ``genes`` and its values."""
    source = view.source()
    starts: Iterator[str] = (line(cells, separator) for cells in genes.itertuples(name=None))
    for rows in row_blocks(source.shape):
        file.writelines(f"{next(starts)}{separator}{cells}\n" for cells in number_lines(source[rows], separator, gap))

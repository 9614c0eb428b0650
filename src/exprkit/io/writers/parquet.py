"""Writing parquet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from exprkit.core.blocks import row_blocks
from exprkit.io.assemble import unique_names
from exprkit.io.writers.text import cell_text
from exprkit.study.view import ExpressionView


def write_parquet(view: ExpressionView, path: Path) -> None:
    """Write a column of gene names and a column per sample, with nulls for the gaps, a block of genes at a time."""
    source = view.source()
    samples = [str(name) for name in view.samples.index]
    *samples, corner = unique_names([*samples, "gene"])
    schema = pa.schema([(corner, pa.string()), *((name, pa.float64()) for name in samples)])
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for rows in row_blocks(source.shape):
            genes = pa.array([str(name) for name in view.genes.index[rows]])
            columns = [pa.array(values, from_pandas=True) for values in source[rows].T]
            writer.write_table(pa.table([genes, *columns], schema=schema))


def write_parquet_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns of a table."""
    names = unique_names([str(name) for name in frame.columns])
    parquet.write_table(pa.table([_column(values) for _, values in frame.items()], names=names), path)


def _column(values: pd.Series) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # A column of parquet has one type.
        return pa.array(values.map(cell_text, na_action="ignore"))

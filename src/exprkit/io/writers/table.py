"""Writing tables of results."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from exprkit.atomic import atomic_path
from exprkit.errors import InputError
from exprkit.io.declaration import resolve
from exprkit.io.writers.delimited import SEPARATORS, write_delimited_table
from exprkit.io.writers.text import ending
from exprkit.io.writers.xlsx import write_sheets


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
    """Write a table of results as tsv, csv, xlsx or parquet, by the name's ending.

    The index comes first, unless it only counts the rows. In tsv and csv, text that a spreadsheet would run as a
    formula, such as ``=1+1``, gets an apostrophe in front.
    """
    path = Path(path)
    if path.suffix.lower() == ".xlsx":
        write_workbook({"table": frame}, path, overwrite=overwrite)
        return
    is_parquet = path.suffix.lower() == ".parquet"
    if not is_parquet and ending(path) not in SEPARATORS:
        raise InputError(f"Cannot tell the format of {path.name}. End the name with .tsv, .csv, .xlsx or .parquet.")
    write = resolve("writers.parquet.write_parquet_table") if is_parquet else write_delimited_table
    with atomic_path(path, overwrite=overwrite) as temporary:
        write(_with_index(frame), temporary)


def write_workbook(tables: Mapping[str, pd.DataFrame], path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
    """Write tables as the sheets of one xlsx workbook, whole or not at all.

    Numbers keep every digit, and text is never taken for a number, a date or a formula.

    Parameters
    ----------
    tables
        The table for each sheet. Its index comes first, unless it only counts the rows. A title is changed as far as
        Excel demands: at most 31 characters, none of ``[ ] : * ? / \\``, and distinct whatever the case.
    path
        Where the workbook belongs.
    overwrite
        Whether to replace a file that exists.
    """
    if not tables:
        raise InputError("A workbook needs at least one table.")
    with atomic_path(path, overwrite=overwrite) as temporary:
        write_sheets({title: _with_index(frame) for title, frame in tables.items()}, temporary)


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with its index as its first columns."""
    if not any(frame.index.names) and pd.api.types.is_integer_dtype(frame.index):
        return frame
    index = frame.index.to_frame(index=False).set_axis([name or "" for name in frame.index.names], axis=1)
    return pd.concat([index, frame.reset_index(drop=True)], axis=1)

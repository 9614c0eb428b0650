"""The genes that were left out of an AnnData, which ``uns["filter_genes"]`` keeps with their values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from exprkit.core.arrays import Bools, Floats
from exprkit.core.row_subsets import RowSubset
from exprkit.study.blocks import as_stored, rows_without_fills
from exprkit.study.fingerprint import positions
from exprkit.study.matrix import may_load
from exprkit.study.view import ExpressionView

_KEY = "filter_genes"
#: Where the values of averaged replicates are kept: among the gene arrays, and for dropped genes in their record.
REPLICATES = "replicates"


def _earlier(view: ExpressionView) -> Mapping[str, Any] | None:
    entry = view.adata.uns.get(_KEY)
    return entry if isinstance(entry, Mapping) and "dropped" in entry else None


def dropped_genes(view: ExpressionView) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows that the gene table had for the genes left out, and the reason for each."""
    entry = _earlier(view)
    return (view.genes.iloc[:0], np.empty(0, dtype=object)) if entry is None else (entry["dropped"], entry["reasons"])


def dropped_values(view: ExpressionView) -> Floats:
    """Those genes x the present samples, before any step. A sample that has come or been renamed since has gaps."""
    if (entry := _earlier(view)) is None:
        return np.empty((0, len(view.samples)))
    values = entry["values"].toarray() if sparse.issparse(entry["values"]) else np.asarray(entry["values"])
    if np.array_equal(entry["samples"], view.samples.index):
        return values
    found = positions(pd.Index(entry["samples"]), view.samples.index)
    return np.where(found >= 0, values[:, found], np.nan)


def dropped_record(view: ExpressionView, drop: Bools, reasons: np.ndarray) -> dict[str, Any]:
    """What to record of these genes, after those left out earlier. ``positions`` are among all the genes."""
    given, rows = view.unprepared(), np.flatnonzero(drop)
    if sparse.issparse(given.stored) and given.mask is None:
        values = sparse.csr_matrix(given.turn(given.stored))[rows]
    else:
        lost = RowSubset(rows_without_fills(given), rows)
        values = lost.load() if may_load(rows.size * len(view.samples)) else as_stored(given, lost)
    table, reasons = view.genes.iloc[rows], reasons[rows].astype(object)
    if (entry := _earlier(view)) is not None and len(entry["dropped"]):
        kept = np.setdiff1d(np.arange(drop.size + len(entry["dropped"])), entry["positions"])
        table = pd.concat([entry["dropped"], table])
        reasons = np.concatenate([entry["reasons"], reasons])
        values = np.vstack([dropped_values(view), values.toarray() if sparse.issparse(values) else values])
        rows = np.concatenate([entry["positions"], kept[rows]])
    record = {"dropped": storable_table(table), "reasons": reasons, "positions": rows, "values": values}
    if REPLICATES in view.gene_arrays:
        apart = view.gene_arrays[REPLICATES]
        record[REPLICATES] = np.vstack([(entry or {}).get(REPLICATES, apart[:0]), apart[drop]])
    return record | {"samples": view.samples.index.to_numpy(dtype=object)}


def storable_table(table: pd.DataFrame) -> pd.DataFrame:
    """A copy in which text and times are categorical. In ``uns``, h5ad cannot hold them otherwise."""
    table = table.copy()
    for name, column in table.items():
        if column.dtype != "category" and column.dtype.kind in "OUTMm":
            table[name] = column.astype(object).map(str, na_action="ignore").astype(object).astype("category")
    return table

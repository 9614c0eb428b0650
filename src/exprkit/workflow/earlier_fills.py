"""The fills of an earlier imputation, which must be gaps again before any other step."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.blocks import DerivedRows, RowSource
from exprkit.estimators.imputers import DEFAULT_IMPUTER
from exprkit.study.blocks import any_cell, as_stored, filled_rows, finite_rows, rows_without_fills
from exprkit.study.lineage import record_lineage
from exprkit.study.view import ExpressionView
from exprkit.workflow.run import Run


def imputer_on_record(view: ExpressionView) -> tuple[str, dict[str, Any]]:
    """The method and options of earlier fills, or else the default."""
    params = view.imputation["params"] if view.imputation else {}
    return params.get("method", DEFAULT_IMPUTER), dict(params.get("options", {}))


def take_out_fills(run: Run) -> None:
    """Make gaps of earlier fills, since every other step must see only measured values."""
    view = run.view
    filled = filled_rows(view)
    if filled is None or not any_cell(DerivedRows(finite_rows(view), partial(_in_fills, filled)), np.isfinite):
        return
    run.log.note("The filled values were taken out again, to be filled anew once the data are prepared.")
    lineage, start = view.lineage, view.unprepared()
    start_has_fills = start.mask is not None and start.stored.dtype.kind == "f"
    run.adata.X = view.turn(as_stored(view, rows_without_fills(view)))
    for name in (view.imputation or {}).get("layers", ("was_missing", "standard_error")):
        run.adata.layers.pop(name, None)
    run.adata.uns.pop("impute", None)
    if lineage.start is not None and start_has_fills:
        emptied = DerivedRows(finite_rows(start), partial(_emptied, filled))
        run.adata.layers[lineage.start] = view.turn(as_stored(start, emptied))
    record_lineage(run.view, replace(lineage, steps=tuple(step for step in lineage.steps if step.name != "impute")))


def _in_fills(filled: RowSource, block: Floats, rows: slice) -> Floats:
    return np.where(filled[rows] > 0, block, np.nan)


def _emptied(filled: RowSource, block: Floats, rows: slice) -> Floats:
    """The input of the steps with gaps for fills. A zero that stood for a gap stays."""
    return np.where((filled[rows] > 0) & (block != 0), np.nan, block)

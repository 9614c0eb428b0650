"""The scale of a matrix that has no record: from its values, and from the record of scanpy's ``log1p``."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from exprkit.core.arrays import Floats
from exprkit.core.blocks import row_blocks
from exprkit.core.scale import LARGEST_LOGGED, LOG_BASES, Scale, sampled_rows
from exprkit.study.fingerprint import agree, fingerprint, then_and_now
from exprkit.study.matrix import MatrixView

#: Natural logs spread 0.69 times as far as log2 of the same values.
_SAME_SPREAD = 1.2
#: A matrix on disk is judged by this many runs of genes from its first to its last, since a file may be sorted.
_RUNS = 16


def some_rows(view: MatrixView) -> Floats:
    """Enough genes x samples to judge the matrix by, without reading all of it from disk or making it dense."""
    shape = (len(view.genes), len(view.samples))
    block = row_blocks(shape)[0]
    if sparse.issparse(view.stored):
        return view.cells(np.arange(0, shape[0], shape[0] // block.stop), np.arange(shape[1]))
    if view.in_memory or block.stop == shape[0]:
        return view.rows()[:]
    source = view.source()
    length = max(1, block.stop // _RUNS)
    starts = np.unique(np.linspace(0, shape[0] - length, _RUNS).astype(int))
    return np.vstack([source[start : start + length] for start in starts.tolist()])


def guessed_scale(view: MatrixView) -> Scale:
    """`Scale.guess`, with the base that scanpy used if it took these logs."""
    rows = some_rows(view)
    guess = Scale.guess(rows)
    if sparse.issparse(view.stored):
        guess = replace(guess, zeros_are_gaps=False)
    if not _may_be_log1p(guess):
        return guess
    others = [replace(view, layer=name) for name in dict.fromkeys([None, *view.adata.layers]) if name != view.layer]
    if (based := _base_by_other_matrices(view, others)) is not None:
        return based
    if (logs := _scanpy_logs(view)) is None:
        return guess
    # scanpy does not record which matrix it logged. Beside logs to base 2, its own have the smaller spread.
    rivals = [some_rows(other) for other in others if other.in_memory and other.stored.dtype.kind == "f"]
    spreads = [_spread(rival) for rival in rivals if _may_be_log1p(Scale.guess(rival)) and _rise_together(rows, rival)]
    return logs if _spread(rows) <= _SAME_SPREAD * min(spreads, default=np.inf) else guess


def _base_by_other_matrices(view: MatrixView, others: list[MatrixView]) -> Scale | None:
    """Logs to another base than 2, if they are those of another matrix of the AnnData, or of what it is the log2 of."""
    own = fingerprint(view) if others else None
    for other in others:
        logs, values = then_and_now(own, other)
        for unlogged in (values, np.exp2(np.minimum(values, LARGEST_LOGGED))):
            found = scale_of_logs(Scale("intensities"), unlogged, logs)
            if found is not None and found.name != "log2":
                return replace(found, reason="they are the logs of another matrix")
    return None


def _may_be_log1p(guess: Scale) -> bool:
    return guess.name in ("log2", "fractions", "ratios")


def _spread(rows: Floats) -> float:
    return float(np.nanstd(sampled_rows(rows)))


def _rise_together(rows: Floats, others: Floats) -> bool:
    """Whether two matrices may be logs of the same values, unlike a matrix and its standard errors."""
    if rows.shape != others.shape:
        return False
    pairs = np.stack([sampled_rows(rows).ravel(), sampled_rows(others).ravel()])
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    return bool(pairs.size and np.ptp(pairs, axis=1).all() and np.min(np.corrcoef(pairs)) > 0.9)


def _scanpy_logs(view: MatrixView) -> Scale | None:
    if "log1p" not in view.adata.uns:
        return None
    base = view.adata.uns["log1p"].get("base") or math.e
    name = next((name for name, known in LOG_BASES.items() if math.isclose(base, known)), None)
    return None if name is None else Scale(name, source="step", reason="scanpy's log1p took them")


def scale_of_logs(before: Scale, then: Floats, now: Floats) -> Scale | None:
    """The scale of a matrix whose cells show that logs of x or of x + 1 were taken of it since it was recorded."""
    if before.is_log or (then <= 0).any():
        return None
    for name, base in LOG_BASES.items():
        if any(agree(np.log(then + offset) / math.log(base), now) for offset in (0, 1)):
            return Scale(name, source="step", reason="they are the logs of the values on record")
    return None

"""Telling whether a matrix is still the one that a record describes, although it may have been subset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.study.matrix import MatrixView

_GENES = 64
_SAMPLES = 12
#: A few cells may have been corrected by hand.
_LEAST_SHARE_EQUAL = 0.9


def _evenly(count: int, most: int) -> Ints:
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(np.int64))


def fingerprint(view: MatrixView) -> dict[str, Any] | None:
    """Some cells of a matrix, with their names; None if it is not in memory."""
    if not view.in_memory:
        return None
    genes = _evenly(len(view.genes), _GENES)
    samples = _evenly(len(view.samples), _SAMPLES)
    return {
        "genes": view.genes.index[genes].to_numpy(dtype=object),
        "samples": view.samples.index[samples].to_numpy(dtype=object),
        "values": view.cells(genes, samples),
    }


def positions(names: pd.Index, wanted: Any) -> Ints:
    """Where each wanted name stands; -1 if it is absent or repeated."""
    wanted = np.asarray(wanted, dtype=object)
    if names.is_unique:
        return names.get_indexer(wanted)
    single = np.flatnonzero(~names.duplicated(keep=False))
    return np.append(single, -1)[names[single].get_indexer(wanted)]


def then_and_now(stored: Mapping[str, Any] | None, view: MatrixView) -> tuple[Floats, Floats]:
    """The fingerprint's cells that can tell, as they were and as they are. Gaps, fills and zeros cannot."""
    if stored is None or not view.in_memory:
        return np.empty(0), np.empty(0)
    genes = positions(view.genes.index, stored["genes"])
    samples = positions(view.samples.index, stored["samples"])
    then = np.asarray(stored["values"])[np.ix_(genes >= 0, samples >= 0)]
    now = view.cells(genes[genes >= 0], samples[samples >= 0])
    telling = np.isfinite(then) & np.isfinite(now) & (then != 0)
    return then[telling], now[telling]


def agree(then: Floats, now: Floats) -> bool:
    """Whether there are cells to compare, and they are equal in single precision."""
    return bool(then.size and np.mean(np.isclose(now, then, rtol=1e-6, atol=0)) >= _LEAST_SHARE_EQUAL)

"""Running the core as samr does, except where empty rows would make its answer wrong."""

from collections.abc import Callable

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.informative import informative_rows
from exprkit.core.rng.stream import Stream
from exprkit.core.sam.counts import sequencing_depth
from exprkit.core.sam.delta import delta_table, ever_called, q_values
from exprkit.r._notices import differs_from_r
from exprkit.r._samr_engine import Engine

#: Up to this share of the rows, the empty ones cannot set s0 or pi0.
_FEW_ROWS = 0.05
#: Beyond this share, no other row is among those from which R estimates depths, and it stops.
_NEARLY_ALL_ROWS = 0.75
#: A list is compared at this FDR.
_FDR = 0.05
#: It, or a depth, is plainly wrong if empty rows change it by more than this share.
_PLAINLY = 0.1


def _many_empty_rows(x: Floats, smallest_class: int) -> Ints:
    """The constant and nearly empty rows, if there are enough to matter, and others too."""
    empty = np.delete(np.arange(len(x)), informative_rows(x, smallest_class, n_jobs=1))
    return empty if _FEW_ROWS * len(x) < empty.size < len(x) else empty[:0]


def _say_set_aside(empty: Ints) -> None:
    differs_from_r("empty_rows_change_nothing", f"{empty.size:,} constant or nearly empty rows take no part")


def counts_that_mislead(counts: Floats, smallest_class: int) -> Ints:
    """The empty rows, if they would distort the depths. In all else SAMseq's random tie-breaks make them harmless."""
    empty = _many_empty_rows(counts, smallest_class)
    others = np.delete(counts, empty, axis=0) if empty.size else counts
    if not empty.size or not others.any(axis=0).all():
        return empty[:0]
    change = np.abs(sequencing_depth(counts) / sequencing_depth(others) - 1).max()
    if change <= _PLAINLY and empty.size <= _NEARLY_ALL_ROWS * len(counts):
        return empty[:0]
    _say_set_aside(empty)
    return empty


def fit_soundly(x: Floats, smallest_class: int, stream: Stream, run: Callable[[Floats, Stream], Engine]) -> Engine:
    """The run on all rows of an array, or on the others if its empty rows plainly change the list."""
    start = Stream(stream.state.copy())
    empty = _many_empty_rows(x, smallest_class)
    as_in_r = run(x, stream)
    if not empty.size:
        return as_in_r
    sound = run(np.delete(x, empty, axis=0), start).without(empty)
    theirs, ours = _listed(as_in_r), _listed(sound)
    if np.count_nonzero(theirs != ours) <= max(1, _PLAINLY * ours.sum()):
        return as_in_r
    _say_set_aside(empty)
    return sound


def _listed(engine: Engine) -> Bools:
    table = delta_table(engine.fit)
    listed = (q_values(engine.fit, table) <= _FDR) & ever_called(engine.fit.scores, table)
    return engine.per_gene(listed.astype(np.float64), 0) > 0

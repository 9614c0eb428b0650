"""From a distance delta off the diagonal of the SAM plot to called genes, their FDR and q-values."""

from dataclasses import dataclass, fields
from functools import partial
from numbers import Real

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.sam.arithmetic import quantile
from exprkit.core.sam.design import Design
from exprkit.core.sam.effects import Effects, changes_enough
from exprkit.core.sam.fit import Fit
from exprkit.core.sam.global_test import any_gene_changes
from exprkit.core.sam.labellings import Labellings
from exprkit.core.sam.null import NullScores, just_above
from exprkit.core.sam.tiles import Measure, Tile
from exprkit.errors import InputError


@dataclass(frozen=True)
class DeltaTable:
    """One entry per delta. An FDR is NaN, and a cut infinite, where nothing is called."""

    delta: Floats
    false_median: Floats
    false_90: Floats
    called: Ints
    fdr: Floats
    fdr_90: Floats
    cut_low: Floats
    cut_high: Floats

    def __getitem__(self, rows: Ints | Bools) -> "DeltaTable":
        return DeltaTable(*(getattr(self, field.name)[rows] for field in fields(self)))

    def rows_within(self, fdr: float) -> Ints:
        """The rows that call genes, from the one after the last whose FDR exceeds this."""
        rows = np.flatnonzero(self.called > 0)
        return rows[rows > np.flatnonzero(self.fdr > fdr).max(initial=-1)]


def delta_table(
    fit: Fit, min_fold_change: float = 0, deltas: Floats | None = None, count: int = 50, *, with_ties: bool = False
) -> DeltaTable:
    """The table at these deltas; by default at ``count`` of them, or for counts at each that changes the list.

    For arrays, samr does not count a null score that equals a cut as beyond it. Most scores of ranks or of low
    counts are such ties, and none can lie beyond the highest, so a list of theirs keeps its FDR only ``with_ties``.
    """
    ascending = fit.scores[fit.order]
    eligible = np.flatnonzero(passes_fold_change(fit, min_fold_change)[fit.order])
    if deltas is None:
        deltas = _default_deltas(fit, count, eligible)
    if fit.of_counts:
        # For counts, R lets only the eligible genes start a list.
        down, up = _called_ranks(fit, deltas, eligible)
    else:
        down, up = (np.searchsorted(eligible, rank) for rank in _called_ranks(fit, deltas))
    cuts = np.concatenate([[-np.inf], ascending[eligible], [np.inf]])
    cut_low = cuts[down]
    cut_high = cuts[up + 1]
    called = down + eligible.size - up

    null = fit.null
    if min_fold_change:
        score = partial(_score_if_changed, fit.score, fit.effects, min_fold_change)
        null = NullScores(score, fit.source, null.labels, null.n_jobs)
    if with_ties:
        limits = [cut_low + fit.resolution, cut_high - fit.resolution]
    else:
        # In samr, a null score equal to a cut counts as beyond it for counts, but not for arrays.
        limits = [just_above(cut_low), cut_high] if fit.of_counts else [cut_low, just_above(cut_high)]
    below = null.count_below(np.concatenate(limits))
    beyond = np.sort(below[:, : deltas.size] + (ascending.size - below[:, deltas.size :]), axis=0)
    pi0 = fit.summary.pi0_with_ties if with_ties else fit.summary.pi0
    false_median, false_90 = (pi0 * quantile(beyond, probability) for probability in (0.5, 0.9))
    some = np.where(called > 0, called, np.nan)
    return DeltaTable(deltas, false_median, false_90, called, false_median / some, false_90 / some, cut_low, cut_high)


def passes_fold_change(fit: Fit, least: float) -> Bools:
    """The genes that change at least ``least``-fold; all if that is 0."""
    check_fold_change(least, fit.design)
    return changes_enough(fit.scores, fit.fold_changes, least) if least else np.ones(fit.scores.size, dtype=bool)


def check_fold_change(least: float, design: Design) -> None:
    """Refuse a fold-change cut that makes no sense."""
    if not (isinstance(least, Real) and 0 <= float(least) < np.inf):
        raise InputError(f"The least fold change must be a ratio such as 1.5, or 0 for no cut; got {least!r}.")
    if least and not design.two_class:
        raise InputError(f"A fold-change cut needs two classes, but the design is {design.kind}.")


def called_genes(fit: Fit, delta: float, min_fold_change: float = 0) -> tuple[Ints, Ints]:
    """The genes called down and those called up, each by ascending score."""
    down, up = _called_ranks(fit, np.array([delta]))
    eligible = passes_fold_change(fit, min_fold_change)
    low, high = fit.order[: down[0]], fit.order[up[0] :]
    return low[eligible[low]], high[eligible[high]]


def all_genes(fit: Fit) -> tuple[Ints, Ints]:
    """The genes with negative scores and the others, each by ascending score."""
    negative = np.count_nonzero(fit.scores < 0)
    return fit.order[:negative], fit.order[negative:]


def side_q_values(table: DeltaTable, down: Floats, up: Floats) -> tuple[Floats, Floats]:
    """For ascending scores on each side: the FDR at the nearest cut, made monotone. It can exceed 1."""
    fdr = np.where(np.isnan(table.fdr), 1, table.fdr)
    low = fdr[_nearest_row(table.cut_low, down)]
    high = fdr[_nearest_row(table.cut_high, up)]
    return np.maximum.accumulate(low), np.minimum.accumulate(high)


def q_values(fit: Fit, table: DeltaTable, min_fold_change: float = 0) -> Floats:
    """Every gene's q-value as a fraction of at most 1, which is that of the genes that fail the fold-change cut."""
    q = np.empty(fit.scores.size)
    q[fit.order] = np.concatenate(side_q_values(table, *(fit.scores[side] for side in all_genes(fit))))
    return np.where(passes_fold_change(fit, min_fold_change), np.minimum(q, 1), 1)


def ever_called(scores: Floats, table: DeltaTable) -> Bools:
    """The genes that some delta calls."""
    return (scores <= table.cut_low.max()) | (scores >= table.cut_high.min())


def significant(scores: Floats, q: Floats, table: DeltaTable, global_p: float, fdr: float) -> Bools:
    """The genes with q <= fdr, provided that some gene changes at all.

    A gene that no delta calls is left out too: its q-value is borrowed from other genes, and can even be 0.
    """
    return (q <= fdr) & ever_called(scores, table) & any_gene_changes(global_p, fdr)


def _score_if_changed(score: Measure, effects: Effects, least: float, tile: Tile, labels: Labellings) -> Floats:
    scores = score(tile, labels)
    return np.where(changes_enough(scores, effects.fold_changes(tile, labels), least), scores, 0)


def _outward_records(fit: Fit, ranks: Ints | slice) -> tuple[Floats, Floats]:
    """The widest gap so far between observed and expected scores, going down from 0 and going up."""
    expected = fit.summary.expected[ranks]
    gaps = fit.scores[fit.order[ranks]] - expected
    return np.maximum.accumulate(-gaps[expected < 0][::-1]), np.maximum.accumulate(gaps[expected > 0])


def _called_ranks(fit: Fit, deltas: Floats, ranks: Ints | slice = slice(None)) -> tuple[Ints, Ints]:
    """For each delta, how many of the ascending scores are called down, and the first that is called up."""
    down, up = (side.size - np.searchsorted(side, deltas, side="right") for side in _outward_records(fit, ranks))
    return down, fit.order[ranks].size - up


def _default_deltas(fit: Fit, count: int, eligible: Ints) -> Floats:
    if not fit.of_counts:
        widest = np.abs(fit.scores[fit.order] - fit.summary.expected).max()
        deltas = np.linspace(0, np.sqrt(widest), count) ** 2
        if fit.design.kind == "survival" and count > 1:
            # Rounding decides whether samr's last row calls genes. These scores lack R's last bits, so it calls none.
            deltas[-1] = widest
        return deltas
    records = np.concatenate(_outward_records(fit, eligible))
    return np.unique(records[records > 1e-8] - 1e-8) if (records > 1e-8).any() else np.zeros(1)


def _nearest_row(cuts: Floats, scores: Floats) -> Ints:
    """The row whose cut is nearest to each score; the last on ties."""
    values, from_end = np.unique(cuts[::-1], return_index=True)
    rows = cuts.size - 1 - from_end
    after = np.minimum(np.searchsorted(values, scores), values.size - 1)
    before = np.maximum(after - 1, 0)
    back = np.abs(scores - values[before])
    ahead = np.abs(scores - values[after])
    return np.where((back < ahead) | ((back == ahead) & (rows[before] > rows[after])), rows[before], rows[after])

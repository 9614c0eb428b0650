"""Running SAM on an AnnData, and laying its result out per gene."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import RowSource, check_complete, row_blocks
from exprkit.core.logscale import are_fractions, why_unlogged
from exprkit.core.rng.stream import Stream, as_stream
from exprkit.core.sam.blinding import Blinded
from exprkit.core.sam.delta import check_fold_change, delta_table, ever_called, q_values
from exprkit.core.sam.fit import Fit, fit_array, fit_counts
from exprkit.core.sam.labellings import count_distinct
from exprkit.core.sam.local_fdr import local_fdr
from exprkit.core.selection.choice import spread
from exprkit.errors import InputError, check_choice
from exprkit.study.view import ExpressionView, well_measured
from exprkit.tl._sam_design import read_study


@dataclass(frozen=True)
class Outcome:
    """What a run stores, apart from the calls at a given FDR."""

    genes: pd.DataFrame
    #: For a multiclass design, genes x classes arrays by the ending of their key.
    per_class: dict[str, Floats]
    results: dict[str, Any]


@dataclass(frozen=True)
class _Part:
    """Some genes and samples of a `RowSource`, as another."""

    source: RowSource
    genes: Ints
    samples: Ints

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.genes.size, self.samples.size)

    def __getitem__(self, rows: slice, /) -> Floats:
        genes = self.genes[rows]
        return self.source[int(genes[0]) : int(genes[-1]) + 1][np.ix_(genes - genes[0], self.samples)]


def run_sam(view: ExpressionView, params: Mapping[str, Any], n_jobs: int | None) -> Outcome:
    """SAM with the parameters of `exprkit.tl.sam`. Those that were not given are absent."""
    check_choice("statistic", params["statistic"], ("standard", "wilcoxon", "ranks"))
    study = read_study(view, params)
    design, cut, ranked = study.design, params["min_fold_change"], params["statistic"] != "standard"
    check_fold_change(cut, design)
    if 0 < cut < 1:
        raise InputError(f"min_fold_change is a ratio of at least 1, not a log; got {cut!r}. Try {2**cut:.3g}.")
    if cut and design.courses is not None and params["scale"] != "log2":
        raise InputError("min_fold_change needs logged values in a time course: slopes have no ratio. Take logs first.")
    if "s0" in params and (ranked or params["scale"] == "counts"):
        raise InputError("s0 does not apply to rank statistics or counts; leave it out.")
    measured = view.measured_counts(study.samples)
    if not (tested := well_measured(measured)).size:
        raise InputError("No gene has two measured values in the samples of this design.")
    has_fills = (measured[tested] < study.samples.size).any()
    source = _matrix(view, tested, study.samples)
    check_complete("SAM", source, view.genes.index[tested], view.samples.index[study.samples], n_jobs)

    # Fold changes are worked out as if the logs were log2, and converted.
    to_log2 = _log2_of_base(view) if params["scale"] == "log2" else 1.0
    cut **= 1 / to_log2

    def fit_to(values: RowSource, stream: Stream) -> Fit:
        common = {"nperms": params["nperms"], "n_jobs": n_jobs}
        if params["scale"] == "counts":
            return fit_counts(values[:], design, stream, **common)
        logged2 = params["scale"] == "log2"
        return fit_array(values, design, stream, ranked=ranked, logged2=logged2, fixed_s0=params.get("s0"), **common)

    blinded_q = None
    if (mask := view.mask) is not None and has_fills and params["scale"] != "counts":
        blinded = Blinded.of(source, _matrix(mask, tested, study.samples), as_stream(params["rng"]).generator(), n_jobs)
        blinded_q = _strict_q(fit_to(blinded[:] if view.in_memory else blinded, as_stream(params["rng"])), cut)
    stream = as_stream(params["rng"])
    fit = fit_to(source, stream)
    table = delta_table(fit, cut)

    def per_gene(values: Floats, untested: float) -> Floats:
        return spread(values, tested, len(view.genes), untested)

    expected = np.empty(tested.size)
    expected[fit.order] = fit.summary.expected
    log2fc, per_class = _effects(fit, ranked)
    columns = {
        "score": per_gene(fit.scores, 0),
        "log2fc": per_gene(log2fc * to_log2, np.nan),
        "pval": per_gene(fit.summary.p_values, 1),
        "qvalue": per_gene(q_values(fit, table, cut), 1),
        "significant": False,
        "expected": per_gene(expected, np.nan),
    }
    if fit.ranked:
        columns["qvalue_ties"] = per_gene(_strict_q(fit, cut), 1)
    if blinded_q is not None:
        columns["qvalue_blinded"] = per_gene(blinded_q, 1)
    if view.mask is not None:
        columns["n_filled"] = study.samples.size - measured
    if "local_fdr" in params:
        columns["local_fdr"] = per_gene(local_fdr(fit, stream), 1)
    distinct = count_distinct(design)
    results = {
        "design": design.kind,
        "classes": np.array(study.classes, dtype=object),
        "n_samples": study.samples.size,
        "n_permutations": len(fit.null.labels),
        "n_relabellings": float(distinct) if distinct.bit_length() < 1024 else math.inf,
        "s0": fit.score.s0,
        "pi0": fit.summary.pi0,
        "global_pval": fit.global_p,
        "delta_table": asdict(table),
    }
    if per_class:
        per_class["log2fc"] *= to_log2
    arrays = {ending: per_gene(values, 0) for ending, values in per_class.items()}
    return Outcome(pd.DataFrame(columns, index=view.genes.index), arrays, results)


def _strict_q(fit: Fit, cut: float) -> Floats:
    """The q-values of a further check; 1 for a gene that it never calls."""
    table = delta_table(fit, cut, with_ties=fit.ranked)
    return np.where(ever_called(fit.scores, table), q_values(fit, table, cut), 1)


def resolve_scale(view: ExpressionView, scale: str, *, between_classes: bool) -> str:
    """The scale that "auto" stands for, or the one given unless the matrix is known to be on another."""
    check_choice("scale", scale, ("auto", "log2", "linear", "counts"))
    if scale == "log2":
        return scale
    rows = view.rows()
    values = rows[:] if view.in_memory else rows[row_blocks(rows.shape)[0]]
    unlogged, logs_taken = why_unlogged(values), view.adata.uns.get("log2", {}).get("applied")
    if scale == "auto":
        # A difference of fractions is no log2 fold change. Slopes, means and pairs have no sound ratio.
        fractions = between_classes and not logs_taken and "log1p" not in view.adata.uns and are_fractions(values)
        return "linear" if unlogged or fractions else "log2"
    if view.layer is None and not unlogged and logs_taken:
        raise InputError(
            f"scale={scale!r} is for unlogged values, but logs were taken. The layer 'unlogged' has the input."
        )
    return scale


def _log2_of_base(view: ExpressionView) -> float:
    """1, unless scanpy's ``log1p`` has left its record: that takes natural logs by default."""
    uns = view.adata.uns
    if "log1p" not in uns or uns.get("log2", {}).get("applied"):
        return 1.0
    return math.log2(uns["log1p"].get("base") or math.e)


def _matrix(view: ExpressionView, genes: Ints, samples: Ints) -> RowSource:
    # Tiles are converted one at a time, so a dense matrix needs no turned copy.
    source = view.rows()
    if source.shape == (genes.size, samples.size):
        return source
    part = _Part(source, genes, samples)
    return part[:] if view.in_memory else part


def _effects(fit: Fit, ranked: bool) -> tuple[Floats, dict[str, Floats]]:
    """Each gene's log2 fold change; for a multiclass design also each class's contrast and change against the rest."""
    kind = fit.design.kind
    if kind in ("quantitative", "survival"):
        is_log2_slope = kind == "quantitative" and fit.scale.logged2 and not ranked
        return (fit.r if is_log2_slope else np.full(fit.r.size, np.nan)), {}
    if fit.design.courses is not None and not fit.scale.logged2:
        return np.full(fit.r.size, np.nan), {}
    levels = fit.observed(fit.scale.levels)
    logs = fit.scale.log2(levels)
    if kind != "multiclass":
        return (logs[1] - logs[0] if kind == "unpaired" else logs[0]), {}
    sizes = fit.design.sizes[:, None]
    rest = ((sizes * levels).sum(axis=0) - sizes * levels) / (sizes.sum() - sizes)
    if fit.of_counts:
        contrasts = fit.observed(fit.contrasts)
    else:
        contrasts = (levels - rest) * (1 - sizes / sizes.sum()) / fit.score.denominators(fit.s)
    return np.ptp(logs, axis=0), {"contrasts": contrasts.T, "log2fc": (logs - fit.scale.log2(rest)).T}

"""Running SAM on an AnnData, and laying its result out per gene."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.access.view import ExpressionView
from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.rng.stream import Stream, as_stream
from exprkit.core.sam.blinding import Blinded
from exprkit.core.sam.delta import check_fold_change, delta_table, ever_called, q_values
from exprkit.core.sam.fit import Fit, check_complete, fit_array, fit_counts
from exprkit.core.sam.labellings import count_distinct
from exprkit.core.sam.local_fdr import local_fdr
from exprkit.errors import InputError, check_choice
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
    check_choice("scale", params["scale"], ("log2", "linear", "counts"))
    check_choice("statistic", params["statistic"], ("standard", "wilcoxon", "ranks"))
    study = read_study(view, params)
    design, cut, ranked = study.design, params["min_fold_change"], params["statistic"] != "standard"
    check_fold_change(cut, design)
    if 0 < cut < 1:
        raise InputError(f"min_fold_change is a ratio of at least 1, not a log; got {cut!r}. Try {2**cut:.3g}.")
    if "s0" in params and (ranked or params["scale"] == "counts"):
        raise InputError("s0 does not apply to rank statistics or counts; leave it out.")
    mask = None if view.imputation is None else replace(view, layer=view.imputation["mask"])
    tested, has_fills = _testable_genes(mask, len(view.genes), study.samples, n_jobs)
    source = _matrix(view, tested, study.samples)
    check_complete(source, view.genes.index[tested], view.samples.index[study.samples], n_jobs)

    def fit_to(values: RowSource, stream: Stream) -> Fit:
        common = {"nperms": params["nperms"], "n_jobs": n_jobs}
        if params["scale"] == "counts":
            return fit_counts(values[:], design, stream, **common)
        logged2 = params["scale"] == "log2"
        return fit_array(values, design, stream, ranked=ranked, logged2=logged2, fixed_s0=params.get("s0"), **common)

    blinded_q = None
    if mask is not None and has_fills and params["scale"] != "counts":
        blinded = Blinded.of(source, _matrix(mask, tested, study.samples), as_stream(params["rng"]).generator(), n_jobs)
        blinded_q = _blinded_q(blinded[:] if view.in_memory else blinded, fit_to, params)
    stream = as_stream(params["rng"])
    fit = fit_to(source, stream)
    table = delta_table(fit, cut)

    def spread(values: Floats, untested: float) -> Floats:
        everywhere = np.full((len(view.genes), *values.shape[1:]), untested, dtype=float)
        everywhere[tested] = values
        return everywhere

    expected = np.empty(tested.size)
    expected[fit.order] = fit.summary.expected
    log2fc, per_class = _effects(fit, ranked)
    columns = {
        "score": spread(fit.scores, 0),
        "log2fc": spread(log2fc, np.nan),
        "pval": spread(fit.summary.p_values, 1),
        "qvalue": spread(q_values(fit, table, cut), 1),
        "significant": False,
        "expected": spread(expected, np.nan),
    }
    if blinded_q is not None:
        columns["qvalue_blinded"] = spread(blinded_q, 1)
    if "local_fdr" in params:
        columns["local_fdr"] = spread(local_fdr(fit, stream), 1)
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
    arrays = {ending: spread(values, 0) for ending, values in per_class.items()}
    return Outcome(pd.DataFrame(columns, index=view.genes.index), arrays, results)


def _blinded_q(blinded: RowSource, fit_to: Callable[[RowSource, Stream], Fit], params: Mapping[str, Any]) -> Floats:
    """The q-values of a second run with the same permutations; 1 for a gene that it never calls."""
    fit = fit_to(blinded, as_stream(params["rng"]))
    table = delta_table(fit, params["min_fold_change"])
    return np.where(ever_called(fit.scores, table), q_values(fit, table, params["min_fold_change"]), 1)


def _count_measured(block: Floats, rows: slice) -> Ints:
    return (block == 0).sum(axis=1)


def _testable_genes(mask: ExpressionView | None, n_genes: int, samples: Ints, n_jobs: int | None) -> tuple[Ints, bool]:
    """The genes with at least two measured values in these samples, and whether any of them has a fill there."""
    genes = np.arange(n_genes)
    if mask is None:
        return genes, False
    counts = np.concatenate(map_blocks(_count_measured, _matrix(mask, genes, samples), n_jobs))
    if counts.max() < 2:
        raise InputError("No gene has two measured values in the samples of this design.")
    return genes[counts > 1], bool((counts[counts > 1] < samples.size).any())


def _matrix(view: ExpressionView, genes: Ints, samples: Ints) -> RowSource:
    # Tiles are converted one at a time, so a dense matrix needs no turned copy.
    source = (
        view.turn(view.stored) if type(view.stored) is np.ndarray and view.stored.dtype.kind in "fb" else view.source()
    )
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

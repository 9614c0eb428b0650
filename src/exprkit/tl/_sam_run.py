"""Running SAM on an AnnData, and laying its result out per gene."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats
from exprkit.core.blocks import check_complete
from exprkit.core.row_subsets import take_columns
from exprkit.core.sam.analysis import Analysis, Settings, analyse
from exprkit.core.sam.delta import check_fold_change
from exprkit.core.sam.design import Design
from exprkit.core.sam.labellings import count_distinct
from exprkit.core.sam.local_fdr import local_fdr
from exprkit.core.scale import Scale
from exprkit.errors import InputError, Option, check_choice
from exprkit.study.view import ExpressionView
from exprkit.tl._sam_design import read_study


@dataclass(frozen=True)
class Outcome:
    """What a run stores, apart from the calls at a given FDR."""

    genes: pd.DataFrame
    #: For a multiclass design, genes x classes arrays by the ending of their key.
    per_class: dict[str, Floats]
    results: dict[str, Any]


def run_sam(view: ExpressionView, params: Mapping[str, Any], n_jobs: int | None) -> Outcome:
    """SAM with the parameters of `exprkit.tl.sam`. Those that were not given are absent."""
    study, scale = read_study(view, params), Scale.named(params["scale"])
    settings = _settings(params, scale, study.design, n_jobs)
    if settings.counts and settings.samseq:
        view.check_loadable("SAMseq")
    measured = view.measured_counts(study.samples)
    if measured.max() < 2:
        raise InputError("No gene has two measured values in the samples of this design.")
    source = take_columns(view.rows(), study.samples)
    check_complete("SAM", source, view.genes.index, view.samples.index[study.samples], n_jobs)
    filled = None if (mask := view.mask) is None else take_columns(mask.rows(), study.samples)
    found = analyse(source, study.design, settings, filled=filled, subjects=study.subjects, covariates=study.covariates)

    fit, per_gene = found.fit, found.per_gene
    expected = np.empty(fit.scores.size)
    expected[fit.order] = fit.summary.expected
    log2fc, per_class = _changes(found, scale)
    q_values = {name: per_gene(q, 1) for name, q in found.q_values.items()}
    columns = {
        "score": per_gene(fit.scores, 0),
        "log2fc": per_gene(log2fc, np.nan),
        "pval": per_gene(fit.summary.p_values, 1),
        "qvalue": q_values["qvalue"],
        "significant": False,
        "expected": per_gene(expected, np.nan),
        **q_values,
    }
    if filled is not None:
        columns["n_filled"] = study.samples.size - measured
    if "local_fdr" in params:
        columns["local_fdr"] = per_gene(local_fdr(fit, found.stream), 1)
    distinct = count_distinct(fit.design)
    results = {
        "design": fit.design.kind,
        "classes": np.array(study.classes, dtype=object),
        "n_samples": study.samples.size,
        "n_tested": found.tested.size,
        "n_permutations": len(fit.null.labels),
        "n_relabellings": float(distinct) if distinct.bit_length() < 1024 else math.inf,
        "s0": fit.score.s0,
        "pi0": fit.summary.pi0,
        "global_pval": fit.global_p,
        "delta_table": asdict(found.table),
    }
    arrays = {ending: per_gene(values, 0) for ending, values in per_class.items()}
    return Outcome(pd.DataFrame(columns, index=view.genes.index), arrays, results)


def _settings(params: Mapping[str, Any], scale: Scale, design: Design, n_jobs: int | None) -> Settings:
    """Check the options, and turn them into the settings of the engine."""
    check_choice("statistic", params["statistic"], ("standard", "wilcoxon", "ranks"))
    cut = params["min_fold_change"]
    ranked = params["statistic"] != "standard"
    counts = scale.name == "counts"
    check_fold_change(cut, design)
    if 0 < cut < 1:
        raise InputError(
            f"The least fold change is a ratio of at least 1, not a log; got {cut!r}. "
            f"Try {Option('min_fold_change', round(2**cut, 2))}."
        )
    if cut and not _has_fold_changes(scale, design):
        raise InputError(
            f"{Option('min_fold_change')} needs logged values here: this design has no fold change on "
            f"{scale.description}."
        )
    samseq = counts and "log_counts" not in params
    if "s0" in params and (ranked or samseq):
        raise InputError(f"{Option('s0')} does not apply to rank statistics or SAMseq; leave it out.")
    to_log2 = scale.to_log2 if scale.is_log else None
    return Settings(params["nperms"], params["rng"], n_jobs, ranked, counts, samseq, to_log2, params.get("s0"), cut)


def _has_fold_changes(scale: Scale, design: Design) -> bool:
    """Logs always have them. Other values have a ratio only between classes, or if they are ratios themselves."""
    if scale.is_log or scale.name == "standardised" or design.courses is not None:
        return scale.is_log
    return scale.name == "ratios" if design.kind == "one class" else design.has_classes


def _changes(found: Analysis, scale: Scale) -> tuple[Floats, dict[str, Floats]]:
    """Each gene's log2 fold change; for a multiclass design also each class's contrast and change against the rest."""
    fit, design = found.fit, found.fit.design
    factor = 1.0 if _has_fold_changes(scale, design) else np.nan
    if not design.has_classes:
        return fit.r * (scale.to_log2 if design.kind == "quantitative" and not fit.ranked else np.nan), {}
    levels = fit.observed(found.effects.levels)
    logs = found.effects.log2(levels) * factor
    if design.kind != "multiclass":
        return (logs[1] - logs[0] if design.two_class else logs[0]), {}
    sizes = design.sizes[:, None]
    rest = ((sizes * levels).sum(axis=0) - sizes * levels) / (sizes.sum() - sizes)
    if fit.of_counts:
        contrasts = fit.observed(fit.contrasts)
    else:
        contrasts = (levels - rest) * (1 - sizes / sizes.sum()) / fit.score.denominators(fit.s)
    return np.ptp(logs, axis=0), {"contrasts": contrasts.T, "log2fc": (logs - found.effects.log2(rest)).T}

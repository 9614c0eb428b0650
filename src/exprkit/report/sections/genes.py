"""The explorer: every comparison's plots and table, and each gene's values."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core.arrays import Ints
from exprkit.pl.shown.comparisons import FOLD_CHANGE, OVERALL, Call, Comparison
from exprkit.pl.shown.values import Values
from exprkit.report import tables
from exprkit.report._gene_lists import NAMED_GENES, result_sentence
from exprkit.report._section import Finding, Section, texts
from exprkit.report._study import Study
from exprkit.report.sections import every_section
from exprkit.study.dropped import dropped_genes
from exprkit.study.view import ExpressionView

TITLE = "Genes"
HAS_RECORD = False

#: The page holds at most this many values of a gene in a sample. Beyond it, the strongest genes keep theirs.
MOST_VALUES = 2_500_000
#: A value is kept to this part of its gene's range.
_STEPS = 4000
_WARNING = "Not to be trusted: see the top of the report."


def build(study: Study) -> Section:
    """The section in which genes are explored."""
    view, design = study.view, study.design
    comparisons = {_label(study, key, each.title): each for (key, _), each in study.comparisons.items()}
    comparisons = comparisons or {"Most variable genes": _by_spread(study)}
    strongest = _strongest_first(study, list(comparisons.values()))
    kept = strongest[: max(1, MOST_VALUES // len(view.samples))]
    fdrs = [study.records[key]["params"]["fdr"] for key, _ in study.comparisons] or [None]
    data: dict[str, Any] = {
        "ids": texts(view.genes.index),
        "symbols": None if view.symbols is None else texts(view.symbols),
        "notes": [{"title": str(name), "values": texts(cells)} for name, cells in tables.descriptions(view).items()],
        "level": study.tallies.levels,
        "unit": study.overview.unit,
        "classes": [_class(study, name, code) for code, name in enumerate(design.class_names)],
        "comparisons": [_described(study, *entry, fdr) for entry, fdr in zip(comparisons.items(), fdrs, strict=True)],
        "values": _values(study, np.sort(kept)),
        "dropped": _dropped(view),
        "hasFills": study.tallies.n_filled > 0,
        "warning": _WARNING if study.alarms else None,
    }
    facts = {
        "comparisons": list(comparisons),
        "opening": _opening(study),
        "tested": bool(study.tests),
        "has_effects": any(each["hasEffect"] for each in data["comparisons"]),
        "has_gaps": study.tallies.n_gaps > 0,
        "has_fills": data["hasFills"],
        "has_fold_changes": any(each.effect_name == FOLD_CHANGE for each in comparisons.values()),
        "is_corrected": study.is_batch_corrected,
        "has_classes": bool(design.class_names),
        "n_genes": len(view.genes),
        "n_with_values": kept.size,
        "n_with_results": min(len(each.table) for each in comparisons.values()),
    }
    section = Section(facts, script="explorer.js", data=data, rests_on_classes=bool(study.tests))
    if not study.tests:
        text = "None was tested, so this page only describes the data. The genes that vary most come first."
        section.findings.append(Finding(f"{len(view.genes):,}", text, "plain", genes=tuple(strongest[:NAMED_GENES])))
    return section


def _label(study: Study, key: str, name: str) -> str:
    return name if key == study.tests[0] else f"{name}, by {every_section()[key].TEST}"


def _opening(study: Study) -> int:
    """The comparison that the page opens with: the leading test's contrast with most significant genes."""
    counts = [
        each.n_significant * (key == study.tests[0] and name != OVERALL)
        for (key, name), each in study.comparisons.items()
    ]
    return int(np.argmax(counts)) if counts else 0


def _dropped(view: ExpressionView) -> dict[str, Any]:
    """The genes that were filtered out, so that a search can say what became of one."""
    genes, reasons = dropped_genes(view)
    symbols = ExpressionView(AnnData(var=genes), None, genes_in_obs=False).symbols
    return {"names": [texts(names) for names in (symbols, genes.index) if names is not None], "reasons": texts(reasons)}


def _by_spread(study: Study) -> Comparison:
    """The stand-in for a test where there is none."""
    table = pd.DataFrame({"effect": study.tallies.spreads, "call": Call.UNCHANGED})
    table = table.assign(evidence=np.nan, pval=np.nan, qvalue=np.nan).sort_values(
        "effect", ascending=False, kind="stable"
    )
    totals = np.bincount(table["call"], minlength=len(Call))
    name, effect = "Most variable genes", "standard deviation"
    return Comparison(name, name, table, totals, (), ("", ""), effect, effect.capitalize(), "")


def _strongest_first(study: Study, comparisons: list[Comparison]) -> Ints:
    """The genes by their best rank in any comparison, after those of the signature."""
    ranks = np.full(len(study.view.genes), len(study.view.genes))
    for comparison in comparisons:
        np.minimum.at(ranks, comparison.table.index.to_numpy(), np.arange(len(comparison.table)))
    if "select_genes" in study.records:
        ranks[study.view.genes.index.isin(study.records["select_genes"]["genes"])] = -1
    return np.argsort(ranks, kind="stable")


def _class(study: Study, name: str, code: int) -> dict[str, Any]:
    tallies, size = study.tallies, np.count_nonzero(study.design.codes == code)
    measured = tallies.class_counts[:, code] if tallies.n_gaps else None
    return {"name": name, "size": size, "mean": tallies.class_means[:, code], "measured": measured}


def _described(study: Study, label: str, comparison: Comparison, fdr: float | None) -> dict[str, Any]:
    """One comparison as the explorer's scripts take it."""
    table = comparison.table
    with np.errstate(divide="ignore"):
        log_p, log_q = -np.log10(table[["pval", "qvalue"]].to_numpy().T)
    untested = "No test was run. The genes are in order of how much they vary between the samples."
    extremes = {end: table[end].cat.codes.to_numpy(np.int32) for end in ("highest", "lowest") if end in table}
    return extremes | {
        "name": label,
        "sentence": untested if fdr is None else result_sentence(comparison, fdr, trusted=not study.alarms),
        "tested": fdr is not None,
        "hasEffect": bool(table["effect"].notna().any()),
        "classes": comparison.classes,
        "words": [""] * len(Call) if fdr is None else comparison.words,
        "totals": comparison.totals.tolist(),
        "effectName": comparison.effect_name,
        "effectTitle": comparison.effect_title,
        "evidenceTitle": comparison.evidence_title,
        "genes": table.index.to_numpy(np.int32),
        "calls": table["call"].to_numpy(np.uint8),
        "effect": table["effect"].to_numpy(),
        "evidence": None if np.allclose(table["evidence"], log_p, equal_nan=True) else table["evidence"].to_numpy(),
        "logP": log_p,
        "logQ": log_q,
    }


def _values(study: Study, genes: Ints) -> dict[str, Any]:
    """Each cell in 16 bits: 0 for a gap, or else twice its step from 1 upwards, plus 1 if it was filled."""
    values = Values.of_genes(study.view, genes)
    x = values.x
    low = np.fmin.reduce(x, axis=1, keepdims=True)
    step = (np.fmax.reduce(x, axis=1, keepdims=True) - low) / _STEPS
    steps = np.nan_to_num(np.rint((x - low) / np.where(step > 0, step, 1)) + 1, copy=False).astype(np.uint16)
    rows = np.full(len(study.view.genes), -1, dtype=np.int32)
    rows[genes] = np.arange(genes.size)
    codes = 2 * steps + (values.filled & (steps > 0))
    return {"rows": rows, "codes": codes, "low": low.ravel(), "step": step.ravel()}

"""`exprkit.tl.sam`: its plot, and how its list compares with the linear model's. The genes are in the explorer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from exprkit.pl.shown.colours import DOWN, INK, MUTED, UP
from exprkit.pl.shown.comparisons import Call, Comparison
from exprkit.report import _gene_lists
from exprkit.report._charts import Chart, chart, dots, guide, line, plain
from exprkit.report._section import Section
from exprkit.report._study import Study
from exprkit.report._words import exact_percent, number, quoted

TITLE = "SAM"
HAS_RECORD = True
TEST = "SAM"

#: The plot draws about this many genes, which lie on one curve.
_DRAWN = 1200
#: So many at each end are all among them.
_AT_EACH_END = 200
#: With fewer distinct relabellings than this, the error rates are rough.
_FEW_RELABELLINGS = 100
_COLOURS = {Call.UNCHANGED: MUTED, Call.HIGHER: UP, Call.LOWER: DOWN, Call.DIFFERENT: UP}


def build(study: Study) -> Section:
    """The section of SAM."""
    record, genes = study.records["sam"], study.view.gene_arrays["sam"]
    place, ((_, name), comparison) = next(
        entry for entry in enumerate(study.comparisons.items()) if entry[1][0][0] == "sam"
    )
    fdr, is_main = record["params"]["fdr"], study.tests[0] == "sam"
    other = None if is_main else study.comparisons.get((study.tests[0], name))
    facts: dict[str, Any] = {
        "record": record,
        "sentence": _gene_lists.result_sentence(comparison, fdr, trusted=not study.alarms),
        "comparison": place,
        "is_main": is_main,
        "overruled": not comparison.n_significant and bool((genes["qvalue"] <= fdr).any()),
        "blinded": "qvalue_blinded" in genes,
        "shared": _shared(comparison, other),
        "n_other": other and other.n_significant,
    }
    section = Section(
        facts, methods=[_methods(record, facts["blinded"], is_main)], explained_in="genes", rests_on_classes=True
    )
    section.figures["sam-plot"] = _plot(study, comparison)
    if is_main:
        section.findings = _gene_lists.findings(study, "sam")
        section.cautions = _gene_lists.cautions(study, "sam")
        if record.get("n_relabellings", np.inf) < _FEW_RELABELLINGS:
            ways = number(record["n_relabellings"])
            section.cautions.append(
                f"These samples can be relabelled in only {ways} ways, so the error rates are rough."
            )
    return section


def _shared(own: Comparison, other: Comparison | None) -> int | None:
    """How many genes both tests call, if the page holds both lists whole."""
    if other is None or any(len(each.table) < each.n_significant for each in (own, other)):
        return None
    lists = [set(each.table.index[each.table["call"] > Call.UNCHANGED]) for each in (own, other)]
    return len(lists[0] & lists[1])


def _plot(study: Study, comparison: Comparison) -> Chart:
    """SAM's plot of observed against expected scores."""
    genes = study.view.gene_arrays["sam"].assign(name=study.gene_names).dropna(subset="expected").sort_values("score")
    rank = np.arange(len(genes))
    genes = genes[(np.minimum(rank, rank[::-1]) < _AT_EACH_END) | (rank % max(1, len(genes) // _DRAWN) == 0)]
    directed = np.where(genes["score"] > 0, Call.HIGHER, Call.LOWER) if any(comparison.directions) else Call.DIFFERENT
    ends = np.array([genes["expected"].min(), genes["expected"].max()])
    traces = [line(ends, ends, INK, width=1, hoverinfo="skip")]
    if np.isfinite(delta := study.records["sam"]["delta"]):
        traces.append(guide([*ends, np.nan, *ends], [*(ends - delta), np.nan, *(ends + delta)], f"Δ = {delta:.3g}"))
    for call, own in genes.groupby(np.where(genes["significant"], directed, Call.UNCHANGED)):
        name = f"{plain(comparison.words[call])} ({comparison.totals[call]:,})"
        traces.append(
            dots(own["expected"], own["score"], _COLOURS[call], size=5, name=name, text=[*map(plain, own["name"])])
        )
    return chart(traces, {"title": "Expected score under permuted labels"}, {"title": "Observed score"})


def _methods(record: Mapping[str, Any], blinded: bool, is_main: bool) -> str:
    """The sentences on SAM for the methods paragraph."""
    params = record["params"]
    within = f", permuting within {quoted(params['blocks'])}" if "blocks" in params else ""
    terms = [params[name] for name in ("subject", "batch") if name in params] + list(params.get("covariates", ()))
    within += f", allowing for {', '.join(map(quoted, terms))}" if terms else ""
    text = (
        f"Genes were {'' if is_main else 'also '}tested by significance analysis of microarrays (SAM; Tusher et al., "
        f"2001), in its {record['design']} design{within}, with {record['n_permutations']:,} permutations and s0 = "
        f"{number(record['s0'])}, at a false discovery rate of {exact_percent(params['fdr'])}"
    )
    if params["min_fold_change"]:
        text += f" and a fold change of at least {params['min_fold_change']:g}"
    text += ", after a test of the hypothesis that no gene changes."
    if blinded:
        text += " Each gene had to pass again with its imputed values replaced by their mean plus noise."
    return text

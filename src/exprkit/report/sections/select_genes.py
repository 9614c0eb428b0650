"""`exprkit.tl.select_genes`: the signature, how stable it is, and how well it predicts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.pl.shown.colours import DOWN, UP
from exprkit.pl.shown.values import Values
from exprkit.report import tables
from exprkit.report._accuracy import Accuracy, cross_validation
from exprkit.report._charts import SHARES, Chart, chart, guide, line
from exprkit.report._gene_lists import NAMED_GENES
from exprkit.report._section import Finding, Section, Table
from exprkit.report._study import Study
from exprkit.report._words import counted, percent

TITLE = "Signature"
HAS_RECORD = True

#: A signature whose genes are chosen again less often than this is one of many that would do.
_STABLE = 0.7
#: The summary warns of a signature with a larger share of filled values.
_MANY_FILLS = 0.2
_MOST_IN_HEATMAP = 60
_METHODS = {
    "forward": "forward selection, adding in turn the gene that most widened the distance between the classes",
    "ks_relief": "a Kolmogorov-Smirnov filter, Relief weights (Kira and Rendell, 1992) and the removal of "
    "correlated genes",
    "ks": "the Kolmogorov-Smirnov test",
    "relief": "Relief weights (Kira and Rendell, 1992)",
    "fscore": "the F-score",
    "s2n": "the signal-to-noise ratio",
    "svm_rfe": "recursive elimination with a support vector machine",
}
_HEADINGS = {"rank": "Rank", "frequency": "Share of repeats", "ks_statistic": "K-S statistic", "ks_pval": "K-S p-value"}


def build(study: Study) -> Section:
    """The section of the signature."""
    record = study.records["select_genes"]
    chosen = tables.signature(study.view.adata, gene_axis="obs" if study.view.genes_in_obs else "var")
    positions = np.argsort(study.view.genes[record["columns"]["rank"]].to_numpy(float))[: len(chosen)]
    facts = {"record": record, "count": len(chosen), "in_heatmap": min(len(chosen), _MOST_IN_HEATMAP), "scored": None}
    section = Section(
        facts, methods=[_methods(record), *cross_validation(study, "select_genes")], rests_on_classes=True
    )
    if not len(chosen):
        section.findings.append(Finding("0", "No gene separates the classes well enough to be chosen.", "plain"))
        return section

    section.script = "signature.js"
    section.data = {"genes": positions[:_MOST_IN_HEATMAP].tolist(), "classes": study.design.class_names}
    section.tables["signature-table"] = Table("signature", _shown(chosen, study.gene_names[positions]), positions)
    subject = f"Signature of {counted(len(chosen), 'gene')}"
    top = tuple(positions[:NAMED_GENES])
    if "cv" in record:
        accuracy = Accuracy(record["cv"], list(record["classes"]))
        section.findings.append(accuracy.finding(subject, genes=top))
        facts["scored"] = accuracy.add_to(section, "signature", curves=False)
    else:
        untried = Finding(
            f"{len(chosen):,}", "These genes separate the samples at hand. They were not tried on others.", "plain"
        )
        section.findings.append(replace(untried, genes=top))
    if "curve" in record:
        section.figures["signature-curve"] = _curve(record["curve"], len(chosen), len(record["classes"]))
    if (filled := Values.of_genes(study.view, np.sort(positions)).filled[:, study.design.samples].mean()) > _MANY_FILLS:
        section.cautions.append(f"{percent(filled)} of the signature's values were filled in, not measured.")
    if record.get("stability", 1) < _STABLE:
        section.cautions.append(
            f"The signature is one of many: with some samples left out, its genes were chosen again only "
            f"{percent(record['stability'])} of the time."
        )
    return section


def _shown(chosen: pd.DataFrame, names: Any) -> pd.DataFrame:
    table = chosen.drop(columns="symbol", errors="ignore").rename_axis("ID").reset_index()
    table = table.rename(columns=lambda name: _HEADINGS.get(name, name[0].upper() + name[1:].replace("_", " ")))
    table.insert(0, "Gene", names)
    return table.drop(columns="ID") if (table["Gene"] == table["ID"]).all() else table


def _curve(curve: pd.DataFrame, size: int, n_classes: int) -> Chart:
    sizes = curve["n_genes"]
    band = line([*sizes, *sizes[::-1]], [*curve["low"], *curve["high"][::-1]], DOWN, width=0, fill="toself")
    traces = [
        band | {"fillcolor": "rgba(0,114,178,0.15)", "hoverinfo": "skip"},
        line(sizes, curve["balanced_accuracy"], DOWN, mode="lines+markers"),
        guide([sizes.min(), sizes.max()], [1 / n_classes] * 2, "guessing"),
        line([size, size], [0, 1], UP, width=1.2, name="this signature", hoverinfo="skip"),
    ]
    x = {"title": "Genes in the signature", "type": "log", "tickvals": sizes.tolist()}
    return chart(traces, x, {"title": "Balanced accuracy", "range": [0, 1.02], **SHARES})


def _methods(record: Mapping[str, Any]) -> str:
    method = record["params"]["method"]
    how = _METHODS.get(method, f"the method “{method}”")
    return f"A signature of {counted(len(record['genes']), 'gene')} was chosen by {how}."

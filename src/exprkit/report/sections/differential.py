"""`exprkit.tl.differential`: its contrasts side by side, and its gene sets. The genes are in the explorer."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprkit.report import _gene_lists
from exprkit.report._references import citing
from exprkit.report._section import Finding, Section, Table
from exprkit.report._study import Study
from exprkit.report._words import counted, exact_percent

TITLE = "Contrasts"
HAS_RECORD = True
TEST = "the linear model"

#: The work to cite after a sentence of the test's description that has these words.
_CITATIONS = {
    "voom": "Law et al., 2014",
    "moderated": "Ritchie et al., 2015",
    "Benjamini": "Benjamini and Hochberg, 1995",
    "local false discovery": "Stephens, 2017",
}
#: With more contrasts than this, picking among them finds false genes noticeably often.
_MANY_CONTRASTS = 10
_CONTRASTS = {
    "contrast": "Contrast",
    "tested": "Genes tested",
    "significant": "Significant",
    "up": "Higher",
    "down": "Lower",
}
_SETS = {"gene_set": "Gene set", "contrast": "Contrast", "genes": "Genes", "direction": "Direction", "pval": "p-value"}
_SETS |= {"qvalue": "q-value", "significant": "Significant"}


def build(study: Study) -> Section:
    """The section of the linear model's contrasts."""
    record = study.records["differential"]
    section = Section(methods=_methods(record), explained_in="genes", rests_on_classes=True)
    if len(record["contrasts"]) > 1:
        shown = record["contrasts"][list(_CONTRASTS)].rename(columns=_CONTRASTS)
        places = {place: position for position, place in enumerate(study.comparisons)}
        positions = np.array([places["differential", name] for name in shown["Contrast"]])
        section.tables["contrast-table"] = Table("contrasts", shown, comparisons=positions)
    if study.tests[0] == "differential":
        _summarise(section, study, record)
    if "gene_sets" in record:
        _add_gene_sets(section, record["gene_sets"])
    if not section.tables:
        section.facts = None
    return section


def _summarise(section: Section, study: Study, record: Mapping[str, Any]) -> None:
    count = len(record["contrasts"])
    with_genes = (record["contrasts"]["significant"] > 0).sum()
    section.findings = _gene_lists.findings(study, "differential")
    if len(section.findings) < count + ("overall" in record):
        text = f"Those with most genes are above. {with_genes:,} of the {count:,} have significant genes."
        section.findings.append(Finding(f"{count:,}", text, "plain"))
    section.cautions = [*record["notes"], *_gene_lists.cautions(study, "differential")]
    if count > _MANY_CONTRASTS:
        section.cautions.append(
            f"The false discovery rate holds within each of the {count:,} contrasts, not over all of them: a gene that "
            "is significant in only one or two is more likely to be false."
        )


def _add_gene_sets(section: Section, sets: pd.DataFrame) -> None:
    best_first = sets.sort_values("pval", kind="stable")
    section.tables["gene-set-table"] = Table("gene sets", best_first[list(_SETS)].rename(columns=_SETS))
    found = best_first["gene_set"][best_first["significant"]].unique()
    text = f"{len(found):,} of {counted(sets['gene_set'].nunique(), 'set')} move as a whole"
    text += f", most clearly {found[0]}." if len(found) else "."
    section.findings.append(Finding(f"{len(found):,}", text, "found" if len(found) else "plain", "Gene sets"))
    section.methods.append("Gene sets were tested against the other genes by camera (Wu and Smyth, 2012).")


def _methods(record: Mapping[str, Any]) -> list[str]:
    sentences = [
        citing(sentence, "; ".join(work for words, work in _CITATIONS.items() if words in sentence))
        for sentence in re.split(r"(?<=\.) ", record["description"])
    ]
    fdr = exact_percent(record["params"]["fdr"])
    return [*sentences, f"Genes were called significant at a false discovery rate of {fdr} within each contrast."]

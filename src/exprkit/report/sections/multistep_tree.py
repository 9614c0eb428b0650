"""`exprkit.tl.multistep_tree`: the tree, how well it predicts, and the genes behind its questions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprkit import tl
from exprkit.core.c45.tree import LEAF
from exprkit.pl.shown.colours import MUTED, colour
from exprkit.pl.shown.tree import ShownTree
from exprkit.pl.shown.values import shortened
from exprkit.report._accuracy import Accuracy, cross_validation
from exprkit.report._charts import Chart, chart, line, plain
from exprkit.report._section import Section, Table
from exprkit.report._study import Study
from exprkit.report._words import exact_percent

TITLE = "Decision tree"
HAS_RECORD = True

_GENES_OF_EACH = 5
_ROW = 26
_LEAST_ROWS = 12
_LETTERS = 24
#: The width of the drawing, in steps of indentation.
_LEAST_STEPS = 28
_SETS = {"metagene": "Metagene", "gene_set": "Gene set", "overlap": "Shared genes", "set_size": "Genes in set"}
_SETS |= {"fold": "Times expected", "qvalue": "q-value"}


def build(study: Study) -> Section:
    """The section of the tree."""
    record = study.records["multistep_tree"]
    facts = {"record": record, "scored": None}
    section = Section(
        facts, methods=[_methods(record), *cross_validation(study, "multistep_tree")], rests_on_classes=True
    )
    if record["n_genes"]:
        section.figures["tree"] = _drawing(ShownTree.of(study.view.adata, "multistep_tree"))
    if "cv" in record:
        accuracy = Accuracy(record["cv"], list(record["classes"]))
        facts["scored"] = accuracy.add_to(section, "tree", curves=False)
        section.findings.append(accuracy.finding())
    if len(record["used"]):
        traced = tl.trace_metagenes(study.view.adata, top=_GENES_OF_EACH)
        traced = traced[traced["gene"].isin(study.view.genes.index)]
        positions = study.positions(traced["gene"])
        columns = {"Metagene": traced["metagene"], "Gene": study.gene_names[positions], "Loading": traced["loading"]}
        section.tables["metagene-table"] = Table("metagenes", pd.DataFrame(columns), positions)
    if "enrichment" in study.run:
        section.tables["metagene-sets"] = Table(
            "metagene sets", study.run["enrichment"][list(_SETS)].rename(columns=_SETS)
        )
    return section


def _drawing(tree: ShownTree) -> Chart:
    """The tree as an outline, with a line for each answer, which stays legible at any depth and for any name."""
    nodes = tree.nodes
    texts: list[Chart] = []
    path: list[tuple[float, float]] = []
    # Each entry is a node, its parent's line, the answer that leads to it, and its depth.
    pending = [(0, 0, "All samples", 0)]
    while pending:
        node, parent_row, answer, depth = pending.pop()
        row, text = len(texts), {"text": plain(answer)}
        path += [(depth - 0.6, parent_row + 0.35), (depth - 0.6, row), (depth, row), (np.nan, np.nan)] if depth else []
        if nodes.test[node] == LEAF:
            name, share = tree.leaf_text(node).rsplit("\n", 1)
            dot = f'<span style="color:{colour(nodes.label[node])}">■</span>'
            text["text"] += f"  →  {dot} <b>{plain(shortened(name, _LETTERS))}</b> ({share})"
        else:
            asked = tree.question(node).partition("\n")[0]
            answers = zip(nodes.children(node), tree.conditions(node), strict=True)
            pending += reversed([(child, row, f"{asked} {condition}", depth + 1) for child, condition in answers])
        texts.append({"x": depth, "y": row, "xanchor": "left", "showarrow": False, **text})
    spare = max(0, _LEAST_ROWS - len(texts)) / 2
    hidden = {"visible": False, "fixedrange": True}
    return chart(
        [line([x for x, _ in path], [y for _, y in path], MUTED, width=1.2, hoverinfo="skip")],
        hidden | {"range": [0, max(_LEAST_STEPS, 3 * tree.nodes.places()[1].max())]},
        hidden | {"range": [len(texts) + spare - 0.5, -spare - 0.5]},
        annotations=texts,
        height=_ROW * max(len(texts), _LEAST_ROWS) + 20,
        margin={"l": 14, "b": 10},
    )


def _methods(record: Mapping[str, Any]) -> str:
    params = record["params"]
    return (
        f"For a multistep decision tree, the genes that SAM (Tusher et al., 2001) called were grouped into at most "
        f"{params['n_clusters']} clusters by complete linkage on their correlations, each cluster was reduced to the "
        f"principal components that hold {exact_percent(params['variance'])} of its variance, and a C4.5 tree "
        "(Quinlan, 1993) was grown on those."
    )

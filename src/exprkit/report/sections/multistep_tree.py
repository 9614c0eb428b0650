"""`exprkit.tl.multistep_tree`: the tree, how well it predicts, and the genes behind its questions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprkit import tl
from exprkit.core.c45.tree import LEAF
from exprkit.pl.shown.colours import INK, MUTED, colour
from exprkit.pl.shown.tree import ShownTree
from exprkit.report._accuracy import Accuracy, cross_validation
from exprkit.report._charts import Chart, chart, line, plain
from exprkit.report._section import Section, Table
from exprkit.report._study import Study
from exprkit.report._words import exact_percent

TITLE = "Decision tree"
HAS_RECORD = True

_GENES_OF_EACH = 5
_ROW = 46
_SETS = {"metagene": "Metagene", "gene_set": "Gene set", "overlap": "Shared genes", "set_size": "Genes in set"}
_SETS |= {"fold": "Times expected", "qvalue": "q-value"}


def build(study: Study) -> Section:
    record = study.records["multistep_tree"]
    facts = {"record": record, "scored": None}
    section = Section(facts, methods=[_methods(record)], rests_on_classes=True)
    if record["n_genes"]:
        section.figures["tree"] = _drawing(ShownTree.of(study.view.adata, "multistep_tree"))
    if "cv" in record:
        accuracy = Accuracy(record["cv"], list(record["classes"]))
        facts["scored"] = accuracy.add_to(section, "tree", curves=False)
        section.findings.append(accuracy.finding())
    if len(record["used"]):
        traced = tl.trace_metagenes(study.view.adata, top=_GENES_OF_EACH)
        positions = study.positions(traced["gene"])
        columns = {"Metagene": traced["metagene"], "Gene": study.gene_names[positions], "Loading": traced["loading"]}
        section.tables["metagene-table"] = Table("metagenes", pd.DataFrame(columns), positions)
    if "enrichment" in study.run:
        section.tables["metagene-sets"] = Table(
            "metagene sets", study.run["enrichment"][list(_SETS)].rename(columns=_SETS)
        )
    return section


def _drawing(tree: ShownTree) -> Chart:
    """The tree from left to right, so that each leaf has a line of its own for a name of any length."""
    nodes, (rows, depth) = tree.nodes, tree.places()
    xs: list[float] = []
    ys: list[float] = []
    notes = []
    for node, (x, y) in enumerate(zip(depth.tolist(), rows.tolist(), strict=True)):
        text = {"x": x, "y": y, "showarrow": False, "bgcolor": "#fff"}
        if nodes.test[node] == LEAF:
            frame = {"bordercolor": colour(nodes.label[node]), "borderwidth": 2, "xanchor": "left", "align": "left"}
            notes.append(text | frame | {"text": _lines(tree.leaf_text(node)), "borderpad": 3})
            continue
        notes.append(text | {"text": _lines(tree.question(node)), "bordercolor": INK, "borderpad": 3})
        for child, condition in zip(nodes.children(node), tree.conditions(node), strict=True):
            xs += [x, x, x + 1, np.nan]
            ys += [y, rows[child], rows[child], np.nan]
            beside = {"y": rows[child], "xanchor": "left", "yanchor": "bottom", "xshift": 3, "bgcolor": None}
            notes.append(text | beside | {"text": plain(condition), "font": {"size": 10}})
    hidden = {"visible": False, "fixedrange": True}
    return chart(
        [line(xs, ys, MUTED, width=1.2, hoverinfo="skip")],
        hidden,
        hidden | {"range": [rows.max() + 0.6, -0.6]},
        annotations=notes,
        height=max(330, _ROW * (rows.max() + 2)),
        margin={"l": 10, "b": 10},
    )


def _lines(text: str) -> str:
    return plain(text).replace("\n", "<br>")


def _methods(record: Mapping[str, Any]) -> str:
    params = record["params"]
    text = (
        f"For a multistep decision tree, the genes that SAM (Tusher et al., 2001) called were grouped into at most "
        f"{params['n_clusters']} clusters by complete linkage on their correlations, each cluster was reduced to the "
        f"principal components that hold {exact_percent(params['variance'])} of its variance, and a C4.5 tree "
        "(Quinlan, 1993) was grown on those."
    )
    if "cv" in record:
        text += f" Its accuracy was estimated by {cross_validation(params, record['cv']['n_folds'])}."
    return text

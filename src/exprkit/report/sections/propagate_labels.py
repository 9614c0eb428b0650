"""`exprkit.tl.propagate_labels`: the labels that samples without one were given."""

import numpy as np
import pandas as pd
from scipy import sparse

from exprkit.core.propagation.layout import graph_layout
from exprkit.pl.shown.colours import INK, MUTED, colour, shape
from exprkit.report import tables
from exprkit.report._charts import Chart, chart, dots, line, plain
from exprkit.report._section import Finding, Section, Table
from exprkit.report._study import Study
from exprkit.report._words import listed
from exprkit.study.design import sample_roles

TITLE = "Predicted labels"
HAS_RECORD = True

_MOST_EDGES = 2000
#: Labels that are all surer than this need no further known sample.
_SURE = 0.9


def build(study: Study) -> Section:
    """The section of the new labels."""
    record = study.records["propagate_labels"]
    labels = tables.labels(study.view.adata, gene_axis="obs" if study.view.genes_in_obs else "var")
    new = labels[labels["known"].isna() & (sample_roles(study.view) == "study")]
    shown = pd.DataFrame(
        {"Sample": new.index, "Predicted label": new["propagated"].array, "Confidence": new["confidence"].array}
    )
    how = f"the method “{record['params']['method']}”"
    how = "label propagation on a graph of the samples (Zhu et al., 2003)" if "graph" in record else how
    section = Section(
        {"record": record, "suggested": list(record.get("suggested", ())) if (new["confidence"] < _SURE).any() else []},
        findings=[
            Finding(
                f"{new['propagated'].count():,}",
                "Samples without a class were given that of the samples most like them.",
                "plain",
            )
        ],
        methods=[f"Unlabelled samples were classified by {how}."],
        tables={"label-table": Table("predicted labels", shown)},
        rests_on_classes=True,
    )
    if len(flagged := record.get("flagged", ())):
        section.cautions.append(f"The other samples contradict the known label of {listed(flagged, 6)}.")
    if "graph" in record:
        section.figures["label-graph"] = _graph(
            sparse.csr_array(study.view.sample_pairs[record["graph"]]), labels, record["classes"]
        )
    return section


def _graph(weights: sparse.csr_array, labels: pd.DataFrame, classes: list[str]) -> Chart:
    """The samples' graph, with its heaviest edges."""
    points = graph_layout(weights).round(4)
    edges = sparse.triu(weights, 1).tocoo()
    heaviest = np.argsort(-edges.data, kind="stable")[:_MOST_EDGES]
    breaks = np.full((heaviest.size, 2), np.nan)
    path = np.stack([points[edges.row[heaviest]], points[edges.col[heaviest]], breaks], axis=1).reshape(-1, 2)
    traces = [line(path[:, 0], path[:, 1], "#dde3e8", width=0.7, hoverinfo="skip")]
    codes = pd.Categorical(labels["propagated"], list(classes)).codes
    is_new = labels["known"].isna().to_numpy()
    for code in np.unique(codes):
        own = codes == code
        name = "not reached" if code < 0 else plain(classes[code])
        told = [
            f"{plain(sample)}: {name}{', predicted' * bool(new)}"
            for sample, new in zip(labels.index[own], is_new[own], strict=True)
        ]
        marker = {"symbol": shape(max(code, 0)), "line": {"color": INK, "width": (2 * is_new[own]).tolist()}}
        traces.append(
            dots(
                points[own, 0],
                points[own, 1],
                MUTED if code < 0 else colour(code),
                size=9,
                marker=marker,
                name=name,
                text=told,
            )
        )
    return chart(traces, {"visible": False}, {"visible": False}, margin={"l": 10, "b": 10})

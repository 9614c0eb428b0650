"""A SAM result in the form that scanpy's readers and plots expect."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from exprkit.study.view import ExpressionView


def export_key(key: str) -> str:
    """Where in ``uns`` the export of a result lies."""
    return "rank_genes_groups" if key == "sam" else f"rank_genes_groups_{key}"


def scanpy_export(view: ExpressionView, key: str) -> dict[str, Any]:
    """The ``rank_genes_groups`` entry for a stored result: each class has its own ranking, highest score first."""
    result, genes = view.adata.uns[key], view.gene_arrays[key]
    params: Mapping[str, Any] = result["params"]
    names = list(result["classes"]) or [params.get("outcome", "all")]
    if result["design"] == "multiclass":
        scores, changes = view.gene_arrays[f"{key}_contrasts"], view.gene_arrays[f"{key}_log2fc"]
    else:
        directions = [-1, 1][-len(names) :]
        scores, changes = np.outer(genes["score"], directions), np.outer(genes["log2fc"], directions)
    order = np.argsort(-scores, axis=0, kind="stable")
    # scanpy's users filter on this column, so a low q-value that was not trusted must not pass there either.
    adjusted = np.where((genes["qvalue"] <= params["fdr"]) & ~genes["significant"], 1, genes["qvalue"])

    def by_class(values: Any, dtype: type) -> Any:
        return np.rec.fromarrays(list(values.T), dtype=[(name, dtype) for name in names])

    return {
        "params": {
            "groupby": params.get("groupby", names[0]),
            "reference": names[0] if len(names) == 2 else "rest",
            "method": "sam",
            "use_raw": False,
            "layer": params.get("layer"),
            "corr_method": "sam",
        },
        "names": by_class(view.genes.index.to_numpy(dtype=object)[order], object),
        "scores": by_class(np.take_along_axis(scores, order, axis=0), np.float32),
        "logfoldchanges": by_class(np.take_along_axis(changes, order, axis=0), np.float32),
        "pvals": by_class(genes["pval"].to_numpy()[order], np.float64),
        "pvals_adj": by_class(adjusted[order], np.float64),
    }

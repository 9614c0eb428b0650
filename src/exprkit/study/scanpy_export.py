"""A list of differential genes in the form that scanpy's readers and plots expect."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.study.view import ExpressionView


def export_key(key: str, default_key: str) -> str:
    """Where in ``uns`` the export of a result lies."""
    return "rank_genes_groups" if key == default_key else f"rank_genes_groups_{key}"


def rank_genes_groups(
    view: ExpressionView,
    names: Sequence[str],
    *,
    scores: Floats,
    log2fc: Floats,
    pvals: Floats,
    qvalues: Floats,
    groupby: str,
    reference: str,
    method: str,
    corr_method: str,
) -> dict[str, Any]:
    """The entry for these groups, each with its own ranking, highest score first.

    The arrays are genes x groups, or genes x 1 where the groups share their values.
    """
    order = np.argsort(-scores, axis=0, kind="stable")

    def by_group(values: Any, dtype: type) -> Any:
        ranked = np.take_along_axis(np.broadcast_to(values, order.shape), order, axis=0)
        return np.rec.fromarrays(list(ranked.T), dtype=[(name, dtype) for name in names])

    params = {"groupby": groupby, "reference": reference, "method": method, "corr_method": corr_method}
    return {
        "params": params | {"use_raw": False, "layer": view.layer},
        "names": by_group(view.genes.index.to_numpy(dtype=object)[:, None], object),
        "scores": by_group(scores, np.float32),
        "logfoldchanges": by_group(log2fc, np.float32),
        "pvals": by_group(pvals, np.float64),
        "pvals_adj": by_group(qvalues, np.float64),
    }

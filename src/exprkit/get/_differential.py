"""The tables of a differential analysis."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.errors import InputError, Option
from exprkit.get.contrasts import analysis, evidence, overall_evidence, position
from exprkit.study.view import ExpressionView, expression_view


def differential(adata: AnnData, contrast: str | None = None, *, key: str = "differential") -> pd.DataFrame:
    """The result of `exprkit.tl.differential`: a row per contrast and gene, within a contrast in order of evidence.

    Parameters
    ----------
    adata
        The data, with the result.
    contrast
        One contrast, such as ``"B vs A"``; by default all.
    key
        The ``key_added`` of the analysis.

    Returns
    -------
    ``contrast``, ``gene``
        Their names.
    ``log2fc``, ``ci_low``, ``ci_high``, ``se``
        The log2 fold change, its 95% interval and its standard error. Over time it is the largest fitted change from
        the first time. Standardised values have none; for them a column ``difference`` takes its place.
    ``statistic``, ``pval``, ``qvalue``, ``significant``
        The moderated t, or F over time; its p-value; the false discovery rate of the list down to this gene; and
        whether that is at most ``fdr``.
    ``tested``
        False for a gene that is constant, nearly empty, or has too few counts. Such genes come last.
    ``mean_A``, ``n_A``, ...
        The mean and the number of each class's measured values. Means are of log2 values, except for fractions,
        percentages, and linear or standardised values.

    The genes' annotations follow.
    """
    view = _view(adata, key)
    names = analysis(view, key)["contrasts"]["contrast"].tolist() if contrast is None else [contrast]
    tables = [evidence(view, name, key) for name in names]
    table = pd.concat(tables)
    table.insert(0, "contrast", np.repeat(np.array(names, dtype=object), len(view.genes)))
    return _described(table, view, key, gene_at=1)


def overall_test(adata: AnnData, *, key: str = "differential") -> pd.DataFrame:
    """The F test of any difference between three or more classes: a row per gene, in order of evidence.

    Its columns are those of `differential` that need no contrast.
    """
    view = _view(adata, key)
    return _described(overall_evidence(view, key), view, key, gene_at=0)


def gene_sets(adata: AnnData, contrast: str | None = None, *, key: str = "differential") -> pd.DataFrame:
    """The gene-set tests of `exprkit.tl.differential`: a row per contrast and set, the most significant first.

    Returns
    -------
    ``contrast`` and ``gene_set``; the number of its tested ``genes``; their ``direction`` against the other genes,
    "up" or "down"; the ``correlation`` between them that was allowed for; ``pval``, ``qvalue`` and ``significant``.
    """
    result = analysis(_view(adata, key), key)
    if "gene_sets" not in result:
        raise InputError(f"No gene sets were tested. Run exprkit.tl.differential with {Option('gene_sets')}.")
    table = result["gene_sets"]
    if contrast is None:
        return table.copy()
    position(result, contrast)
    return table[table["contrast"] == contrast].reset_index(drop=True)


def _view(adata: AnnData, key: str) -> ExpressionView:
    """The view that the analysis had, or one of ``X`` if its layer is gone."""
    result = getattr(adata, "uns", {}).get(key)
    params = result.get("params", {}) if isinstance(result, Mapping) else {}
    layer = str(params["layer"]) if "layer" in params and str(params["layer"]) in adata.layers else None
    return expression_view(adata, layer, str(np.asarray(params["gene_axis"])) if "gene_axis" in params else None)  # type: ignore[arg-type]


def _described(table: pd.DataFrame, view: ExpressionView, key: str, gene_at: int) -> pd.DataFrame:
    """A table indexed by gene position, with the genes' names, class means and annotations."""
    genes, suffixes = table.index.to_numpy(), [f"_{name}" for name in view.adata.uns[key]["classes"]] or [""]
    table = table.reset_index(drop=True)
    table.insert(gene_at, "gene", view.genes.index[genes])
    parts = [table]
    for name in ("mean", "n"):
        values = np.asarray(view.gene_arrays[f"{key}_{name}"])[genes]
        parts.append(pd.DataFrame(values, columns=[name + suffix for suffix in suffixes]))
    taken = [column for part in parts for column in part.columns]
    annotations = view.genes.drop(columns=_made_here(view), errors="ignore").iloc[genes].reset_index(drop=True)
    parts.append(annotations.rename(columns={name: f"annotation_{name}" for name in taken}))
    return pd.concat(parts, axis=1)


def _made_here(view: ExpressionView) -> list[str]:
    """The gene columns that are results of exprkit's functions."""
    records = (entry for entry in view.adata.uns.values() if isinstance(entry, Mapping) and "format_version" in entry)
    return ["never_measured", *(name for entry in records for name in entry.get("outputs", {}).get("genes", ()))]

"""Plots of a stored gene signature."""

from typing import Any, Literal

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.selection.choice import best_first
from exprkit.errors import InputError, check_choice
from exprkit.pl._genes import draw_heatmap
from exprkit.pl._style import axes, finished, name_points, short
from exprkit.pl.shown.colours import MUTED, UP
from exprkit.pl.shown.values import gene_names
from exprkit.study.view import ExpressionView, GeneAxis, expression_view


def _stored(adata: AnnData, key: str, gene_axis: GeneAxis) -> tuple[ExpressionView, dict[str, Any], Ints]:
    """The view that the selection used, its record, and the signature's positions, best first."""
    result = expression_view(adata, None, gene_axis).result(key, "tl.select_genes")
    view = expression_view(adata, result["params"].get("layer"), gene_axis)
    return view, result, best_first(-_column(view, result, "rank"))


def _column(view: ExpressionView, result: dict[str, Any], name: str) -> Floats:
    return view.genes[result["columns"][name]].to_numpy(dtype=np.float64)


def _names(view: ExpressionView, genes: Ints) -> list[str]:
    return [short(name, 28) for name in gene_names(view)[genes]]


def relief_weights(
    adata: AnnData,
    *,
    kind: Literal["scatter", "histogram"] = "scatter",
    key: str = "select_genes",
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """The Relief weight of every gene that has one, by position or as a histogram, with the signature marked.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.tl.select_genes(adata, "group", method="relief", n_genes=5, n_folds=0)
        ek.pl.relief_weights(adata)
    """
    check_choice("kind", kind, ("scatter", "histogram"))
    view, result, chosen = _stored(adata, key, gene_axis)
    if "relief_weight" not in result["columns"]:
        method = result["params"]["method"]
        raise InputError(f"Method {method!r} gives no Relief weights. Select with 'ks_relief', 'relief' or 'relieff'.")
    weights = _column(view, result, "relief_weight")
    others = np.setdiff1d(np.flatnonzero(~np.isnan(weights)), chosen)
    ax = axes(ax)
    if kind == "histogram":
        ax.hist([weights[others], weights[chosen]], 50, stacked=True, color=[MUTED, UP], label=["other", "selected"])
        ax.set(xlabel="Relief weight", ylabel="Genes", yscale="log" if others.size else "linear")
    else:
        ax.scatter(others + 1, weights[others], s=6, color=MUTED, linewidths=0, label="other", rasterized=True)
        ax.scatter(chosen + 1, weights[chosen], s=18, color=UP, label="selected")
        name_points(ax, gene_names(view)[chosen[:10]], np.column_stack([chosen + 1, weights[chosen]])[:10])
        ax.locator_params(axis="x", nbins=6)
        ax.set(xlabel="Position of the gene", ylabel="Relief weight")
    if (threshold := result["params"].get("threshold")) is not None:
        (ax.axvline if kind == "histogram" else ax.axhline)(threshold, color="black", lw=0.8, ls="--")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return finished(ax)


def selection_stability(
    adata: AnnData, *, n_others: int = 10, key: str = "select_genes", gene_axis: GeneAxis = None, ax: Axes | None = None
) -> Axes:
    """The share of folds that chose each of the signature's first 30 genes, and the ``n_others`` most chosen others.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.tl.select_genes(adata, "group", n_genes=5)
        ek.pl.selection_stability(adata)
    """
    view, result, chosen = _stored(adata, key, gene_axis)
    if "frequency" not in result["columns"]:
        raise InputError("This selection was made without folds. Run exprkit.tl.select_genes with folds.")
    frequency = _column(view, result, "frequency")
    frequent = best_first(frequency, threshold=0)
    others = frequent[~np.isin(frequent, chosen)][: check_count("n_others", n_others, minimum=0)]
    shown = np.concatenate([chosen[:30], others])
    shown = shown[best_first(frequency[shown])]
    ax = axes(ax, (6.0, 1.4 + 0.2 * shown.size))
    ax.barh(range(shown.size), frequency[shown], color=np.where(np.isin(shown, chosen), UP, MUTED).tolist())
    ax.set_yticks(range(shown.size), _names(view, shown), size="small")
    ax.set(xlim=(0, 1), ylim=(shown.size, -1), xlabel=f"Share of {result['n_folds']} folds that chose the gene")
    handles = [Patch(color=UP, label="in the signature"), Patch(color=MUTED, label="only in folds")]
    ax.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return finished(ax)


def signature_heatmap(
    adata: AnnData, *, key: str = "select_genes", gene_axis: GeneAxis = None, ax: Axes | None = None
) -> Axes:
    """The signature's genes, best first and each standardised, over the samples by class. Dots mark imputed cells.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.tl.select_genes(adata, "group", n_genes=10, n_folds=0)
        ek.pl.signature_heatmap(adata)
    """
    view, result, chosen = _stored(adata, key, gene_axis)
    if not chosen.size:
        raise InputError("The signature is empty, so there is nothing to draw.")
    return draw_heatmap(ax, view, chosen, result["params"]["groupby"])

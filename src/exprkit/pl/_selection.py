"""Plots of a stored gene signature."""

from typing import Any, Literal

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.selection.choice import best_first
from exprkit.core.selection.moments import standardised
from exprkit.errors import InputError, check_choice
from exprkit.pl._style import MUTED, UP, axes, colour, plain
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

_MOST_NAMES = 50


def _stored(adata: AnnData, key: str, gene_axis: GeneAxis) -> tuple[ExpressionView, dict[str, Any], Ints]:
    """The view that the selection used, its record, and the signature's positions, best first."""
    result = expression_view(adata, None, gene_axis).result(key, "tl.select_genes")
    view = expression_view(adata, result["params"].get("layer"), gene_axis)
    return view, result, best_first(-_column(view, result, "rank"))


def _column(view: ExpressionView, result: dict[str, Any], name: str) -> Floats:
    return view.genes[result["columns"][name]].to_numpy(dtype=np.float64)


def _names(view: ExpressionView, genes: Ints) -> list[str]:
    return [plain(name if len(name) <= 28 else name[:27] + "…") for name in view.genes.index[genes].astype(str)]


def _name_points(ax: Axes, names: list[str], points: Floats) -> None:
    """Name each point unless its name would run into an earlier one."""
    ax.autoscale_view()
    named = np.empty((0, 2))
    for name, point, place in zip(names, points, ax.transLimits.transform(points), strict=True):
        if (np.abs(named - place) > (0.3, 0.05)).any(axis=1).all():
            side = "right" if place[0] > 0.5 else "left"
            ax.annotate(name, point, (0, 4), textcoords="offset points", ha=side, size="x-small")
            named = np.vstack([named, place])


def relief_weights(
    adata: AnnData,
    *,
    kind: Literal["scatter", "histogram"] = "scatter",
    key: str = "select_genes",
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """The Relief weight of every gene that has one, by position or as a histogram, with the signature marked."""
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
        _name_points(ax, _names(view, chosen[:10]), np.column_stack([chosen + 1, weights[chosen]])[:10])
        ax.locator_params(axis="x", nbins=6)
        ax.set(xlabel="Position of the gene", ylabel="Relief weight")
    if (threshold := result["params"].get("threshold")) is not None:
        (ax.axvline if kind == "histogram" else ax.axhline)(threshold, color="black", lw=0.8, ls="--")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return ax


def selection_stability(
    adata: AnnData, *, n_others: int = 10, key: str = "select_genes", gene_axis: GeneAxis = None, ax: Axes | None = None
) -> Axes:
    """The share of folds that chose each of the signature's first 30 genes, and the ``n_others`` most chosen others."""
    view, result, chosen = _stored(adata, key, gene_axis)
    if "frequency" not in result["columns"]:
        raise InputError("This selection was made without folds. Run exprkit.tl.select_genes with n_folds=10.")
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
    return ax


def signature_heatmap(
    adata: AnnData, *, key: str = "select_genes", gene_axis: GeneAxis = None, ax: Axes | None = None
) -> Axes:
    """The signature's genes, best first and each standardised, over the samples by class. Dots mark imputed cells."""
    view, result, chosen = _stored(adata, key, gene_axis)
    if not chosen.size:
        raise InputError("The signature is empty, so there is nothing to draw.")
    groups = view.groups(result["params"]["groupby"])
    names = [*groups.categories, "no label"]
    codes = np.where(groups.codes < 0, len(names) - 1, groups.codes)
    samples = np.argsort(codes, kind="stable")
    source = view.source()
    values = np.concatenate([source[gene : gene + 1] for gene in chosen])[:, samples]
    ax = axes(ax, (7.0, 1.8 + 0.2 * min(chosen.size, _MOST_NAMES)))
    image = ax.imshow(standardised(values.T).T, cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none")
    if (filled := view.was_missing()) is not None:
        rows, columns = np.nonzero(filled[chosen][:, samples])
        ax.scatter(columns, rows, s=3, color="black", linewidths=0)
    present, starts, sizes = np.unique(codes[samples], return_index=True, return_counts=True)
    for code, start, size in zip(present, starts, sizes, strict=True):
        shade = MUTED if code == len(names) - 1 else colour(code)
        ax.axvspan(start - 0.5, start + size - 0.5, 1.01, 1.05, color=shade, lw=0, clip_on=False)
        ax.axvline(start - 0.5, color="black", lw=0.8)
    ax.set_xticks(starts + (sizes - 1) / 2, [plain(names[code]) for code in present])
    if sizes.min() < samples.size / 10:
        ax.tick_params(axis="x", labelrotation=90)
    named = chosen if chosen.size <= _MOST_NAMES else chosen[:0]
    ax.set_yticks(range(named.size), _names(view, named), size="small")
    ax.set(xlim=(-0.5, samples.size - 0.5), ylim=(chosen.size - 0.5, -0.5))
    ax.tick_params(length=0)
    ax.figure.colorbar(image, ax=ax, label="SD from the mean", extend="both")
    return ax

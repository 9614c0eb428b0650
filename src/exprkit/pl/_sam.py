"""Plots of a SAM result."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from exprkit.core.arrays import check_count
from exprkit.errors import InputError
from exprkit.pl._style import DOWN, MUTED, UP, axes, plain
from exprkit.study.view import GeneAxis
from exprkit.tl._sam import stored_result


def sam(adata: AnnData, *, key: str = "sam", gene_axis: GeneAxis = None, ax: Axes | None = None) -> Axes:
    """The SAM plot: observed against expected scores, with the band of width delta that the FDR sets.

    Parameters
    ----------
    adata
        The AnnData, after `exprkit.tl.sam`.
    key
        The ``key_added`` of the result.
    gene_axis
        ``"obs"`` for genes x samples.
    ax
        The axes to draw on; by default those of a new figure.
    """
    genes, result = _tested_genes(adata, key, gene_axis)
    ax = axes(ax)
    ends, delta = np.array([genes["expected"].min(), genes["expected"].max()]), result["delta"]
    ax.plot(ends, ends, color="black", linewidth=0.8)
    _scatter(ax, genes["expected"], genes["score"], genes, result)
    if np.isfinite(delta):
        ax.fill_between(ends, ends - delta, ends + delta, color=MUTED, alpha=0.2, linewidth=0, zorder=0)
        style: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": "--"}
        ax.plot(ends, ends - delta, **style)
        ax.plot(ends, ends + delta, label=f"$\\Delta$ = {delta:.3g}", **style)
    ax.set(xlabel="Expected score under permuted labels", ylabel="Observed score")
    ax.legend(frameon=False, loc="upper left", markerscale=2)
    return ax


def volcano(
    adata: AnnData,
    *,
    key: str = "sam",
    n_labels: int = 10,
    gene_symbols: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's fold change against the size of its SAM score.

    The score is drawn rather than the p-value, which is the same for all genes beyond the largest null score.

    Parameters
    ----------
    adata
        The AnnData, after `exprkit.tl.sam`.
    key
        The ``key_added`` of the result.
    n_labels
        How many of the strongest significant genes to name, where there is room.
    gene_symbols
        A column of the gene table to name them by.
    gene_axis
        ``"obs"`` for genes x samples.
    ax
        The axes to draw on; by default those of a new figure.
    """
    n_labels = check_count("n_labels", n_labels, 0)
    genes, result = _tested_genes(adata, key, gene_axis, gene_symbols)
    if genes["log2fc"].isna().all():
        raise InputError(f"This {result['design']} analysis has no fold changes to draw. Use exprkit.pl.sam.")
    genes = genes.assign(size=genes["score"].abs())
    undrawn = genes["log2fc"].isna()
    ax = axes(ax)
    _scatter(ax, genes["log2fc"], genes["size"], genes, result)
    ax.margins(x=0.15, y=0.08)
    label = _change_label(result) + f"\n{undrawn.sum():,} genes have none, and are not drawn" * bool(undrawn.any())
    ax.set(xlabel=label, ylabel="Absolute SAM score", ylim=(0, None))
    # The foot of the volcano stands at 0, so the longer side has room beside it.
    ax.legend(frameon=False, loc="lower left" if sum(ax.get_xlim()) < 0 else "lower right", markerscale=2)
    _name_points(ax, genes[genes["significant"] & ~undrawn].nlargest(n_labels, "size"))
    return ax


def _tested_genes(
    adata: AnnData, key: str, gene_axis: GeneAxis, symbols: str | None = None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    view, result = stored_result(adata, key, gene_axis)
    if symbols is not None and symbols not in view.genes:
        raise InputError(f"The gene table has no column {symbols!r}.")
    names = view.genes.index.to_numpy()
    if symbols is not None:
        names = np.where(view.genes[symbols].isna(), names, view.genes[symbols].to_numpy())
    return view.gene_arrays[key].assign(name=names).reset_index(drop=True).dropna(subset="expected"), result


def _scatter(ax: Axes, x: pd.Series, y: pd.Series, genes: pd.DataFrame, result: dict[str, Any]) -> None:
    called, rising = genes["significant"], genes["score"] > 0
    up, down = {
        "multiclass": ("different", ""),
        "survival": ("higher risk", "lower risk"),
    }.get(result["design"], ("up", "down"))
    if len(result["classes"]) == 2:
        up, down = (f"{word} in {plain(result['classes'][1])}" for word in (up, down))
    for chosen, colour, label in (
        (~called, MUTED, "not significant"),
        (called & rising, UP, up),
        (called & ~rising, DOWN, down),
    ):
        if chosen.any():
            ax.scatter(x[chosen], y[chosen], s=9, c=colour, lw=0, label=f"{label} ({chosen.sum():,})", rasterized=True)
    cut = result["params"]["min_fold_change"]
    ax.set_title(
        f"{called.sum():,} of {len(genes):,} genes at FDR {result['params']['fdr']:g}"
        + (f", at least {cut:g}-fold" if cut else "")
    )


def _change_label(result: dict[str, Any]) -> str:
    params, classes = result["params"], [plain(name) for name in result["classes"]]
    if result["design"] == "multiclass":
        return "log2 fold change, highest class against lowest"
    if result["design"] == "quantitative":
        return f"log2 change per unit of {plain(params['outcome'])}"
    if "time" in params:
        change = f"Difference in {params['summary']}" if classes else f"Mean {params['summary']}"
    else:
        change = "log2 fold change" if classes else "Mean log2 value"
    return change + (f", {classes[1]} against {classes[0]}" if classes else "")


def _name_points(ax: Axes, genes: pd.DataFrame) -> None:
    """Write each name beside its point, outwards if there is room, else inwards, else not at all."""
    taken: list[Any] = []
    for name, x, y in zip(genes["name"], genes["log2fc"], genes["size"], strict=True):
        text = str(name) if len(str(name)) <= 20 else str(name)[:19] + "…"
        for side in (1, -1) if x > 0 else (-1, 1):
            label = ax.annotate(plain(text), (x, y), (4 * side, 0), textcoords="offset points", fontsize=7, va="center")
            label.set(horizontalalignment="left" if side > 0 else "right", in_layout=False)
            box = label.get_window_extent()
            if not box.count_overlaps(taken) and ax.bbox.x0 < box.x0 and box.x1 < ax.bbox.x1:
                taken.append(box)
                break
            label.remove()

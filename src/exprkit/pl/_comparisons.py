"""Plots with a point for each gene of a test."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from exprkit.core import gappy
from exprkit.core.arrays import check_count
from exprkit.errors import InputError
from exprkit.pl._style import axes, finished, name_points, plain, wrapped
from exprkit.pl.shown.colours import DOWN, MUTED, UP
from exprkit.pl.shown.comparisons import Call, Comparison, stored_comparison
from exprkit.pl.shown.values import Values, gene_names
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

_COLOURS = {Call.UNCHANGED: MUTED, Call.HIGHER: UP, Call.DIFFERENT: UP, Call.LOWER: DOWN}
_TITLE_LETTERS = 40
_LEGEND_LETTERS = 26
_SIZE = (7.5, 4.2)


def volcano(
    adata: AnnData,
    contrast: str | None = None,
    *,
    key: str | None = None,
    n_labels: int = 10,
    gene_symbols: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's fold change against the strength of the evidence: its p-value, or the size of its SAM score.

    Parameters
    ----------
    adata
        The AnnData, after `exprkit.tl.differential` or `exprkit.tl.sam`.
    contrast
        The contrast, such as ``"treated vs control"``; by default the first.
    key
        The ``key_added`` of the result; by default ``"differential"`` if that is there, and else ``"sam"``.
    n_labels
        How many of the strongest significant genes to name, where there is room.
    gene_symbols
        A column of the gene table to name them by; by default that of the symbols, if there is one.
    gene_axis
        ``"obs"`` for genes x samples.
    ax
        The axes to draw on; by default those of a new figure.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.tl.differential(adata, "group")
        ek.pl.volcano(adata, "AML vs ALL")
    """
    view, key = view_of_test(adata, key, gene_axis)
    comparison = _with_effects(view, key, contrast)
    table = comparison.table
    ax = axes(ax, _SIZE)
    ax.margins(x=0.15, y=0.08)
    _draw(ax, view, key, comparison, table["effect"], table["evidence"], n_labels, gene_symbols)
    ax.set(xlabel=_effect_title(comparison), ylabel=comparison.evidence_title, ylim=(0, None))
    return finished(ax)


def ma(
    adata: AnnData,
    contrast: str | None = None,
    *,
    key: str | None = None,
    n_labels: int = 10,
    gene_symbols: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's fold change against the mean of its measured values. The parameters are those of `volcano`.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.tl.differential(adata, "group")
        ek.pl.ma(adata)
    """
    view, key = view_of_test(adata, key, gene_axis)
    comparison, values = _with_effects(view, key, contrast), Values.of(view)
    table = comparison.table
    level = pd.Series(gappy.mean(values.measured(), axis=1)[table.index], table.index)
    ax = axes(ax, _SIZE)
    ax.axhline(0, color=MUTED, linewidth=0.6, zorder=0)
    _draw(ax, view, key, comparison, level, table["effect"], n_labels, gene_symbols)
    ax.set(xlabel=f"Mean {values.unit}", ylabel=_effect_title(comparison))
    return finished(ax)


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

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.tl.sam(adata, "group")
        ek.pl.sam(adata)
    """
    delta = expression_view(adata, None, gene_axis).result(key, "tl.sam")["delta"]
    view, key = view_of_test(adata, key, gene_axis)
    comparison = stored_comparison(view, key)
    genes = view.gene_arrays[key].reset_index(drop=True)
    ax = axes(ax, _SIZE)
    ends = np.array([genes["expected"].min(), genes["expected"].max()])
    ax.plot(ends, ends, color="black", linewidth=0.8)
    if np.isfinite(delta):
        ax.fill_between(ends, ends - delta, ends + delta, color=MUTED, alpha=0.2, linewidth=0, zorder=0)
        style: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": "--"}
        ax.plot(ends, ends - delta, **style)
        ax.plot(ends, ends + delta, label=f"$\\Delta$ = {delta:.3g}", **style)
    _draw(ax, view, key, comparison, genes["expected"], genes["score"], 0, None)
    ax.set(xlabel="Expected score under permuted labels", ylabel="Observed score")
    return finished(ax)


def view_of_test(adata: AnnData, key: str | None, gene_axis: GeneAxis) -> tuple[ExpressionView, str]:
    """The view of the matrix that a test used, turned as it was then, and the key of the test."""
    uns = getattr(adata, "uns", {})
    key = key or ("sam" if "sam" in uns and "differential" not in uns else "differential")
    layer = uns.get(key, {}).get("params", {}).get("layer")
    layer = layer if layer is not None and layer in adata.layers else None
    view = expression_view(adata, layer, gene_axis)
    if gene_axis is None and key in view.sample_arrays and key not in view.gene_arrays:
        view = expression_view(adata, layer, "var" if view.genes_in_obs else "obs")
    return view, key


def _with_effects(view: ExpressionView, key: str, contrast: str | None) -> Comparison:
    comparison = stored_comparison(view, key, contrast)
    if comparison.table["effect"].isna().all():
        raise InputError("This analysis has no fold changes to draw. For SAM's scores, use exprkit.pl.sam.")
    return comparison


def _effect_title(comparison: Comparison) -> str:
    undrawn = comparison.n_tested - comparison.table["effect"].count()
    return wrapped(
        comparison.effect_title, _TITLE_LETTERS
    ) + f"\n{undrawn:,} genes have none, and are not drawn" * bool(undrawn)


def _draw(
    ax: Axes,
    view: ExpressionView,
    key: str,
    comparison: Comparison,
    x: pd.Series,
    y: pd.Series,
    n_labels: int,
    gene_symbols: str | None,
) -> None:
    """Draw the genes at ``x`` and ``y``, which are indexed by their positions."""
    n_labels, names = check_count("n_labels", n_labels, 0), gene_names(view, gene_symbols)
    calls = comparison.table["call"]
    for call, colour in _COLOURS.items():
        if (own := calls.index[calls == call].sort_values()).size:
            label = wrapped(f"{comparison.words[call]} ({own.size:,})", _LEGEND_LETTERS)
            ax.scatter(x[own], y[own], s=9, c=colour, lw=0, label=label, rasterized=True)
    params = view.adata.uns[key]["params"]
    cut = f", at least {params['min_fold_change']:g}-fold" if params.get("min_fold_change") else ""
    ax.set_title(plain(f"{comparison.n_significant:,} of {comparison.n_tested:,} genes at FDR {params['fdr']:g}{cut}"))
    if comparison.n_tested:
        ax.legend(
            loc="upper left", bbox_to_anchor=(1, 1), frameon=False, markerscale=2, fontsize="small", handletextpad=0
        )
    named = [gene for gene in calls.index[calls > Call.UNCHANGED][:n_labels] if np.isfinite(x[gene] + y[gene])]
    name_points(ax, names[named], zip(x[named], y[named], strict=True))

"""The values of chosen genes in each sample."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from exprkit.core import gappy
from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.errors import InputError, quote_some
from exprkit.pl._comparisons import view_of_test
from exprkit.pl._style import axes, finished, legend_beside, marker, plain, short, wrapped
from exprkit.pl.shown.colours import MUTED, colour
from exprkit.pl.shown.comparisons import stored_comparison
from exprkit.pl.shown.values import Values, gene_names, spreads
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

_MOST_NAMES = 50
#: About this many letters fit side by side along a plot.
_LETTERS_ACROSS = 55
_GOLDEN = 0.618034
_NO_LABEL = "no label"


def _positions(view: ExpressionView, genes: Sequence[str], gene_symbols: str | None) -> Ints:
    """The first gene with each id, or else with that symbol."""
    ids = view.genes.index.astype(str).to_numpy()
    names = gene_names(view, gene_symbols)
    matches = [np.append(np.flatnonzero(ids == gene), np.flatnonzero(names == gene)) for gene in map(str, genes)]
    if unknown := [gene for gene, found in zip(genes, matches, strict=True) if not found.size]:
        raise InputError(f"These genes are not in the data: {quote_some(unknown)}.")
    return np.array([found[0] for found in matches], dtype=np.int64)


def _tested_column(adata: AnnData, *options: str) -> str | None:
    """The column that the stored test used for the first of these options that it was given."""
    params = adata.uns.get("differential", adata.uns.get("sam", {})).get("params", {})
    return next((params[option] for option in options if option in params), None)


def _classes(view: ExpressionView, column: str | None) -> tuple[Ints, list[str]]:
    """Each sample's class from 0, and the classes' names. Samples without one make up a last class."""
    if column is None:
        return np.zeros(len(view.samples), dtype=np.int64), [""]
    groups = view.groups(column)
    names = [*groups.categories, *[_NO_LABEL] * bool(groups.isna().any())]
    return np.where(groups.codes < 0, len(names) - 1, groups.codes), names


def _colour(code: int, names: list[str]) -> str:
    return MUTED if names[code] == _NO_LABEL else colour(code)


def gene_values(
    adata: AnnData,
    gene: str,
    by: str | None = None,
    *,
    color: str | None = None,
    gene_symbols: str | None = None,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """One gene's value in every sample. Filled values are hollow, and lines are the means of the measured ones.

    Parameters
    ----------
    adata
        The data.
    gene
        The gene's id or symbol.
    by
        The sample column to arrange them by: classes, or numbers such as times. By default that of the stored test.
    color
        The sample column of classes to colour them by; by default the classes of ``by`` or of the stored test.
    gene_symbols
        The gene column of the symbols, if it is not found by its name.
    layer
        The layer to use, instead of ``X``.
    gene_axis
        ``"obs"`` for genes x samples.
    ax
        The axes to draw on; by default those of a new figure.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.pl.gene_values(adata, "M27891_at", "group")
    """
    view = expression_view(adata, layer, gene_axis)
    (position,), values = _positions(view, [gene], gene_symbols), Values.of(view)
    y, filled = values.x[position], values.filled[position]
    measured = pd.Series(np.where(filled, np.nan, y))
    by = by or _tested_column(adata, "time", "outcome", "groupby")
    groupby = _tested_column(adata, "groupby")
    along_numbers = by is not None and by != groupby and view.column(by).dtype.kind in "iuf"
    color = color or (groupby if along_numbers else by)
    codes, names = _classes(view, color)
    ax = axes(ax, (max(6.0, 0.28 * len(names)), 4.2))
    if by is not None and along_numbers:
        x = view.column(by).to_numpy(dtype=float, na_value=np.nan)
        for code in range(len(names)) if by != _tested_column(adata, "outcome") else ():
            ax.plot(measured[codes == code].groupby(x[codes == code]).mean().dropna(), color=_colour(code, names))
        ax.set_xlabel(plain(by))
    else:
        x = _in_strips(ax, measured, *_classes(view, by))

    legend = {}
    for code, name in enumerate(names):
        own, shade = codes == code, _colour(code, names)
        ax.scatter(
            x[own], y[own], 28, np.where(filled[own], "white", shade), marker=marker(code), edgecolors=shade, zorder=3
        )
        if name and color != by:
            legend[name] = Line2D([], [], marker=marker(code), linestyle="", color=shade)
    if filled.any():
        legend["filled value"] = Line2D([], [], marker="o", linestyle="", color="black", markerfacecolor="white")
    if legend:
        legend_beside(ax, list(legend.values()), legend)
    ax.set(title=short(gene_names(view, gene_symbols)[position], 50), ylabel=values.unit)
    return finished(ax)


def _in_strips(ax: Axes, measured: pd.Series, strips: Ints, names: list[str]) -> Floats:
    """Name a strip for each class and mark its mean. Return where each sample lies along the axis."""
    means = measured.groupby(strips).mean()
    ax.hlines(means, means.index - 0.35, means.index + 0.35, color="black", zorder=4)
    _name_classes(ax, np.arange(len(names)), names, _LETTERS_ACROSS / len(names))
    ax.set_xlim(-0.6, len(names) - 0.4)
    turn = pd.Series(strips).groupby(strips).cumcount().to_numpy()
    return strips + np.minimum(0.6, 0.12 * np.bincount(strips))[strips] * ((0.5 + turn * _GOLDEN) % 1 - 0.5)


def _name_classes(ax: Axes, places: Floats | Ints, names: list[str], room: float) -> None:
    """Level if each name fits in five lines of this many letters, and else upright."""
    labels = [wrapped(name, max(int(room), 1)) for name in names]
    if all(
        label.count("\n") < 5 and label.split() == plain(name).split()
        for label, name in zip(labels, names, strict=True)
    ):
        ax.set_xticks(places, labels)
    else:
        ax.set_xticks(places, [short(name) for name in names], rotation=90, size="x-small")


def heatmap(
    adata: AnnData,
    genes: Sequence[str] | None = None,
    groupby: str | None = None,
    *,
    contrast: str | None = None,
    n_genes: int = 30,
    gene_symbols: str | None = None,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """Genes x samples, each gene standardised, with the samples in order of class. Dots mark filled values.

    Parameters
    ----------
    adata
        The data.
    genes
        Ids or symbols. By default the strongest genes of the stored test, or without one those that vary most.
    groupby
        The sample column of classes; by default that of the stored test.
    contrast
        The contrast whose genes are shown; by default the first.
    n_genes
        How many genes to show, if they are not named.
    gene_symbols, layer, gene_axis, ax
        As for `gene_values`.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.tl.differential(adata, "group")
        ek.pl.heatmap(adata, n_genes=20)
    """
    view = expression_view(adata, layer, gene_axis)
    n_genes = check_count("n_genes", n_genes)
    if genes is not None:
        chosen = _positions(view, [genes] if isinstance(genes, str) else genes, gene_symbols)
    elif contrast is not None or adata.uns.keys() & {"differential", "sam"}:
        chosen = stored_comparison(*view_of_test(adata, None, gene_axis), contrast).table.index[:n_genes].to_numpy()
    else:
        chosen = np.argsort(-spreads(Values.of(view).measured()), kind="stable")[:n_genes]
    if not chosen.size:
        raise InputError("No gene was named, so there is nothing to draw.")
    return draw_heatmap(ax, view, chosen, groupby or _tested_column(adata, "groupby"), gene_symbols)


def draw_heatmap(
    ax: Axes | None, view: ExpressionView, genes: Ints, groupby: str | None, gene_symbols: str | None = None
) -> Axes:
    """`heatmap` for the genes at these positions."""
    values, (codes, names) = Values.of(view), _classes(view, groupby)
    along = _tested_column(view.adata, "time", "outcome")
    samples = np.lexsort([*([] if along is None else [view.groups(along).codes]), codes])
    x = values.x[genes][:, samples]
    scores = gappy.centred(x, axis=1) / np.where(spreads(x) > 0, spreads(x), 1)[:, None]
    ax = axes(ax, (7.0, 2.2 + 0.2 * min(genes.size, _MOST_NAMES)))
    image = ax.imshow(scores, cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none")
    if values.filled.any():
        rows, columns = np.nonzero(values.filled[genes][:, samples])
        ax.scatter(columns, rows, s=3, color="black", linewidths=0)
    present, starts, sizes = np.unique(codes[samples], return_index=True, return_counts=True)
    for code, start, size in zip(present, starts, sizes, strict=True) if groupby else ():
        ax.axvspan(start - 0.5, start + size - 0.5, 1.01, 1.04, color=_colour(code, names), lw=0, clip_on=False)
        ax.axvline(start - 0.5, color="black", lw=0.8)
    room = _LETTERS_ACROSS * sizes.min() / samples.size
    _name_classes(ax, starts + (sizes - 1) / 2, [names[code] for code in present], room)
    named = gene_names(view, gene_symbols)[genes if genes.size <= _MOST_NAMES else genes[:0]]
    ax.set_yticks(range(len(named)), [short(name, 28) for name in named], size="small")
    ax.set(xlim=(-0.5, samples.size - 0.5), ylim=(genes.size - 0.5, -0.5))
    ax.tick_params(length=0)
    ax.figure.colorbar(image, ax=ax, label="SD from the mean", extend="both")
    return finished(ax)

"""Plots of stored label propagation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from scipy import sparse

from exprkit.core.arrays import Floats, Ints
from exprkit.core.propagation.layout import graph_layout
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.pl._style import axes, finished, plain
from exprkit.pl.shown.colours import MUTED, colour
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

_MOST_EDGES = 5000
_MOST_NAMES = 12


def _classes(view: ExpressionView, result: dict[str, Any]) -> tuple[Ints, Ints]:
    """Each sample's propagated and known class, as positions in the record's classes; -1 for none."""
    columns = result["columns"]["label"], result["params"]["known"]
    propagated, known = (view.groups(column).set_categories(result["classes"]).codes for column in columns)
    return propagated, known


def _legend(ax: Axes, entries: list[tuple[Any, str]]) -> None:
    handles, labels = zip(*entries, strict=True)
    ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")


def _dot(fill: str, marker: str = "o", **style: Any) -> Line2D:
    return Line2D([], [], marker=marker, ls="", color=fill, **style)


def label_scores(
    adata: AnnData,
    *,
    sweeps: Sequence[int] | None = None,
    group: str | None = None,
    key: str = "propagate_labels",
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """Each sample's raw score after some sweeps, as lines, and its final label as the colour of a dot.

    The score is that of ``group`` (by default the first class) minus the best other: the paper's f. ``sweeps`` are
    some of those stored: 1, 2, 5, 10, 20, 50, 100 and 200, up to the last one run.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        adata.obs["known"] = adata.obs["group"].iloc[::6]
        ek.tl.propagate_labels(adata, "known")
        ek.pl.label_scores(adata)
    """
    view = expression_view(adata, None, gene_axis)
    result = view.result(key, "tl.propagate_labels")
    if "history" not in result:
        raise InputError("There is no history of sweeps: only 'gauss_seidel' and 'zhu' keep one, up to 2,000 samples.")
    classes, stored = list(result["classes"]), result["sweeps"].tolist()
    if result["history"].shape[1] != len(view.samples):
        raise InputError("The samples have changed since the labels were propagated. Run tl.propagate_labels again.")
    group = classes[0] if group is None else group
    check_choice("group", group, classes)
    shown = sorted({*stored[-1:], *{5, 20, 50} & {*stored}} if sweeps is None else sweeps)
    if not shown or not set(shown) <= set(stored):
        raise InputError(f"sweeps must be some of those stored: {', '.join(map(str, stored))}.")
    history, column = result["history"], classes.index(group)
    leads = history[:, :, column] - np.delete(history, column, axis=2).max(axis=2)
    propagated, known = _classes(view, result)
    positions = np.arange(1, known.size + 1)

    ax = axes(ax, (7.5, 4.0))
    ax.axhline(0, color="black", lw=0.6)
    entries: list[tuple[Any, str]] = []
    for sweep, shade in zip(shown, np.linspace(0.8, 0.3, len(shown))[::-1], strict=True):
        (line,) = ax.plot(positions, leads[stored.index(sweep)], color=colormaps["Greys"](shade), lw=0.9)
        entries.append((line, f"after {sweep} sweep{'s' * (sweep > 1)}"))
    last = leads[stored.index(shown[-1])]
    for marker, size, which in (("o", 16, known < 0), ("s", 44, known >= 0)):
        fills = [MUTED if code < 0 else colour(code) for code in propagated[which]]
        ax.scatter(positions[which], last[which], size, fills or None, marker=marker, zorder=3)
    entries += [(_dot(colour(code)), plain(name)) for code, name in enumerate(classes)]
    _legend(ax, [*entries, (_dot("black", marker="s", mfc="none"), "known")])
    other = classes[1 - column] if len(classes) == 2 else "the best other"
    ax.set(xlabel="Sample", ylabel=plain(f"Score of {group} minus {other}"))
    return finished(ax)


def _basis(view: ExpressionView, basis: str) -> Floats:
    name = next((name for name in (basis, f"X_{basis}") if name in view.sample_arrays), None)
    if name is None or np.shape(view.sample_arrays[name])[1:] < (2,):
        raise InputError(f"There is no basis {basis!r} with two columns among: {quote_some(view.sample_arrays)}.")
    return np.asarray(view.sample_arrays[name], dtype=np.float64)[:, :2]


def sample_graph(
    adata: AnnData,
    *,
    basis: str | None = None,
    key: str = "propagate_labels",
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """The graph that the labels spread over, with known, flagged and suggested samples marked. Paler is less sure.

    ``basis`` names an ``obsm`` entry, such as ``"umap"``, to place the samples by.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        adata.obs["known"] = adata.obs["group"].iloc[::6]
        ek.tl.propagate_labels(adata, "known")
        ek.pl.sample_graph(adata)
    """
    view = expression_view(adata, None, gene_axis)
    result = view.result(key, "tl.propagate_labels")
    if "graph" not in result:
        raise InputError(f"Method {result['params']['method']!r} uses no graph.")
    weights = sparse.csr_array(view.sample_pairs[result["graph"]])
    points = graph_layout(weights) if basis is None else _basis(view, basis)
    propagated, known = _classes(view, result)
    columns = {name: view.samples[column].to_numpy() for name, column in result["columns"].items() if name != "label"}
    n_classes = len(result["classes"])
    size = np.clip(6000 / known.size, 3, 45)

    ax = axes(ax, (6.8, 4.8))
    edges = sparse.triu(weights, 1).tocoo()
    heaviest = np.argsort(-edges.data)[:_MOST_EDGES]
    ends = np.stack([points[edges.row[heaviest]], points[edges.col[heaviest]]], axis=1)
    widths = 0.1 + 1.2 * edges.data[heaviest] / edges.data.max(initial=0)
    ax.add_collection(LineCollection(list(ends), linewidths=widths, color=MUTED, alpha=0.5, zorder=0, rasterized=True))
    palette = to_rgba_array([*map(colour, range(n_classes)), MUTED])
    fills = 1 - (1 - palette[propagated]) * np.where(propagated < 0, 1, 0.3 + 0.7 * columns["confidence"])[:, None]
    x, y, given = points[:, 0], points[:, 1], known >= 0
    ax.scatter(x[~given], y[~given], size, fills[~given], linewidths=0, rasterized=known.size > 2000)
    ax.scatter(x[given], y[given], 1.3 * size, palette[known[given]], marker="s", edgecolors="black", lw=0.6)
    entries = [(_dot(colour(code)), plain(name)) for code, name in enumerate(result["classes"])]
    entries += [(_dot(MUTED), "not reached")] * bool((propagated < 0).any())
    entries.append((_dot("black", marker="s", mfc="none"), "known"))
    for name, marker, label in (("flagged", "D", "flagged"), ("suggestion", "o", "label next")):
        marked = np.flatnonzero(columns.get(name, np.zeros(0)) > 0)
        if marked.size:
            ax.scatter(
                x[marked], y[marked], 60 + 2.5 * size, marker=marker, facecolors="none", edgecolors="black", lw=0.9
            )
            entries.append((_dot("black", marker=marker, mfc="none", ms=9), label))
        for sample in marked[:_MOST_NAMES]:
            text = plain(view.samples.index[sample])
            ax.annotate(text, points[sample], (8, 6), textcoords="offset points", size="x-small")
    _legend(ax, entries)
    ax.margins(0.08)
    ax.set_axis_off()
    return finished(ax)

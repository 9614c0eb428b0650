"""An overview of the samples."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from exprkit.core.arrays import Floats
from exprkit.errors import InputError
from exprkit.pl._style import MUTED, axes, colour, plain
from exprkit.study.view import GeneAxis, expression_view

_MOST_NAMES = 24


def _two_components(x: Floats) -> tuple[Floats, Floats]:
    """The samples' first two principal components, and the share of variance in each."""
    centred = x - x.mean(axis=1, keepdims=True)
    variances, vectors = np.linalg.eigh(centred.T @ centred)
    variances, vectors = np.maximum(variances[::-1], 0), vectors[:, ::-1]
    return vectors[:, :2] * np.sqrt(variances[:2]), variances[:2] / (variances.sum() or 1)


def _scatter_classes(ax: Axes, points: Floats, groups: pd.Categorical, title: str) -> None:
    names = {code: plain(name) for code, name in enumerate(groups.categories)}
    names |= {-1: "no label"} if (groups.codes < 0).any() else {}
    shown = [ax.scatter(*points[groups.codes == code].T, color=MUTED if code < 0 else colour(code)) for code in names]
    ax.legend(shown, names.values(), title=plain(title), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def sample_overview(
    adata: AnnData,
    color: str | None = None,
    *,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """The samples on their first two principal components, coloured by a sample column: classes, or a number."""
    view = expression_view(adata, layer, gene_axis)
    if len(view.samples) < 2:
        raise InputError("A sample overview needs at least two samples.")
    points, shares = _two_components(view.complete_rows("A sample overview")[:])
    column = None if color is None else view.column(color)
    ax = axes(ax)
    if color is None or column is None:
        ax.scatter(*points.T, color=colour(0))
    elif pd.api.types.is_numeric_dtype(column) and column.nunique() > 4:
        dots = ax.scatter(
            points[:, 0], points[:, 1], c=column.to_numpy(dtype=float, na_value=np.nan), plotnonfinite=True
        )
        ax.figure.colorbar(dots, ax=ax, label=plain(color))
    else:
        _scatter_classes(ax, points, view.groups(color), color)
    if len(points) <= _MOST_NAMES:
        scaled = points / np.maximum(np.ptp(points, axis=0), 1e-300)
        for i, (name, point) in enumerate(zip(view.samples.index, points, strict=True)):
            if (np.abs(scaled[:i] - scaled[i]) < (0.15, 0.04)).all(axis=1).any():
                continue  # The name would print over another.
            ax.annotate(plain(name), point, xytext=(4, 3), textcoords="offset points", fontsize="x-small")
        ax.margins(0.1)
    ax.set(xlabel=f"Component 1 ({shares[0]:.0%} of variance)", ylabel=f"Component 2 ({shares[1]:.0%})")
    return ax


def sample_levels(
    adata: AnnData,
    color: str | None = None,
    *,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """Each sample's median and the middle 50% and 90% of its measured values, coloured by a column of classes."""
    view = expression_view(adata, layer, gene_axis)
    lowest, low, median, high, highest = np.nanpercentile(view.measured_values(), [5, 25, 50, 75, 95], axis=0)
    position = np.arange(1, median.size + 1)
    ax = axes(ax)
    ax.vlines(position, lowest, highest, color=MUTED, linewidth=0.6, zorder=0)
    ax.vlines(position, low, high, color="grey", linewidth=min(4, 120 / median.size), zorder=0)
    if color is None:
        ax.scatter(position, median, color=colour(0))
    else:
        _scatter_classes(ax, np.column_stack([position, median]), view.groups(color), color)
    if median.size <= _MOST_NAMES:
        ax.set_xticks(position, map(plain, view.samples.index), rotation=90, fontsize="small")
    ax.set(xlabel="Sample", ylabel="Value")
    return ax

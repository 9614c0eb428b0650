"""An overview of the samples."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from exprkit.core.arrays import Floats
from exprkit.errors import InputError
from exprkit.pl._style import axes, finished, legend_beside, marker, name_points, plain, short
from exprkit.pl.shown.colours import MUTED, colour
from exprkit.pl.shown.values import Values, component_title, flagged_samples, sample_components
from exprkit.study.view import GeneAxis, expression_view

_MOST_NAMES = 24


def _scatter_classes(ax: Axes, points: Floats, groups: pd.Categorical, title: str) -> None:
    names = dict(enumerate(groups.categories)) | ({-1: "no label"} if groups.isna().any() else {})
    styles: dict[int, dict[str, Any]] = {code: {"color": colour(code), "marker": marker(code)} for code in names}
    styles[-1] = {"color": MUTED}
    shown = [ax.scatter(*points[groups.codes == code].T, **styles[code]) for code in names]
    legend_beside(ax, shown, names.values(), title)


def sample_overview(
    adata: AnnData,
    color: str | None = None,
    *,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """The samples on their first two principal components, coloured by any sample column: classes, or a number.

    The samples that `exprkit.tl.check_samples` doubts are named, and in a small study all are, where there is room.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.pl.sample_overview(adata, "group")
    """
    view = expression_view(adata, layer, gene_axis)
    if len(view.samples) < 2:
        raise InputError("A sample overview needs at least two samples.")
    points, shares = sample_components(Values.of(view).x, 2)
    column = None if color is None else view.column(color)
    ax = axes(ax, (7.5, 4.4))
    if color is None or column is None:
        ax.scatter(*points.T, color=colour(0))
    elif pd.api.types.is_numeric_dtype(column) and column.nunique() > 4:
        dots = ax.scatter(
            points[:, 0], points[:, 1], c=column.to_numpy(dtype=float, na_value=np.nan), plotnonfinite=True
        )
        ax.figure.colorbar(dots, ax=ax, label=plain(color))
    else:
        _scatter_classes(ax, points, view.groups(color), color)
    ax.margins(0.1)
    named = list(dict.fromkeys([*flagged_samples(view), *range(len(points) if len(points) <= _MOST_NAMES else 0)]))
    name_points(ax, view.samples.index[named], points[named])
    ax.set(xlabel=component_title(0, shares), ylabel=component_title(1, shares))
    return finished(ax)


def sample_levels(
    adata: AnnData,
    color: str | None = None,
    *,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """Each sample's median and the middle 50% and 90% of its measured values, coloured by a column of classes.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.golub()
        ek.pl.sample_levels(adata, "group")
    """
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
        ax.set_xticks(position, map(short, view.samples.index), rotation=90, fontsize="small")
    ax.set(xlabel="Sample", ylabel="Value")
    return finished(ax)

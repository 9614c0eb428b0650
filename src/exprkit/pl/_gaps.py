"""Where the gaps are. These plots work before and after imputation."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from exprkit.pl._style import axes, finished, short
from exprkit.pl.shown.colours import colour
from exprkit.pl.shown.gaps import gap_rows, gaps_and_levels
from exprkit.study.view import GeneAxis, expression_view

_MOST_ROWS = 1000
_MOST_NAMES = 40


def gap_pattern(
    adata: AnnData, *, layer: str | None = None, gene_axis: GeneAxis = None, ax: Axes | None = None
) -> Axes:
    """The gaps of each incomplete gene, dark, with the emptiest genes on top and like patterns together.

    Examples
    --------
    .. plot::

        import numpy as np
        import exprkit as ek

        adata = ek.datasets.simulate(500, (6, 6))
        adata.X[adata.X < np.quantile(adata.X, 0.1)] = np.nan  # a detection limit
        ek.pl.gap_pattern(adata)
    """
    view = expression_view(adata, layer, gene_axis)
    gaps = np.isnan(view.measured_values())
    incomplete = gaps[gaps.any(axis=1)]
    ax = axes(ax)
    ax.set_title(f"{gaps.mean():.1%} of values missing, in {len(incomplete):,} of {len(gaps):,} genes")
    ax.set(xlabel="Sample", ylabel="Genes with gaps")
    if len(incomplete):
        shades = LinearSegmentedColormap.from_list("gaps", ["#F4F4F4", colour(0)])
        extent = (0.5, gaps.shape[1] + 0.5, len(incomplete), 0)
        ax.imshow(
            gap_rows(gaps, _MOST_ROWS),
            cmap=shades,
            vmin=0,
            vmax=1,
            aspect="auto",
            interpolation="nearest",
            extent=extent,
        )
    if gaps.shape[1] <= _MOST_NAMES:
        ax.set_xticks(range(1, gaps.shape[1] + 1), map(short, view.samples.index), rotation=90, fontsize="small")
    return finished(ax)


def gaps_by_intensity(
    adata: AnnData, *, layer: str | None = None, gene_axis: GeneAxis = None, ax: Axes | None = None
) -> Axes:
    """The share of gaps against a gene's mean measured value. A fall to the right points to a detection limit.

    Examples
    --------
    .. plot::

        import numpy as np
        import exprkit as ek

        adata = ek.datasets.simulate(500, (6, 6))
        adata.X[adata.X < np.quantile(adata.X, 0.1)] = np.nan  # a detection limit
        ek.pl.gaps_by_intensity(adata)
    """
    genes, trend = gaps_and_levels(expression_view(adata, layer, gene_axis).measured_values())
    ax = axes(ax)
    ax.scatter(genes[:, 0], genes[:, 1], s=6, color="grey", alpha=0.25, linewidths=0, rasterized=True, label="a gene")
    ax.plot(*trend.T, "o-", color=colour(1), markersize=4, label="mean of genes at that level")
    ax.set(xlabel="Mean of the gene's measured values", ylabel="Values missing")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return finished(ax)

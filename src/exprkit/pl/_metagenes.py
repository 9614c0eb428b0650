"""The gene clusters and metagenes of a multistep tree."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.cluster.hierarchy import leaves_list

from exprkit.core.multistep.metagenes import Metagenes, cluster_name
from exprkit.errors import InputError
from exprkit.estimators.model_file import model_in
from exprkit.estimators.tree_view import TreeView
from exprkit.pl._style import axes, finished, plain
from exprkit.pl.shown.colours import MUTED, colour
from exprkit.study.view import GeneAxis, expression_view

_MOST_NAMES = 40


def _result(adata: AnnData, key: str) -> tuple[dict[str, Any], Metagenes]:
    metagenes = TreeView.of(model_in(adata, key)).metagenes
    if metagenes is None or not metagenes.clusters.size:
        raise InputError("No gene is significant, so there are no clusters or metagenes to draw.")
    return adata.uns[key], metagenes


def _cluster_labels(metagenes: Metagenes) -> list[str]:
    return [f"{cluster_name(cluster)} ({size:,})" for cluster, size in enumerate(np.bincount(metagenes.clusters))]


def gene_dendrogram(adata: AnnData, *, key: str = "multistep_tree", ax: Axes | None = None) -> Axes:
    """The dendrogram of the significant genes of `exprkit.tl.multistep_tree`, coloured by cluster.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(400, (15, 15, 15), changed=0.15)
        ek.tl.multistep_tree(adata, "group", n_folds=0)
        ek.pl.gene_dendrogram(adata)
    """
    result, metagenes = _result(adata, key)
    merges, n = np.asarray(result["linkage"]), metagenes.clusters.size
    children = merges[:, :2].astype(int)
    order = leaves_list(merges) if n > 1 else np.zeros(1, dtype=int)
    across = np.empty(2 * n - 1)
    owner = np.resize(metagenes.clusters, 2 * n - 1)
    across[order] = np.arange(n)
    for node, (left, right) in enumerate(children, n):
        across[node] = (across[left] + across[right]) / 2
        owner[node] = owner[left] if owner[left] == owner[right] else -1
    heights = np.concatenate([np.zeros(n), merges[:, 2]])
    tops = np.column_stack([heights[children[:, 0]], merges[:, 2], merges[:, 2], heights[children[:, 1]]])
    brackets = np.stack([across[children.repeat(2, axis=1)], tops], axis=2)

    ax = axes(ax, (7.5, 4.2))
    colours = [MUTED if cluster < 0 else colour(cluster) for cluster in owner[n:]]
    ax.add_collection(LineCollection(list(brackets), colors=colours, linewidths=0.8, rasterized=n > 1000))
    top = heights.max() or 1.0
    # A band below the leaves shows a cluster even if it is a single gene.
    starts = [across[:n][metagenes.clusters == cluster].min() - 0.5 for cluster in range(owner.max() + 1)]
    bands = ax.barh(
        -0.025 * top, np.bincount(metagenes.clusters), 0.03 * top, starts, color=list(map(colour, range(len(starts))))
    )
    labels = _cluster_labels(metagenes)
    ax.legend(bands, labels, title="Cluster (genes)", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    named = order if n <= _MOST_NAMES else order[:0]
    ax.set_xticks(
        across[named],
        [plain(gene) for gene in TreeView.of(model_in(adata, key)).gene_names[named]],
        rotation=90,
        size="small",
    )
    ax.set(xlim=(-0.5 - 0.01 * n, n - 0.5 + 0.01 * n), ylim=(-0.05 * top, 1.03 * top))
    ax.set(xlabel=f"{n:,} significant gene{'s' * (n != 1)}", ylabel="Distance between correlation profiles")
    ax.spines["bottom"].set_visible(False)
    return finished(ax)


def scree(adata: AnnData, *, key: str = "multistep_tree", n_components: int = 10, ax: Axes | None = None) -> Axes:
    """The share of each cluster's variance in its components. Filled points became metagenes, and are all shown.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(400, (15, 15, 15), changed=0.15)
        ek.tl.multistep_tree(adata, "group", n_folds=0)
        ek.pl.scree(adata)
    """
    result, metagenes = _result(adata, key)
    kept = np.bincount(metagenes.metagene_clusters)
    shares = np.asarray(result["explained_variance_ratio"])[:, : max(n_components, kept.max())]
    numbers = np.arange(1, shares.shape[1] + 1)
    ax = axes(ax)
    for cluster, (own, label) in enumerate(zip(shares, _cluster_labels(metagenes), strict=True)):
        ax.plot(numbers, own, "o-", color=colour(cluster), markerfacecolor="white", markersize=4, linewidth=1)
        ax.plot(numbers[: kept[cluster]], own[: kept[cluster]], "o", color=colour(cluster), label=label, zorder=3)
    ax.legend(title="Cluster (genes)", frameon=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set(xlabel="Principal component (filled: kept as a metagene)", ylabel="Share of the cluster's variance")
    ax.set_ylim(bottom=0)
    return finished(ax)


def metagene_heatmap(
    adata: AnnData, *, key: str = "multistep_tree", gene_axis: GeneAxis = None, ax: Axes | None = None
) -> Axes:
    """Standardised metagenes x samples, with the samples sorted by class. The tree tests the metagenes in bold.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(400, (15, 15, 15), changed=0.15)
        ek.tl.multistep_tree(adata, "group", n_folds=0)
        ek.pl.metagene_heatmap(adata)
    """
    result, metagenes = _result(adata, key)
    view = expression_view(adata, result["params"].get("layer"), gene_axis)
    groups = view.groups(result["params"]["groupby"])
    if result["keys"]["X_metagenes"] not in view.sample_arrays:
        raise InputError(f"The AnnData no longer holds {result['keys']['X_metagenes']!r}. Grow the tree again.")
    codes = np.where(groups.codes < 0, len(groups.categories), groups.codes)
    order = np.argsort(codes, kind="stable")
    scores = np.asarray(view.sample_arrays[result["keys"]["X_metagenes"]])[order]
    spread = scores.std(axis=0)
    standard = (scores - scores.mean(axis=0)) / np.where(spread > 0, spread, 1)

    ax = axes(ax, (7.5, 1.8 + 0.2 * len(metagenes.names)))
    image = ax.imshow(standard.T, cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="SDs from the mean", extend="both", shrink=0.9)
    ax.set_yticks(range(len(metagenes.names)), metagenes.names)
    for label in ax.get_yticklabels():
        label.set_fontweight("bold" if label.get_text() in list(result["used"]) else "normal")
    present, sizes = np.unique(codes, return_counts=True)
    names = [plain([*groups.categories, "no label"][code]) for code in present]
    ax.set_xticks(sizes.cumsum() - sizes / 2 - 0.5, names, rotation=0 if len(names) < 5 else 90)
    for boundary in sizes.cumsum()[:-1]:
        ax.axvline(boundary - 0.5, color="black", linewidth=1)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set(xlabel="Samples", ylabel="Metagene (bold: in the tree)")
    return finished(ax)

"""Drawing a decision tree."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from exprkit.core.arrays import Floats
from exprkit.core.c45.text import branch_texts
from exprkit.core.c45.tree import LEAF, THRESHOLD, Tree
from exprkit.estimators.tree_view import TreeView
from exprkit.pl._style import MUTED, axes, colour, plain

_BAR_WIDTH = 0.7


def _layout(nodes: Tree) -> tuple[Floats, Floats]:
    """Across and down for each node: leaves one apart, and each parent midway above its children."""
    across, depth = np.zeros((2, nodes.test.size))
    pending, leaves = [0], 0
    while pending:
        node = pending.pop()
        depth[nodes.children(node)] = depth[node] + 1
        pending += reversed(nodes.children(node))
        if nodes.test[node] == LEAF:
            across[node], leaves = leaves, leaves + 1
    for node in np.flatnonzero(nodes.test != LEAF)[::-1]:
        across[node] = across[nodes.children(node)].mean()
    return across, depth


def _conditions(model: TreeView, node: int) -> list[str]:
    if model.tree.test[node] == THRESHOLD:
        return [f"{sign} {model.tree.threshold[node]:.4g}" for sign in "≤>"]
    return branch_texts(model.tree, node, model.levels)


def _draw_leaf(ax: Axes, model: TreeView, node: int, x: float, y: float) -> None:
    """A bar of the leaf's training samples by class, with its own class and their count below."""
    counts, label = model.tree.class_weights[node], model.tree.label[node]
    widths = _BAR_WIDTH * counts / (counts.sum() or 1)
    lefts = x - _BAR_WIDTH / 2 + widths.cumsum() - widths
    ax.barh(y, widths, 0.14, lefts, color=[colour(code) for code in range(counts.size)], zorder=2)
    text = f"{plain(model.classes[label])}\n{round(counts[label], 1):g} of {round(counts.sum(), 1):g}"
    ax.text(x, y + 0.11, text, ha="center", va="top")


def tree(source: Any, *, key: str = "multistep_tree", ax: Axes | None = None) -> Axes:
    """A decision tree. Each leaf shows its training samples by class, and how many belong to the class it predicts.

    ``source`` is an AnnData with a result of `exprkit.tl.multistep_tree`, a fitted `MultistepTreeClassifier` or
    `C45Classifier`, or a loaded model.
    """
    model = TreeView.of(source, key)
    nodes, names = model.tree, model.feature_names
    across, depth = _layout(nodes)
    ax = axes(ax, (max(5.0, 1.5 * (across.max() + 1) + 1), 1.2 * depth.max() + 1.6))
    for node, (x, y) in enumerate(zip(across, depth, strict=True)):
        if nodes.test[node] == LEAF:
            _draw_leaf(ax, model, node, x, y)
            continue
        name = plain(names[nodes.feature[node]])
        if model.metagenes is not None:
            cluster = model.metagenes.metagene_clusters[nodes.feature[node]]
            size = int(np.count_nonzero(model.metagenes.clusters == cluster))
            name += f"\n{size:,} gene{'s' * (size != 1)}"
        ax.text(x, y, name, ha="center", va="center", bbox={"boxstyle": "round,pad=0.4", "fc": "white", "ec": "0.3"})
        for child, condition in zip(nodes.children(node), _conditions(model, node), strict=True):
            ax.plot([x, across[child]], [y, y + 1], color=MUTED, zorder=1)
            place = (0.45 * x + 0.55 * across[child], y + 0.55)
            backing = {"fc": "white", "ec": "none", "pad": 1.5}
            ax.text(*place, plain(condition), ha="center", va="center", fontsize="small", bbox=backing)
    if not names and model.metagenes is not None:
        ax.set_title("No gene is significant", fontsize="medium")
    patches = [Patch(color=colour(code)) for code in range(model.classes.size)]
    ax.legend(patches, map(plain, model.classes), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set(xlim=(-0.6, across.max() + 0.6), ylim=(depth.max() + 0.55, -0.35))
    ax.set_axis_off()
    return ax

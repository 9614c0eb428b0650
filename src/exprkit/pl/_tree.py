"""Drawing a decision tree."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from exprkit.core.c45.tree import LEAF
from exprkit.pl._style import axes, finished, legend_beside, plain
from exprkit.pl.shown.colours import MUTED, colour
from exprkit.pl.shown.tree import ShownTree

_BAR_WIDTH = 0.7


def _draw_leaf(ax: Axes, shown: ShownTree, node: int, x: float, y: float) -> None:
    """A bar of the leaf's training samples by class, with its own class and their count below."""
    counts = shown.nodes.class_weights[node]
    widths = _BAR_WIDTH * counts / (counts.sum() or 1)
    lefts = x - _BAR_WIDTH / 2 + widths.cumsum() - widths
    ax.barh(y, widths, 0.14, lefts, color=[colour(code) for code in range(counts.size)], zorder=2)
    ax.text(x, y + 0.11, plain(shown.leaf_text(node)), ha="center", va="top")


def tree(source: Any, *, key: str = "multistep_tree", ax: Axes | None = None) -> Axes:
    """A decision tree. Each leaf shows its training samples by class, and how many belong to the class it predicts.

    ``source`` is an AnnData with a result of `exprkit.tl.multistep_tree`, a fitted `MultistepTreeClassifier` or
    `C45Classifier`, or a loaded model.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(400, (15, 15, 15), changed=0.15)
        ek.tl.multistep_tree(adata, "group", n_folds=0)
        ek.pl.tree(adata)
    """
    shown = ShownTree.of(source, key)
    model, nodes, (across, depth) = shown.model, shown.nodes, shown.nodes.places()
    ax = axes(ax, (max(5.0, 1.5 * (across.max() + 1) + 1), 1.2 * depth.max() + 1.6))
    for node, (x, y) in enumerate(zip(across, depth, strict=True)):
        if nodes.test[node] == LEAF:
            _draw_leaf(ax, shown, node, x, y)
            continue
        name = plain(shown.question(node))
        ax.text(x, y, name, ha="center", va="center", bbox={"boxstyle": "round,pad=0.4", "fc": "white", "ec": "0.3"})
        for child, condition in zip(nodes.children(node), shown.conditions(node), strict=True):
            ax.plot([x, across[child]], [y, y + 1], color=MUTED, zorder=1)
            place = (0.45 * x + 0.55 * across[child], y + 0.55)
            backing = {"fc": "white", "ec": "none", "pad": 1.5}
            ax.text(*place, plain(condition), ha="center", va="center", fontsize="small", bbox=backing)
    if not model.feature_names and model.metagenes is not None:
        ax.set_title("No gene is significant", fontsize="medium")
    patches = [Patch(color=colour(code)) for code in range(model.classes.size)]
    legend_beside(ax, patches, model.classes)
    ax.set(xlim=(-0.6, across.max() + 0.6), ylim=(depth.max() + 0.55, -0.35))
    ax.set_axis_off()
    return finished(ax)

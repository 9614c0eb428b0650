"""``plot`` for a J48 tree."""

from typing import TYPE_CHECKING

from exprkit.core.c45.text import branch_texts, leaf_text
from exprkit.core.c45.tree import LEAF, Tree
from exprkit.r._weka_frame import Terms

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Sizes are in inches.
_LEAF_WIDTH = 1.4
_LEVEL_HEIGHT = 1.1
_LONGEST_SIDE = 100


def draw_tree(tree: Tree, terms: Terms, ax: "Axes | None") -> "Axes":
    """The tests, conditions and leaves of Weka's text, as a graph."""
    across, depth = tree.places()
    if ax is None:
        from matplotlib import pyplot

        width = _LEAF_WIDTH * (across.max() + 2)
        height = _LEVEL_HEIGHT * (depth.max() + 1)
        size = (min(width, _LONGEST_SIDE), min(height, _LONGEST_SIDE))
        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    names = terms.predictor_names

    def write(x: float, y: float, text: str, **box: str) -> None:
        ax.text(x, y, text, ha="center", va="center", fontsize="small", parse_math=False, bbox=box)

    for node, (x, y) in enumerate(zip(across, depth, strict=True)):
        if tree.test[node] == LEAF:
            write(x, y, "\n".join(leaf_text(tree, node, terms.classes).rsplit(" ", 1)), boxstyle="square", fc="0.9")
            continue
        write(x, y, names[tree.feature[node]], boxstyle="round,pad=0.5", fc="white")
        for child, condition in zip(tree.children(node), branch_texts(tree, node, terms.levels), strict=True):
            ax.plot([x, across[child]], [y, y + 1], color="0.6", zorder=1)
            write(
                0.45 * x + 0.55 * across[child], y + 0.55, condition, boxstyle="square,pad=0.1", fc="white", ec="none"
            )
    ax.set(xlim=(-0.6, across.max() + 0.6), ylim=(depth.max() + 0.4, -0.4))
    ax.set_axis_off()
    return ax

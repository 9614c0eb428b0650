"""What all plots share."""

from typing import Any

from matplotlib.axes import Axes

#: Okabe and Ito's colours, which readers with colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6A3D9A", "#000000")
DOWN, UP = PALETTE[:2]
MUTED = "#B0B0B0"


def colour(index: int) -> str:
    """The colour of the class, cluster or method at this position."""
    return PALETTE[index % len(PALETTE)]


def axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.2)) -> Axes:
    """The axes given, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: Any) -> str:
    """A user's name for a gene, sample or class as a label: matplotlib would read dollar signs as a formula."""
    return str(text).replace("$", r"\$")

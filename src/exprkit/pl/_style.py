"""What all plots share."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.text import Text

from exprkit.pl.shown.colours import SHAPES, shape
from exprkit.pl.shown.values import shortened

_LEGEND_ROWS = 16
_LEGEND_LETTERS = 26


def axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.2)) -> Axes:
    """The axes given, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def marker(index: int) -> str:
    """The marker of the class at this position."""
    return SHAPES[shape(index)]


def plain(text: Any) -> str:
    """A user's name for a gene, sample or class as a label: matplotlib would read dollar signs as a formula."""
    return str(text).replace("$", r"\$")


def short(name: Any, most: int = 24) -> str:
    """`plain`, without the middle of a long name."""
    return plain(shortened(name, most))


def wrapped(text: Any, most: int) -> str:
    """`plain`, in lines of at most this many letters."""
    return plain(textwrap.fill(str(text), most))


def legend_beside(ax: Axes, handles: Sequence[Any], names: Iterable[Any], title: str | None = None) -> None:
    """A legend to the right of the plot, in as many columns as it needs."""
    labels = [wrapped(name, _LEGEND_LETTERS) for name in names]
    lines = sum(label.count("\n") + 1 for label in labels)
    size = {"fontsize": "x-small", "ncols": math.ceil(lines / (1.5 * _LEGEND_ROWS))} if lines > _LEGEND_ROWS else {}
    heading = None if title is None else wrapped(title, _LEGEND_LETTERS)
    ax.legend(handles, labels, title=heading, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, **size)


@cache
def _letters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):  # matplotlib's list may name a font that is gone.
        return frozenset()


@cache
def _family_with(letter: int) -> str | None:
    """An installed font that has this letter, without serifs if there is one."""
    fonts = (font for font in font_manager.fontManager.ttflist if not font.name.startswith("Last Resort"))
    ordered = sorted(fonts, key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name))
    return next((font.name for font in ordered if letter in _letters(font.fname)), None)


def add_fonts(text: Text) -> None:
    """Give a text the further fonts that its letters need, as Chinese ones do."""
    if not text.get_text().isascii():
        lacking = set(map(ord, text.get_text().replace("\n", ""))) - _letters(
            font_manager.findfont(text.get_fontproperties())
        )
        further = sorted(filter(None, set(map(_family_with, lacking))))
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *further])))


def finished(ax: Axes) -> Axes:
    """The axes, with every text of their figure in a font that can show it."""
    for text in ax.figure.findobj(Text):
        add_fonts(text)
    return ax


def name_points(ax: Axes, names: Iterable[Any], points: Iterable[Any]) -> None:
    """Write each name beside its point, outwards if there is room, else inwards, else not at all."""
    taken: list[Any] = []
    middle = sum(ax.get_xlim()) / 2
    for name, (x, y) in zip(names, points, strict=True):
        for side in (1, -1) if x > middle else (-1, 1):
            label = ax.annotate(
                short(name, 20), (x, y), (5 * side, 0), textcoords="offset points", fontsize=7, va="center"
            )
            label.set(horizontalalignment="left" if side > 0 else "right", in_layout=False)
            add_fonts(label)
            box = label.get_window_extent()
            if not box.count_overlaps(taken) and ax.bbox.x0 < box.x0 and box.x1 < ax.bbox.x1:
                taken.append(box)
                break
            label.remove()

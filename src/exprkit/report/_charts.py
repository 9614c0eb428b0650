"""Pieces of the figures that sections describe for Plotly. Users' text goes through `plain`."""

from html import escape
from typing import Any

from exprkit.pl.shown.colours import MUTED
from exprkit.report._section import numbers

Chart = dict[str, Any]
#: The style of an axis of shares.
SHARES = {"tickformat": ".0%"}


def plain(name: Any) -> str:
    """A name as a label: Plotly would read tags and entities in it."""
    return escape(str(name), quote=False)


def chart(traces: list[Chart], x: Chart, y: Chart, **layout: Any) -> Chart:
    """A figure of these traces and axes. A trace with a name is in the legend."""
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, **layout}}


def dots(x: Any, y: Any, colour: Any, *, size: float = 7, marker: Chart | None = None, **trace: Any) -> Chart:
    """Points, which tell their ``text`` if they have one."""
    style = {"color": colour, "size": size, **(marker or {})}
    told = "text" if "text" in trace else "x+y"
    return {"x": numbers(x), "y": numbers(y), "mode": "markers", "marker": style, "hoverinfo": told, **trace}


def line(x: Any, y: Any, colour: str, *, width: float = 2, dash: str = "solid", **trace: Any) -> Chart:
    """A line, broken at NaN."""
    style = {"color": colour, "width": width, "dash": dash}
    return {"x": numbers(x), "y": numbers(y), "mode": "lines", "line": style, "hoverinfo": "x+y", **trace}


def guide(x: Any, y: Any, name: str = "") -> Chart:
    """A dashed line to hold the data against."""
    return line(x, y, MUTED, width=1.2, dash="dash", name=name, hoverinfo="skip")


def named_ticks(names: list[str], **axis: Any) -> Chart:
    """An axis with a name at 0, 1, 2, ... The page shortens and turns them to fit."""
    return {"names": [str(name) for name in names], **axis}

"""Plots as images, drawn without pyplot so that no window or global state is involved."""

import base64
import io
import warnings
from collections.abc import Callable

from matplotlib.figure import Figure


def drawn(plot: Callable[..., object], size: tuple[float, float] = (7.0, 4.2)) -> Figure:
    """A new figure, on whose axes ``plot(ax=...)`` has drawn."""
    figure = Figure(figsize=size, layout="constrained")
    plot(ax=figure.add_subplot())
    return figure


def data_uri(figure: Figure) -> str:
    """The figure as the source of an ``img``."""
    image = io.BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks shows as boxes in the figure, and in full in the tables.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        figure.savefig(image, format="png", dpi=130, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode("ascii")

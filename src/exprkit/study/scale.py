"""Stating what the numbers of a matrix are."""

from exprkit.core.scale import Scale
from exprkit.errors import Option
from exprkit.study.lineage import Lineage, record_lineage
from exprkit.study.matrix import MatrixView


def record_scale(view: MatrixView, scale: Scale) -> None:
    """Record the scale of a matrix on entry."""
    record_lineage(view, Lineage(scale))


def scale_note(scale: Scale) -> str:
    """What the values are taken to be and why, for the user."""
    because = f", because {scale.reason}" if scale.reason else ""
    if scale.source in ("user", "step"):
        return f"The values are {scale.description}."
    if scale.is_log and scale.source == "guess":
        return f"The values were taken as logs{because}. Base 2 is assumed; {Option('scale', 'log10')} states another."
    return f"The values were taken as {scale.description}{because}; {Option('scale')} states otherwise."

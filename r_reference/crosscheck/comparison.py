"""The outcome of a cross-check.

Each tool's module has ``crosscheck(x, groups, seed) -> Comparison``. ``x`` is a genes x samples DataFrame; ``groups``
is a Categorical with one class per sample, or None, in which case a tool that needs classes raises `InputError`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Comparison:
    """How exprkit and R compare on one input."""

    #: What was compared, in the plural: "filled cells", "genes".
    unit: str
    compared: int
    largest_difference: float
    our_seconds: float
    r_seconds: float
    #: For each documented defect of R, the names of the cells or genes whose difference it was shown to cause.
    explained: dict[str, list[str]] = field(default_factory=dict)
    #: The cells or genes that differ for no known reason.
    unexplained: list[str] = field(default_factory=list)


def timed(call: Callable[[], T]) -> tuple[T, float]:
    """The result of a call and the seconds it took."""
    start = time.perf_counter()
    return call(), time.perf_counter() - start

"""What a benchmark is. Each module in ``benchmarks/cases`` lists its own in ``CASES``."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats


@dataclass(frozen=True)
class Race:
    """Two calls on data that are already loaded."""

    ours: Callable[[], Any]
    peer: Callable[[], Any]
    #: Takes our result and the peer's, raises AssertionError unless they agree, and says in a few words how well.
    check: Callable[[Any, Any], str]


@dataclass(frozen=True)
class Case:
    """One row of the table of timings."""

    name: str
    input: str
    peer: str
    #: The least acceptable ratio of the peer's time to ours.
    target: float
    #: Loads the data, given the folder of public data sets (``--data``).
    prepare: Callable[[Path], Race]


def masked(x: Floats, rate: float, seed: int = 0) -> Floats:
    """A copy with this share of cells hidden at random."""
    return np.where(np.random.default_rng(seed).random(x.shape) < rate, np.nan, x)

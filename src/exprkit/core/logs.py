"""The log that suits unlogged data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.blocks import BLOCK_CELLS, RowSource, row_blocks
from exprkit.core.scale import Scale

#: Fewer negative cells than this are strays, which become gaps. They must not change the logs of all others.
_STRAY_SHARE = 0.001
#: Positive floats sort as their bits do. Without these last bits, they fall into half a million ordered bins.
_FINE_BITS = 44


def _median_size_of_negatives(x: RowSource, count: int) -> float:
    """The exact median. Of many values, one pass finds the bins of the middle ones, and a second keeps only those."""

    def sizes() -> Iterator[Floats]:
        for rows in row_blocks(x.shape):
            block = x[rows]
            yield -block[block < 0].astype(np.float64)

    if count <= BLOCK_CELLS:
        return float(np.median(np.concatenate(list(sizes()))))
    middle = np.array([(count - 1) // 2, count // 2])
    in_bins = sum(np.bincount(part.view(np.int64) >> _FINE_BITS, minlength=2 ** (63 - _FINE_BITS)) for part in sizes())
    below = np.append(0, np.cumsum(in_bins))
    bins = np.searchsorted(below, middle, side="right") - 1
    near = np.concatenate([part[np.isin(part.view(np.int64) >> _FINE_BITS, bins)] for part in sizes()])
    return float(np.sort(near)[middle - below[bins[0]]].mean())


@dataclass(frozen=True)
class Log2:
    """One of five ways to take logs, which differ in how they treat values of zero and below."""

    kind: Literal["plain", "zeros_missing", "offset", "floor", "generalized"]
    constant: float = 0.0

    @classmethod
    def suited_to(cls, x: Floats, scale: Scale) -> "Log2":
        """The log for these values."""
        return cls.suited_to_rows(np.atleast_2d(x), scale)

    @classmethod
    def suited_to_rows(cls, x: RowSource, scale: Scale) -> "Log2":
        """The log for a matrix that is read in blocks.

        Only counts have a unit of their own, so only they get a constant that the data do not set.
        """
        n_negative, has_zeros, least = 0, False, np.inf
        for rows in row_blocks(x.shape):
            block = x[rows]
            n_negative += int(np.count_nonzero(block < 0))
            has_zeros |= bool((block == 0).any())
            least = min(least, float(np.min(block, where=block > 0, initial=np.inf)))
        if n_negative > _STRAY_SHARE * x.shape[0] * x.shape[1]:
            return cls("generalized", 2 * _median_size_of_negatives(x, n_negative))
        if scale.name == "counts" and not scale.zeros_are_gaps:
            return cls("offset", 1.0)
        if not has_zeros:
            return cls("plain")
        if scale.zeros_are_gaps:
            return cls("zeros_missing")
        return cls("floor", least / 2 if least < np.inf else 1.0)

    @property
    def description(self) -> str:
        return {
            "plain": "log2",
            "zeros_missing": "log2, with zeros as gaps",
            "offset": "log2(x + 1)",
            "floor": f"log2, with zeros raised to {self.constant:.3g}, half the least other value",
            "generalized": f"the generalized log2 with c = {self.constant:.3g}, because there are negative values",
        }[self.kind]

    @property
    def is_proportional(self) -> bool:
        """Whether a factor on the values only shifts their logs."""
        return self.kind in ("plain", "zeros_missing")

    def inverse(self, logs: Floats) -> Floats:
        """The values that have these logs."""
        if self.kind == "generalized":
            return self.constant * np.sinh((logs - np.log2(self.constant / 2)) * np.log(2))
        return np.maximum(2**logs - self.constant, 0) if self.kind == "offset" else 2**logs

    def __call__(self, x: Floats) -> Floats:
        """The logs. A value that has none is a gap."""
        if self.kind == "generalized":
            return np.arcsinh(x / self.constant) / np.log(2) + np.log2(self.constant / 2)
        raised = np.where(x < 0, x, np.maximum(x, self.constant)) if self.kind == "floor" else x + self.constant
        return np.log2(raised, where=raised > 0, out=np.full_like(raised, np.nan))

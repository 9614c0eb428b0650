"""Stray values: slips, or codes such as -999, which would sway all fills if the model saw them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import Bools, Floats

#: The quantiles that bound the central range of the values.
_CENTRAL = (0.005, 0.995)
#: How far beyond that range a stray value lies, in its widths.
_ASTRAY = 1.5
#: How far beyond it a long tail reaches.
_TAIL = 0.5
#: Strays are scattered if this share of those that chance would leave alone in their gene are so.
_SCATTERED = 2 / 3


def _upper_fence(x: Floats, edge: float, width: float) -> float:
    """Above what values of genes x samples are strays; infinite unless those lie apart, and are scattered over genes.

    So the end of a long tail has no strays, nor has a strong effect that replicates share.
    """
    fence = edge + _ASTRAY * width
    per_gene = np.count_nonzero(x > fence, axis=1)
    lie_apart = 2 * per_gene.sum() > np.count_nonzero(x > edge + _TAIL * width)
    alone_by_chance = per_gene.sum() * np.exp(-per_gene.mean())
    are_scattered = np.count_nonzero(per_gene == 1) > _SCATTERED * alone_by_chance
    return float(fence) if width > 0 and lie_apart and are_scattered else np.inf


@dataclass(frozen=True)
class Fences:
    """The values beyond which one may be a stray."""

    low: float
    high: float

    @classmethod
    def of(cls, x: Floats, some_values: Floats) -> Self:
        """The fences of genes x samples, given a fair sample of its values."""
        low, high = np.quantile(some_values, _CENTRAL)
        return cls(-_upper_fence(-x, -low, high - low), _upper_fence(x, high, high - low))

    def is_stray(self, values: Floats, levels: Floats) -> Bools:
        """Which values lie beyond a fence, while their genes' levels do not."""
        return ((values < self.low) & (levels > self.low)) | ((values > self.high) & (levels < self.high))

    def without_strays(self, x: Floats) -> Floats:
        """Replace each stray value of genes x samples by its gene's median, in place."""
        if np.isfinite([self.low, self.high]).any():
            rows = np.flatnonzero(((x < self.low) | (x > self.high)).any(axis=1))
            medians = np.nanmedian(x[rows], axis=1, keepdims=True)
            x[rows] = np.where(self.is_stray(x[rows], medians), medians, x[rows])
        return x

"""Logs of counts plus one, which show the counts that they were made of, even if each sample was scaled first."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.correction.shallow import are_shallow
from exprkit.core.scale import LARGEST_LOGGED, LOG_BASES, sampled_rows

#: Counts up to this are looked at. Over half of those numbers must occur.
_SMALL_COUNT = 10
#: Logs that were written with two decimals are this far off, as a share of their value.
_ROUNDING = 0.012
#: Scaled counts are looked for among logs with at least this share of zeros.
_SPARSE = 0.4
#: The share of their small values that must be whole. A sample's least value is not always a single read.
_MOSTLY = 0.9


@dataclass(frozen=True)
class LogsOfCounts:
    """Values that are ``log(unit * count + 1)``."""

    base: float
    #: What a read of each sample was scaled to; all 1 if the samples were not scaled.
    units: Floats

    @classmethod
    def find(cls, source: RowSource, some_rows: Floats) -> Self | None:
        """What genes x samples were made of, if their lowest values are those of 1, 2, 3 and so on.

        Scaled samples are recognised only if their counts are shallow, where the scaling misleads a test.
        """
        rows = sampled_rows(some_rows)
        if (rows < 0).any() or (rows > LARGEST_LOGGED).any() or not (rows == 0).any():
            return None
        for base in LOG_BASES.values():
            if (plain := cls(base, np.ones(rows.shape[1])))._whole_share(rows, above=0) == 1:
                return plain
        if np.mean(rows == 0) < _SPARSE:
            return None
        least = np.min(map_blocks(_least_positive, source, 1), axis=0)
        for base in LOG_BASES.values():
            scaled = cls(base, base**least - 1)
            if scaled._whole_share(rows, above=1 + _ROUNDING) >= _MOSTLY and are_shallow(scaled.counts(rows)):
                return scaled
        return None

    @property
    def were_scaled(self) -> bool:
        return bool((self.units != 1).any())

    def counts(self, logs: Floats) -> Floats:
        """The counts of genes x samples. One that is not near a whole number is left as it is."""
        counts = self._unrounded(logs)
        return np.where(_are_whole(counts), np.round(counts), counts)

    def _unrounded(self, logs: Floats) -> Floats:
        return np.expm1(logs * np.log(self.base)) / self.units

    def _whole_share(self, logs: Floats, above: float) -> float:
        """The share of the small counts that are whole; 0 if too few of them differ."""
        counts = self._unrounded(logs)
        small = counts[(counts > above) & (counts < _SMALL_COUNT + 0.5)]
        if np.unique(np.round(small)).size <= _SMALL_COUNT / 2:
            return 0.0
        return float(_are_whole(small).mean())


def _are_whole(counts: Floats) -> np.ndarray:
    return np.abs(counts - np.round(counts)) < _ROUNDING * (counts + 1)


def _least_positive(block: Floats, rows: slice) -> Floats:
    return np.min(block, axis=0, where=block > 0, initial=LARGEST_LOGGED)

"""Whether columns of numbers look like one quantity, measured in several samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats
from exprkit.core.scale import LARGEST_LOGGED

#: Evenly spaced rows decide, with about this many cells in all.
_CELLS = 20_000
_FEWEST_ROWS = 60
_MOST_ROWS = 2000
#: A column is judged by its range if it has this many values other than zero,
_ENOUGH = 10
#: and by its correlation if it has this many.
_PLENTY = 50
#: Nine tenths of any logs lie under this.
_TOP_OF_LOGS = 45
#: Samples on a log scale differ in spread by less than this factor.
_WIDER = 4
#: Beyond this factor, one of them is not logged.
_FAR_WIDER = 8
#: Unlogged samples differ in level by less than this factor, unless they are blanks.
_OTHER_LEVEL = 100
#: The rank correlation with the other columns, of one that has nothing in common with them;
_UNRELATED = 0.3
#: of one that is clearly of their kind;
_RELATED = 0.5
#: and of samples that all share their genes' levels.
_ALIKE = 0.8


def some_rows(values: Floats) -> Floats:
    """Columns x evenly spaced rows, with NaN for all that is not finite."""
    count = np.clip(_CELLS // len(values), _FEWEST_ROWS, _MOST_ROWS)
    some = values[:, :: max(1, values.shape[1] // count)]
    # Sums and differences of the largest floats would overflow.
    return np.where(np.abs(some) < 1e300, some, np.nan)


@dataclass(frozen=True)
class _Range:
    """The first decile, the median and the last decile of the values other than zero, for each column or for one."""

    low: Floats
    middle: Floats
    high: Floats
    is_whole: Bools

    @property
    def spread(self) -> Floats:
        return self.high - self.low

    @property
    def is_even(self) -> Bools:
        """Whether the values lack the long upper tail of unlogged ones."""
        return self.high - self.middle < 3 * (self.middle - self.low)


class Profiles:
    """Each column of a table beside the typical one among those that are taken for samples."""

    def __init__(self, values: Floats, samples: Bools | None = None) -> None:
        self._values = some_rows(values)
        ordered = np.sort(np.where(self._values == 0, np.nan, self._values), axis=1)
        self._counts = np.count_nonzero(~np.isnan(ordered), axis=1)
        self._least = ordered[:, 0]
        places = np.rint(np.outer(np.maximum(self._counts - 1, 0), [0.1, 0.5, 0.9])).astype(np.int64)
        deciles = np.take_along_axis(ordered, places, axis=1).T
        is_whole = ~(np.abs(ordered - np.round(ordered)) > 0).any(axis=1)
        self._each = _Range(*deciles, is_whole)  # type: ignore[call-arg]

        self._peers = (self._counts >= _ENOUGH) & (True if samples is None else samples)
        self._judged = (self._counts >= _ENOUGH) & self._peers.any()
        peers = self._peers if self._peers.any() else slice(None)
        typical = np.quantile(np.nan_to_num(deciles[:, peers]), 0.5, axis=1, method="lower")
        self._usual = _Range(*typical, np.mean(is_whole[peers]) > 0.5)  # type: ignore[call-arg]

    @cached_property
    def _correlations(self) -> Floats:
        """Of each column's ranks with the mean ranks of the other samples."""
        ranks = pd.DataFrame(self._values.T).rank(pct=True)
        centred = (ranks - ranks.mean()).fillna(0).to_numpy().T
        others = centred[self._peers].sum(axis=0) - centred * self._peers[:, None]
        others[np.isnan(self._values)] = 0
        norms = np.linalg.norm(centred, axis=1) * np.linalg.norm(others, axis=1)
        return np.divide((centred * others).sum(axis=1), norms, out=np.zeros(len(norms)), where=norms > 0)

    @property
    def _are_small(self) -> bool:
        """Whether the samples lie where logs, fractions and ratios do."""
        return bool(self._usual.high < _TOP_OF_LOGS and not self._usual.is_whole and self._usual.spread > 0)

    @property
    def other_scale(self) -> Bools:
        """The columns that are unlogged among logs, or logs among unlogged ones."""
        each, usual = self._each, self._usual
        if not self._are_small:
            is_small = (each.high < _TOP_OF_LOGS) & (each.high * _FAR_WIDER < usual.high) & ~each.is_whole
            return self._judged & is_small & each.is_even & (usual.high > LARGEST_LOGGED)
        is_wide = (each.spread > _FAR_WIDER * usual.spread) & (each.middle > usual.high) & (each.low > 0)
        are_log_ratios = usual.low < -0.4 and usual.high > 0.4 and abs(usual.middle) < 0.25
        is_ratio = (self._least > 0) & (np.abs(each.middle - 1) < 0.3) & (self._counts >= _PLENTY) & ~each.is_whole
        return self._judged & ((is_wide & (usual.is_even | (each.high > LARGEST_LOGGED))) | (are_log_ratios & is_ratio))

    @cached_property
    def foreign(self) -> Bools:
        """The columns that, by their values alone, are hardly samples of the same quantity, not even failed ones."""
        each, usual = self._each, self._usual
        is_far = self._lies_outside & (each.is_whole != usual.is_whole)
        if self._are_small and usual.is_even:
            distance = np.maximum(each.low - usual.high, usual.low - each.high)
            is_far |= (distance > usual.spread) | ((each.spread > _WIDER * usual.spread) & self._lies_outside)
        return self.other_scale | self._unless_related(is_far)

    @cached_property
    def unlike(self) -> Bools:
        """`foreign`, and the columns that could only be blanks or failed samples."""
        each, usual = self._each, self._usual
        level = np.abs(each.middle)
        is_far = (level > _OTHER_LEVEL * usual.middle) | (level * _OTHER_LEVEL < usual.middle)
        is_far &= usual.middle > 0 and not (self._are_small and usual.is_even)
        is_odd = self._unless_related(self._lies_outside | (each.is_whole != usual.is_whole))
        return self.foreign | self._unless_related(is_far) | (is_odd & self.unrelated if is_odd.any() else False)

    def _unless_related(self, suspects: Bools) -> Bools:
        suspects = suspects & self._judged
        return suspects & (self._correlations < _RELATED) if suspects.any() else suspects

    @property
    def unrelated(self) -> Bools:
        """The columns that do not share the genes' levels, although the samples do."""
        are_alike = self._peers.sum() > 2 and np.median(self._correlations[self._peers]) > _ALIKE
        return (self._counts >= _PLENTY) & are_alike & (self._correlations < _UNRELATED)

    @property
    def differing(self) -> Bools:
        """The columns that differ enough to settle it, once their name or the sample sheet has raised a doubt."""
        differs = self._lies_outside | (self._each.is_whole != self._usual.is_whole)
        if self._are_small:
            differs |= self._each.spread > _WIDER * self._usual.spread
        is_constant = (self._counts > 2) & (
            np.fmax.reduce(self._values, axis=1) == np.fmin.reduce(self._values, axis=1)
        )
        return self.unlike | self.unrelated | is_constant | self._unless_related(differs)

    @property
    def other_kind(self) -> Bools:
        """The columns that `unlike` finds, and those that alone are whole numbers or alone are not."""
        return self.unlike | (self._judged & (self._each.is_whole != self._usual.is_whole))

    @property
    def _lies_outside(self) -> Bools:
        return (self._each.middle < self._usual.low) | (self._each.middle > self._usual.high)


def shares_of_levels(values: Floats) -> tuple[float, float]:
    """How much of the variance of the ranks lies between the columns, and how much between the rows.

    Genes differ in level far more than samples do, which shows where they lie.
    """
    some = some_rows(values[:: max(1, len(values) // _MOST_ROWS)])
    ranks = pd.DataFrame(pd.Series(some.ravel()).rank().to_numpy().reshape(some.shape))
    total = pd.Series(ranks.to_numpy().ravel()).var(ddof=0)
    if not total > 0:
        return 0.0, 0.0
    return ranks.mean(axis=1).var(ddof=0) / total, ranks.mean(axis=0).var(ddof=0) / total

"""Going between values as they are stored and the log2 units in which corrections are made."""

from dataclasses import dataclass

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats
from exprkit.core.scale import Scale

#: Undoing log(x + 1) must give whole counts back, and zeros above all.
_DECIMALS = 6


@dataclass(frozen=True)
class Encoding:
    """How stored values stand for amounts. Those that are no logs and need none are corrected as they are."""

    scale: Scale
    #: For logs: what was added before they were taken.
    pseudocount: float = 0.0

    @property
    def _factor(self) -> float:
        return self.scale.to_log2 if self.scale.is_log else 1.0

    def measured(self, x: Floats) -> Floats:
        """The values, with gaps for zeros that mean "not detected"."""
        return np.where(x == 0, np.nan, x) if self.scale.zeros_are_gaps else x

    def unlogged(self, x: Floats) -> Floats:
        if not self.scale.is_log:
            return self.measured(x)
        amounts = np.exp2(self.measured(x) * self._factor)
        return np.round(amounts - self.pseudocount, _DECIMALS) if self.pseudocount else amounts

    def logs(self, x: Floats) -> Floats:
        """The amounts' log2, with a gap where there is none."""
        if self.scale.needs_logs or self.pseudocount:
            return gappy.positive_logs(self.unlogged(x))
        return self.measured(x) * self._factor

    def from_logs(self, logs: Floats) -> Floats:
        """The values that stand for amounts with these log2."""
        if self.scale.needs_logs:
            return np.exp2(logs)
        return (np.log2(np.exp2(logs) + self.pseudocount) if self.pseudocount else logs) / self._factor

    def lowered(self, x: Floats, shifts: Floats) -> Floats:
        """The values once their amounts are lower by so many log2 units."""
        if self.scale.needs_logs:
            return x * np.exp2(-shifts)
        if self.pseudocount:
            return gappy.positive_logs(self.unlogged(x) * np.exp2(-shifts) + self.pseudocount) / self._factor
        lowered = np.clip(x - shifts / self._factor, *self.scale.bounds)
        return np.where(x == 0, 0, lowered) if self.scale.zeros_are_gaps else lowered

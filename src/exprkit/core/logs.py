"""The log that suits unlogged data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.scale import Scale

#: Fewer negative cells than this are strays, which become gaps. They must not change the logs of all others.
_STRAY_SHARE = 0.001


@dataclass(frozen=True)
class Log2:
    """One of five ways to take logs, which differ in how they treat values of zero and below."""

    kind: Literal["plain", "zeros_missing", "offset", "floor", "generalized"]
    constant: float = 0.0

    @classmethod
    def suited_to(cls, x: Floats, scale: Scale) -> "Log2":
        """Only counts have a unit of their own, so only they get a constant that the data do not set."""
        if np.mean(x < 0) > _STRAY_SHARE:
            return cls("generalized", 2 * float(np.median(-x[x < 0])))
        if scale.name == "counts" and not scale.zeros_are_gaps:
            return cls("offset", 1.0)
        if not (x == 0).any():
            return cls("plain")
        if scale.zeros_are_gaps:
            return cls("zeros_missing")
        return cls("floor", float(np.min(x, where=x > 0, initial=np.inf if (x > 0).any() else 2)) / 2)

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

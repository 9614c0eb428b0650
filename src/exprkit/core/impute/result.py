"""What every imputer returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from exprkit.core.arrays import Bools, Floats


@dataclass(frozen=True)
class Imputation:
    """One entry per gap, in the order of ``x[np.isnan(x)]``. Holding gaps alone, it cannot alter an observed value."""

    fills: Floats
    #: The gaps that the method could not serve, and that took its stated fallback.
    fallback: Bools | None = None
    standard_error: Floats | None = None
    #: Draws x gaps, for multiple imputation.
    draws: Floats | None = None
    #: What the method chose or noticed, as numbers, text, arrays and dicts of those.
    info: dict[str, Any] = field(default_factory=dict)

    def complete(self, x: Floats) -> Floats:
        """A copy of the imputed matrix with its gaps filled."""
        completed = x.copy()
        completed[np.isnan(x)] = self.fills
        return completed

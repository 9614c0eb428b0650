"""The units that the model works in, and the bounds that fills keep."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.impute.mixture.strays import Fences
from exprkit.core.scale import Scale

#: The center and the unit are found from about this many values.
_SAMPLED_VALUES = 200_000
#: A floor or a ceiling holds this share of the values, and at least `_LEAST_PILE`.
_PILE_SHARE = 0.005
_LEAST_PILE = 10
#: It also holds this many times as many as the next value does.
_PILE_STEP = 3
#: How far beyond the observed values a fill may lie at most, in widths of their range.
_REACH = 3
#: An upper tail is long if it reaches this many times the median, and `_ONE_SIDED` times as far as the lower one.
_LONG_TAIL = 5
_ONE_SIDED = 3
#: The knee of positive values is this share of their first percentile, so that nearly all are modelled as logs.
_KNEE_SHARE = 0.25
#: Fewer values than this say nothing of their tail.
_ENOUGH_VALUES = 50
#: A fill among positive raw intensities is at least this share of the least of them.
_LEAST_INTENSITY = 1e-3
#: Beyond this, sinh and cosh come close to overflowing.
_LARGEST_LOG = 600
#: The variance of a log up to which a standard error grows as that of a lognormal, and beyond which in proportion.
_VAST_VARIANCE = 2


def _knee(values: Floats, least: float) -> float | None:
    """The size above which values with a long upper tail are modelled as logarithms; None for other values."""
    low, high = np.quantile(values, [0.01, 0.99])
    middle, large = np.quantile(np.abs(values), [0.5, 0.75])
    has_long_tail = high > _LONG_TAIL * middle and high > -_ONE_SIDED * low
    if values.size < _ENOUGH_VALUES or not has_long_tail or large == 0:
        return None
    # Where a background was subtracted, the small values are noise of one size.
    return float(_KNEE_SHARE * low if least > 0 else large)


def _piled_up(x: Floats, least: float) -> bool:
    """Whether the least value is a floor: common, and far more so than the next, as mere rounding would not make it."""
    count = np.count_nonzero(x == least)
    if count < max(_LEAST_PILE, _PILE_SHARE * x.size):
        return False
    next_value = np.min(x, initial=np.inf, where=x > least)
    return bool(count > _PILE_STEP * np.count_nonzero(x == next_value))


def _bounds(x: Floats, least: float, most: float, as_logs: bool) -> tuple[float, float]:
    """The bounds that the values themselves show."""
    reach = _REACH * (most - least)
    lower, upper = least - reach, most + reach
    if _piled_up(x, least):
        lower = least
    elif as_logs and least >= 0:
        lower = max(lower, _LEAST_INTENSITY * least)
    if _piled_up(-x, -most):
        upper = most
    return float(lower), float(upper)


@dataclass(frozen=True)
class Units:
    """The model sees ``(y - center) / unit``, where y is ``arcsinh(x / knee)``, or x if there is no knee."""

    knee: float | None
    center: float
    unit: float
    lower: float
    upper: float
    #: Whether the values may be intensities, which can fall under a detection limit: none negative, and no shares.
    intensities: bool
    fences: Fences

    @classmethod
    def of(cls, x: Floats, least: float, most: float, scale: Scale) -> Self:
        """The units for a matrix, given some of its rows and the extremes of all."""
        values = x[~np.isnan(x)]
        values = values[:: 1 + values.size // _SAMPLED_VALUES]
        knee = _knee(values, least) if scale.needs_logs else None
        y = x
        if knee is not None:
            y = np.arcsinh(x / knee)
            values = np.arcsinh(values / knee)
        center = float(np.median(values))
        fences = Fences.of(y, values)
        unit = float(np.abs(values.clip(fences.low, fences.high) - center).mean()) or abs(center) or 1.0
        fences = Fences((fences.low - center) / unit, (fences.high - center) / unit)
        are_shares = np.isfinite(scale.bounds[1])
        lower, upper = _bounds(x, least, most, as_logs=knee is not None)
        return cls(knee, center, unit, lower, upper, bool(least >= 0 and not are_shares), fences)

    def admitting(self, x: Floats) -> Self:
        """These units without any bound that these further values break."""
        lower = -np.inf if np.nanmin(x) < self.lower else self.lower
        upper = np.inf if np.nanmax(x) > self.upper else self.upper
        return replace(self, lower=lower, upper=upper)

    def forward(self, x: Floats) -> Floats:
        """Convert from the data's units to the model's."""
        y = x if self.knee is None else np.arcsinh(x / self.knee)
        return (y - self.center) / self.unit

    def forward_genes(self, x: Floats) -> Floats:
        """`forward` for genes x samples, with each stray value replaced by its gene's median."""
        return self.fences.without_strays(self.forward(x))

    def back(self, z: Floats) -> Floats:
        """Convert from the model's units to the data's, within bounds."""
        x = z * self.unit + self.center
        if self.knee is not None:
            x = np.sinh(np.clip(x, -_LARGEST_LOG, _LARGEST_LOG)) * self.knee
        return np.clip(x, self.lower, self.upper)

    def back_error(self, z: Floats, error: Floats) -> Floats:
        """The standard error in the data's units of a fill z with this standard error in the model's."""
        error = error * self.unit
        if self.knee is None:
            return error
        slope = self.knee * np.cosh(np.clip(z * self.unit + self.center, -_LARGEST_LOG, _LARGEST_LOG))
        # sinh is steeper above a value than below it, which widens a normal's spread by more than the slope.
        variance = np.minimum(error**2, _VAST_VARIANCE)
        return error * slope * np.sqrt(np.expm1(2 * variance) / (2 * variance))

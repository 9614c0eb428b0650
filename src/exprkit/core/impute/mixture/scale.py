"""The scale that the model works on, and the bounds that fills keep."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from exprkit.core.arrays import Bools, Floats

#: The share of values at the minimum or the maximum that marks it as a floor or a ceiling.
_TIED = 0.005
#: How far beyond the observed values a fill may lie at most, in widths of their range.
_REACH = 3
#: How far beyond the central 99% of the values a stray one lies, in widths of that range.
_ASTRAY = 1.5


def _knee(values: Floats, least: float) -> float | None:
    """For raw intensities, with their long upper tail, the size above which they are modelled as logarithms."""
    low, high = np.quantile(values, [0.01, 0.99])
    middle, large = np.quantile(np.abs(values), [0.5, 0.75])
    if values.size < 50 or high <= 5 * middle or high <= -3 * low or large == 0:
        return None
    # Where a background was subtracted, the small values are noise of one size.
    return float(low / 4 if least > 0 else large)


def _piled_up(x: Floats, least: float) -> bool:
    """Whether the least value is a floor: common, and far more so than the next, as mere rounding would not make it."""
    count = np.count_nonzero(x == least)
    if count < max(10, _TIED * x.size):
        return False
    return bool(count > 3 * np.count_nonzero(x == np.min(x, initial=np.inf, where=x > least)))


def _fence(x: Floats, edge: float, width: float) -> float:
    """Above what values of genes x samples are strays; infinite unless those lie apart, and are scattered over genes.

    So the end of a long tail has no strays, nor has a strong effect that replicates share.
    """
    fence = edge + _ASTRAY * width
    per_gene = np.count_nonzero(x > fence, axis=1)
    lie_apart = 2 * per_gene.sum() > np.count_nonzero(x > edge + _ASTRAY / 3 * width)
    alone_by_chance = per_gene.sum() * np.exp(-per_gene.mean())
    return fence if width > 0 and lie_apart and np.count_nonzero(per_gene == 1) > 2 / 3 * alone_by_chance else np.inf


@dataclass(frozen=True)
class Scale:
    """The model sees ``(y - center) / unit``, where y is ``arcsinh(x / knee)``, or x if there is no knee."""

    knee: float | None
    center: float
    unit: float
    lower: float
    upper: float
    #: Whether the values may be intensities, which can fall under a detection limit: none negative, not fractions.
    intensities: bool
    #: On the model's scale, the values beyond which one may be a slip, or a code such as -999.
    fences: tuple[float, float]

    @classmethod
    def of(cls, x: Floats, least: float, most: float) -> Self:
        """The scale for a matrix, given some of its rows and the extremes of all."""
        values = x[~np.isnan(x)]
        values = values[:: 1 + values.size // 200_000]
        fractions = least >= 0 and most <= 1
        knee = None if fractions else _knee(values, least)
        if knee is not None:
            values = np.arcsinh(values / knee)
        center = float(np.median(values))
        low, high = np.quantile(values, [0.005, 0.995])
        y = x if knee is None else np.arcsinh(x / knee)
        fences = np.array([-_fence(-y, -low, high - low), _fence(y, high, high - low)])
        unit = float(np.abs(values.clip(*fences) - center).mean()) or abs(center) or 1.0
        lower = least if _piled_up(x, least) else -np.inf if least < 0 else 0.0 if knee is None else least / 1000
        upper = most if _piled_up(-x, -most) else 1.0 if fractions else 100.0 if least >= 0 and most <= 100 else np.inf
        lower, upper = max(lower, least - _REACH * (most - least)), min(upper, most + _REACH * (most - least))
        return cls(
            knee,
            center,
            unit,
            float(lower),
            float(upper),
            bool(least >= 0 and not fractions),
            tuple((fences - center) / unit),
        )

    def admitting(self, x: Floats) -> Self:
        """This scale without any bound that these further values break."""
        lower = -np.inf if np.nanmin(x) < self.lower else self.lower
        return replace(self, lower=lower, upper=np.inf if np.nanmax(x) > self.upper else self.upper)

    def forward(self, x: Floats) -> Floats:
        """From the data's scale to the model's."""
        return ((x if self.knee is None else np.arcsinh(x / self.knee)) - self.center) / self.unit

    def is_stray(self, z: Floats, levels: Floats) -> Bools:
        """Which values on the model's scale lie beyond a fence, while their genes' levels do not."""
        low, high = self.fences
        return ((z < low) & (levels > low)) | ((z > high) & (levels < high))

    def forward_genes(self, x: Floats) -> Floats:
        """`forward` for genes x samples. A stray value becomes its gene's median, or it would sway all fills."""
        z = self.forward(x)
        if np.isfinite(self.fences).any():
            rows = np.flatnonzero(self.is_stray(z, np.zeros(1)).any(axis=1))
            medians = np.nanmedian(z[rows], axis=1, keepdims=True)
            z[rows] = np.where(self.is_stray(z[rows], medians), medians, z[rows])
        return z

    def back(self, z: Floats) -> Floats:
        """From the model's scale to the data's, within bounds."""
        x = z * self.unit + self.center
        if self.knee is not None:
            x = np.sinh(np.clip(x, -600, 600)) * self.knee
        return np.clip(x, self.lower, self.upper)

    def back_error(self, z: Floats, error: Floats) -> Floats:
        """The standard error on the data's scale of a fill z with this standard error on the model's."""
        if self.knee is None:
            return error * self.unit
        # That of sinh under a normal, which is steeper above than below; for vast errors it grows only in proportion.
        variance = np.minimum((error * self.unit) ** 2, 2)
        slope = np.cosh(np.clip(z * self.unit + self.center, -600, 600)) * np.sqrt(
            np.expm1(2 * variance) / (2 * variance)
        )
        return error * self.unit * self.knee * slope

"""What passes between a mixture and the covariances of its components."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.conditional import Gaps
from exprkit.core.jit import fast_kernel, inlined

#: Degrees of freedom of the t distributions.
FREEDOM = 12.0
#: The least variance on the model's scale, and the least share of a sample's variance that counts as its own noise.
LEAST_VARIANCE, LEAST_NOISE = 1e-10, 1e-6
#: The rows of a table of sums per gap: the moments of its value, and the same as if its loss told nothing.
MEAN, SQUARE, BLIND_MEAN, BLIND_VARIANCE = range(4)


@dataclass(frozen=True)
class Genes:
    """Genes x samples on the model's scale, and what is known of the gaps."""

    values: Floats
    gaps: Gaps
    #: Per gap, whether the detection curve of its sample applies to it.
    lost: Bools
    #: Samples x (floor, ceiling, limit, width).
    curves: Floats

    @classmethod
    def of(cls, values: Floats, curves: Floats | None = None) -> Self:
        """Without curves, all gaps are random."""
        gaps = Gaps.of(values)
        return cls(
            values, gaps, np.full(gaps.rows.size, curves is not None), np.ones((1, 4)) if curves is None else curves
        )

    @cached_property
    def most_gaps(self) -> int:
        return int(self.gaps.counts.max())

    def completed(self, fills: Floats) -> Floats:
        completed = self.values.copy()
        completed[self.gaps.rows, self.gaps.columns] = fills
        return completed

    def residuals(self, rows: Ints, center: Floats, at_gaps: Floats) -> Floats:
        """These rows less the center. ``at_gaps`` holds the residual of every gap."""
        return _residuals(self.values, self.gaps.starts, self.gaps.columns, rows, center, at_gaps)


@fast_kernel
def _residuals(values: Floats, starts: Ints, columns: Ints, rows: Ints, center: Floats, at_gaps: Floats) -> Floats:
    out = np.empty((len(rows), len(center)))
    for i in range(len(rows)):
        row = rows[i]
        for j in range(len(center)):
            out[i, j] = values[row, j] - center[j]
        for gap in range(starts[row], starts[row + 1]):
            out[i, columns[gap]] = at_gaps[gap]
    return out


@inlined
def left_out(distance: float, leverage: float, observed: int) -> tuple[float, float]:
    """A gene's squared distance and log t density, but for the determinant, had it not shaped the covariance.

    The distance is at most doubled: it sets the scale of the gene's gaps, and so feeds back into the next round.
    """
    distance, remaining = max(distance, 0.0), max(1.0 - leverage, 0.05)
    density = -0.5 * (math.log(remaining) + (FREEDOM + observed) * math.log(1.0 + distance / (remaining * FREEDOM)))
    return distance / max(remaining, 0.5), density


@dataclass(frozen=True)
class Query:
    """The genes to be seen under one component."""

    rows: Ints
    #: Per row, its weight in the sums.
    shares: Floats
    #: Per row, the weight that its own outer product has in the covariance. The density is corrected for it.
    own: Floats
    #: The table of sums per gap, to add to.
    sums: Floats
    #: For a draw, a standard normal value per gap, to be turned in place into a deviation from the mean; else empty.
    noise: Floats
    #: For a draw, rows x `Covariance.rank` more standard normal values.
    factor_noise: Floats


@dataclass(frozen=True)
class Conditioned:
    """The genes of a `Query` under one component."""

    log_density: Floats
    #: The expected precision of each gene relative to the component's: small for one far out in the tails.
    precision: Floats
    #: Per gap, its expected value less the center; zero for the genes that were not asked for.
    expected: Floats
    #: The covariance of the gaps, summed with the shares: a matrix, or its diagonal.
    spread: Floats


@dataclass(frozen=True)
class Scatter:
    """The expected scatter of a component's genes around their center: ``residuals.T @ residuals + spread``."""

    residuals: Floats
    spread: Floats
    count: float


class Covariance(Protocol):
    """The shape of a component."""

    @property
    def rank(self) -> int:
        """The number of factors; 0 for a full matrix."""

    def condition(self, genes: Genes, center: Floats, query: Query) -> Conditioned:
        """See some genes under a t distribution of this shape."""

    def surprises(self, residuals: Floats) -> Floats:
        """How far each cell of complete genes lies from what the rest of its gene foretells, in standard errors."""

    def pooled(self, scatter: Scatter) -> Self:
        """The covariance of all genes as one component, following on this estimate of it."""

    def components(self, scatters: list[Scatter], before: list[Self], strength: float) -> list[Self]:
        """The covariances of several components, shrunk by ``strength`` genes of a shape that they share."""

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
#: A share up to this asks for the expected values of a gene, but need not count in the sums.
TOKEN_SHARE = 1e-12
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

    @property
    def arrays(self) -> tuple[Floats, Ints, Ints]:
        """What kernels take: the values, where each gene's gaps start, and their columns."""
        return self.values, self.gaps.starts, self.gaps.columns


@fast_kernel
def observed_residuals(
    values: Floats, starts: Ints, columns: Ints, asked: Bools, center: Floats
) -> tuple[Ints, Floats]:
    """The rows that are asked for, and their values less the center, with zeros for the gaps."""
    rows, count = np.empty(len(asked), np.int64), 0
    for row in range(len(asked)):
        rows[count] = row
        count += asked[row]
    out = np.empty((count, len(center)))
    for i in range(count):
        row = rows[i]
        for j in range(len(center)):
            out[i, j] = values[row, j] - center[j]
        for gap in range(starts[row], starts[row + 1]):
            out[i, columns[gap]] = 0.0
    return rows[:count], out


@fast_kernel
def weighted_residuals(
    values: Floats, starts: Ints, columns: Ints, weights: Floats, expected: Floats, center: Floats
) -> Floats:
    """The completed rows that have weight, less their mean, times its root. ``center`` receives that mean."""
    count, total = 0, 0.0
    for row in range(len(weights)):
        count += weights[row] > 0
        total += weights[row]
    out, roots, i = np.empty((count, len(center))), np.empty(count), 0
    for j in range(len(center)):
        center[j] = 0.0
    for row in range(len(weights)):
        if weights[row] > 0:
            for j in range(len(center)):
                out[i, j] = values[row, j]
            for gap in range(starts[row], starts[row + 1]):
                out[i, columns[gap]] = expected[gap]
            share = weights[row] / total
            for j in range(len(center)):
                center[j] += share * out[i, j]
            roots[i] = math.sqrt(weights[row])
            i += 1
    for i in range(count):
        for j in range(len(center)):
            out[i, j] = (out[i, j] - center[j]) * roots[i]
    return out


@inlined
def left_out(distance: float, leverage: float, observed: int) -> tuple[float, float]:
    """A gene's squared distance and log t density, but for the determinant, had it not shaped the covariance.

    The distance is at most doubled: it sets the scale of the gene's gaps, and so feeds back into the next round.
    """
    distance, remaining = max(distance, 0.0), max(1.0 - leverage, 0.05)
    density = -0.5 * (FREEDOM + observed) * math.log(1.0 + distance / (remaining * FREEDOM))
    if leverage > 0:
        density -= 0.5 * math.log(remaining)
    return distance / max(remaining, 0.5), density


@dataclass(frozen=True)
class Query:
    """Which genes are to be seen under which components. The first three are components x genes."""

    asked: Bools
    #: The weights in the sums.
    shares: Floats
    #: The weight that the gene's own outer product has in the covariance. The density is corrected for it.
    own: Floats
    #: The table of sums per gap, to add to.
    sums: Floats
    #: For a draw, a standard normal value per gap, to be turned in place into a deviation from the mean; else empty.
    noise: Floats
    #: For a draw, genes x `Covariances.rank` more standard normal values.
    factor_noise: Floats


@dataclass(frozen=True)
class Conditioned:
    """The answer to a `Query`. Each array has a row per component."""

    #: Per gene; minus infinity where it was not asked for.
    log_density: Floats
    #: The expected precision of each gene relative to the component's: small for one far out in the tails.
    precision: Floats
    #: Per gap, its expected value, if its gene has a share.
    expected: Floats
    #: The covariance of the gaps, summed with the shares: a matrix, or its diagonal.
    spread: Floats

    def __getitem__(self, components: Ints, /) -> Self:
        return type(self)(*(field[components] for field in vars(self).values()))

    @classmethod
    def blank(cls, genes: Genes, spread_shape: tuple[int, ...]) -> Self:
        shape = spread_shape[0], len(genes.values)
        expected = np.zeros((shape[0], genes.gaps.rows.size))
        return cls(np.full(shape, -np.inf), np.zeros(shape), expected, np.zeros(spread_shape))


@dataclass(frozen=True)
class Members:
    """The genes that components are estimated from. Each array has a row per component."""

    genes: Genes
    weights: Floats
    expected: Floats
    #: What the gaps add to the scatter of the `weighted_residuals`: a matrix, or its diagonal.
    spread: Floats
    counts: Floats


class Covariances(Protocol):
    """The shapes of one or more components."""

    @property
    def rank(self) -> int:
        """The number of factors; 0 for full matrices."""

    def __getitem__(self, components: Ints, /) -> Self:
        """Some of them."""

    def condition(self, genes: Genes, centers: Floats, query: Query) -> Conditioned:
        """See genes under t distributions of these shapes."""

    def surprises(self, residuals: Floats) -> Floats:
        """How far each cell of complete genes lies from what the rest of its gene foretells under the first shape.

        The unit is the standard error.
        """

    def pooled(self, members: Members) -> tuple[Floats, Self]:
        """The center and covariance of all genes as one component, following on this estimate of it."""

    def components(self, members: Members, before: Self, strength: float) -> tuple[Floats, Self]:
        """The centers and covariances of several, shrunk by ``strength`` genes of a shape that they share."""

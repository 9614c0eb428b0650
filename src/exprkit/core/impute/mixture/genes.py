"""What passes between a mixture and the covariances of its components."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import row_blocks
from exprkit.core.impute.conditional import Gaps
from exprkit.core.jit import fast_lean_kernel, inlined

#: Degrees of freedom of the t distributions.
FREEDOM = 12.0
#: The least variance, in the model's units.
LEAST_VARIANCE = 1e-10
#: The least standard deviation that anything is divided by.
LEAST_DEVIATION = 1e-6
#: The least share of a sample's variance that counts as its own noise.
LEAST_NOISE = 1e-6
#: A share up to this asks for the expected values of a gene, but need not count in the sums.
TOKEN_SHARE = 1e-12
#: The rows of a table of sums per gap: the moments of its value, and the same as if its loss told nothing.
MEAN, SQUARE, BLIND_MEAN, BLIND_VARIANCE = range(4)
#: Residuals are made about this many cells at a time, which stay in the processor's cache.
_RUN_CELLS = 2**17
#: The least share of a gene's distance that `left_out` takes to be its own, in its density.
_LEAST_FOR_DENSITY = 0.05
#: The same in its variances.
_LEAST_FOR_VARIANCE = 0.5


def moments(sums: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of each gap, from a table of sums."""
    return sums[MEAN], np.maximum(sums[SQUARE] - sums[MEAN] ** 2, LEAST_VARIANCE)


@dataclass(frozen=True)
class Fills:
    """What is expected of each gap, in the model's units."""

    mean: Floats
    variance: Floats
    #: Draws x gaps.
    draws: Floats

    def take(self, gaps: Bools) -> "Fills":
        """A copy of those of some gaps."""
        return Fills(self.mean[gaps], self.variance[gaps], self.draws[:, gaps])

    def put(self, gaps: Bools, fills: "Fills") -> None:
        """Overwrite those of some gaps."""
        self.mean[gaps] = fills.mean
        self.variance[gaps] = fills.variance
        self.draws[:, gaps] = fills.draws


class GapArrays(NamedTuple):
    """What a kernel takes of the gaps of `Genes`."""

    starts: Ints
    columns: Ints
    lost: Bools
    curves: Floats


@dataclass(frozen=True)
class Genes:
    """Genes x samples in the model's units, and what is known of the gaps."""

    values: Floats
    gaps: Gaps
    #: Per gap, whether it may lie under a detection limit.
    lost: Bools
    #: Gaps x (floor, ceiling, limit, width), if any may.
    curves: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        """The genes with all their gaps taken as random."""
        gaps = Gaps.of(values)
        return cls(values, gaps, np.zeros(gaps.rows.size, dtype=bool), np.empty((0, 4)))

    @cached_property
    def most_gaps(self) -> int:
        """The greatest number of gaps in one gene."""
        return int(self.gaps.counts.max())

    def completed(self, fills: Floats) -> Floats:
        """A copy of the values with these fills in the gaps."""
        completed = self.values.copy()
        completed[self.gaps.rows, self.gaps.columns] = fills
        return completed

    @property
    def gap_arrays(self) -> GapArrays:
        return GapArrays(self.gaps.starts, self.gaps.columns, self.lost, self.curves)

    def observed_residuals(self, asked: Bools, center: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Runs of the rows that are asked for, and their values less the center, with zeros for the gaps."""
        rows = np.flatnonzero(asked)
        for run in row_blocks((rows.size, center.size), _RUN_CELLS):
            residuals = np.empty((rows[run].size, center.size))
            _gather(self.values, self.gap_arrays, rows[run], center, np.empty(0), residuals)
            yield rows[run], residuals

    def weighted_residuals(self, weights: Floats, fills: Floats) -> tuple[Floats, Floats]:
        """The weighted mean of the completed rows, and those with a weight less that mean, times the weight's root."""
        rows = np.flatnonzero(weights)
        weights = weights[rows]
        n_samples = self.values.shape[1]
        residuals = np.empty((rows.size, n_samples))
        _gather(self.values, self.gap_arrays, rows, np.zeros(n_samples), fills, residuals)
        center = weights @ residuals / weights.sum()
        residuals -= center
        residuals *= np.sqrt(weights)[:, None]
        return center, residuals


@fast_lean_kernel
def _gather(values: Floats, gaps: GapArrays, rows: Ints, center: Floats, fills: Floats, out: Floats) -> None:
    """Write these rows less the center, with the fills in their gaps, or zeros if there are none."""
    for i in range(len(rows)):
        row = rows[i]
        for j in range(len(center)):
            out[i, j] = values[row, j] - center[j]
        for gap in range(gaps.starts[row], gaps.starts[row + 1]):
            out[i, gaps.columns[gap]] = fills[gap] if len(fills) else 0.0


@inlined
def left_out(distance: float, leverage: float, observed: int) -> tuple[float, float]:
    """A gene's squared distance and log t density, but for the determinant, had it not shaped the covariance.

    The distance is at most doubled: it sets the scale of the gene's gaps, and so feeds back into the next round.
    """
    distance = max(distance, 0.0)
    remaining = max(1.0 - leverage, _LEAST_FOR_DENSITY)
    density = -0.5 * (FREEDOM + observed) * math.log(1.0 + distance / (remaining * FREEDOM))
    if leverage > 0:
        density -= 0.5 * math.log(remaining)
    return distance / max(remaining, _LEAST_FOR_VARIANCE), density


class Query(NamedTuple):
    """Which genes are to be seen under which components. The first three are components x genes."""

    asked: Bools
    #: The weights in the sums.
    shares: Floats
    #: The weight that the gene's own outer product has in the covariance. The density is corrected for it.
    own: Floats
    #: The table of sums per gap, to add to.
    sums: Floats

    def for_component(self, k: int) -> "Query":
        """The part that concerns one component, with a value per gene."""
        return Query(self.asked[k], self.shares[k], self.own[k], self.sums)


class Noise(NamedTuple):
    """Standard normal values for one draw."""

    #: Each is turned in place into its gap's deviation from the mean.
    per_gap: Floats
    #: Genes x `Covariances.rank`.
    per_factor: Floats


class Conditioned(NamedTuple):
    """The answer to a `Query`. Each array has a row per component."""

    #: Per gene; minus infinity where it was not asked for.
    log_density: Floats
    #: The expected precision of each gene relative to the component's: small for one far out in the tails.
    precision: Floats
    #: Per gap, its expected value, if its gene has a share.
    expected: Floats
    #: The covariance of the gaps, summed with the shares: a matrix, or its diagonal.
    spread: Floats

    @classmethod
    def blank(cls, genes: Genes, spread_shape: tuple[int, ...]) -> "Conditioned":
        """An answer for kernels to write to."""
        n_components = spread_shape[0]
        per_gene = (n_components, len(genes.values))
        expected = np.zeros((n_components, genes.gaps.rows.size))
        return cls(np.full(per_gene, -np.inf), np.zeros(per_gene), expected, np.zeros(spread_shape))

    def take(self, components: int | Ints) -> "Conditioned":
        """The rows of these components; for a single one, as views."""
        return Conditioned(*(field[components] for field in self))


@inlined
def record_gene(seen: Conditioned, gene: int, distance: float, log_density: float, observed: int) -> float:
    """Note a gene's density and precision. Return the factor by which its distance scales its gaps' covariance."""
    seen.log_density[gene] = log_density
    seen.precision[gene] = (FREEDOM + observed) / (FREEDOM + distance)
    return (FREEDOM + distance) / (FREEDOM + observed - 2)


@inlined
def add_moments(sums: Floats, gap: int, share: float, mean: float, variance: float) -> None:
    """Add one component's share of a gap's moments to a table of sums."""
    sums[MEAN, gap] += share * mean
    sums[SQUARE, gap] += share * (mean * mean + variance)


@inlined
def add_blind_moments(sums: Floats, gap: int, share: float, mean: float, variance: float) -> None:
    """`add_moments` for what a lost value would be if its loss told nothing."""
    sums[BLIND_MEAN, gap] += share * mean
    sums[BLIND_VARIANCE, gap] += share * variance


@dataclass(frozen=True)
class Members:
    """The genes that components are estimated from. Each array has a row per component."""

    genes: Genes
    weights: Floats
    expected: Floats
    #: What the gaps add to the scatter of the `Genes.weighted_residuals`: a matrix, or its diagonal.
    spread: Floats
    counts: Floats


class Covariances(Protocol):
    """The shapes of one or more components."""

    @property
    def rank(self) -> int:
        """The number of factors; 0 for full matrices."""

    def __getitem__(self, components: Ints, /) -> Self:
        """The shapes of these components."""

    def condition(self, genes: Genes, centers: Floats, query: Query, noise: Noise | None) -> Conditioned:
        """See genes under t distributions of these shapes. With ``noise``, also draw their gaps."""

    def surprises(self, residuals: Floats) -> Floats:
        """How far each cell of complete genes lies from what the rest of its gene foretells under the first shape.

        The unit is the standard error.
        """

    def pooled(self, members: Members) -> tuple[Floats, Self]:
        """The center and covariance of all genes as one component, following on this estimate of it."""

    def components(self, members: Members, before: Self, strength: float) -> tuple[Floats, Self]:
        """The centers and covariances of several, shrunk by ``strength`` genes of a shape that they share."""

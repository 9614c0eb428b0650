"""How large a model the data can support, and how much of it can be fitted in good time.

The plan depends on the data alone, never on the machine or the clock, so results repeat.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import Floats, Ints

#: Work is counted in about a nanosecond of one core. Any matrix gets a base amount, and some more for each cell.
_BASE_WORK = 2.0e9
_WORK_PER_CELL = 400
#: Beyond this many samples, more components gain next to nothing, and the base amount falls in proportion.
_MANY_SAMPLES = 72
#: The fit takes about this many cells, in a number of genes within `_FITTED_GENES`.
_FITTED_CELLS = 8_000_000
_FITTED_GENES = (2000, 20_000)
_MOST_FACTORS = 48
#: A factor needs this many genes, and as many samples.
_PER_FACTOR = 3
#: EM settles in fewer rounds beyond each of these numbers of samples.
_SOME_SAMPLES = 40
_VERY_MANY_SAMPLES = 128
#: It settles sooner still with at most this share of gaps, if they are random.
_FEW_GAPS = 0.1
_GENES_PER_COMPONENT = 60
#: A mixture has between these many components, if there are genes enough.
_FEWEST_COMPONENTS = 4
_MOST_COMPONENTS = 20
#: Mixtures come in pairs, one for each of two cores, up to this many.
_MOST_PAIRS = 4
#: The weight, in genes, of the shared shape; for full covariances, one more for each sample.
_STRENGTH = 20.0
#: How often filling a gene sees it under each component.
_VISITS_PER_FILL = 1.3


def genes_to_fit(n_samples: int) -> int:
    """The most genes that the model is fitted to."""
    return int(np.clip(_FITTED_CELLS // n_samples, *_FITTED_GENES))


@dataclass(frozen=True)
class Plan:
    """The size of a model, and the rounds of EM that fit it."""

    #: The number of factors, or 0 for full covariances.
    rank: int
    mixtures: int
    components: int
    rounds: int
    #: The weight, in genes, of the shape that a mixture's covariances are shrunk to.
    strength: float

    @classmethod
    def of(cls, shape: tuple[int, ...], gap_counts: Ints, censored: bool) -> Self:
        """The plan for a matrix, given the number of gaps in each gene of the fit."""
        n_genes, n_samples = shape
        n_fitted = len(gap_counts)
        rounds = _rounds(n_samples, is_easy=not censored and gap_counts.mean() <= _FEW_GAPS * n_samples)
        costs = _Costs(n_genes, n_samples, gap_counts.astype(np.float64), censored, rounds)

        # Full covariances are the more accurate, so they are given up only when they are both slow and far slower.
        rank = max(1, min(_MOST_FACTORS, n_fitted // _PER_FACTOR, n_samples // _PER_FACTOR))
        if costs.affordable(0) > min(2 * _FEWEST_COMPONENTS, costs.affordable(rank) / 2):
            rank = 0
        per_mixture_of_a_pair = costs.affordable(rank) // 2
        wanted = np.clip(per_mixture_of_a_pair, _FEWEST_COMPONENTS, _MOST_COMPONENTS)
        components = int(max(1, min(wanted, n_fitted // _GENES_PER_COMPONENT)))
        pairs = int(np.clip(per_mixture_of_a_pair // components, 1, _MOST_PAIRS))
        mixtures = 2 * pairs if components > 1 else 1
        return cls(rank, mixtures, components, rounds, _STRENGTH if rank else _STRENGTH + n_samples)


def _rounds(n_samples: int, is_easy: bool) -> int:
    if n_samples <= _SOME_SAMPLES:
        return 10
    if n_samples <= _VERY_MANY_SAMPLES:
        return 6
    return 3 if is_easy else 4


@dataclass(frozen=True)
class _Costs:
    """The work that components take. The coefficients were fitted to timings."""

    n_genes: int
    n_samples: int
    #: Their number in each gene of the fit.
    gaps: Floats
    censored: bool
    rounds: int

    def affordable(self, rank: int) -> float:
        """The number of components of this rank, over all mixtures, that the matrix's amount of work pays for."""
        base = _BASE_WORK * min(1, _MANY_SAMPLES / self.n_samples)
        budget = base + _WORK_PER_CELL * self.n_genes * self.n_samples
        return budget / (self._visits() * self._per_visit(rank) + self.rounds * self._per_estimate(rank))

    def _visits(self) -> float:
        """How often one component sees a gene, in the fit and in filling."""
        # The share of the components that may still claim a gene after the first round.
        claimed = 0.5 if self.n_samples <= _SOME_SAMPLES else 0.4
        in_fit = len(self.gaps) * (1 + claimed * (self.rounds - 2))
        return float(in_fit + _VISITS_PER_FILL * self.n_genes * np.mean(self.gaps > 0))

    def _per_estimate(self, rank: int) -> float:
        """The work of estimating one covariance."""
        return 2e5 + self.n_samples * (rank**2 if rank else 0.15 * self.n_samples**2)

    def _per_visit(self, rank: int) -> float:
        """The mean work of seeing one gene under one component."""
        n_samples, gaps = self.n_samples, self.gaps
        if rank:
            per_gene = 2000 + n_samples * (8 + 0.2 * rank) + rank**2 * (4 + 0.12 * rank)
            per_gap = 40 + rank * (1 + (0.12 + 0.3 * self.censored) * rank)
            return float(per_gene + gaps.mean() * per_gap)
        per_gene = 100 + 8 * n_samples + 0.08 * n_samples**2
        for_gaps = np.mean(25 * gaps + 4 * gaps**2 + 0.12 * gaps**3)
        return float(per_gene + (1 + 2 * self.censored) * for_gaps)

"""How large a model the data can support, and how much of it can be fitted in good time.

The plan depends on the data alone, never on the machine or the clock, so results repeat.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import Floats, Ints

#: Work is counted in about a nanosecond of one core. Any matrix gets a base amount, and some more for each cell.
_BASE_WORK, _WORK_PER_CELL = 2.0e9, 400
#: Beyond this many samples, more components gain next to nothing, and the base amount falls in proportion.
_MANY_SAMPLES = 72
#: The fit takes about this many cells, in a number of genes between these.
_FITTED_CELLS, _FEWEST_FITTED, _MOST_FITTED = 8_000_000, 2000, 20_000
_MOST_FACTORS = 48
#: EM settles in fewer rounds beyond each of these numbers of samples, and sooner still with this share of random gaps.
_SOME_SAMPLES, _VERY_MANY_SAMPLES, _FEW_GAPS = 40, 128, 0.1
#: A component needs this many genes. A mixture has between these many, if there are genes enough.
_GENES_PER_COMPONENT, _FEWEST_COMPONENTS, _MOST_COMPONENTS = 60, 4, 20
#: Mixtures come in pairs, one for each of two cores, up to this many.
_MOST_PAIRS = 4
#: The weight, in genes, of the shared shape; for full covariances, one more for each sample.
_STRENGTH = 20.0


def genes_to_fit(n_samples: int) -> int:
    """The most genes that the model is fitted to."""
    return int(np.clip(_FITTED_CELLS // n_samples, _FEWEST_FITTED, _MOST_FITTED))


@dataclass(frozen=True)
class Plan:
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
        n_fitted, gaps = len(gap_counts), gap_counts.astype(np.float64)
        rounds = _rounds(n_samples, is_easy=not censored and gaps.mean() <= _FEW_GAPS * n_samples)
        # The share of the components that may still claim a gene after the first round.
        claimed = 0.5 if n_samples <= _SOME_SAMPLES else 0.4
        visits = n_fitted * (1 + claimed * (rounds - 2)) + 1.3 * n_genes * np.mean(gaps > 0)
        budget = _BASE_WORK * min(1, _MANY_SAMPLES / n_samples) + _WORK_PER_CELL * n_genes * n_samples

        def affordable(rank: int) -> float:
            """The number of components, over all mixtures."""
            estimate = 2e5 + n_samples * (rank**2 if rank else 0.15 * n_samples**2)
            return budget / (visits * _work_per_visit(n_samples, gaps, rank, censored) + rounds * estimate)

        # Full covariances are the more accurate, so they are given up only when they are both slow and far slower.
        rank = max(1, min(_MOST_FACTORS, n_fitted // 3, n_samples // 3))
        if affordable(0) > min(2 * _FEWEST_COMPONENTS, affordable(rank) / 2):
            rank = 0
        wanted = np.clip(affordable(rank) // 2, _FEWEST_COMPONENTS, _MOST_COMPONENTS)
        components = int(max(1, min(wanted, n_fitted // _GENES_PER_COMPONENT)))
        pairs = int(np.clip(affordable(rank) // (2 * components), 1, _MOST_PAIRS))
        return cls(rank, 2 * pairs if components > 1 else 1, components, rounds, _STRENGTH + (0 if rank else n_samples))


def _rounds(n_samples: int, is_easy: bool) -> int:
    if n_samples <= _SOME_SAMPLES:
        return 10
    if n_samples <= _VERY_MANY_SAMPLES:
        return 6
    return 3 if is_easy else 4


def _work_per_visit(n_samples: int, gaps: Floats, rank: int, censored: bool) -> float:
    """The mean work of seeing one gene under one component. The coefficients were fitted to timings."""
    if rank:
        per_gap = 40 + rank * (1 + (0.12 + 0.3 * censored) * rank)
        return float(2000 + n_samples * (8 + 0.2 * rank) + rank**2 * (4 + 0.12 * rank) + gaps.mean() * per_gap)
    for_gaps = np.mean(25 * gaps + 4 * gaps**2 + 0.12 * gaps**3)
    return float(100 + 8 * n_samples + 0.08 * n_samples**2 + (1 + 2 * censored) * for_gaps)

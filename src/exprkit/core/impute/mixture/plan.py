"""How large a model the data can support, and how much of it can be fitted in good time.

The plan depends on the data alone, never on the machine or the clock, so results repeat.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import Floats, Ints

#: Work is counted in about a nanosecond of one core. Any matrix gets a base amount, and some more for each cell.
_BASE_WORK, _WORK_PER_CELL = 2.0e9, 400
_MOST_FACTORS = 48


def genes_to_fit(n_samples: int) -> int:
    """The most genes that the model is fitted to."""
    return int(np.clip(8_000_000 // n_samples, 2000, 20_000))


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
        rounds, claimed = (10, 0.5) if n_samples <= 40 else (6, 0.4)
        visits = n_fitted * (1 + claimed * (rounds - 2)) + 1.3 * n_genes * np.mean(gaps > 0)
        budget = _BASE_WORK + _WORK_PER_CELL * n_genes * n_samples

        def affordable(rank: int) -> float:
            """The number of components, over all mixtures."""
            estimate = 2e5 + n_samples * (rank**2 if rank else 0.15 * n_samples**2)
            return budget / (visits * _work_per_visit(n_samples, gaps, rank, censored) + rounds * estimate)

        # Full covariances are the more accurate, so they are given up only when they are both slow and far slower.
        rank = max(1, min(_MOST_FACTORS, n_fitted // 3, n_samples // 3))
        if affordable(0) > min(8, affordable(rank) / 2):
            rank = 0
        components = int(np.clip(min(n_fitted // 60, max(4, affordable(rank) // 2)), 1, 20))
        mixtures = 1 if components == 1 else 2 * int(np.clip(affordable(rank) // (2 * components), 1, 4))
        return cls(rank, mixtures, components, rounds, 20.0 + (0 if rank else n_samples))


def _work_per_visit(n_samples: int, gaps: Floats, rank: int, censored: bool) -> float:
    """The mean work of seeing one gene under one component."""
    if rank:
        per_gap = 40 + rank * (1 + (0.12 + 0.3 * censored) * rank)
        return float(2000 + n_samples * (8 + 0.2 * rank) + rank**2 * (4 + 0.12 * rank) + gaps.mean() * per_gap)
    for_gaps = np.mean(25 * gaps + 4 * gaps**2 + 0.12 * gaps**3)
    return float(100 + 8 * n_samples + 0.08 * n_samples**2 + (1 + 2 * censored) * for_gaps)

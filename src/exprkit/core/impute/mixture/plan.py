"""How large a model the data can support, and how much of it can be fitted in good time.

The plan depends on the data alone, never on the machine or the clock, so results repeat.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import Ints

#: Work is counted in about a nanosecond of one core. Any matrix gets a base amount, and some more for each cell.
_BASE_WORK, _WORK_PER_CELL = 2.0e9, 400


def genes_to_fit(n_samples: int) -> int:
    """The most genes that the model is fitted to."""
    return int(np.clip(16_000_000 // n_samples, 2000, 20_000))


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
        rank = int(np.clip(n_fitted // 12, 1, min(48, max(1, n_samples // 3))))
        # The work of seeing one gene under one component, and of estimating a component.
        dense = (
            100
            + 8 * n_samples
            + 0.08 * n_samples**2
            + (1 + censored) * np.mean(25 * gaps + 4 * gaps**2 + 0.12 * gaps**3)
        )
        low_rank = (
            2000
            + n_samples * (8 + 0.2 * rank)
            + rank**2 * (5 + 0.2 * rank)
            + gaps.mean() * (40 + rank * (1 + (0.12 + 0.3 * censored) * rank))
        )
        if dense + 0.1 * n_samples**3 / n_fitted * 4 < 2.5 * low_rank:
            rank, per_gene, per_component = 0, dense, 2e5 + 0.1 * n_samples**3
        else:
            per_gene, per_component = low_rank, 5e5 + n_samples * rank**2
        rounds = 10 if n_samples <= 40 else 6
        claimed = 0.5 if n_samples <= 40 else 0.4
        to_fill = n_genes * np.mean(gaps > 0)
        work = per_gene * (n_fitted * (1 + claimed * (rounds - 2)) + 1.3 * to_fill) + rounds * per_component
        affordable = (_BASE_WORK + _WORK_PER_CELL * n_genes * n_samples) / work
        components = int(np.clip(min(n_fitted // 60, max(4, affordable // 2)), 1, 20))
        mixtures = 1 if components == 1 else 2 * int(np.clip(affordable // (2 * components), 1, 4))
        return cls(rank, mixtures, components, rounds, 20.0 + (rank or n_samples))

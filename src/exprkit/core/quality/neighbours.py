"""The samples nearest to each sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import row_blocks

#: Two samples that share fewer of the genes than this share are not compared.
_LEAST_SHARED = 0.05


@dataclass(frozen=True)
class Neighbours:
    """Samples x neighbours, the nearest first. A distance is infinite where there is no further neighbour."""

    positions: Ints
    distances: Floats

    @classmethod
    def of(cls, logs: Floats, count: int) -> Self:
        """By the standard deviation of two columns' difference over the genes that both have, whatever their levels."""
        n_genes, n_samples = logs.shape
        measured = (~np.isnan(logs)).astype(np.float64)
        values = np.nan_to_num(gappy.centred(gappy.centred(logs, axis=1), axis=0))
        squares, has_gaps = np.square(values), not measured.all()
        positions, distances = [], []
        for own in row_blocks((n_samples, n_samples)):
            total = -2 * values[:, own].T @ values
            if has_gaps:
                shared = measured[:, own].T @ measured
                total += squares[:, own].T @ measured + measured[:, own].T @ squares
                total -= np.square(values[:, own].T @ measured - measured[:, own].T @ values) / np.maximum(shared, 1)
            else:
                shared = np.full(total.shape, n_genes)
                total += squares[:, own].sum(axis=0)[:, None] + squares.sum(axis=0)
            apart = np.sqrt(np.maximum(total, 0) / np.maximum(shared, 1))
            apart[shared < max(_LEAST_SHARED * n_genes, 2)] = np.inf
            np.fill_diagonal(apart[:, own], np.inf)
            nearest = np.sort(np.argpartition(apart, min(count, n_samples) - 1, axis=1)[:, :count], axis=1)
            in_turn = np.argsort(np.take_along_axis(apart, nearest, axis=1), axis=1, kind="stable")
            positions.append(np.take_along_axis(nearest, in_turn, axis=1))
            distances.append(np.take_along_axis(apart, positions[-1], axis=1))
        return cls(np.concatenate(positions), np.concatenate(distances))

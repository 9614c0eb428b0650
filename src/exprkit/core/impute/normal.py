"""Completing all rows of a matrix under one multivariate normal: the E-step of EM, or its random counterpart."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import row_blocks
from exprkit.core.impute.conditional import Gaps, correlate, invert
from exprkit.core.jit import fast_kernel
from exprkit.core.parallel import thread_map

_BLOCK_CELLS = 2**18


@fast_kernel
def _complete(
    values: Floats, starts: Ints, columns: Ints, mean: Floats, precision: Floats, noise: Floats, spread: Floats
) -> None:
    """Set the gaps to their conditional mean, and add their covariance to ``spread``; with noise, draw them."""
    width = values.shape[1]
    block = np.empty((width, width))
    residual = np.empty(width)
    pull = np.empty(width)
    spare = np.empty(width)
    for row in range(values.shape[0]):
        first, size = starts[row], starts[row + 1] - starts[row]
        for column in range(width):
            residual[column] = values[row, column] - mean[column]
        for i in range(size):
            residual[columns[first + i]] = 0.0
        for i in range(size):
            gap, total = columns[first + i], 0.0
            for column in range(width):
                total += precision[gap, column] * residual[column]
            pull[i] = total
            for j in range(i + 1):
                block[i, j] = precision[gap, columns[first + j]]
        invert(block, size, spare)
        for i in range(size):
            gap, total = columns[first + i], 0.0
            for j in range(size):
                total += block[i, j] * pull[j]
            values[row, gap] = mean[gap] - total
        if noise.size:
            for i in range(size):
                spare[i] = noise[first + i]
            correlate(block, size, spare)
            for i in range(size):
                values[row, columns[first + i]] += spare[i]
        else:
            for i in range(size):
                for j in range(size):
                    spread[columns[first + i], columns[first + j]] += block[i, j]


class IncompleteRows:
    """The rows of a roughly centred matrix that have gaps, with their current fills. The others are summed once."""

    def __init__(self, x: Floats, n_jobs: int | None) -> None:
        incomplete = np.isnan(x).any(axis=1)
        complete, self.values = x[~incomplete], x[incomplete]
        self.gaps = Gaps.of(self.values)
        self.values[self.gaps.rows, self.gaps.columns] = 0.0
        self._sums, self._products = complete.sum(axis=0), complete.T @ complete
        self._blocks, self._n_jobs = row_blocks(self.values.shape, _BLOCK_CELLS), n_jobs

    @property
    def fills(self) -> Floats:
        return self.values[self.gaps.rows, self.gaps.columns]

    def complete(
        self, mean: Floats, precision: Floats, generator: np.random.Generator | None = None
    ) -> tuple[Floats, Floats]:
        """Refill the gaps, and return the column sums and cross-products of the whole matrix.

        Without a generator these are expected values. With one, the gaps are drawn.
        """
        noise = np.empty(0) if generator is None else generator.standard_normal(self.gaps.rows.size)
        precision = np.ascontiguousarray(precision)

        def on_block(rows: slice) -> tuple[Floats, Floats]:
            values, spread = self.values[rows], np.zeros_like(precision)
            _complete(values, self.gaps.starts[rows.start :], self.gaps.columns, mean, precision, noise, spread)
            return np.ones(len(values)) @ values, values.T @ values + spread

        several = len(self._blocks) > 1
        parts = thread_map(on_block, self._blocks, self._n_jobs) if several else [*map(on_block, self._blocks)]
        return self._sums + sum(part[0] for part in parts), self._products + sum(part[1] for part in parts)

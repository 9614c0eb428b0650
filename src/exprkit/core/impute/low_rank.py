"""Principal axes, and the scores of rows with gaps on them."""

from typing import NamedTuple

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.conditional import Gaps, invert
from exprkit.core.jit import fast_kernel
from exprkit.core.parallel import thread_map

_WORK_PER_BLOCK = 2e7


def principal_axes(x: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of x'x and their axes as columns. An axis that the data do not span is zero."""
    tall = x.shape[0] >= x.shape[1]
    values, vectors = np.linalg.eigh(x.T @ x if tall else x @ x.T)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    spanned = values > 1e-14 * values[0]
    values = np.where(spanned, values, 0.0)
    axes = vectors if tall else x.T @ vectors / np.sqrt(np.where(spanned, values, 1.0))
    return values, np.ascontiguousarray(axes * spanned)


@fast_kernel
def _solve_rows(
    gram: Floats, loadings: Floats, starts: Ints, columns: Ints, scores: Floats, traces: Floats, spread: Floats
) -> None:
    """Solve for each row's scores from its measured cells, and add up their uncertainty."""
    rank = gram.shape[0]
    block, spare = np.empty((rank, rank)), np.empty(rank)
    for row in range(scores.shape[0]):
        if starts[row] == starts[row + 1]:
            continue
        for i in range(rank):
            for j in range(rank):
                block[i, j] = gram[i, j]
        for gap in range(starts[row], starts[row + 1]):
            loading = loadings[columns[gap]]
            for i in range(rank):
                factor = loading[i]
                for j in range(rank):
                    block[i, j] -= factor * loading[j]
        invert(block, rank, spare)
        for i in range(rank):
            total = 0.0
            for j in range(rank):
                total += block[i, j] * scores[row, j]
            spare[i] = total
        for i in range(rank):
            scores[row, i] = spare[i]
            traces[row] += block[i, i]
        if spread.size:
            for gap in range(starts[row], starts[row + 1]):
                loading = loadings[columns[gap]]
                for i in range(rank):
                    total = 0.0
                    for j in range(rank):
                        total += block[i, j] * loading[j]
                    spread[columns[gap], i] += total


class Regression(NamedTuple):
    """What `regress_observed` finds."""

    scores: Floats
    #: The trace of each row's inverse normal matrix; 0 for a complete row.
    traces: Floats
    #: If asked for, each column's loading times the inverse normal matrix, summed over the rows that lack the column.
    spread: Floats


def regress_observed(
    zeroed: Floats, gaps: Gaps, loadings: Floats, penalty: Floats, n_jobs: int | None, *, with_spread: bool = False
) -> Regression:
    """Regress the observed cells of each row on the loadings (columns x rank), with a quadratic penalty.

    ``zeroed`` has 0 in its gaps.
    """
    rank = loadings.shape[1]
    gram = loadings.T @ loadings + penalty
    scores = zeroed @ loadings
    complete = gaps.counts == 0
    traces = np.zeros(len(scores))
    scores[complete] = scores[complete] @ np.linalg.inv(gram)

    def on_block(rows: slice) -> Floats:
        spread = np.zeros((len(loadings) * with_spread, rank))
        _solve_rows(gram, loadings, gaps.starts[rows.start :], gaps.columns, scores[rows], traces[rows], spread)
        return spread

    step = max(8, int(_WORK_PER_BLOCK / (rank**2 * (rank + gaps.rows.size / len(scores)))))
    blocks = [slice(start, start + step) for start in range(0, len(scores), step)]
    parts = thread_map(on_block, blocks, n_jobs) if len(blocks) > 1 else [on_block(blocks[0])]
    return Regression(scores, traces, sum(parts[1:], parts[0]))


def at_gaps(scores: Floats, loadings: Floats, gaps: Gaps) -> Floats:
    """The model's value at each gap."""
    return (scores @ loadings.T)[gaps.rows, gaps.columns]

"""The two-sample Kolmogorov-Smirnov test of every gene, with the p-values of R's ``ks.test``."""

from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints, as_floats
from exprkit.core.blocks import BLOCK_CELLS, RowSource, map_blocks
from exprkit.core.jit import kernel

#: As in R, p-values are exact while the product of the two sample sizes is below this.
EXACT_BELOW = 10_000
_CACHED_CELLS = 2**17


@kernel
def _largest_gap(first: Floats, second: Floats, run_ends: Ints) -> int:
    """The statistic of two sorted samples, times both sizes. Marks the pooled positions that end a run of ties."""
    m, n = first.size, second.size
    i = j = largest = 0
    while i < m and j < n:
        a, b = first[i], second[j]
        value = min(a, b)
        from_first = a <= b
        i += from_first
        j += 1 - from_first
        ends = (i == m or first[i] != value) & (j == n or second[j] != value)
        run_ends[i + j] = ends
        largest = max(largest, abs(i * n - j * m) * ends)
    rest, taken = (first, i) if i < m else (second, j)
    done = i + j
    for position in range(taken, rest.size):
        done += 1
        ends = position + 1 == rest.size or rest[position + 1] != rest[position]
        run_ends[done] = ends
        largest = max(largest, (rest.size - position - 1) * (m + n - rest.size) * ends)
    return largest


@kernel
def _exact_tail(gap: int, run_ends: Ints, completions: Floats, paths: Floats) -> float:
    """The share of relabellings that reach ``gap`` at the end of a run of ties.

    A relabelling is a lattice path. ``paths[i + 1]`` counts those that have taken i values of the first sample and
    stayed within the gap; one that leaves counts with all its completions, so small tails keep their precision.
    """
    m, n = completions.shape[0] - 1, completions.shape[1] - 1
    paths[0], paths[1] = 0.0, 1.0
    low = high = 0
    tail = 0.0
    for step in range(1, m + n + 1):
        paths[low], paths[high + 2] = 0.0, 0.0
        low = max(low, step - n)
        high = min(high + 1, m)
        before = paths[low]
        for i in range(np.uint64(low + 1), np.uint64(high + 2)):
            here = paths[i]
            paths[i] = here + before
            before = here
        if run_ends[step]:
            while low <= high and step * m - low * (m + n) >= gap:
                tail += paths[low + 1] * completions[low, step - low]
                low += 1
            while low <= high and high * (m + n) - step * m >= gap:
                tail += paths[high + 1] * completions[high, step - high]
                high -= 1
            if low > high:
                break
    return min(1.0, tail / completions[0, 0]) if gap else 1.0


@kernel
def _test_sorted(
    first: Floats, second: Floats, completions: Floats, run_ends: Ints, paths: Floats, known: Floats, out: Floats
) -> None:
    """Statistics to ``out[0]``; exact p-values to ``out[1]`` if there are completions.

    ``known`` remembers the p-value of each gap for genes without ties.
    """
    m, n = first.shape[1], second.shape[1]
    for gene in range(first.shape[0]):
        gap = _largest_gap(first[gene], second[gene], run_ends)
        out[0, gene] = gap / (m * n)
        if completions.size:
            runs = 0
            for position in range(1, m + n + 1):
                runs += run_ends[position]
            untied = runs == m + n
            out[1, gene] = known[gap] if untied and known[gap] else _exact_tail(gap, run_ends, completions, paths)
            if untied:
                known[gap] = out[1, gene]


def _completions(m: int, n: int) -> Floats:
    """The number of lattice paths from each (i, j) to (m, n)."""
    counts = np.ones((m + 1, n + 1))
    for i in range(1, m + 1):
        counts[i] = counts[i - 1].cumsum()
    return counts[::-1, ::-1].copy()


def _limiting_tail(z: Floats) -> Floats:
    """The tail of Kolmogorov's distribution. Below 1, R's values are those of the first term of its series."""
    z = np.maximum(z, 0.01)
    below = 1 - np.sqrt(2 * np.pi) / z * np.exp(-(np.pi**2) / (8 * z**2))
    return np.where(z < 1, below, 2 * sum((-1) ** (k - 1) * np.exp(-2 * (k * z) ** 2) for k in range(1, 5)))


def _test_pair(block: Floats, one: Ints, other: Ints) -> Floats:
    first, second = (as_floats(block.take(samples, axis=1)) for samples in sorted((one, other), key=len))
    first.sort(axis=1)
    second.sort(axis=1)
    m, n = first.shape[1], second.shape[1]
    exact = m * n < EXACT_BELOW
    completions = _completions(m, n) if exact else np.empty((0, 0))
    out = np.empty((2, len(block)))
    _test_sorted(first, second, completions, np.empty(m + n + 1, np.int64), np.empty(m + 3), np.zeros(EXACT_BELOW), out)
    if not exact:
        out[1] = _limiting_tail(out[0] * np.sqrt(m * n / (m + n)))
    return out


def contrasts(codes: Ints) -> list[tuple[Ints, Ints]]:
    """The samples of two classes; with more classes, those of each class and of the rest. Code -1 is in neither."""
    classes = np.unique(codes[codes >= 0])
    tested = classes[:1] if classes.size == 2 else classes
    return [(np.flatnonzero(codes == code), np.flatnonzero((codes != code) & (codes >= 0))) for code in tested]


def _test_block(pairs: list[tuple[Ints, Ints]], block: Floats, rows: slice) -> Floats:
    tests = np.array([_test_pair(block, *pair) for pair in pairs])
    return np.array([tests[:, 0].max(axis=0), np.minimum(1.0, tests[:, 1].min(axis=0) * len(pairs))])


def ks_test(x: RowSource, codes: Ints, n_jobs: int | None = None) -> tuple[Floats, Floats]:
    """The statistic and two-sided p-value of each row of a finite genes x samples matrix.

    With more than two classes: the largest statistic of a class against the rest, and Bonferroni's p-value.
    """
    cells = _CACHED_CELLS if isinstance(x, np.ndarray) else BLOCK_CELLS
    blocks = map_blocks(partial(_test_block, contrasts(codes)), x, n_jobs, cells=cells, label="K-S tests")
    statistic, pvalue = np.concatenate(blocks, axis=1)
    return statistic, pvalue

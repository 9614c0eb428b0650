"""SAMseq (Li and Tibshirani 2013): rank statistics, averaged over Poisson resamples of the counts at equal depth."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints, as_floats
from exprkit.core.blocks import RowSource, row_blocks
from exprkit.core.jit import kernel
from exprkit.core.progress import progress
from exprkit.core.rng.distributions import poisson
from exprkit.core.rng.uniform import State, uniform, uniforms
from exprkit.core.row_subsets import spaced_rows
from exprkit.core.sam.arithmetic import quantile
from exprkit.core.sam.design import Design
from exprkit.core.sam.labellings import Labellings
from exprkit.core.sam.scores import Terms, cox_terms
from exprkit.core.sam.tiles import Tile
from exprkit.core.scratch import ScratchRows
from exprkit.errors import InputError

#: Ranks wait in temporary files if they take more than this, and more than half of what the counts do.
MEMORY_BYTES = 2**27
_GENES_FOR_DEPTH = 5000
#: The least and the most that is added to counts before their logs are taken.
_OFFSETS = (0.5, 20.0)


def sequencing_depth(counts: Floats) -> Floats:
    """Each sample's depth relative to the mean, from the genes that fit a Poisson model neither best nor worst."""
    if counts.min() < 0:
        raise InputError("Counts cannot be negative. These data look transformed: analyse them as an array.")
    totals = counts.sum(axis=1, keepdims=True)
    shares = _shares(counts)
    for _ in range(5):
        misfit = np.concatenate([_misfit(counts[rows], totals[rows] * shares) for rows in row_blocks(counts.shape)])
        lower, upper = quantile(np.sort(misfit), [0.25, 0.75])
        sums = counts[(misfit >= lower) & (misfit <= upper)].sum(axis=0)
        # Sparse counts can leave a sample without a read in those genes. The estimate so far must then do.
        if not sums.all():
            break
        shares = sums / sums.sum()
    return shares / shares.mean()


def _misfit(counts: Floats, expected: Floats) -> Floats:
    return ((counts - expected) ** 2 / (expected + 1e-8)).sum(axis=1)


def _shares(counts: Floats) -> Floats:
    sums = counts.sum(axis=0)
    if not sums.all():
        raise InputError(
            f"The sequencing depth of sample {sums.argmin() + 1} cannot be estimated: it has no counts. Remove "
            "empty samples."
        )
    return sums / sums.sum()


@dataclass(frozen=True)
class LoggedCounts:
    """A `RowSource` of log2(count + offset) at equal depth, in which low counts vary about as much as high ones."""

    counts: RowSource
    depth: Floats
    offset: float

    @classmethod
    def of(cls, counts: RowSource) -> "LoggedCounts":
        """Take the logs of these counts.

        With the offset that steadies negative binomial counts: a quarter of the inverse of their dispersion.
        """
        some = spaced_rows(counts, _GENES_FOR_DEPTH)
        depth = sequencing_depth(some)
        means = (some / depth).mean(axis=1)
        variances = (some / depth).var(axis=1, ddof=1)
        high = means >= np.median(means[means > 0])
        dispersion = np.median((variances - means)[high] / means[high] ** 2)
        return cls(counts, depth, float(np.clip(0.25 / max(dispersion, np.finfo(float).eps), *_OFFSETS)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.counts.shape

    def __getitem__(self, rows: slice, /) -> Floats:
        return np.log2(np.maximum(self.counts[rows], 0) / self.depth + self.offset)


def resampled_ranks(counts: Floats, depth: Floats, runs: list[int], state: State) -> tuple[list[Any], int]:
    """For each run of so many resamples, genes x samples: the sums of the ranks within each gene, from 1.

    Also how many neighbouring draws were equal in single precision.
    """
    kind = np.min_scalar_type(counts.shape[1] * max(runs))
    too_large = len(runs) * counts.size * kind.itemsize > max(counts.nbytes // 2, MEMORY_BYTES)
    factors = np.exp(np.log(depth).mean()) / depth
    draws, found, close = np.empty(counts.shape), [], 0
    with progress("SAMseq resamples", sum(runs)) as advance:
        for length in runs:
            ranks = np.zeros(counts.shape, kind)
            for _ in range(length):
                _draw_jittered(counts, factors, state, draws)
                for rows in row_blocks(counts.shape):
                    close += _add_ranks(draws[rows], draws[rows].argsort(axis=1), ranks[rows])
                advance(1)
            found.append(ScratchRows([ranks]) if too_large else ranks)
    return found, close


@kernel
def _add_ranks(draws: Floats, order: Ints, ranks: Ints) -> int:
    close = 0
    for g in range(order.shape[0]):
        previous = np.float32(-1)
        for place in range(order.shape[1]):
            ranks[g, order[g, place]] += place + 1
            value = np.float32(draws[g, order[g, place]])
            close += int(value == previous)
            previous = value
    return close


@kernel
def _draw_jittered(counts: Floats, factors: Floats, state: State, draws: Floats) -> None:
    for j in range(counts.shape[1]):
        for g in range(counts.shape[0]):
            draws[g, j] = poisson(state, counts[g, j] * factors[j])
        for g in range(counts.shape[0]):
            draws[g, j] += uniform(state) * 0.1


def with_outcome_ranks(labels: Labellings, resamples: int, state: State) -> Labellings:
    """For a quantitative outcome, the labellings with its ranks, ties broken anew in each resample."""
    if labels.design.kind != "quantitative":
        return labels
    samples = labels.design.y.size
    ranks = np.empty((len(labels), resamples, samples), np.min_scalar_type(samples))
    for b, order in enumerate(labels.orders):
        keys = uniforms(state, resamples * samples).reshape(resamples, samples)
        ranks[b] = np.lexsort((keys, np.broadcast_to(labels.design.y[order], keys.shape))).argsort(axis=1) + 1
    return replace(labels, outcome_ranks=ranks)


@dataclass(frozen=True)
class CountStatistic:
    """The score of any design from `resampled_ranks`. Sums of ranks are exact, in whatever order BLAS adds them."""

    ranks: list[Any]
    resamples: int
    close_draws: int = 0

    def _of(self, tile: Tile) -> Ints:
        """Genes x runs x samples."""
        return np.stack([run[tile.rows] for run in self.ranks], axis=1)

    def __call__(self, tile: Tile, labels: Labellings) -> Terms:
        ranks, score = self._of(tile), _NONLINEAR.get(labels.design.kind)
        r = score(ranks, labels) if score else _rank_sum(ranks, self.resamples, labels)
        return r, np.ones(r.shape)

    def contrasts(self, tile: Tile, labels: Labellings) -> Floats:
        """Labellings x classes x genes: the standardised rank sum of each class."""
        n, sizes = labels.design.y.size, labels.design.sizes[:, None]
        sums = _class_sums(self._of(tile).sum(axis=1, dtype=float), labels) / self.resamples
        return (sums - sizes * (n + 1) / 2) / np.sqrt(sizes * (n - sizes) * (n + 1) / 12)


def _class_sums(ranks: Floats, labels: Labellings) -> Floats:
    return (labels.y[:, None] == np.arange(labels.design.sizes.size)[:, None]).astype(float) @ ranks.T


def _rank_sum(ranks: Ints, resamples: int, labels: Labellings) -> Floats:
    n = ranks.shape[2]
    return (labels.y @ ranks.sum(axis=1, dtype=float).T - resamples * labels.design.sizes[1] * (n + 1) / 2) / resamples


def _kruskal_wallis(ranks: Ints, labels: Labellings) -> Floats:
    genes, resamples, n = ranks.shape
    total = np.zeros((len(labels), genes))
    for resample in range(resamples):
        squares = _class_sums(as_floats(ranks[:, resample]), labels) ** 2
        for k, size in enumerate(labels.design.sizes):
            total += squares[:, k] / size
    return total / resamples * 12 / n / (n + 1) - 3 * (n + 1)


def _spearman(ranks: Ints, labels: Labellings) -> Floats:
    genes, resamples, n = ranks.shape
    outcomes = np.asarray(labels.outcome_ranks).reshape(len(labels), -1) - (n + 1) / 2
    return outcomes @ as_floats(ranks.reshape(genes, -1)).T / (resamples * (n**3 - n) / 12)


def _cox(ranks: Ints, labels: Labellings) -> Floats:
    genes, resamples, _ = ranks.shape
    total = np.zeros((len(labels), genes))
    for resample in range(resamples):
        r, s = cox_terms(as_floats(ranks[:, resample].T), labels)
        total += r / (s + 1e-8)
    return total / resamples


#: The scores that need each resample's own ranks. For the others, their sums will do.
_NONLINEAR = {"multiclass": _kruskal_wallis, "quantitative": _spearman, "survival": _cox}


def count_statistics(
    counts: Floats, depth: Floats, design: Design, resamples: int, null_resamples: int, state: State
) -> tuple[CountStatistic, CountStatistic]:
    """The statistic over all resamples, and that over the first few, for the permutations."""
    runs = [1] * null_resamples if design.kind in _NONLINEAR else [null_resamples]
    n_null, rest = len(runs), resamples - null_resamples
    runs += [1] * rest if design.kind in _NONLINEAR else [rest] * (rest > 0)
    ranks, close = resampled_ranks(counts, depth, runs, state)
    return CountStatistic(ranks, resamples, close), CountStatistic(ranks[:n_null], null_resamples)

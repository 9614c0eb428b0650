"""The scores under permuted labels, and what SAM needs to know of them, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource
from exprkit.core.parallel import thread_count, thread_map
from exprkit.core.progress import progress
from exprkit.core.sam.arithmetic import interpolate, update_means
from exprkit.core.sam.global_test import tail_profiles
from exprkit.core.sam.labellings import Labellings
from exprkit.core.sam.tally import Tally
from exprkit.core.sam.tiles import Measure, measure_blocks

#: Scores held at once. For a very large matrix it grows to a sixteenth of the matrix, which saves passes over it.
ROUND_SCORES = 2**24
_WORTH_THREADS = 2**17


class NullScores:
    """Each permutation's scores in ascending order. They are kept if there is room, else computed again."""

    def __init__(
        self, score: Measure, source: RowSource, labels: Labellings, n_jobs: int | None, ascending: Floats | None = None
    ) -> None:
        self.score, self.source, self.labels, self.n_jobs = score, source, labels, n_jobs
        self._kept = ascending

    def rounds(self) -> Iterator[Floats]:
        """Runs of permutations x genes, each valid until the next is asked for."""
        if self._kept is not None:
            yield self._kept
            return
        genes, samples = self.source.shape
        total = len(self.labels)
        room = max(1, ROUND_SCORES // max(genes, 4 * samples), samples // 16)
        # A round's scores exist twice for a moment. Passes over a matrix in memory are cheap, so its rounds are small.
        step = min(total, room, max(16, room // 4) if isinstance(self.source, np.ndarray) else room)
        keep = total <= room
        space = np.empty((total if keep else step, genes))
        with progress("SAM permutations" if step < total else None, total) as advance:
            for start in range(0, total, step):
                labels = self.labels[start : start + step]
                scores = space[start if keep else 0 :][: len(labels)]
                pieces = measure_blocks(self.score, self.source, labels, self.n_jobs, "SAM permutations")
                thread_map(partial(_gather_sorted, pieces, scores), self.shares(scores, 8), self.n_jobs)
                del pieces
                advance(len(labels))
                yield scores
        if keep:
            self._kept = space

    def shares(self, scores: Floats, per_thread: int = 1) -> list[slice]:
        """The permutations of a round, shared out among threads."""
        parts = 1 if scores.size < _WORTH_THREADS else per_thread * thread_count(self.n_jobs)
        step = -(-len(scores) // parts)
        return [slice(start, start + step) for start in range(0, len(scores), step)]

    def count_below(self, values: Floats) -> Ints:
        """Permutations x values: how many scores lie strictly below each value."""
        counts = np.empty((len(self.labels), values.size), np.int32)
        for b, row in enumerate(row for scores in self.rounds() for row in scores):
            counts[b] = row.searchsorted(values)
        return counts

    def neighbours(self, value: float) -> tuple[float, float]:
        """The nearest of all scores on either side of a value."""
        below, above = -np.inf, np.inf
        for scores in self.rounds():
            for row in scores:
                place = row.searchsorted(value)
                below = max(below, row[place - 1]) if place else below
                above = min(above, row[place]) if place < row.size else above
        return below, above


def just_above(values: Floats) -> Floats:
    """The next doubles up: what lies strictly below them lies at or below the values."""
    return np.nextafter(values, np.inf)


def _gather_sorted(pieces: list[Floats], scores: Floats, share: slice) -> None:
    np.concatenate([piece[share] for piece in pieces], axis=1, out=scores[share]).sort(axis=1)


@dataclass(frozen=True)
class NullSummary:
    """How the observed scores stand among the null scores."""

    #: The mean over permutations of the i-th smallest score.
    expected: Floats
    #: The estimated share of genes that do not change. It can exceed 1.
    pi0: float
    #: The same, with a score that ties with a quantile of the null scores counted by its share of the tie.
    pi0_with_ties: float
    #: Per gene, the share of all null scores at least as far from 0, counting the gene's own.
    p_values: Floats
    #: The `tail_profiles` of the permutations.
    profiles: Floats


def summarise(null: NullScores, scores: Floats) -> NullSummary:
    """One pass over the null scores."""
    genes, permutations = scores.size, len(null.labels)
    distances, places = np.unique(np.abs(scores), return_inverse=True)
    tally = Tally(distances)
    high, low, expected = np.zeros((3, genes))
    counts = np.zeros((2, tally.grid.size), np.int64)
    profiles: list[Floats] = []
    for rows in null.rounds():
        update_means(rows, float(permutations), high, low, expected)
        for more, profile in thread_map(partial(_inspect, tally, rows), null.shares(rows), null.n_jobs):
            counts += more
            profiles.append(profile)
    at_most = np.cumsum(counts[0])
    below = at_most - counts[1]

    total = genes * permutations
    positive = tally.grid.size - 1 - distances.size + places
    negative = distances.size - 1 - places
    extreme = np.minimum(total - below[positive] + at_most[negative], total)
    own = np.where(scores < 0, negative, positive)
    lower, upper = (0, 0.5) if null.labels.design.kind == "multiclass" else (0.25, 0.75)
    compare = partial(_against_quantile, null, scores, below[own], at_most[own])
    pi0 = np.count_nonzero(compare(lower)[1] & compare(upper)[0]) / (0.5 * genes)
    first = below[own] / total
    last = (at_most[own] + 1) / total
    inside = (np.clip(last, lower, upper) - np.clip(first, lower, upper)) / (last - first)
    return NullSummary(
        expected, pi0, inside.sum() / (0.5 * genes), (1 + extreme) / (1 + total), np.concatenate(profiles)
    )


def _against_quantile(
    null: NullScores, scores: Floats, below: Ints, at_most: Ints, probability: float
) -> tuple[Bools, Bools]:
    """Which scores are less than a quantile of all null scores, and which greater, from their ranks among those."""
    rank, share = divmod(1 + (scores.size * len(null.labels) - 1) * probability, 1)
    less = at_most < rank + (share > 0)
    greater = below >= rank
    if (between := less & greater).any():
        value = interpolate(*null.neighbours(scores[between][0]), share)
        return scores < value, scores > value
    return less, greater


def _inspect(tally: Tally, rows: Floats, share: slice) -> tuple[Ints, Floats]:
    return tally.count(rows[share]), tail_profiles(rows[share])

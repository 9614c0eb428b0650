"""What a categorical target adds to a forest: an order for categorical predictors, and the vote of the trees."""

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.missforest import draws
from exprkit.core.jit import kernel


def _level_scores(counts: Floats) -> Floats:
    """For levels x classes: the mean class of two, or the first principal component (Coppersmith et al. 1999)."""
    sizes = counts.sum(axis=1)
    shares = counts / sizes[:, None]
    if counts.shape[1] <= 2 or len(counts) < 2:
        return shares[:, -1]
    covariance = np.cov(shares, rowvar=False, aweights=sizes)
    direction = np.linalg.svd(covariance - covariance.mean(axis=0))[2][0]
    return (shares * direction).sum(axis=1)


def with_ordered_levels(values: Floats, unordered: Ints, classes: Ints, known: Bools) -> Floats:
    """A copy in which these variables number their levels by their classes in the known rows. Other levels go last."""
    values = values.copy()
    for variable in unordered:
        levels = values[variable].astype(np.intp)
        counts = np.zeros((levels.max() + 1, classes.max() + 1))
        np.add.at(counts, (levels[known], classes[known]), 1)
        seen = counts.any(axis=1)
        scores = np.full(seen.size, np.inf)
        scores[seen] = _level_scores(counts[seen])
        values[variable] = scores.argsort(kind="stable").argsort()[levels]
    return values


def _hash_buckets(n_classes: int) -> Ints:
    """Where a small C++ hash table on Linux keeps the doubles 1, 2, ...: MurmurHash64A, modulo 13."""
    multiplier, shift = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)
    word = np.arange(1.0, n_classes + 1).view(np.uint64) * multiplier
    start = np.uint64(0xC70F6907 ^ (8 * int(multiplier) % 2**64))
    word = (start ^ (word ^ (word >> shift)) * multiplier) * multiplier
    word = (word ^ (word >> shift)) * multiplier
    return (word ^ (word >> shift)) % np.uint64(13)


@kernel
def _break_ties(generator: np.ndarray, seed: int, counts: Ints) -> Ints:
    draws.seed_generator(generator, seed)
    picks = np.empty(counts.size, np.int64)
    for row in range(counts.size):
        picks[row] = draws.break_tie(generator, counts[row])
    return picks


class Ballot:
    """The votes of trees, as classes x rows."""

    def __init__(self, n_classes: int, n_rows: int) -> None:
        self.votes = np.zeros((n_classes, n_rows), np.int64)
        self.first_tree = np.full((n_classes, n_rows), np.inf)
        self.n_trees = 0

    def add_tree(self, rows: Ints, classes: Ints) -> None:
        """Count the next tree's class for each of these rows."""
        self.votes[classes, rows] += 1
        self.first_tree[classes, rows] = np.minimum(self.first_tree[classes, rows], self.n_trees)
        self.n_trees += 1

    def winners(self, seed: int) -> Ints:
        """The class with the most votes in each row, or -1 without a vote.

        ranger draws among tied classes in the order of a hash table: the newest bucket, and its newest entry, first.
        """
        most = self.votes.max(axis=0)
        tied = self.votes == most
        buckets = _hash_buckets(len(tied))
        opened = np.array([self.first_tree[buckets == bucket].min(axis=0) for bucket in buckets])
        order = np.lexsort((-self.first_tree, -opened, ~tied), axis=0)
        picks = _break_ties(np.empty(draws.GENERATOR_SIZE, np.uint64), seed, tied.sum(axis=0))
        return np.where(most > 0, order[picks, np.arange(most.size)], -1)

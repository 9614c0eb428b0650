"""Which samples are replicates of each other, as far as the matrix alone shows it."""

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints

_MOST_PEERS = 5
#: Replicates have this share of their unexplained gaps in common.
_SHARED = 0.5
#: Their common gaps also exceed this multiple of what chance gives, by `_FEWEST_BEYOND`.
_TIMES_CHANCE = 2
_FEWEST_BEYOND = 4
#: Failing that, their squared distance is under this share of the upper quartile of all.
_NEAR = 0.6


def find_peers(completed: Floats, unexplained: Floats) -> Ints:
    """Per sample, its replicates: those that share its gaps far above the limit, or else those with like values.

    ``unexplained`` has ones at those gaps of genes x samples. A sample's own number stands for any peer that it lacks.
    """
    by_gaps = _by_gaps(unexplained)
    return np.where(have_two_peers(by_gaps)[:, None], by_gaps, _by_values(completed))


def have_two_peers(peers: Ints) -> Bools:
    """Which samples have at least two peers."""
    return peers[:, 1] != np.arange(len(peers))


def _by_gaps(unexplained: Floats) -> Ints:
    together = unexplained.T @ unexplained
    counts = unexplained.sum(axis=0)
    by_chance = np.outer(counts, counts) / len(unexplained)
    share_most = together > _SHARED * np.maximum.outer(counts, counts)
    beyond_chance = together > _FEWEST_BEYOND + _TIMES_CHANCE * by_chance
    return _best(together, share_most & beyond_chance)


def _by_values(completed: Floats) -> Ints:
    centered = completed - completed.mean(axis=0)
    products = centered.T @ centered
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    return _best(-distances, distances < _NEAR * np.quantile(distances, 0.75))


def _best(scores: Floats, good: Bools) -> Ints:
    """Per sample, the few others of the highest scores among the good, and then its own number."""
    scores = np.where(good, scores, -np.inf)
    np.fill_diagonal(scores, -np.inf)
    best = np.argsort(-scores, axis=1)[:, :_MOST_PEERS]
    is_good = np.isfinite(np.take_along_axis(scores, best, axis=1))
    return np.where(is_good, best, np.arange(len(best))[:, None])

"""Hiding known values, to measure how well they are filled."""

import numpy as np

from exprkit.core.arrays import Bools, Floats, check_fraction
from exprkit.errors import InputError, Option, check_choice

PATTERNS = ("random", "observed", "intensity", "mixed")

#: The width of the soft detection limit of the "intensity" pattern, in standard deviations of the data.
_LIMIT_WIDTH = 0.15


def hide(x: Floats, rate: float, pattern: str, generator: np.random.Generator) -> Bools:
    """Choose this share of the observed cells of a genes x samples matrix. Every gene keeps at least one value.

    "random" treats all cells alike; "observed" copies the gaps of other genes; "intensity" takes the cells under a
    detection limit with logistic noise; "mixed" takes half by intensity and half at random.
    """
    check_choice("pattern", pattern, PATTERNS)
    observed = ~np.isnan(x)
    count = max(1, round(check_fraction("rate", rate, exclusive=True) * observed.sum()))
    if pattern == "random":
        return _first(generator.random(x.shape), observed, count)
    if pattern == "observed":
        return _first(_copied_gaps(observed, count, generator), observed, count)
    priority = x + generator.logistic(0, _LIMIT_WIDTH * np.nanstd(x), x.shape)
    if pattern == "intensity":
        return _first(priority, observed, count)
    low = _first(priority, observed, count // 2)
    return low | _first(generator.random(x.shape), observed & ~low, count - count // 2)


def genes_are_centred(x: Floats) -> bool:
    """Whether each gene's values were shifted to a mean of zero. Every gene must have a value."""
    means = np.abs(np.nanmean(x, axis=1))
    spreads = np.nanstd(x, axis=1)
    # Left alone, a mean of pure noise is this small in a tenth of the genes.
    return bool(np.mean(means < 0.125 * spreads / np.sqrt(x.shape[1])) > 0.9)


def _first(priority: Floats, available: Bools, count: int) -> Bools:
    """The available cells of lowest priority, sparing each gene's last."""
    genes = np.arange(len(priority))
    last = np.where(available, priority, -np.inf).argmax(axis=1)
    priority = np.where(available, priority, np.inf)
    priority[genes, last] = np.inf
    if count > np.isfinite(priority).sum():
        raise InputError(f"Cannot hide {count:,} values in this pattern and leave each gene one. Lower the rate.")
    chosen = np.zeros(priority.shape, dtype=bool)
    chosen.flat[np.argpartition(priority, count - 1, axis=None)[:count]] = True
    return chosen


def _copied_gaps(observed: Bools, count: int, generator: np.random.Generator) -> Floats:
    """Priorities under which genes, in random order and round after round, take the gaps of a random other gene."""
    donors = ~observed[observed.any(axis=1) & ~observed.all(axis=1)]
    if not len(donors):
        raise InputError(
            f"{Option('pattern', 'observed')} copies the data's own gaps, but there are none. "
            f"Use {Option('pattern', 'random')}."
        )
    priority = np.full(observed.shape, np.inf)
    for turn in range(100):
        copied = donors[generator.integers(len(donors), size=len(observed))]
        priority = np.minimum(priority, np.where(copied, turn + generator.random((len(observed), 1)), np.inf))
        if (observed & np.isfinite(priority)).sum() >= count + len(observed):
            break
    return priority

"""Growing a regression tree. R's odd rules for pure nodes are kept, since they decide the later draws."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, kernel
from exprkit.core.random_forest.draws import contest, pick, refill
from exprkit.core.random_forest.sorting import PLACE, SHIFT, STACK, quicksort, rank_levels, sort_unless_tied
from exprkit.core.random_forest.tree import MOST_LEVELS, Task, Tree, blank_tree, levels_below
from exprkit.core.rng.uniform import State


@inlined
def _running_mean(response: Floats, rows: Ints, start: int, end: int) -> float:
    mean = 0.0
    for i in range(end - start):
        mean = (i * mean + response[rows[start + i]]) / (i + 1)
    return mean


@kernel
def _factor_keys(codes: Floats, rows: Ints, y: Floats, means: Floats, keys: Ints) -> None:
    """Rank the draws by their level's mean response, which is left in ``means``."""
    counts = np.zeros(means.size, np.int64)
    means[:] = 0
    for i in range(rows.size):
        means[int(codes[rows[i]])] += y[i]
        counts[int(codes[rows[i]])] += 1
    for level in range(means.size):
        means[level] /= max(counts[level], 1)
    rank_levels(means, counts)
    for i in range(rows.size):
        keys[i] = counts[int(codes[rows[i]])] << SHIFT | i


@inlined
def _best_cut(state: State, keys: Ints, size: int, y: Floats, total: float) -> tuple[int, float]:
    """The last sorted draw on the left of the winning cut, or -1; and its gain."""
    left = 0.0
    right = total
    unsplit = total * total / size
    best, record, ties = -1, 0.0, 1
    for i in range(size - 1):
        value = y[np.uint64(keys[i] & PLACE)]
        left, right = left + value, right - value
        gain = left * left / (i + 1) + right * right / (size - i - 1) - unsplit
        if (gain >= record) & (keys[i + 1] > keys[i] | PLACE):
            wins, ties = contest(state, gain, record, ties)
            if wins:
                best, record = i, gain
    return best, record


@kernel
def grow_regression(state: State, task: Task, response: Floats, drawn: Ints) -> tuple[Tree, int]:
    """The tree of these draws, and how many of its nodes are in use."""
    x, ranks, n_levels, mtry, nodesize, most_nodes = task
    tree, rows = blank_tree(most_nodes), drawn.copy()
    bounds = np.zeros((most_nodes, 2), np.int64)
    pool = np.arange(len(x))
    holes = np.empty(mtry, np.int64)
    keys = np.empty(rows.size + 2, np.int64)
    y = np.empty(rows.size)
    stack = np.empty(STACK, np.int64)
    n_ranks = max(x.shape[1], MOST_LEVELS)
    marks = np.zeros(n_ranks // 64 + 1, np.int64)
    slots = np.zeros(n_ranks, np.int64)
    means, best_means = np.zeros(MOST_LEVELS), np.zeros(MOST_LEVELS)
    bounds[0, 1] = rows.size
    tree.value[0] = _running_mean(response, rows, 0, rows.size)
    n_nodes = 1

    for node in range(most_nodes):
        if node == n_nodes or n_nodes + 2 > most_nodes:
            break
        start, end = bounds[node, 0], bounds[node, 1]
        size = end - start
        if node and size <= nodesize:
            continue
        own = rows[start:end]
        for i in range(size):
            y[i] = response[own[i]]
        best, record, ties, threshold, j = -1, 0.0, 1, 0.0, 0
        for turn in range(mtry):
            j = pick(state, pool, holes, turn)
            if n_levels[j]:
                _factor_keys(x[j], own, y, means[: n_levels[j]], keys)
            else:
                for i in range(size):
                    keys[i] = ranks[np.uint64(j), np.uint64(own[i])] << SHIFT | i
            if not sort_unless_tied(keys, size, y, marks, slots):
                quicksort(keys, size, stack)
            if keys[size - 1] <= keys[0] | PLACE:
                continue
            cut, gain = _best_cut(state, keys, size, y, size * tree.value[node])
            # Without a winning cut, a candidate carries the threshold of an earlier one.
            if cut >= 0:
                low = x[j, own[keys[cut] & PLACE]]
                high = x[j, own[keys[cut + 1] & PLACE]]
                threshold = (means[int(low)] + means[int(high)] if n_levels[j] else low + high) / 2
            if gain >= record:
                wins, ties = contest(state, gain, record, ties)
                if wins:
                    best, record, tree.threshold[node] = j, gain, threshold
                    for level in range(n_levels[j]):
                        best_means[level] = means[level]
        refill(pool, holes)
        if best < 0:
            continue

        n_left = n_right = 0
        for i in range(size):
            row = own[i]
            value = best_means[int(x[best, row])] if n_levels[best] else x[best, row]
            goes_left = value <= tree.threshold[node]
            own[n_left] = row if goes_left else own[n_left]
            keys[n_right] = row
            n_left = n_left + goes_left
            n_right = n_right + 1 - goes_left
        if n_left:
            for i in range(n_right):
                own[n_left + i] = keys[i]
        else:
            # The left child gets a draw from the tree's original list, by the last candidate's order.
            if n_levels[j]:
                _factor_keys(x[j], own, y, means[: n_levels[j]], keys)
            else:
                for i in range(size):
                    keys[i] = ranks[j, own[i]] << SHIFT | i
            quicksort(keys, size, stack)
            for i in range(size - 1, 0, -1):
                own[i] = own[i - 1]
            own[0] = drawn[start + (keys[0] & PLACE)]
        middle = start + min(max(n_left, 1), size - 1)
        tree.left[node], tree.variable[node], tree.gain[node] = n_nodes, best, record
        tree.levels[node] = levels_below(best_means[: n_levels[best]], tree.threshold[node])
        for first, last in ((start, middle), (middle, end)):
            bounds[n_nodes, 0], bounds[n_nodes, 1] = first, last
            tree.value[n_nodes] = _running_mean(response, rows, first, last)
            n_nodes += 1
    return tree, n_nodes

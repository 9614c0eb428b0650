"""Growing a classification tree, by the Gini index of weighted rows."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, kernel
from exprkit.core.random_forest.draws import contest, pick, refill, winners
from exprkit.core.random_forest.sorting import PLACE, SHIFT, STACK, quicksort, rank_levels, sort_unless_tied
from exprkit.core.random_forest.tree import Task, Tree, blank_tree, levels_below
from exprkit.core.rng.uniform import State, uniform

_LEAST_WEIGHT = 1e-5
_NO_SCORE = -1e25
#: Up to so many levels, every set of them is tried.
_FEW_LEVELS = 10
#: Above that, so many random sets are.
_RANDOM_SETS = 512


@inlined
def _sums(totals: Floats) -> tuple[float, float]:
    """Of the squares, and of the totals."""
    squares = weight = 0.0
    for k in range(totals.size):
        squares = squares + totals[k] * totals[k]
        weight = weight + totals[k]
    return squares, weight


@kernel
def _best_set(state: State, table: Floats, totals: Floats, record: float) -> tuple[int, float]:
    """The left levels that beat the record, as bits, or -1; and the record. ``table`` is levels x classes."""
    best = -1
    left = np.empty(totals.size)
    right = np.empty(totals.size)
    weight = _sums(totals)[1]
    exhaustive = len(table) <= _FEW_LEVELS
    for number in range(1, 2 ** (len(table) - 1) if exhaustive else _RANDOM_SETS + 1):
        levels = number if exhaustive else 0
        left[:] = 0
        for level in range(len(table)):
            if not exhaustive and uniform(state) > 0.5:
                levels |= 1 << level
            if levels >> level & 1:
                for k in range(totals.size):
                    left[k] += table[level, k]
        for k in range(totals.size):
            right[k] = totals[k] - left[k]
        left_squares, left_weight = _sums(left)
        score = left_squares / left_weight + _sums(right)[0] / (weight - left_weight)
        if min(left_weight, weight - left_weight) > _LEAST_WEIGHT and score > record:
            best, record = levels, score
    return best, record


@kernel
def _best_share(table: Floats, totals: Floats, record: float) -> tuple[int, float]:
    """`_best_set` for two classes, among the cuts of the levels in the order of their share of the first."""
    shares = np.zeros(len(table))
    keys = np.empty(len(table), np.int64)
    for level in range(len(table)):
        shares[level] = table[level, 0] / (table[level, 0] + table[level, 1]) if table[level, 0] else 0
    rank_levels(shares, keys)
    for level in range(len(table)):
        keys[level] = keys[level] << SHIFT | level
    quicksort(keys, keys.size, np.empty(STACK, np.int64))
    best = -1
    left = np.zeros(2)
    right = totals.copy()
    left_weight, right_weight = 0.0, _sums(totals)[1]
    for i in range(len(table) - 1):
        level = keys[i] & PLACE
        following = keys[i + 1] & PLACE
        for k in range(2):
            left[k], right[k] = left[k] + table[level, k], right[k] - table[level, k]
        moved = table[level, 0] + table[level, 1]
        left_weight, right_weight = left_weight + moved, right_weight - moved
        score = _sums(left)[0] / left_weight + _sums(right)[0] / right_weight
        if shares[level] < shares[following] and min(left_weight, right_weight) > _LEAST_WEIGHT and score > record:
            best = levels_below(shares, (shares[level] + shares[following]) / 2)
            record = score
    return best, record


@kernel
def _factor_split(
    state: State,
    codes: Floats,
    n_levels: int,
    rows: Ints,
    classes: Ints,
    weights: Floats,
    totals: Floats,
    record: float,
) -> tuple[int, float]:
    table, varies = np.zeros((n_levels, totals.size)), False
    for row in rows:
        table[int(codes[row]), classes[row]] += weights[row]
        varies |= codes[row] != codes[rows[0]]
    if not varies:
        return -1, record
    if n_levels > _FEW_LEVELS and totals.size == 2:
        return _best_share(table, totals, record)
    return _best_set(state, table, totals, record)


@inlined
def _numeric_split(
    state: State, values: Floats, rows: Ints, classes: Ints, weights: Floats, totals: Floats, record: float
) -> tuple[int, float]:
    """How many of the sorted rows go left at the last cut that wins, or -1; and the record."""
    left, right = np.zeros(totals.size), totals.copy()
    right_squares, right_weight = _sums(totals)
    best, ties, left_squares, left_weight = -1, 1, 0.0, 0.0
    for i in range(rows.size - 1):
        w, k = weights[rows[i]], classes[rows[i]]
        left_squares = left_squares + w * (2 * left[k] + w)
        right_squares = right_squares + w * (w - 2 * right[k])
        left_weight = left_weight + w
        right_weight = right_weight - w
        left[k] = left[k] + w
        right[k] = right[k] - w
        score = left_squares / left_weight + right_squares / right_weight
        if score >= record and values[rows[i]] < values[rows[i + 1]] and min(left_weight, right_weight) > _LEAST_WEIGHT:
            wins, ties = contest(state, score, record, ties)
            if wins:
                best, record = i + 1, score
    return best, record


@kernel
def grow_classification(
    state: State, task: Task, classes: Ints, class_weights: Floats, drawn: Ints
) -> tuple[Tree, int]:
    """The tree of these draws, and how many of its nodes are in use. The task's ranks must have no ties."""
    x, ranks, n_levels, mtry, nodesize, most_nodes = task
    tree = blank_tree(most_nodes)
    weights = np.zeros(x.shape[1])
    totals = np.zeros((most_nodes, class_weights.size))
    for row in drawn:
        weights[row] += class_weights[classes[row]]
        totals[0, classes[row]] += class_weights[classes[row]]
    rows, bounds = np.flatnonzero(weights), np.zeros((most_nodes, 2), np.int64)
    pool = np.arange(len(x))
    holes = np.empty(mtry, np.int64)
    keys = np.empty(rows.size + 2, np.int64)
    stack = np.empty(STACK, np.int64)
    marks = np.zeros(x.shape[1] // 64 + 1, np.int64)
    slots = np.zeros(x.shape[1], np.int64)
    ordered, divided = np.empty_like(rows), np.empty_like(rows)
    bounds[0, 1], n_nodes = rows.size, 1

    for node in range(most_nodes):
        if node == n_nodes or n_nodes + 2 > most_nodes:
            break
        own, counts = rows[bounds[node, 0] : bounds[node, 1]], totals[node]
        squares, weight = _sums(counts)
        if node and (own.size <= nodesize or counts.max() == weight):
            continue
        best, record, n_left = -1, _NO_SCORE, 0
        for turn in range(mtry):
            j = pick(state, pool, holes, turn)
            if n_levels[j]:
                levels, record = _factor_split(state, x[j], n_levels[j], own, classes, weights, counts, record)
                if levels >= 0:
                    best, tree.levels[node] = j, levels
                continue
            for i in range(own.size):
                keys[i] = ranks[j, own[i]] << SHIFT | i
            if not sort_unless_tied(keys, own.size, weights, marks, slots):
                quicksort(keys, own.size, stack)
            for i in range(own.size):
                ordered[i] = own[keys[i] & PLACE]
            cut, record = _numeric_split(state, x[j], ordered[: own.size], classes, weights, counts, record)
            if cut >= 0:
                best = j
                n_left = cut
                tree.threshold[node] = (x[j, ordered[cut - 1]] + x[j, ordered[cut]]) / 2
                ordered, divided = divided, ordered
        refill(pool, holes)
        if best < 0:
            continue

        if n_levels[best]:
            placed = 0
            for side in (1, 0):
                n_left = placed
                for row in own:
                    if tree.levels[node] >> int(x[best, row]) & 1 == side:
                        divided[placed] = row
                        placed += 1
        for i in range(own.size):
            own[i] = divided[i]
            totals[n_nodes + (i >= n_left), classes[own[i]]] += weights[own[i]]
        tree.left[node] = n_nodes
        tree.variable[node] = best
        tree.gain[node] = max(record - squares / weight, 0.0)
        bounds[n_nodes, 0], bounds[n_nodes + 1, 1] = bounds[node, 0], bounds[node, 1]
        bounds[n_nodes, 1] = bounds[n_nodes + 1, 0] = bounds[node, 0] + n_left
        n_nodes += 2
    for node in range(n_nodes):
        if not tree.left[node]:
            tree.value[node] = winners(state, totals[node : node + 1])[0]
    return tree, n_nodes

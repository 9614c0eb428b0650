"""A regression or classification tree (Breiman and others 1984), grown and pruned as rpart does for mice."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import kernel

_DEEPEST = 30
#: Gains that differ by less than this share are tied.
_ROUNDING = 1e-11


@kernel
def _risk(responses: Floats, rows: Ints, means: Floats) -> float:
    """The squared error of one response, or the misclassified rows of class indicators. Writes the means."""
    for k in range(means.size):
        total = 0.0
        for row in rows:
            total += responses[row, k]
        means[k] = total / rows.size
    if means.size > 1:
        return float(rows.size - np.rint(rows.size * means.max()))
    risk = 0.0
    for row in rows:
        risk += (responses[row, 0] - means[0]) ** 2
    return risk


@kernel
def _best_cut(x: Floats, rows: Ints, responses: Floats, means: Floats, min_leaf: int) -> tuple[float, float, bool]:
    """Over rows in the order of x: the largest fall in squared error, its lowest cut, and whether another ties."""
    left, best, cut, tied = np.zeros(means.size), 0.0, 0.0, False
    for i in range(rows.size - min_leaf):
        squares = 0.0
        for k in range(means.size):
            left[k] += responses[rows[i], k] - means[k]
            squares += left[k] ** 2
        if i + 1 >= min_leaf and x[rows[i]] != x[rows[i + 1]]:
            gain = squares * rows.size / ((i + 1) * (rows.size - i - 1))
            if gain > best * (1 + _ROUNDING):
                best = gain
                cut = (x[rows[i]] + x[rows[i + 1]]) / 2
                tied = False
            elif gain > best * (1 - _ROUNDING):
                tied = True
    return best, cut, tied


@kernel
def _divide(rows: Ints, x: Floats, cut: float, spare: Ints) -> int:
    """Move the rows below the cut to the front, keeping the order on both sides, and count them."""
    n_left = 0
    for i in range(rows.size):
        row = rows[i]
        rows[n_left] = spare[i - n_left] = row
        n_left += x[row] < cut
    for i in range(n_left, rows.size):
        rows[i] = spare[i - n_left]
    return n_left


@kernel
def _grow(
    x: Floats, orders: Ints, responses: Floats, min_leaf: int, complexity: float
) -> tuple[Ints, Ints, Floats, Floats, Ints]:
    """For each node: its first child (or 0), predictor, cut, risk, and whether its split tied with another."""
    n_rows = orders.shape[1]
    starts, ends, depths, children, predictors, tied = np.zeros((6, 2 * n_rows), np.int64)
    cuts = np.zeros(2 * n_rows)
    risks = np.zeros(2 * n_rows)
    means, spare = np.empty(responses.shape[1]), np.empty(n_rows, np.int64)
    ends[0], node, count = n_rows, -1, 1
    while (node := node + 1) < count:
        start, end, best = starts[node], ends[node], 0.0
        risks[node] = _risk(responses, orders[0, start:end], means)
        if end - start < 3 * min_leaf or risks[node] <= complexity * risks[0] or depths[node] == _DEEPEST:
            continue
        for j in range(len(x)):
            gain, cut, tie = _best_cut(x[j], orders[j, start:end], responses, means, min_leaf)
            if gain > max(best * (1 + _ROUNDING), _ROUNDING * risks[node]):
                best, predictors[node], cuts[node], tied[node] = gain, j, cut, tie
            elif gain > best * (1 - _ROUNDING):
                tied[node] = True
        if best:
            middle = start
            for j in range(len(x)):
                middle = start + _divide(orders[j, start:end], x[predictors[node]], cuts[node], spare)
            starts[count], ends[count], starts[count + 1], ends[count + 1] = start, middle, middle, end
            depths[count] = depths[count + 1] = depths[node] + 1
            children[node], count = count, count + 2
    return children[:count], predictors[:count], cuts[:count], risks[:count], tied[:count]


@kernel
def _prune(children: Ints, risks: Floats, least_fall: float) -> None:
    """From the bottom up, make a leaf of each subtree whose fall in risk for each split is too small."""
    remaining, splits = risks.copy(), np.zeros(risks.size)
    for node in range(risks.size - 1, -1, -1):
        left = children[node]
        if left:
            risk = remaining[left] + remaining[left + 1]
            n_splits = splits[left] + splits[left + 1] + 1
            if (risks[node] - risk) / n_splits > least_fall:
                remaining[node], splits[node] = risk, n_splits
            else:
                children[node] = 0


@kernel
def _descend(x: Floats, children: Ints, predictors: Ints, cuts: Floats, tied: Ints) -> tuple[Ints, Ints]:
    leaves, doubtful = np.zeros(x.shape[1], np.int64), np.zeros(x.shape[1], np.int64)
    for row in range(leaves.size):
        node = 0
        while children[node]:
            doubtful[row] |= tied[node]
            node = children[node] + (x[predictors[node], row] >= cuts[node])
        leaves[row] = node
    return leaves, doubtful


def tree_leaves(x: Floats, responses: Floats, min_leaf: int, complexity: float) -> tuple[Ints, bool]:
    """The leaf of each row of x (predictors x rows), in a tree of its first rows; and whether another met a tied split.

    ``responses`` has one column for those rows, or an indicator for each class.
    """
    n_training = len(responses)
    if not len(x):
        return np.zeros(x.shape[1], np.int64), False
    children, predictors, cuts, risks, tied = _grow(x, x[:, :n_training].argsort(), responses, min_leaf, complexity)
    _prune(children, risks, complexity * risks[0])
    leaves, doubtful = _descend(x, children, predictors, cuts, tied)
    return leaves, bool(doubtful[n_training:].any())

"""A tree, what it is grown from, and the way of a row through it."""

from typing import NamedTuple

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, kernel

#: R's limit for an unordered factor.
MOST_LEVELS = 53


class Task(NamedTuple):
    """What all trees of a forest share."""

    #: Predictors x rows. An unordered factor numbers its levels from 0.
    x: Floats
    ranks: Ints
    #: For each predictor, the levels of an unordered factor, or 0.
    n_levels: Ints
    mtry: int
    nodesize: int
    most_nodes: int


class Tree(NamedTuple):
    """One entry for each node. The right child follows the left, which is 0 at a leaf."""

    left: Ints
    variable: Ints
    threshold: Floats
    #: A bit for each level that goes left.
    levels: Ints
    #: The mean response, or the class.
    value: Floats
    gain: Floats


@kernel
def blank_tree(size: int) -> Tree:
    """A tree whose nodes are all leaves."""
    whole, real = np.zeros((3, size), np.int64), np.zeros((3, size))
    return Tree(whole[0], whole[1], real[0], whole[2], real[1], real[2])


@inlined
def levels_below(scores: Floats, threshold: float) -> int:
    """A bit for each level whose score is lower."""
    levels = 0
    for level in range(scores.size):
        levels |= int(scores[level] < threshold) << level
    return levels


@kernel
def descend(tree: Tree, n_levels: Ints, x: Floats, rows: Ints) -> Floats:
    """The value of the leaf that each of these rows reaches."""
    left, variable, threshold, levels, values, _ = tree
    out = np.empty(rows.size)
    for i in range(rows.size):
        node = 0
        while left[node]:
            value = x[variable[node], rows[i]]
            goes_left = levels[node] >> int(value) & 1 if n_levels[variable[node]] else value <= threshold[node]
            node = left[node] + 1 - goes_left
        out[i] = values[node]
    return out

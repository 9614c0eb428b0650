"""Fitting a tree: grow, prune, flatten."""

import math

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.folds import pruning_split
from exprkit.core.c45.grow import Grower, presort
from exprkit.core.c45.node import Node, Sample
from exprkit.core.c45.problem import Options, Problem
from exprkit.core.c45.prune import collapse, prune_by_held_out_rows, prune_pessimistically
from exprkit.core.c45.resolution import resolutions
from exprkit.core.c45.sorting import Rows
from exprkit.core.c45.tolerance import EPS, majority
from exprkit.core.c45.tree import THRESHOLD, Tree
from exprkit.errors import InputError


def fit_tree(problem: Problem, options: Options, n_jobs: int | None = None) -> Tree:
    """J48's tree. Rows of unknown class are left out."""
    return fit_rows(problem, options, np.arange(problem.codes.size), presort(problem, n_jobs), n_jobs)


def fit_rows(problem: Problem, options: Options, rows: Ints, presorted: Rows | None, n_jobs: int | None) -> Tree:
    """The tree of these rows alone. Several fits can share one `presort`."""
    labelled = rows[problem.codes[rows] >= 0]
    if not labelled.size:
        raise InputError("No training sample has a class, so there is nothing to learn from.")
    resolution = resolutions(problem.values, rows)
    grower = Grower(problem, options, rows.astype(np.uint32), resolution, n_jobs)
    if options.pruning == "reduced_error":
        growing, held_out = pruning_split(labelled, problem.codes, int(options.pruning_folds), options.seed)
        root = grower.grow(growing.astype(np.uint32), presorted)
        prune_by_held_out_rows(problem, root, Sample(held_out.astype(np.uint32), np.ones(held_out.size)))
    else:
        root = grower.grow(labelled.astype(np.uint32), presorted)
        if options.collapse:
            collapse(root)
        if options.pruning == "pessimistic":
            prune_pessimistically(problem, root, options.confidence, options.subtree_raising)
    return _flatten(root, resolution)


def _decimals(resolution: float) -> int:
    """One more than the resolution has."""
    return 1 + math.ceil(-math.log10(max(resolution, math.ulp(0))) - EPS)


def _flatten(root: Node, resolution: Floats) -> Tree:
    """The grown nodes as the arrays of a `Tree`."""
    nodes = root.descendants()
    tests = [node.test for node in nodes]
    n_children = np.array([len(node.children) for node in nodes])
    totals = np.array([node.table[-1] for node in nodes])
    # What is printed for a node is a line of its parent's table.
    lines = [(root.table[-1], root)] + [(line, node) for node in nodes if node.children for line in node.table[:-1]]
    printed = np.array([line for line, _ in lines])
    label = np.array([majority((line if line[-1] > EPS else node.table[-1])[:-1].tolist()) for line, node in lines])
    return Tree(
        test=np.array([test.kind for test in tests]),
        feature=np.array([test.feature for test in tests]),
        threshold=np.array([test.threshold for test in tests]),
        decimals=np.array([_decimals(resolution[test.feature]) if test.kind == THRESHOLD else 0 for test in tests]),
        first_child=1 + np.cumsum(n_children) - n_children,
        n_children=n_children,
        class_weights=totals[:, :-1].copy(),
        weight=totals[:, -1].copy(),
        label=label,
        branch_weight=printed[:, -1].copy(),
        branch_errors=printed[:, -1] - printed[np.arange(label.size), label],
    )

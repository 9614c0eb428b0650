"""The nodes of a tree while it is grown and pruned, and how rows pass through them.

A table holds weights by branch and class. Its last line and last column hold the sums, each added up row by row.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.problem import Problem
from exprkit.core.c45.sorting import Rows
from exprkit.core.c45.tolerance import EPS, majority
from exprkit.core.c45.tree import LEAF, branches
from exprkit.core.jit import lean_kernel


class Sample(NamedTuple):
    """Rows, and the fraction of each that is here."""

    rows: Rows
    weights: Floats


class Test(NamedTuple):
    """The question that a node asks."""

    kind: int = LEAF
    feature: int = -1
    threshold: float = np.nan
    n_branches: int = 1

    def branches(self, problem: Problem, rows: Rows) -> Ints:
        """The branch that each row takes; -1 for a gap."""
        if self.kind == LEAF:
            return np.zeros(rows.size, np.int64)
        return branches(self.kind, self.threshold, problem.values[self.feature].take(rows))


NO_TEST = Test()


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """A leaf until it is given a test and children."""

    sample: Sample
    table: Floats
    test: Test = NO_TEST
    children: list["Node"] = field(default_factory=list)
    #: The errors of the subtree, in the measure of the pruning step at work.
    errors: float = 0.0

    def make_leaf(self) -> None:
        self.test, self.children = NO_TEST, []

    def descendants(self) -> list["Node"]:
        """This node and all below it, level by level."""
        nodes = [self]
        for node in nodes:
            nodes.extend(node.children)
        return nodes


def weight_and_errors(line: Floats) -> tuple[float, float]:
    """The weight in one line of a table, and the part of it outside the majority class."""
    *classes, weight = line.tolist()
    return weight, weight - classes[majority(classes)]


@lean_kernel
def _add_known_rows(table: Floats, taken: Ints, codes: Ints, rows: Rows, weights: Floats) -> None:
    """Add each row whose branch is known to that branch."""
    sums, all_classes = table.shape[0] - 1, table.shape[1] - 1
    for place in range(rows.size):
        branch, code, weight = taken[place], codes[rows[place]], weights[place]
        if branch >= 0:
            table[sums, code] += weight
            table[sums, all_classes] += weight
            table[branch, code] += weight
            table[branch, all_classes] += weight


def add_unknown_rows(table: Floats, taken: Ints, codes: Ints, sample: Sample) -> None:
    """Spread the rows with a gap over the branches, in proportion to the table."""
    unknown = taken < 0
    if np.count_nonzero(unknown):
        n_branches, known = len(table) - 1, table[-1, -1]
        shares = np.full(n_branches, 1 / n_branches) if known < EPS else table[:-1, -1] / known
        _spread_rows(table, np.append(shares, 1.0), codes[sample.rows[unknown]], sample.weights[unknown])


@lean_kernel
def _spread_rows(table: Floats, shares: Floats, codes: Ints, weights: Floats) -> None:
    """Add to each line of the table its share of each row."""
    all_classes = table.shape[1] - 1
    for row in range(codes.size):
        for line in range(shares.size):
            part = shares[line] * weights[row]
            table[line, codes[row]] += part
            table[line, all_classes] += part


def tabulate(problem: Problem, sample: Sample, taken: Ints, n_branches: int, *, unknown: bool = True) -> Floats:
    """The table of rows that take these branches; with ``unknown``, those with a gap included."""
    table = np.zeros((n_branches + 1, problem.n_classes + 1))
    _add_known_rows(table, taken, problem.codes, sample.rows, sample.weights)
    if unknown:
        add_unknown_rows(table, taken, problem.codes, sample)
    return table


def leaf(problem: Problem, sample: Sample) -> Node:
    """A node without a test that holds these rows."""
    return Node(sample, tabulate(problem, sample, NO_TEST.branches(problem, sample.rows), 1, unknown=False))


def divide(sample: Sample, taken: Ints, table: Floats) -> list[Sample]:
    """The rows of each branch. Those with a gap go down every branch that has a share of the table."""
    *branch_weights, total = table[:, -1].tolist()
    unknown = taken < 0
    any_unknown = np.count_nonzero(unknown)
    parts = []
    for branch, weight in enumerate(branch_weights):
        here, weights = taken == branch, sample.weights
        if any_unknown and weight > EPS * total:
            here = here | unknown
            weights = np.where(unknown, weights * (weight / total), weights)
        parts.append(Sample(sample.rows[here], weights[here]))
    return parts


def send_through(problem: Problem, test: Test, sample: Sample) -> tuple[Floats, list[Sample]]:
    """The table and the branches' rows, were a node with this test to hold this sample."""
    taken = test.branches(problem, sample.rows)
    table = tabulate(problem, sample, taken, test.n_branches)
    return table, [] if test.kind == LEAF else divide(sample, taken, table)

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
from exprkit.core.jit import kernel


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


@kernel
def add_rows(table: Floats, taken: Ints, codes: Ints, rows: Rows, weights: Floats, unknown: bool) -> None:
    """Add the rows whose branch is known or, with ``unknown``, spread the others in proportion to the table."""
    n_branches, n_classes = table.shape[0] - 1, table.shape[1] - 1
    shares = np.empty(n_branches)
    for branch in range(n_branches):
        known = table[n_branches, n_classes]
        shares[branch] = 1 / n_branches if known < EPS else table[branch, n_classes] / known
    for place in range(rows.size):
        if (taken[place] < 0) != unknown:
            continue
        code, weight = codes[rows[place]], weights[place]
        table[n_branches, code] += weight
        table[n_branches, n_classes] += weight
        for branch in range(0 if unknown else taken[place], n_branches if unknown else taken[place] + 1):
            part = shares[branch] * weight if unknown else weight
            table[branch, code] += part
            table[branch, n_classes] += part


def tabulate(problem: Problem, sample: Sample, taken: Ints, n_branches: int, *, unknown: bool = True) -> Floats:
    """The table of rows that take these branches; with ``unknown``, those with a gap included."""
    table = np.zeros((n_branches + 1, problem.n_classes + 1))
    add_rows(table, taken, problem.codes, sample.rows, sample.weights, False)
    if unknown:
        add_rows(table, taken, problem.codes, sample.rows, sample.weights, True)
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
            here, weights = here | unknown, np.where(unknown, weights * (weight / total), weights)
        parts.append(Sample(sample.rows[here], weights[here]))
    return parts


def send_through(problem: Problem, test: Test, sample: Sample) -> tuple[Floats, list[Sample]]:
    """The table and the branches' rows, were a node with this test to hold this sample."""
    taken = test.branches(problem, sample.rows)
    table = tabulate(problem, sample, taken, test.n_branches)
    return table, [] if test.kind == LEAF else divide(sample, taken, table)

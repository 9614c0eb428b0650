"""Cutting a grown tree back, in place."""

import math
from statistics import NormalDist

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.c45.node import Node, Sample, divide, leaf, send_through, weight_and_errors
from exprkit.core.c45.problem import Problem
from exprkit.core.c45.tolerance import EPS, majority

_COLLAPSE_SLACK = 1e-3
#: A simpler tree is preferred even if its estimate is this much worse.
_PRUNE_SLACK = 0.1


def collapse(root: Node) -> None:
    """Make a leaf of each subtree that does not lower the training error."""
    for node in reversed(root.descendants()):
        as_leaf = weight_and_errors(node.table[-1])[1]
        node.errors = sum(child.errors for child in node.children) if node.children else as_leaf
        if node.errors >= as_leaf - _COLLAPSE_SLACK:
            node.make_leaf()


class _PessimisticErrors:
    """The upper confidence limit of a leaf's errors. Weka holds the confidence in single precision."""

    def __init__(self, confidence: float) -> None:
        self.confidence = float(np.float32(confidence))
        level = float(np.float32(1) - np.float32(confidence))
        self.z = NormalDist().inv_cdf(min(level, 1 - 2**-25)) if self.confidence <= 0.5 else 0.0

    def __call__(self, table: Floats) -> float:
        weight, errors = weight_and_errors(table[-1])
        return 0.0 if weight < EPS else errors + self._margin(weight, errors)

    def _margin(self, n: float, errors: float) -> float:
        if self.confidence > 0.5:
            return 0.0
        if errors < 1:
            without_errors = n * (1 - self.confidence ** (1 / n))
            return without_errors + errors * (self._margin(n, 1) - without_errors)
        if errors + 0.5 >= n:
            return max(n - errors, 0.0)
        rate, z = (errors + 0.5) / n, self.z
        spread = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        return n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n) - errors


def _heaviest_child(node: Node) -> Node:
    """The last one on a tie."""
    chosen, heaviest = 0, 0.0
    for branch, weight in enumerate(node.table[:-1, -1].tolist()):
        if weight > heaviest - EPS:
            chosen, heaviest = branch, weight
    return node.children[chosen]


def _errors_if_raised(problem: Problem, subtree: Node, sample: Sample, estimate: _PessimisticErrors) -> float:
    """The subtree's estimated errors if it held these rows, which include its own."""
    errors, pending = 0.0, [(subtree, sample)]
    while pending:
        node, sample = pending.pop()
        if sample.rows.size == node.sample.rows.size and sample.weights.sum() == sample.rows.size == node.table[-1, -1]:
            errors += node.errors  # The same whole rows as before.
            continue
        table, parts = send_through(problem, node.test, sample)
        if node.children:
            pending += zip(node.children, parts, strict=True)
        else:
            errors += estimate(table)
    return errors


def _raise(problem: Problem, node: Node, child: Node) -> None:
    node.test, node.children = child.test, child.children
    for below in node.descendants():
        below.table, parts = send_through(problem, below.test, below.sample)
        for receiver, part in zip(below.children, parts, strict=True):
            receiver.sample = part


def prune_pessimistically(problem: Problem, root: Node, confidence: float, subtree_raising: bool) -> None:
    """Bottom up, replace each subtree by a leaf or by its heaviest branch if that is estimated to err no more."""
    estimate = _PessimisticErrors(confidence)
    pending = root.descendants()
    while pending:
        node = pending.pop()
        node.errors = as_leaf = estimate(node.table)
        if not node.children:
            continue
        as_tree = sum(child.errors for child in node.children)
        heaviest = _heaviest_child(node)
        raised = math.inf
        if subtree_raising and heaviest.children:
            raised = _errors_if_raised(problem, heaviest, node.sample, estimate)
        if as_leaf - min(as_tree, raised) - _PRUNE_SLACK < EPS:
            node.make_leaf()
        elif raised - as_tree - _PRUNE_SLACK < EPS:
            _raise(problem, node, heaviest)
            pending += node.descendants()
        else:
            node.errors = as_tree


def prune_by_held_out_rows(problem: Problem, root: Node, held_out: Sample) -> None:
    """Bottom up, make a leaf of each subtree that does not lower the error on rows it was not grown on."""
    visits = [(root, held_out, majority(root.table[-1, :-1]))]
    for node, sample, label in visits:
        if node.children:
            parts = divide(sample, node.test.branches(problem, sample.rows), node.table)
            for child, part, weight in zip(node.children, parts, node.table[:-1, -1], strict=True):
                visits.append((child, part, label if weight < EPS else majority(child.table[-1, :-1])))
    for node, sample, label in reversed(visits):
        totals = leaf(problem, sample).table[-1]
        as_leaf = totals[-1] - totals[label]
        node.errors = sum(child.errors for child in node.children)
        if not node.children or as_leaf - node.errors < EPS:
            node.make_leaf()
            node.errors = as_leaf

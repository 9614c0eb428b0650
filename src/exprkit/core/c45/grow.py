"""Growing a tree: at each node, the test with the best gain ratio among those of at least average gain."""

from collections.abc import Callable

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.c45.node import Node, Sample, Test, add_unknown_rows, divide, leaf, tabulate, weight_and_errors
from exprkit.core.c45.problem import Options, Problem
from exprkit.core.c45.scores import CHOICE, GAIN, RATIO, score_categories, score_numbers, x_log_x_table
from exprkit.core.c45.sorting import Rows, empty_orders, keep_members, sort_in_turn
from exprkit.core.c45.tolerance import EPS
from exprkit.core.c45.tree import EACH_LEVEL, ONE_LEVEL, THRESHOLD
from exprkit.core.parallel import thread_count, thread_map

#: Below this many cells, starting threads costs more than they save.
CELLS_FOR_THREADS = 300_000
_GAIN_SLACK = 1e-3
_MANY_LEVELS = 0.3


def _over_lines(work: Callable[[slice], None], n_lines: int, n_rows: int, n_jobs: int | None) -> None:
    if (threads := thread_count(n_jobs)) == 1 or n_lines * n_rows < CELLS_FOR_THREADS:
        work(slice(None))
        return
    step = -(-n_lines // (2 * threads))
    thread_map(work, [slice(start, start + step) for start in range(0, n_lines, step)], n_jobs)


def presort(problem: Problem, n_jobs: int | None) -> Rows | None:
    """The orders of all rows, for nodes to pick theirs from. None if there are gaps."""
    if np.isnan(problem.values).any():
        return None
    numbers = problem.values[problem.n_levels == 0] if problem.n_levels.any() else problem.values
    orders = empty_orders(*numbers.shape)

    def sort(lines: slice) -> None:
        orders[lines, :-1] = np.argsort(numbers[lines], axis=1)

    _over_lines(sort, len(numbers), problem.codes.size, n_jobs)
    return orders


class Grower:
    """Grows one tree. ``fit_rows`` are all rows given to the fit, those unlabelled or held out included."""

    def __init__(
        self, problem: Problem, options: Options, fit_rows: Rows, resolutions: Floats, n_jobs: int | None
    ) -> None:
        self.problem, self.options, self.fit_rows, self.resolutions = problem, options, fit_rows, resolutions
        self.n_jobs = n_jobs
        self.numeric = (problem.n_levels == 0).nonzero()[0]
        self.categorical = problem.n_levels.nonzero()[0]
        many_levels = (problem.n_levels > 0) & (problem.n_levels > _MANY_LEVELS * fit_rows.size - EPS)
        self.in_average = ~many_levels | many_levels.all()
        self.codes = problem.codes.astype(np.uint32)
        self.x_log_x = x_log_x_table(fit_rows.size)
        self.weight_of_row = np.zeros(problem.codes.size)
        self.scores = np.zeros((problem.n_levels.size, 3))

    def grow(self, rows: Rows, presorted: Rows | None) -> Node:
        """The unpruned tree of these rows."""
        root = leaf(self.problem, Sample(rows, np.ones(rows.size)))
        pending = [(root, presorted)]
        while pending:
            node, parent_orders = pending.pop()
            weight, errors = weight_and_errors(node.table[-1])
            if 2 * self.options.min_samples_leaf - weight > EPS or errors < EPS:
                continue
            self.weight_of_row[node.sample.rows] = node.sample.weights
            orders = self._score(node, parent_orders)
            if (feature := self._best_feature()) is not None:
                self._split(node, feature, orders)
                # Small children first: few nodes' orders are then alive at once.
                by_size = sorted(node.children, key=lambda child: -child.sample.rows.size)
                pending += [(child, None if presorted is None else orders) for child in by_size]
            self.weight_of_row[node.sample.rows] = 0
        return root

    def _score(self, node: Node, parent_orders: Rows | None) -> Rows:
        """Fill ``scores``, and return the node's orders."""
        values, rows, totals = self.problem.values, node.sample.rows, node.table[-1]
        min_leaf = float(self.options.min_samples_leaf)
        orders = empty_orders(self.numeric.size, rows.size)
        if parent_orders is None:
            sort_in_turn(values, self.numeric, rows.copy(), orders)
        x_log_x = None if parent_orders is None else self.x_log_x
        weighted = (self.codes, self.weight_of_row, totals)

        def score(lines: slice) -> None:
            if parent_orders is not None:
                keep_members(parent_orders[lines], self.weight_of_row, orders[lines])
            ordered = (self.numeric[lines], self.resolutions, orders[lines])
            score_numbers(values, *ordered, *weighted, x_log_x, min_leaf, self.options.mdl_correction, self.scores)

        _over_lines(score, self.numeric.size, rows.size, self.n_jobs)
        if self.categorical.size:
            described = (self.categorical, self.problem.n_levels, rows)
            score_categories(values, *described, *weighted, min_leaf, self.options.binary_splits, self.scores)
        return orders

    def _best_feature(self) -> int | None:
        gains = self.scores[:, GAIN]
        averaged = gains[self.in_average & ~np.isnan(gains)]
        if not averaged.size:
            return None
        candidates = (gains >= averaged.sum() / averaged.size - _GAIN_SLACK).nonzero()[0]
        chosen, best = None, 0.0
        for feature, ratio in zip(candidates.tolist(), self.scores[candidates, RATIO].tolist(), strict=True):
            if ratio - best > EPS:
                chosen, best = feature, ratio
        return chosen

    def _split(self, node: Node, feature: int, orders: Rows) -> None:
        """Give the node its test, table and children. Weights are added in the orders that Weka adds them in."""

        def after_sorts(count: int) -> Sample:
            rows = orders[count - 1, :-1] if count else node.sample.rows
            return Sample(rows, self.weight_of_row.take(rows))

        at_its_turn = after_sorts(int(self.numeric.searchsorted(feature, side="right")))
        test = self._test(feature, at_its_turn.rows)
        taken = test.branches(self.problem, at_its_turn.rows)
        table = tabulate(self.problem, at_its_turn, taken, test.n_branches, unknown=False)
        if test.kind == THRESHOLD:
            table[2, -1] = table[0, -1] + table[1, -1]
        elif test.kind == ONE_LEVEL:
            table[1] = table[2] - table[0]
        last = after_sorts(self.numeric.size)
        sample = Sample(last.rows.copy(), last.weights)
        taken = test.branches(self.problem, sample.rows)
        add_unknown_rows(table, taken, self.problem.codes, sample)
        node.sample, node.test, node.table = sample, test, table
        node.children = [leaf(self.problem, part) for part in divide(sample, taken, table)]

    def _test(self, feature: int, ordered_rows: Rows) -> Test:
        choice = self.scores[feature, CHOICE]
        if n_levels := int(self.problem.n_levels[feature]):
            if self.options.binary_splits:
                return Test(ONE_LEVEL, feature, choice, 2)
            return Test(EACH_LEVEL, feature, np.nan, n_levels)
        column = self.problem.values[feature]
        below, above = column.take(ordered_rows[int(choice) : int(choice) + 2]).tolist()
        threshold = middle if (middle := below / 2 + above / 2) < above else below
        if self.options.observed_thresholds:
            observed = column.take(self.fit_rows)
            observed = observed[observed <= threshold]
            threshold = observed[observed.argmax()]
        return Test(THRESHOLD, feature, threshold, 2)

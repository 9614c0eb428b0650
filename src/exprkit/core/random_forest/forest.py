"""Whole forests: their samples, out-of-bag errors, importance and predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Floats, Ints, as_floats
from exprkit.core.extended import r_mean
from exprkit.core.random_forest.classification import grow_classification
from exprkit.core.random_forest.draws import draw_rows, shuffle, winners
from exprkit.core.random_forest.regression import grow_regression
from exprkit.core.random_forest.sorting import dense_ranks, sorted_places
from exprkit.core.random_forest.tree import MOST_LEVELS, Task, Tree, descend
from exprkit.core.rng.uniform import State
from exprkit.errors import InputError

_MOST_ATTEMPTS = 10_000
_SHARE_WITHOUT_REPLACEMENT = 0.632


@dataclass(frozen=True)
class Plan:
    """The options of randomForest."""

    ntree: int
    mtry: int
    nodesize: int
    replace: bool = True
    #: Draws for each tree, or for each class.
    sampsize: tuple[int, ...] = ()
    maxnodes: int | None = None
    #: Shuffles of each predictor for its importance; 0 for none.
    shuffles: int = 0

    def sizes(self, n_rows: int) -> tuple[int, ...]:
        """``sampsize``, or its default."""
        return self.sampsize or (n_rows if self.replace else int(np.ceil(_SHARE_WITHOUT_REPLACEMENT * n_rows)),)


@dataclass(frozen=True, eq=False)
class Forest:
    """A fitted forest. Errors are mean squares, or the shares wrong in each class and then in all."""

    trees: list[Tree]
    n_levels: Ints
    #: Out of bag: the mean or the class of each row, or NaN; the votes, as rows x classes; and the trees that count.
    predicted: Floats
    votes: Floats
    times: Ints
    #: Trees x errors, out of bag so far.
    errors: Floats
    #: Two sums over trees, of the rise in each error when a predictor is shuffled and of its square.
    rises: Floats

    def gains(self) -> Floats:
        """Each predictor's fall in impurity, per tree."""
        variables, gains = (
            np.concatenate(part) for part in zip(*((t.variable, t.gain) for t in self.trees), strict=True)
        )
        return np.bincount(variables, gains, self.n_levels.size) / len(self.trees)

    def importance(self) -> tuple[Floats, Floats]:
        """Predictors x errors: the mean rise, and its standard error."""
        mean, square = self.rises / len(self.trees)
        return mean, np.sqrt(np.maximum(square - mean * mean, 0) / len(self.trees))

    def predict(self, x: Floats) -> Floats:
        """For predictors x rows: the mean response, or the votes as rows x classes."""
        x, rows, n_classes = as_floats(x), np.arange(x.shape[1]), self.votes.shape[1]
        sums = np.zeros((rows.size, n_classes) if n_classes else rows.size)
        for tree in self.trees:
            values = descend(tree, self.n_levels, x, rows)
            if n_classes:
                sums[rows, values.astype(np.intp)] += 1
            else:
                sums += values
        return sums if n_classes else sums / len(self.trees)


def elect(state: State, votes: Floats, cutoff: Floats) -> Ints:
    """The class of each row whose share of the votes is highest against its cutoff. Ties are drawn."""
    return winners(state, votes / votes.sum(axis=1, keepdims=True) / cutoff)


def _task(x: Floats, ranks: Ints, n_levels: Ints, plan: Plan) -> Task:
    if n_levels.max() > MOST_LEVELS:
        raise InputError(f"randomForest takes unordered factors of at most {MOST_LEVELS} levels; got {n_levels.max()}.")
    leaves = min(sum(plan.sizes(x.shape[1])) + 1, plan.maxnodes or np.inf)
    return Task(np.array(x, np.float64, order="C"), ranks, n_levels, plan.mtry, plan.nodesize, 2 * int(leaves) - 1)


def _trimmed(tree: Tree, n_nodes: int) -> Tree:
    return Tree._make(field[:n_nodes].copy() for field in tree)


def _add_rises(
    state: State, task: Task, tree: Tree, out: Ints, shuffles: int, error: Callable[[Floats], Floats], rises: Floats
) -> None:
    """Shuffle each predictor of the tree among its out-of-bag rows. ``error`` judges predictions for those."""
    before = error(descend(tree, task.n_levels, task.x, out))
    for variable in np.unique(tree.variable[tree.left > 0]):
        saved = task.x[variable, out]
        values, after = saved.copy(), np.zeros_like(before)
        for _ in range(shuffles):
            shuffle(state, values)
            task.x[variable, out] = values
            after += error(descend(tree, task.n_levels, task.x, out))
        task.x[variable, out] = saved
        rise = after / shuffles - before
        rises[:, variable] += rise, rise * rise


def fit_regression(state: State, x: Floats, n_levels: Ints, y: Floats, plan: Plan) -> Forest:
    """The forest for predictors x rows. ``n_levels`` is as in `Task`."""
    task = _task(x, dense_ranks(x), n_levels, plan)
    centre = r_mean(y)
    n = y.size
    y, size = y - centre, plan.sizes(n)[0]
    trees = []
    means = np.zeros(n)
    times = np.zeros(n, np.int64)
    errors = np.full((plan.ntree, 1), np.nan)
    rises = np.zeros((2, len(x), 1))

    def error(predicted: Floats) -> Floats:
        return np.array([np.mean((predicted - y[out]) ** 2)])

    for number in range(plan.ntree):
        drawn = draw_rows(state, n, size, plan.replace)
        tree = _trimmed(*grow_regression(state, task, y, drawn))
        out = np.flatnonzero(np.bincount(drawn, minlength=n) == 0)
        means[out] = (times[out] * means[out] + descend(tree, n_levels, task.x, out)) / (times[out] + 1)
        times[out] += 1
        if (misses := (means - y)[times > 0]).size:
            errors[number] = misses @ misses / misses.size
        if plan.shuffles and out.size:
            _add_rises(state, task, tree, out, plan.shuffles, error, rises)
        tree.value[:] += centre
        trees.append(tree)
    return Forest(trees, n_levels, np.where(times, means + centre, np.nan), np.empty((n, 0)), times, errors, rises)


def _classification_tree(state: State, task: Task, classes: Ints, weights: Floats, plan: Plan) -> tuple[Tree, Ints]:
    """A tree and its draws. A sample of one class, or a tree without a split, is drawn again."""
    sizes = plan.sizes(classes.size)
    strata = [np.flatnonzero(classes == k) for k in range(len(sizes))] if len(sizes) > 1 else [np.arange(classes.size)]
    for _ in range(_MOST_ATTEMPTS):
        parts = zip(strata, sizes, strict=True)
        drawn = np.concatenate([rows[draw_rows(state, rows.size, size, plan.replace)] for rows, size in parts])
        if np.ptp(classes[drawn]):
            tree, n_nodes = grow_classification(state, task, classes, weights, drawn)
            if n_nodes > 1:
                return _trimmed(tree, n_nodes), drawn
    raise InputError("No tree can be split: the predictors are constant, or sampsize or maxnodes is too small.")


def _shares_wrong(classes: Ints, predicted: Floats | Ints, n_classes: int, empty: float) -> Floats:
    wrong = np.bincount(classes, classes != predicted, n_classes)
    counts = np.bincount(classes, minlength=n_classes)
    wrong = np.append(wrong, wrong.sum())
    counts = np.append(counts, classes.size)
    return np.where(counts, wrong / np.maximum(counts, 1), empty)


def fit_classification(
    state: State, x: Floats, n_levels: Ints, classes: Ints, plan: Plan, priors: Floats | None, cutoff: Floats
) -> Forest:
    """`fit_regression` for classes numbered from 0, all of which occur. The priors are by default their shares."""
    task = _task(x, sorted_places(dense_ranks(x)), n_levels, plan)
    n = classes.size
    counts = np.bincount(classes)
    weights = (counts / n if priors is None else priors / priors.cumsum()[-1]) * n / counts
    trees = []
    predicted = np.full(n, np.nan)
    votes = np.zeros((n, counts.size))
    errors = np.empty((plan.ntree, counts.size + 1))
    rises = np.zeros((2, len(x), counts.size + 1))

    def error(guesses: Floats) -> Floats:
        return _shares_wrong(classes[out], guesses, counts.size, 0)

    for number in range(plan.ntree):
        tree, drawn = _classification_tree(state, task, classes, weights, plan)
        out = np.flatnonzero(np.bincount(drawn, minlength=n) == 0)
        votes[out, descend(tree, n_levels, task.x, out).astype(np.intp)] += 1
        seen = votes.any(axis=1)
        predicted[seen] = elect(state, votes[seen], cutoff)
        errors[number] = _shares_wrong(classes[seen], predicted[seen], counts.size, np.nan)
        if plan.shuffles:
            _add_rises(state, task, tree, out, 1, error, rises)
        trees.append(tree)
    return Forest(trees, n_levels, predicted, votes, votes.sum(axis=1).astype(np.int64), errors, rises)

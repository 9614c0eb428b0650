"""A random forest that predicts one variable of a table from the others, with its trees shared among threads."""

from collections.abc import Iterator
from dataclasses import dataclass
from queue import SimpleQueue

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.missforest.classes import Ballot, with_ordered_levels
from exprkit.core.impute.missforest.trees import Scratch, Task, grow_trees, scratch_for
from exprkit.core.jit import kernel
from exprkit.core.parallel import thread_count, thread_map
from exprkit.core.rng.uniform import State, uniforms

#: Rows x candidates x trees: the least that is worth a thread, and the most for a run, so that threads finish together.
_LEAST_WORK = 40_000
_MOST_WORK = 150_000
#: Runs for each thread whose predictions are held in memory together.
_RUNS_AT_ONCE = 12


@dataclass(frozen=True)
class Growth:
    """How the trees of a forest are grown."""

    ntree: int
    mtry: int
    min_leaf: int
    replace: bool = True
    #: Draws for each tree: by default as many as there are training rows, or 63.2% of that without replacement.
    sample_size: int | None = None
    n_jobs: int | None = None


class Table:
    """Complete variables x rows, with the ranks that the trees work on."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.ranks = np.empty(values.shape, np.int16 if values.shape[1] < 2**15 else np.int32)
        for variable in range(len(values)):
            self.refresh(variable)

    def refresh(self, variable: int) -> None:
        """Rank a variable again after its values have changed."""
        _dense_ranks(self.values[variable], self.values[variable].argsort(), self.ranks[variable])


@kernel
def _dense_ranks(values: Floats, order: Ints, ranks: Ints) -> None:
    rank = 0
    for i in range(order.size):
        rank += i > 0 and values[order[i]] != values[order[i - 1]]
        ranks[order[i]] = rank


@kernel
def _add_predictions(predictions: Floats, sums: Floats, counts: Floats) -> None:
    for tree in range(predictions.shape[0]):
        for row in range(sums.size):
            value = predictions[tree, row]
            sums[row] += value if value == value else 0.0
            counts[row] += 1.0 if value == value else 0.0


def _seeds(state: State) -> list[int]:
    """The two seeds that R draws: one to fit a forest, and one to predict with it."""
    return [int(u * (2**31 - 1)) for u in uniforms(state, 2)]


def _task(table: Table, target: int, response: Floats, known: Bools, growth: Growth, min_node: int, seed: int) -> Task:
    """Gather what the trees need to predict one variable from its known rows."""
    training = np.flatnonzero(known)
    default = 1 if growth.replace else 0.632
    fraction = default if growth.sample_size is None else growth.sample_size / training.size
    return Task(
        values=table.values,
        ranks=table.ranks,
        n_rows=known.size,
        n_predictors=len(table.values) - 1,
        target=target,
        response=response,
        training=training,
        n_training=training.size,
        n_draws=max(1, int(training.size * fraction)),
        replace=growth.replace,
        mtry=growth.mtry,
        min_node=min_node,
        min_leaf=growth.min_leaf,
        seed=seed,
    )


def _tree_predictions(task: Task, weights: Floats | None, growth: Growth) -> Iterator[Floats]:
    """Runs of trees x rows in the order of the trees, with NaN where a tree drew the row."""

    idle: SimpleQueue[Scratch] = SimpleQueue()

    def grow(trees: Ints) -> Floats:
        predictions = np.full((trees.size, task.n_rows), np.nan)
        scratch = idle.get()
        try:
            grow_trees(task, scratch, weights, int(trees[0]), predictions)
        finally:
            idle.put(scratch)
        return predictions

    work = task.n_rows * task.mtry * growth.ntree
    threads = min(thread_count(growth.n_jobs), max(1, work // _LEAST_WORK))
    for _ in range(threads):
        idle.put(scratch_for(task, 0 if weights is None else weights.size))
    runs = np.array_split(np.arange(growth.ntree), min(growth.ntree, threads * (work // threads // _MOST_WORK + 1)))
    for first in range(0, len(runs), _RUNS_AT_ONCE * threads):
        yield from thread_map(grow, runs[first : first + _RUNS_AT_ONCE * threads], threads)


def regress(table: Table, target: int, known: Bools, growth: Growth, state: State) -> Floats:
    """The prediction for each row: out of bag for the known rows, and NaN for one that every tree drew."""
    task = _task(table, target, table.values[target], known, growth, 5, _seeds(state)[0])
    sums, counts = np.zeros((2, known.size))
    for predictions in _tree_predictions(task, None, growth):
        _add_predictions(predictions, sums, counts)
    return np.divide(sums, counts, out=np.full(known.size, np.nan), where=counts > 0)


def classify(
    table: Table, target: int, known: Bools, growth: Growth, state: State, weights: Floats, unordered: Ints
) -> Floats:
    """`regress` for a target whose values number its classes, each with a weight. Some predictors are ``unordered``."""
    present, first_rows = np.unique(table.values[target, known].astype(np.intp), return_index=True)
    codes = np.searchsorted(present, table.values[target])
    if unordered.size:
        table = Table(with_ordered_levels(table.values, unordered, codes, known))
    # ranger numbers the classes as they first appear, which decides the ties in a leaf.
    classes = first_rows.argsort()
    fit_seed, predict_seed = _seeds(state)
    task = _task(table, target, classes.argsort()[codes].astype(np.float64), known, growth, 1, fit_seed)
    ballot = Ballot(present.size, known.size)
    for predictions in _tree_predictions(task, weights[present[classes]], growth):
        for tree in predictions:
            rows = np.flatnonzero(~np.isnan(tree))
            ballot.add_tree(rows, classes[tree[rows].astype(np.intp)])
    winners = np.where(known, ballot.winners(fit_seed), ballot.winners(predict_seed))
    return np.where(winners < 0, np.nan, present[winners])


def forest_leaves(x: Floats, response: Floats, growth: Growth, state: State, *, classes: bool) -> Ints:
    """Trees x rows: the leaves of x (predictors x rows) in a forest of its first rows, which have the response."""
    n_training, weights = response.size, None
    if classes:
        _, first_rows, codes = np.unique(response, return_index=True, return_inverse=True)
        response = first_rows.argsort().argsort()[codes].astype(np.float64)
        weights = np.ones(first_rows.size)
    # Only rows that a tree did not draw ride down it, so the training rows come a second time.
    values = np.zeros((len(x) + 1, n_training + x.shape[1]))
    values[:-1], values[-1, :n_training] = np.hstack((x[:, :n_training], x)), response
    known = np.arange(values.shape[1]) < n_training
    task = _task(Table(values), len(x), values[-1], known, growth, 1 if classes else 5, _seeds(state)[0])
    leaves = np.vstack(list(_tree_predictions(task._replace(names_leaves=True), weights, growth)))
    return leaves[:, n_training:].astype(np.int64)

"""Growing trees. No tree is kept: the rows that need a prediction ride down it as it grows."""

from typing import Any, NamedTuple

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.missforest import draws, splits
from exprkit.core.impute.missforest.machine import choose, equal_lanes, load, shifted, trailing_zeros, with_pointers
from exprkit.core.impute.missforest.splits import RANK_LANES
from exprkit.core.jit import inlined, kernel


class Task(NamedTuple):
    """What the trees of one forest share."""

    #: Variables x rows, the target among them.
    values: Floats
    #: Dense ranks within each variable.
    ranks: Ints
    n_rows: int
    n_predictors: int
    target: int
    #: By row: the target's value, or the number of its class.
    response: Floats
    training: Ints
    n_training: int
    n_draws: int
    replace: bool
    mtry: int
    #: A node with this many draws or fewer is a leaf.
    min_node: int
    min_leaf: int
    seed: int
    #: Predict a number for each leaf, not its value.
    names_leaves: bool = False


class Scratch(NamedTuple):
    """The working memory of one thread."""

    #: The room for one node's draws, with some to spare for whole vectors.
    length: int
    generator: Any
    pool: Ints
    candidates: Ints
    #: Each node's start and end in ``rows`` and in ``riders``.
    nodes: Ints
    #: The draws, and the rows that were not drawn.
    rows: Ints
    riders: Ints
    #: A node's responses, each followed by a 1, so that one addition also counts the draw.
    responses: Floats
    class_counts: Floats
    keys: Ints
    slots: Ints
    marks: Ints
    words: Ints
    marks_before: Ints
    used_words: Ints
    cells: Floats
    found: Floats
    holes: Ints
    evicted: Ints
    arrivals: Ints


def scratch_for(task: Task, n_classes: int) -> Scratch:
    """Memory for `grow_trees`."""
    length = max(task.n_rows, task.n_draws) + RANK_LANES
    n_words = task.n_rows // 64 + 1
    rows, riders, holes, evicted, arrivals = np.empty((5, length), np.int32)
    return Scratch(
        length=length,
        generator=np.empty(draws.GENERATOR_SIZE, np.uint64),
        pool=np.arange(task.n_predictors),
        candidates=np.empty(task.mtry, np.int64),
        nodes=np.empty(8 * length, np.int32),
        rows=rows,
        riders=riders,
        responses=np.ones(2 * length),
        class_counts=np.empty(n_classes),
        keys=np.zeros(length, task.ranks.dtype),
        slots=np.empty(task.mtry * length, task.ranks.dtype),
        marks=np.zeros(64 * n_words, np.int8),
        words=np.empty(n_words, np.int64),
        marks_before=np.empty(n_words, np.int32),
        used_words=np.zeros(n_words + 64, np.int8),
        cells=np.zeros(max(2 * splits.SCORE_LANES, n_classes) * length),
        found=np.empty(max(3 * splits.SCORE_LANES, n_classes)),
        holes=holes,
        evicted=evicted,
        arrivals=arrivals,
    )


@inlined
def _draw_rows(task: Any, scratch: Any, tree: int) -> int:
    """Fill ``rows`` and ``riders``, and return the number of riders."""
    seed = (tree + 1) * task.seed % 2**32
    draws.seed_generator(scratch.generator, seed)
    if task.replace:
        draws.draw_bootstrap(scratch.generator, task.training, task.n_training, scratch.rows, task.n_draws)
    else:
        draws.shuffle(scratch.generator, task.training, task.n_training, scratch.rows)
        draws.seed_generator(scratch.generator, seed)
    rides = scratch.holes
    for row in range(task.n_rows):
        rides[row] = 1
    for i in range(task.n_draws):
        rides[scratch.rows[i]] = 0
    n_riders = 0
    for row in range(task.n_rows):
        scratch.riders[n_riders] = row
        n_riders += rides[row]
    return n_riders


@inlined
def _divide_draws(scratch: Any, rows: Any, size: int, slots: Any, last_slot: int, n_left: int) -> None:
    """Reorder as ranger does, which from the front exchanges each right-going draw with the last unsettled one.

    In effect the left-going draws at the back fill the holes at the front, and all else at the back moves down by one.
    """
    holes, evicted, arrivals = scratch.holes, scratch.evicted, scratch.arrivals
    count = 0
    for i in range(n_left + 1):
        holes[count], evicted[count] = i, rows[i]
        count += slots[i] > last_slot
    count, carried = 0, evicted[0]
    for i in range(size - 1, n_left - 1, -1):
        row, goes_left = rows[i], slots[i] <= last_slot
        arrivals[count] = row
        rows[i] = carried
        count += goes_left
        carried = choose(goes_left, evicted[count], row)
    for hole in range(count):
        rows[holes[hole]] = arrivals[hole]


@inlined
def _find(slots: Any, slot: int) -> int:
    """The first draw in a slot that is not empty."""
    start = 0
    while True:
        matches = equal_lanes(load(slots, start, RANK_LANES, 1), slot)
        if matches:
            return start + trailing_zeros(matches)
        start += RANK_LANES


@inlined
def _threshold(values: Any, rows: Any, size: int, slots: Any, last_slot: int, n_left: int) -> float:
    """Midway between the node's values on either side of the cut."""
    below = values[rows[_find(slots, last_slot)]]
    above = values[rows[_find(slots, n_left if size <= splits.SMALL_NODE else last_slot + 1)]]
    middle = (below + above) / 2
    return below if middle == above else middle


@inlined
def _divide_riders(riders: Any, count: int, values: Any, threshold: float, spare: Any) -> int:
    n_left = 0
    for start in range(0, count, 64):
        block = min(64, count - start)
        goes_left = 0
        for i in range(block):
            goes_left |= (values[riders[start + i]] <= threshold) << i
        for i in range(start, start + block):
            riders[n_left] = spare[i - n_left] = riders[i]
            n_left += goes_left & 1
            goes_left >>= 1
    for i in range(n_left, count):
        riders[i] = spare[i - n_left]
    return n_left


@inlined
def _all_equal(responses: Any, size: int) -> bool:
    i = 1
    while i < size and responses[2 * i] == responses[0]:
        i += 1
    return i == size


@kernel
def _majority(scratch: Any, size: int, weights: Floats) -> float:
    """The class of a leaf. The class counts are left in ``scratch``."""
    counts, votes = scratch.class_counts, scratch.found
    for label in range(weights.size):
        counts[label] = votes[label] = 0
    most = 0.0
    for i in range(size):
        label = int(scratch.responses[2 * i])
        counts[label] += 1
        votes[label] += weights[label]
        most = max(most, votes[label])
    n_tied = 0
    for label in range(weights.size):
        scratch.holes[n_tied] = label
        n_tied += votes[label] == most
    return float(scratch.holes[draws.break_tie(scratch.generator, n_tied)])


@kernel
def grow_trees(arrays: Task, memory: Scratch, weights: Floats | None, first_tree: int, predictions: Floats) -> None:
    """Grow a tree for each row of ``predictions`` and write there what it says of the rows that it did not draw.

    ``weights`` has one entry for each class, or is None for regression.
    """
    task, scratch = with_pointers(arrays), with_pointers(memory)
    nodes = scratch.nodes
    for tree in range(predictions.shape[0]):
        nodes[0] = 0
        nodes[1] = task.n_draws
        nodes[2] = 0
        nodes[3] = _draw_rows(task, scratch, first_tree + tree)
        node, queued = 0, 4
        while node < queued:
            start = nodes[node]
            end = nodes[node + 1]
            first_rider = nodes[node + 2]
            end_rider = nodes[node + 3]
            node += 4
            rows = shifted(scratch.rows, start)
            size = end - start
            riders = shifted(scratch.riders, first_rider)
            splittable = size > task.min_node and size >= 2 * task.min_leaf
            if splittable:
                draws.draw_candidates(scratch.generator, task.n_predictors, task.mtry, scratch.pool, scratch.candidates)
            else:
                draws.skip_candidates(scratch.generator, task.n_predictors, task.mtry, scratch.pool, scratch.candidates)

            total = 0.0
            for i in range(size):
                response = task.response[rows[i]]
                scratch.responses[2 * i] = response
                total += response
            value = total / size if weights is None else _majority(scratch, size, weights)

            winner, last_slot, n_left = -1, 0, 0
            if size > task.min_node and _all_equal(scratch.responses, size):
                value = scratch.responses[0]
            elif splittable:
                if weights is None:
                    winner, last_slot, n_left = splits.best_variance_cut(task, scratch, rows, size, total)
                else:
                    winner, last_slot, n_left = splits.best_gini_cut(task, scratch, rows, size, weights)
            if winner < 0:
                for i in range(end_rider - first_rider):
                    predictions[tree, np.uint32(riders[i])] = node if task.names_leaves else value
                continue

            values = shifted(task.values, splits.column_of(task, scratch, winner))
            slots = shifted(scratch.slots, winner * scratch.length)
            threshold = _threshold(values, rows, size, slots, last_slot, n_left)
            _divide_draws(scratch, rows, size, slots, last_slot, n_left)
            middle = first_rider + _divide_riders(riders, end_rider - first_rider, values, threshold, scratch.holes)
            left = shifted(nodes, queued)
            left[0] = start
            left[1] = start + n_left
            left[2] = first_rider
            left[3] = middle
            left[4], left[5], left[6], left[7] = start + n_left, end, middle, end_rider
            queued += 8

"""The best cut of a node, found without sorting.

Each draw gets a slot for each candidate predictor. Slots rise with the predictor's value, and equal values share one.
Responses are added into the slots in list order and the slots are totalled upwards: that is ranger's order of
addition, which matters because rounding decides between predictors that offer the same partition.
"""

from typing import Any

import numpy as np

from exprkit.core.impute.missforest.machine import (
    choose,
    count_above,
    count_ones,
    lane_of,
    load,
    repeated,
    shifted,
    store,
    take_bits,
    trailing_zeros,
)
from exprkit.core.jit import inlined, kernel

#: Up to this many draws, a slot is the number of lower draws, so some stay empty. Above, it is that of lower values.
SMALL_NODE = 64
#: Ranks that are compared at once.
RANK_LANES = 32
#: Candidates that are scored at once, and a narrower vector for few of them.
SCORE_LANES = 8
_FEW_LANES = 4
#: Keys that are read before any is marked, because a load may wait for the address of each earlier store.
BATCH = 16


@inlined
def _slots_by_comparison(keys: Any, size: int, slots: Any) -> int:
    slots[0] = 0
    none = repeated(slots[0], RANK_LANES)
    for start in range(0, size, RANK_LANES):
        block, lower = load(keys, start, RANK_LANES, 1), none
        for i in range(size):
            lower = count_above(lower, block, keys[i])
        store(slots, start, lower)
    return size


@inlined
def _settle(scratch: Any, word: int, before: Any) -> Any:
    """Turn 64 marks into a word, note the number of marks before it, and return the number up to its end."""
    bits = take_bits(shifted(scratch.marks, 64 * word))
    scratch.words[word], scratch.marks_before[word] = bits, before
    return before + count_ones(bits)


@inlined
def _slots_by_marks(keys: Any, size: int, n_words: int, scratch: Any, slots: Any) -> int:
    """Give each key the number of lower distinct keys, by marking them in a bit set. Return their number."""
    marks, used = scratch.marks, scratch.used_words
    store(keys, size, repeated(keys[0], BATCH))
    for start in range(0, size, BATCH):
        batch = load(keys, start, BATCH, 1)
        for i in range(BATCH):
            marks[lane_of(batch, i)] = -1
    distinct = np.int64(0)
    if n_words <= 2 * size:
        for word in range(n_words):
            distinct = _settle(scratch, word, distinct)
    else:
        for i in range(size):
            used[keys[i] >> 6] = -1
        for first in range(0, n_words, 64):
            bits = take_bits(shifted(used, first))
            while bits:
                distinct = _settle(scratch, first + trailing_zeros(bits), distinct)
                bits &= bits - 1
    for i in range(size):
        word = keys[i] >> 6
        slots[i] = scratch.marks_before[word] + count_ones(scratch.words[word] & ((1 << (keys[i] & 63)) - 1))
    return int(distinct)


@inlined
def column_of(task: Any, scratch: Any, candidate: int) -> int:
    """Where a candidate's predictor starts in the table, which also holds the target."""
    predictor = scratch.candidates[candidate]
    return (predictor + (predictor >= task.target)) * task.n_rows


@inlined
def _assign_slots(task: Any, scratch: Any, candidate: int, rows: Any, size: int) -> int:
    """Fill the candidate's row of ``scratch.slots``, and return a bound on its slots."""
    ranks = shifted(task.ranks, column_of(task, scratch, candidate))
    slots = shifted(scratch.slots, candidate * scratch.length)
    for i in range(size):
        scratch.keys[i] = ranks[rows[i]]
    if size <= SMALL_NODE:
        return _slots_by_comparison(scratch.keys, size, slots)
    return _slots_by_marks(scratch.keys, size, (task.n_rows + 63) >> 6, scratch, slots)


def _scorer(width: int) -> Any:
    """What scores up to this many candidates at once. The width of a vector must be known when it is compiled."""

    @inlined
    def score(task: Any, scratch: Any, slots: Any, n_lanes: int, n_slots: int, size: int, total: float) -> None:
        """Write to ``found`` each lane's first best score, its slot and its draws on the left."""
        cells, step = scratch.cells, 2 * scratch.length
        # With the lanes inside, an addition seldom waits for the one before.
        for i in range(size):
            response = load(scratch.responses, 2 * i, 2, 1)
            for lane in range(width):
                if lane < n_lanes:
                    cell = lane * step + 2 * slots[lane * scratch.length + i]
                    store(cells, cell, load(cells, cell, 2, 1) + response)

        left = n_left = position = best_position = best_n_left = repeated(0.0, width)
        best = repeated(-1.0, width)
        for slot in range(n_slots):
            left = left + load(cells, 2 * slot, width, step)
            n_left = n_left + load(cells, 2 * slot + 1, width, step)
            for lane in range(width):
                store(cells, lane * step + 2 * slot, repeated(0.0, 2))
            right = repeated(total, width) - left
            n_right = repeated(float(size), width) - n_left
            scores = left * left / n_left + right * right / n_right
            better = (scores > best) & ((n_left > task.min_leaf - 1) & (n_right > task.min_leaf - 1))
            best = choose(better, scores, best)
            best_position = choose(better, position, best_position)
            best_n_left = choose(better, n_left, best_n_left)
            position = position + 1.0
        store(scratch.found, 0, best)
        store(scratch.found, SCORE_LANES, best_position)
        store(scratch.found, 2 * SCORE_LANES, best_n_left)

    # numba names machine code by the qualified name.
    score.__qualname__ += f"_{width}"
    return score


_score_many = _scorer(SCORE_LANES)
_score_few = _scorer(_FEW_LANES)


@kernel
def best_variance_cut(task: Any, scratch: Any, rows: Any, size: int, total: float) -> tuple[int, int, int]:
    """The candidate (-1 for none), the last slot on the left and the number of draws there."""
    best, winner, last_slot, n_left = -1.0, -1, 0, 0
    found = scratch.found
    for first in range(0, task.mtry, SCORE_LANES):
        n_lanes = min(SCORE_LANES, task.mtry - first)
        n_slots = 0
        for lane in range(n_lanes):
            n_slots = max(n_slots, _assign_slots(task, scratch, first + lane, rows, size))
        slots = shifted(scratch.slots, first * scratch.length)
        if n_lanes > _FEW_LANES:
            _score_many(task, scratch, slots, n_lanes, n_slots, size, total)
        else:
            _score_few(task, scratch, slots, n_lanes, n_slots, size, total)
        for lane in range(n_lanes):
            better = found[lane] > best
            best = choose(better, found[lane], best)
            winner = choose(better, first + lane, winner)
            last_slot = choose(better, int(found[SCORE_LANES + lane]), last_slot)
            n_left = choose(better, int(found[2 * SCORE_LANES + lane]), n_left)
    return winner, last_slot, n_left


@kernel
def best_gini_cut(task: Any, scratch: Any, rows: Any, size: int, weights: Any) -> tuple[int, int, int]:
    """`best_variance_cut` for classes, whose counts in the node are in ``scratch.class_counts``."""
    best, winner, last_slot, best_n_left = -1.0, -1, 0, 0
    n_classes, cells, on_left = weights.size, scratch.cells, scratch.found
    for candidate in range(task.mtry):
        n_slots = _assign_slots(task, scratch, candidate, rows, size)
        slots = shifted(scratch.slots, candidate * scratch.length)
        for i in range(size):
            cells[slots[i] * n_classes + int(scratch.responses[2 * i])] += 1
        for label in range(n_classes):
            on_left[label] = 0
        for slot in range(n_slots):
            left = right = n_left = 0.0
            for label in range(n_classes):
                on_left[label] += cells[slot * n_classes + label]
                cells[slot * n_classes + label] = 0
                on_right = scratch.class_counts[label] - on_left[label]
                left += weights[label] * on_left[label] * on_left[label]
                right += weights[label] * on_right * on_right
                n_left += on_left[label]
            score = right / (size - n_left) + left / n_left
            if score > best and min(n_left, size - n_left) >= task.min_leaf:
                best, winner, last_slot, best_n_left = score, candidate, slot, int(n_left)
    return winner, last_slot, best_n_left

"""The information gain and gain ratio of each attribute's best test at one node.

The kernels write one line of ``scores`` per attribute: the gain (NaN if the attribute offers no test), the ratio,
and the choice: for a number, the place of the last row left of the cut; for a binary category test, the level.
"""

import math

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.sorting import Rows
from exprkit.core.c45.tolerance import EPS
from exprkit.core.jit import inlined, kernel, lean_kernel

GAIN, RATIO, CHOICE = range(3)
_LEFT, _RIGHT, _TERM = range(3)
_BITS_PER_NAT = 1 / math.log(2)
_LARGEST_MINIMUM = 25.0


def x_log_x_table(n_rows: int) -> Floats:
    """x log2 x for 0, 1, ..., n_rows: all that is needed while every row weighs 1."""
    counts = np.arange(n_rows + 1.0)
    return counts * np.log2(np.maximum(counts, 1))


@inlined
def _x_log_x(x: float) -> float:
    return 0.0 if x < EPS else x * math.log(x) * _BITS_PER_NAT


@inlined
def _gain_ratio(gain: float, branch_terms: float, known: float, total: float) -> float:
    """Unknown values count as one more branch."""
    split_information = _x_log_x(total) - branch_terms - _x_log_x(total - known)
    return 0.0 if abs(split_information) < EPS else gain * total / split_information


def _count_steps(totals: Floats, table: Floats, starts: Rows, steps: Floats) -> None:
    """Write how the class terms change when the first, second, ... row of each class moves left, if rows weigh 1."""
    start = 0
    for code, size in enumerate(totals[:-1].astype(int).tolist()):
        left, right = table[: size + 1], table[size::-1]
        starts[code] = start
        steps[start : start + size] = left[1:] + right[1:] - left[:-1] - right[:-1]
        start += size


@inlined
def _scan_counts(order: Rows, codes: Rows, steps: Floats, cursors: Rows, sides: Floats, information: Floats) -> None:
    """The information of each cut, as its gain times the node's weight, from look-ups alone."""
    class_terms = 0.0
    for place in range(order.size - 2):
        code = codes[order[place]]
        cursor = cursors[code]
        cursors[code] = cursor + 1
        class_terms += steps[cursor]
        information[place] = class_terms + sides[place]


@inlined
def _scan_weights(
    order: Rows, n_known: int, codes: Rows, weight_of_row: Floats, sums: Floats, moved: Floats, information: Floats
) -> float:
    """The same for any weights, and the weight left of each cut. Returns the weight of the known rows."""
    for code in range(sums.shape[0]):
        sums[code, _LEFT] = sums[code, _RIGHT] = 0.0
    known = 0.0
    for place in range(n_known):
        sums[codes[order[place]], _RIGHT] += weight_of_row[order[place]]
        known += weight_of_row[order[place]]
        moved[place] = known
    for code in range(sums.shape[0]):
        sums[code, _TERM] = _x_log_x(sums[code, _RIGHT])
    class_terms = _x_log_x(known)
    for place in range(n_known - 1):
        own, weight = codes[order[place]], weight_of_row[order[place]]
        sums[own, _LEFT] += weight
        sums[own, _RIGHT] -= weight
        term = _x_log_x(sums[own, _LEFT]) + _x_log_x(sums[own, _RIGHT])
        class_terms += term - sums[own, _TERM]
        sums[own, _TERM] = term
        information[place] = class_terms - _x_log_x(moved[place]) - _x_log_x(known - moved[place])
    return known


@inlined
def _least_branch_weight(known: float, n_classes: int, min_leaf: float) -> float:
    tenth = 0.1 * known / n_classes
    if tenth - min_leaf < EPS:
        return min_leaf
    return tenth if tenth < _LARGEST_MINIMUM else _LARGEST_MINIMUM


def score_numbers(
    values: Floats,
    attributes: Ints,
    resolutions: Floats,
    orders: Rows,
    codes: Rows,
    weight_of_row: Floats,
    totals: Floats,
    table: Floats | None,
    min_leaf: float,
    mdl_correction: bool,
    scores: Floats,
) -> None:
    """Score each attribute's best cut.

    ``totals`` holds the node's class weights, then their sum. ``table`` is `x_log_x_table`, or None with gaps.
    """
    n_classes, n_rows = totals.size - 1, orders.shape[1] - 1
    by_place, by_class = np.empty((4, n_rows)), np.empty((2, n_classes), np.uint32)
    if table is not None:
        _, moved, steps, sides = by_place
        _count_steps(totals, table, by_class[0], steps)
        moved[:] = np.arange(1, n_rows + 1)
        sides[:] = table[n_rows] - table[1 : n_rows + 1] - table[:n_rows][::-1]
    # numba leaves out the code for an argument that is None, so data without gaps never compile the scan of weights.
    sums = np.empty((n_classes, 3)) if table is None else None
    ordered = (values, attributes, resolutions, orders)
    weighted = (codes, weight_of_row, totals)
    _score_numbers(*ordered, *weighted, table, sums, by_place, by_class, min_leaf, mdl_correction, scores)


@lean_kernel
def _score_numbers(
    values: Floats,
    attributes: Ints,
    resolutions: Floats,
    orders: Rows,
    codes: Rows,
    weight_of_row: Floats,
    totals: Floats,
    table: Floats | None,
    sums: Floats | None,
    by_place: Floats,
    by_class: Rows,
    min_leaf: float,
    mdl_correction: bool,
    scores: Floats,
) -> None:
    """`score_numbers` with room to work in. Either ``table`` or ``sums`` is None."""
    n_classes, n_rows = totals.size - 1, orders.shape[1] - 1
    total = totals[n_classes]
    information, moved, steps, sides = by_place[0], by_place[1], by_place[2], by_place[3]
    starts, cursors = by_class[0], by_class[1]

    for line in range(attributes.size):
        attribute = attributes[line]
        column, order, resolution = values[attribute], orders[line], resolutions[attribute]
        scores[attribute, GAIN] = np.nan
        n_known, known = n_rows, total
        if table is not None:
            for code in range(n_classes):
                cursors[code] = starts[code]
            _scan_counts(order, codes, steps, cursors, sides, information)
        if sums is not None:
            while n_known > 0 and np.isnan(column[order[n_known - 1]]):
                n_known -= 1
            known = _scan_weights(order, n_known, codes, weight_of_row, sums, moved, information)
        minimum = _least_branch_weight(known, n_classes, min_leaf)
        if 2 * minimum - n_known > EPS:
            continue
        first, stop = 0, n_known - 1
        while first < stop and moved[first] <= minimum - EPS:
            first += 1
        while first < stop and known - moved[stop - 1] <= minimum - EPS:
            stop -= 1
        if first >= stop:
            continue

        # Most attributes fail the correction, so a pass without branches first finds out whether this one can pass.
        n_cuts, highest, below = 0, 0.0, column[order[first]]
        for cut in range(np.uint64(first), np.uint64(stop)):
            above = column[order[cut + np.uint64(1)]]
            apart = below + resolution < above
            n_cuts += apart
            counted = information[cut] * apart
            information[cut], below = counted, above
            highest = counted if counted > highest else highest
        charge = math.log(n_cuts) * _BITS_PER_NAT if mdl_correction and n_cuts else 0.0
        if highest <= charge:
            continue
        best, best_place = 0.0, 0
        for place in range(first, stop):
            if information[place] - best > EPS * total:
                best, best_place = information[place], place
        gain = (best - charge) / total
        if gain >= EPS:
            branch_terms = _x_log_x(moved[best_place]) + _x_log_x(known - moved[best_place])
            scores[attribute, GAIN] = gain
            scores[attribute, RATIO] = _gain_ratio(gain, branch_terms, known, total)
            scores[attribute, CHOICE] = best_place


@kernel
def _score_table(table: Floats, total: float, min_leaf: float) -> tuple[float, float]:
    """The gain and ratio of a branches x classes table; NaN unless two branches are heavy enough."""
    information, branch_terms, known, n_heavy = 0.0, 0.0, 0.0, 0
    for branch in range(table.shape[0]):
        weight = 0.0
        for code in range(table.shape[1]):
            weight += table[branch, code]
            information += _x_log_x(table[branch, code])
        branch_terms += _x_log_x(weight)
        known += weight
        n_heavy += weight > min_leaf - EPS
    if n_heavy < 2:
        return np.nan, 0.0
    for code in range(table.shape[1]):
        weight = 0.0
        for branch in range(table.shape[0]):
            weight += table[branch, code]
        information -= _x_log_x(weight)
    information += _x_log_x(known) - branch_terms
    gain = 0.0 if abs(information * known / total) < EPS else information / total
    return gain, _gain_ratio(gain, branch_terms, known, total)


@kernel
def score_categories(
    values: Floats,
    attributes: Ints,
    n_levels: Ints,
    rows: Rows,
    codes: Rows,
    weight_of_row: Floats,
    totals: Floats,
    min_leaf: float,
    binary: bool,
    scores: Floats,
) -> None:
    """One branch per level, or with ``binary`` the best level against the rest."""
    n_classes = totals.size - 1
    total = totals[n_classes]
    pair = np.zeros((2, n_classes))
    for attribute in attributes:
        table = np.zeros((n_levels[attribute], n_classes))
        known = np.zeros((1, n_classes))
        for row in rows:
            if not np.isnan(values[attribute, row]):
                table[int(values[attribute, row]), codes[row]] += weight_of_row[row]
                known[0, codes[row]] += weight_of_row[row]
        if not binary:
            scores[attribute, GAIN], scores[attribute, RATIO] = _score_table(table, total, min_leaf)
            continue
        scores[attribute, GAIN], scores[attribute, RATIO] = np.nan, 0.0
        for level in range(n_levels[attribute]):
            for code in range(n_classes):
                pair[0, code] = table[level, code]
                pair[1, code] = known[0, code] - table[level, code]
            gain, ratio = _score_table(pair, total, min_leaf)
            if np.isnan(gain):
                continue
            if level == 0 or ratio - scores[attribute, RATIO] > EPS:
                scores[attribute, GAIN], scores[attribute, RATIO], scores[attribute, CHOICE] = gain, ratio, level
            elif np.isnan(scores[attribute, GAIN]):
                scores[attribute, GAIN] = 0.0

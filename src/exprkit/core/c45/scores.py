"""The information gain and gain ratio of each attribute's best test at one node.

The kernels write one line of ``scores`` per attribute: the gain (NaN if the attribute offers no test), the ratio,
and the choice: for a number, the place of the last row left of the cut; for a binary category test, the level.
"""

import math

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.sorting import Rows
from exprkit.core.c45.tolerance import EPS
from exprkit.core.jit import inlined, kernel

GAIN, RATIO, CHOICE = range(3)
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


@kernel
def score_numbers(
    values: Floats,
    attributes: Ints,
    resolutions: Floats,
    orders: Rows,
    codes: Rows,
    weight_of_row: Floats,
    totals: Floats,
    table: Floats,
    min_leaf: float,
    mdl_correction: bool,
    scores: Floats,
) -> None:
    """``totals`` holds the node's class weights, then their sum. ``table`` is `x_log_x_table`, or empty."""
    n_classes = totals.size - 1
    total = totals[n_classes]
    whole = table.size > 0
    left, right, terms = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    for line in range(attributes.size):
        attribute = attributes[line]
        scores[attribute, GAIN] = np.nan
        for code in range(n_classes):
            left[code], right[code] = 0.0, totals[code]
        n_known, known = orders.shape[1] - 1, total
        while n_known > 0 and np.isnan(values[attribute, orders[line, n_known - 1]]):
            n_known -= 1
            row = orders[line, n_known]
            right[codes[row]] -= weight_of_row[row]
            known -= weight_of_row[row]
        minimum = 0.1 * known / n_classes
        if minimum - min_leaf < EPS:
            minimum = min_leaf
        elif minimum > _LARGEST_MINIMUM:
            minimum = _LARGEST_MINIMUM
        if 2 * minimum - n_known > EPS:
            continue

        class_terms = 0.0
        for code in range(n_classes):
            terms[code] = table[np.uint32(right[code])] if whole else _x_log_x(right[code])
            class_terms += terms[code]
        unsplit = class_terms - (table[n_known] if whole else _x_log_x(known))
        # Scores are compared as total * gain + unsplit, which saves a division for each cut.
        to_beat, best, best_place, best_left = unsplit + EPS * total, unsplit, 0, 0.0
        n_cuts, moved, resolution = 0, 0.0, resolutions[attribute]
        for place in range(n_known - 1):
            row = orders[line, place]
            own, weight = codes[row], weight_of_row[row]
            on_left, on_right = left[own] + weight, right[own] - weight
            left[own], right[own] = on_left, on_right
            moved += weight
            if whole:
                term = table[np.uint32(on_left)] + table[np.uint32(on_right)]
            else:
                term = _x_log_x(on_left) + _x_log_x(on_right)
            class_terms += term - terms[own]
            terms[own] = term
            if moved <= minimum - EPS or known - moved <= minimum - EPS:
                continue
            if values[attribute, row] + resolution < values[attribute, orders[line, place + 1]]:
                n_cuts += 1
                if whole:
                    score = class_terms - (table[place + 1] + table[n_known - place - 1])
                else:
                    score = class_terms - (_x_log_x(moved) + _x_log_x(known - moved))
                if score > to_beat:
                    to_beat, best, best_place, best_left = score + EPS * total, score, place, moved

        gain = (best - unsplit) / total
        if mdl_correction and n_cuts > 0:
            gain -= math.log(n_cuts) * _BITS_PER_NAT / total
        if gain >= EPS:
            branch_terms = _x_log_x(best_left) + _x_log_x(known - best_left)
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
                pair[0, code], pair[1, code] = table[level, code], known[0, code] - table[level, code]
            gain, ratio = _score_table(pair, total, min_leaf)
            if np.isnan(gain):
                continue
            if level == 0 or ratio - scores[attribute, RATIO] > EPS:
                scores[attribute, GAIN], scores[attribute, RATIO], scores[attribute, CHOICE] = gain, ratio, level
            elif np.isnan(scores[attribute, GAIN]):
                scores[attribute, GAIN] = 0.0

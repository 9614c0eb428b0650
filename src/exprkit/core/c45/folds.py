"""Weka's stratified folds."""

import numpy as np

from exprkit.core.arrays import Ints, check_count
from exprkit.core.rng.java import JavaRandom
from exprkit.errors import InputError


def _deal(rows: list[int], codes: list[int], n_folds: int) -> list[list[int]]:
    """Group the rows by class, by swaps that do not keep their order, and deal them out like cards."""
    if n_folds > len(rows):
        raise InputError(f"{n_folds} folds need at least as many samples, but there are {len(rows)}. Use fewer folds.")
    rows, grouped = list(rows), 0
    while grouped < len(rows):
        code = codes[rows[grouped]]
        grouped += 1
        for later in range(grouped, len(rows)):
            if codes[rows[later]] == code:
                rows[grouped], rows[later] = rows[later], rows[grouped]
                grouped += 1
    return [rows[fold::n_folds] for fold in range(n_folds)]


def _hold_out(folds: list[list[int]], held: int, random: JavaRandom) -> tuple[Ints, Ints]:
    others = [row for number, fold in enumerate(folds) if number != held for row in fold]
    return np.array(random.shuffled(others)), np.array(folds[held])


def stratified_folds(codes: Ints, n_folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """The training and test rows of each fold of Weka's cross-validation, in Weka's order.

    ``codes`` holds each row's class, or -1 if it is unknown.
    """
    n_folds = check_count("The number of folds", n_folds, 2)
    random = JavaRandom(seed)
    folds = _deal(random.shuffled(list(range(len(codes)))), np.asarray(codes).tolist(), n_folds)
    return [_hold_out(folds, held, random) for held in range(n_folds)]


def pruning_split(rows: Ints, codes: Ints, n_folds: int, seed: int) -> tuple[Ints, Ints]:
    """The rows that reduced-error pruning grows on, and those it prunes with."""
    return _hold_out(_deal(rows.tolist(), codes.tolist(), n_folds), n_folds - 1, JavaRandom(seed))

"""Splitting samples into folds for cross-validation."""

import numpy as np

from exprkit.core.arrays import Ints, check_count
from exprkit.core.rng.stream import Seed, as_stream
from exprkit.errors import InputError


def make_folds(codes: Ints, n_folds: int, seed: Seed, subjects: Ints | None = None) -> Ints:
    """The fold of each sample, from 0, with every class spread as evenly as possible. No fold is empty.

    A sample whose class code is -1 is unlabelled and gets fold -1. Samples that share a code in ``subjects`` share
    a fold; -1 there is a subject of its own. With fewer subjects than ``n_folds``, each is left out once.
    """
    n_folds = check_count("n_folds", n_folds, minimum=2)
    labelled = np.flatnonzero(np.asarray(codes) >= 0)
    classes = np.unique(np.asarray(codes)[labelled], return_inverse=True)[1]
    alone = -1 - np.arange(labelled.size)
    given = alone if subjects is None else np.asarray(subjects)[labelled]
    distinct, owners = np.unique(np.where(given < 0, alone, given), return_inverse=True)
    if distinct.size < 2:
        unit = "labelled samples" if subjects is None else "subjects with a labelled sample"
        raise InputError(f"Cross-validation needs at least 2 {unit}; there are {distinct.size}.")

    counts = np.zeros((distinct.size, classes.max() + 1), dtype=np.int64)
    np.add.at(counts, (owners, classes), 1)
    shares = counts / counts.sum(axis=0)
    shuffled = as_stream(seed).generator().permutation(distinct.size)
    held = np.zeros((min(n_folds, distinct.size), counts.shape[1]), dtype=np.int64)
    fold_of_subject = np.empty(distinct.size, dtype=np.int64)
    # The largest subjects go first, each to the fold with the least of its classes, and then with the fewest samples.
    for subject in np.lexsort((shuffled, counts.argmax(axis=1), -counts.sum(axis=1))):
        fold = np.lexsort((held.sum(axis=1), (held * shares[subject]).sum(axis=1)))[0]
        held[fold] += counts[subject]
        fold_of_subject[subject] = fold

    folds = np.full(len(codes), -1, dtype=np.int64)
    folds[labelled] = fold_of_subject[owners]
    return folds


def repeated_folds(codes: Ints, n_folds: int, repeats: int, seed: Seed, subjects: Ints | None) -> list[Ints]:
    """`make_folds` for each repeat. The first is the same whatever their number."""
    return [make_folds(codes, n_folds, own, subjects) for own in as_stream(seed).seeds(repeats)]


def fold_splits(folds: Ints) -> list[tuple[Ints, Ints]]:
    """The training and the test positions of each fold of `make_folds`. Unlabelled samples are in neither."""
    return [
        (np.flatnonzero((folds >= 0) & (folds != fold)), np.flatnonzero(folds == fold))
        for fold in range(folds.max() + 1)
    ]

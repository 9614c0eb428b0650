"""Turning a discriminant's scores into probabilities, by what it scores on samples that it has not seen."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.classify.discriminant import fit_discriminant
from exprkit.core.folds import fold_splits, make_folds
from exprkit.core.rng.stream import Seed

_N_FOLDS = 5
#: One slope is known well enough from so many held-out samples, and further folds are skipped.
_ENOUGH_SAMPLES = 500
#: The slopes tried, for scores of SD 1. The least leaves the classes all but equally probable.
_SLOPES = np.geomspace(0.01, 100, 200)
#: The likelihood ratio statistic that noise gives on average. Folds share training samples, which doubles it.
_CHANCE_EVIDENCE = 2.0


def log_softmax(scores: Floats) -> Floats:
    """The logs of probabilities that are proportional to the exponentials of each row."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _held_out_scores(X: Floats, codes: Ints, ignores_level: bool, subjects: Ints | None, seed: Seed) -> Floats:
    """Samples x classes. NaN for samples that cannot be held out, because their class would have none left."""
    scores = np.full((codes.size, codes.max() + 1), np.nan)
    if subjects is not None and np.ptp(subjects) == 0:
        subjects = None
    n_scored = 0
    for train, test in fold_splits(make_folds(codes, _N_FOLDS, seed, subjects)):
        present, own_codes = np.unique(codes[train], return_inverse=True)
        test = test[np.isin(codes[test], present)]
        if present.size > 1 and n_scored < _ENOUGH_SAMPLES:
            found = fit_discriminant(X[train], own_codes, ignores_level).scores(X[test])
            scores[test] = found.min(axis=1, keepdims=True)
            scores[np.ix_(test, present)] = found
            n_scored += test.size
    return scores


def calibrated_slope(X: Floats, codes: Ints, ignores_level: bool, subjects: Ints | None, seed: Seed) -> float:
    """The factor that makes a discriminant's scores log probabilities, for classes that are equally common.

    As in Platt's method, a class of n samples is never taken to be surer than (n + 1) / (n + 2), so that a few samples
    which happen to separate do not give certainty. A slope that noise could have given shrinks to nothing.
    """
    scores = _held_out_scores(X, codes, ignores_level, subjects, seed)
    scored = ~np.isnan(scores[:, 0])
    scores, codes, n_classes = scores[scored], codes[scored], scores.shape[1]
    spread = np.sqrt(scores.var(axis=1).mean()) if codes.size else 0.0
    if not spread:
        return float(_SLOPES[0])
    scores /= spread
    sizes, truth = np.bincount(codes)[codes, None], np.eye(n_classes)[codes]
    weights = 1 / sizes / np.mean(1 / sizes)
    doubt = 1 / (sizes + 2)
    targets = weights * np.where(truth, 1 - doubt, doubt / (n_classes - 1))
    slope = _SLOPES[np.argmax([np.sum(targets * log_softmax(slope * scores)) for slope in _SLOPES])]
    evidence = 2 * np.sum(weights * truth * (log_softmax(slope * scores) + np.log(n_classes)))
    belief = 1 - (_CHANCE_EVIDENCE / max(evidence, _CHANCE_EVIDENCE)) ** 2
    return float(max(belief * slope, _SLOPES[0]) / spread)

"""Scores from the means and spreads of the classes. A constant gene scores NaN, a spotless separation infinity."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.selection.ks import contrasts


def _within_one(X: Floats) -> Floats:
    """Each column less its first value, and scaled to reach 1, so that no square overflows."""
    shifted = np.subtract(X, X[0], dtype=np.float64, order="C")
    reach = np.maximum(shifted.max(axis=0), -shifted.min(axis=0))
    shifted /= np.where(reach > 0, reach, 1.0)
    return shifted


def standardised(X: Floats) -> Floats:
    """Each column with mean 0 and variance 1; a constant one as zeros."""
    shifted = _within_one(X)
    shifted -= shifted.mean(axis=0)
    shifted /= np.where((spreads := shifted.std(axis=0)) > 0, spreads, 1.0)
    return shifted


def _mean_and_variance(X: Floats) -> tuple[Floats, Floats]:
    """X is overwritten. Equal values give a variance of exactly 0."""
    first = X[0].copy()
    X -= first
    mean = X.mean(axis=0)
    return first + mean, (np.einsum("ij,ij->j", X, X) - len(X) * mean**2) / max(1, len(X) - 1)


def f_scores(X: Floats, codes: Ints) -> Floats:
    """The squared distances of the class means from the overall mean, over the sum of the class variances."""
    Z = _within_one(X)
    means, variances = np.stack([_mean_and_variance(Z[codes == code]) for code in np.unique(codes)], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return ((means - Z.mean(axis=0)) ** 2).sum(axis=0) / variances.sum(axis=0)


def signal_to_noise(X: Floats, codes: Ints) -> Floats:
    """The distance between two means over the sum of their standard deviations; the largest over `contrasts`."""
    Z = _within_one(X)
    scores = []
    for pair in contrasts(codes):
        means, variances = np.stack([_mean_and_variance(Z[samples]) for samples in pair], axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            scores.append(np.abs(means[0] - means[1]) / np.sqrt(variances).sum(axis=0))
    return np.fmax.reduce(scores)

"""Removing the shift of each gene between a whole cohort and the training samples."""

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats
from exprkit.core.classify.profile import Profile

#: So many genes tell most about a sample's class.
_N_MARKERS = 50
#: The most rounds in which the classes are estimated.
_N_ROUNDS = 20


def aligned(X: Floats, profile: Profile) -> Floats:
    """X (samples x genes) with each gene at the mean that training samples of the same mix of classes would have.

    With the plain training mean, a cohort that is mostly of one class would lose what marks that class.
    """
    # Shifted genes blur a sample's level, so that is removed again once they are not.
    for _ in range(2):
        logs = profile.logs(profile.shifted(X, profile.levels(X)))
        logs = logs - np.nan_to_num(gappy.mean(logs - _expected(logs, profile), axis=0))
        X = logs if profile.log is None else profile.log.inverse(logs)
    return X


def _expected(logs: Floats, profile: Profile) -> Floats:
    """The training mean of each sample's class. The classes and the shifts are estimated in turn, as in k-means."""
    if profile.class_means is None:
        return profile.means
    spreads = np.where(profile.spreads > 0, profile.spreads, np.nan)
    strength = np.nan_to_num(profile.class_means.std(axis=0) / spreads + 0 * gappy.mean(logs, axis=0))
    markers = np.argsort(-strength)[:_N_MARKERS]
    found, centres, expected = (
        part[..., markers] / spreads[markers] for part in (logs, profile.class_means, profile.means)
    )
    codes = np.full(len(logs), -1)
    for _ in range(_N_ROUNDS):
        shifted = found - gappy.mean(found - expected, axis=0)
        before = codes
        codes = np.argmin([np.nansum((shifted - centre) ** 2, axis=1) for centre in centres], axis=0)
        if np.array_equal(before, codes):
            break
        expected = centres[codes]
    return profile.class_means[codes]

"""False discovery rates from a mixture over effect sizes that is fitted to all genes.

An estimate is its gene's true effect plus t-distributed noise. An unchanged gene has no effect, or a negligible one.
A changed gene's effect lies around one of a ladder of sizes, up or down. Only the weights are fitted.
"""

import numpy as np

from exprkit.core.arrays import Floats

#: The standard deviation, in log2, of the effects that sample handling and normalisation leave in unchanged genes.
NEGLIGIBLE = 0.1
#: The sizes of changes, in standard deviations of an unchanged gene's estimate. Less could not be told from none.
_SIZES = 2 * np.sqrt(2) ** np.arange(14)
#: Each size spreads by this share of itself, so that neighbours overlap.
_SPREAD = 0.2
#: Genes imagined beside the real ones, so that noise is not fitted as change: with no effect, with a negligible one,
#: and half a gene shared among all sizes.
_IMAGINED = np.concatenate([[20, 5], np.full(2 * _SIZES.size, 0.25 / _SIZES.size)])

_EM_ROUNDS, _MOST_NEWTON_STEPS, _TOLERANCE = 5, 200, 1e-10


def local_fdr(effects: Floats, variances: Floats, df: Floats, negligible: float = NEGLIGIBLE) -> Floats:
    """For each gene, the probability that it is unchanged, or changed the other way than its estimate says.

    In some studies the noisy genes change more than the quiet ones, and in others all change alike. So the ladder is
    tried in units of each gene's own error and of the typical error, and the likelier serves.
    """
    own = np.sqrt(variances + negligible**2)
    units = (np.median(own, keepdims=True), own)
    fits = (_fitted(effects[:, None], variances[:, None], df[:, None], negligible, unit[:, None]) for unit in units)
    return max(fits, key=lambda fit: fit[0])[1]


def _fitted(effects: Floats, variances: Floats, df: Floats, negligible: float, units: Floats) -> tuple[float, Floats]:
    """The log likelihood of the best weights, and the local FDRs. The arrays are columns."""
    centres = units * np.concatenate([[0, 0], _SIZES, -_SIZES])
    widths = variances + (_SPREAD * centres) ** 2
    widths[:, 1] += negligible**2
    logs = -(df + 1) / 2 * np.log1p((effects - centres) ** 2 / widths / df) - np.log(widths) / 2
    peaks = logs.max(axis=1, keepdims=True)
    likelihoods = np.exp(logs - peaks)
    joint = likelihoods * _weights(likelihoods)
    totals = joint.sum(axis=1)
    return float(np.log(totals).sum() + peaks.sum()), np.sum(joint, axis=1, where=centres * effects <= 0) / totals


def _weights(likelihoods: Floats) -> Floats:
    """The weights that maximise the likelihood. It is concave, so Newton's method finds the one maximum."""
    total = len(likelihoods) + _IMAGINED.sum()
    weights = np.full(_IMAGINED.size, 1 / _IMAGINED.size)
    for _ in range(_EM_ROUNDS):
        weights = (weights * (likelihoods.T @ (1 / (likelihoods @ weights))) + _IMAGINED) / total
    for _ in range(_MOST_NEWTON_STEPS):
        shares = likelihoods * weights / (likelihoods @ weights)[:, None]
        gradient = shares.sum(axis=0) + _IMAGINED - total * weights
        relative_step = np.linalg.solve(shares.T @ shares + np.diag(_IMAGINED), gradient)
        # No weight loses more than four fifths in one step, so all stay positive.
        weights = weights * (1 + relative_step / max(1, -relative_step.min() / 0.8))
        if gradient @ relative_step < _TOLERANCE:
            break
    return weights


def q_values(local: Floats) -> Floats:
    """For each gene, the mean local FDR of the list that ends with it."""
    ascending = np.sort(local)
    means = np.cumsum(ascending) / np.arange(1, local.size + 1)
    return means[np.searchsorted(ascending, local, side="right") - 1]

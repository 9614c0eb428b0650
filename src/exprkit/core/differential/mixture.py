"""False discovery rates from a mixture over effect sizes that is fitted to all genes.

An estimate is its gene's true effect plus t-distributed noise. An unchanged gene has no effect, or a negligible one.
A changed gene's effect lies around one of a ladder of sizes, up or down. Only the weights are fitted.
"""

import numpy as np

from exprkit.core.arrays import Floats

#: The standard deviation, in log2, of the effects that sample handling and normalisation leave in unchanged genes.
NEGLIGIBLE = 0.1
#: The smallest change, in standard deviations of a typical unchanged gene's estimate. Less could not be told from none.
_SMALLEST_CHANGE = 2.25
#: Each size is this many times the one before, and spreads by a fifth of itself, so that neighbours overlap.
_STEP, _SPREAD, _N_SIZES = 2**0.5, 0.2, 14
#: Genes imagined beside the real ones. They keep noise from being fitted as change. The unchanged ones have no
#: effect, or a negligible one.
_UNCHANGED_GENES, _CHANGED_GENES = (20.0, 40.0), 0.5

_EM_ROUNDS, _MOST_NEWTON_STEPS, _TOLERANCE = 5, 200, 1e-10


def local_fdr(effects: Floats, variances: Floats, df: Floats, negligible: float = NEGLIGIBLE) -> Floats:
    """For each gene, the probability that it is unchanged, or changed the other way than its estimate says."""
    sizes = _SMALLEST_CHANGE * np.sqrt(np.median(variances) + negligible**2) * _STEP ** np.arange(_N_SIZES)
    centres = np.concatenate([[0, 0], sizes, -sizes])
    spreads = np.concatenate([[0, negligible], _SPREAD * sizes, _SPREAD * sizes])
    imagined = np.concatenate([_UNCHANGED_GENES, np.full(2 * _N_SIZES, _CHANGED_GENES / (2 * _N_SIZES))])

    widths, df = variances[:, None] + spreads**2, df[:, None]
    logs = -(df + 1) / 2 * np.log1p((effects[:, None] - centres) ** 2 / widths / df) - np.log(widths) / 2
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    posterior = likelihoods * _weights(likelihoods, imagined)
    return np.sum(posterior, axis=1, where=centres * effects[:, None] <= 0) / posterior.sum(axis=1)


def _weights(likelihoods: Floats, imagined: Floats) -> Floats:
    """The weights that maximise the likelihood. It is concave, so Newton's method finds the one maximum."""
    total = len(likelihoods) + imagined.sum()
    weights = np.full(imagined.size, 1 / imagined.size)
    for _ in range(_EM_ROUNDS):
        weights = (weights * (likelihoods.T @ (1 / (likelihoods @ weights))) + imagined) / total
    for _ in range(_MOST_NEWTON_STEPS):
        shares = likelihoods * weights / (likelihoods @ weights)[:, None]
        gradient = shares.sum(axis=0) + imagined - total * weights
        relative_step = np.linalg.solve(shares.T @ shares + np.diag(imagined), gradient)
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

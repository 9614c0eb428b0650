"""False discovery rates from a mixture over effect sizes that is fitted to all genes.

An estimate is its gene's true effect plus t-distributed noise. An unchanged gene has no effect, or a negligible one.
A changed gene's effect lies around one of a ladder of sizes, up or down. Only the weights are fitted.
"""

import numpy as np
from scipy import special

from exprkit.core.arrays import Floats, Ints

#: The standard deviation, in log2, of the effects that sample handling and normalisation leave in unchanged genes.
NEGLIGIBLE = 0.1
#: The sizes of changes, in standard deviations of an unchanged gene's estimate. Less could not be told from none.
_SIZES = 2 * np.sqrt(2) ** np.arange(14)
_CENTRES = np.concatenate([[0, 0], _SIZES, -_SIZES])
#: Each size spreads by this share of itself, so that neighbours overlap.
_SPREAD = 0.2
#: Genes imagined beside the real ones, so that noise is not fitted as change: with no effect, with a negligible one,
#: and half a gene shared among all sizes.
_IMAGINED = np.concatenate([[20, 5], np.full(2 * _SIZES.size, 0.25 / _SIZES.size)])

#: Below this, the far tails of the components decide, not the evidence. Such genes tie, and go by their p-values.
_LEAST_LOCAL_FDR = 1e-8

#: So many genes are held in memory at a time.
_MOST_GENES = 60_000
_EM_ROUNDS = 10
_MOST_NEWTON_STEPS = 200
_TOLERANCE = 1e-8
_LEAST_LOG = -200


def local_fdr(effects: Floats, variances: Floats, df: Floats, negligible: float = NEGLIGIBLE) -> Floats:
    """For each gene, the probability that it is unchanged, or changed the other way than its estimate says.

    In some studies the noisy genes change more than the quiet ones, and in others all change alike. So the ladder is
    tried in units of each gene's own error and of the typical error, and the two count by their likelihoods.
    """
    own = np.sqrt(variances + negligible**2)
    sample, counts = _representatives(np.abs(effects) / own)
    fits, local = [], []
    for units in (np.full(own.size, np.median(own)), own):
        genes = np.column_stack([effects, variances, df, units])
        likelihoods, log_peaks = _likelihoods(genes[sample], negligible)
        weights = _weights(likelihoods, counts)
        fits.append(counts @ (np.log(likelihoods @ weights) + log_peaks))
        parts = np.array_split(genes, 1 + (len(genes) - 1) // _MOST_GENES)
        found = [likelihoods] if len(parts) == 1 else (_likelihoods(part, negligible)[0] for part in parts)
        local.append(
            np.concatenate([_false_share(one * weights, part[:, :1]) for one, part in zip(found, parts, strict=True)])
        )
    return np.maximum(special.softmax(fits) @ np.array(local), _LEAST_LOCAL_FDR)


def _false_share(joint: Floats, effects: Floats) -> Floats:
    return np.sum(joint, axis=1, where=_CENTRES * effects <= 0) / joint.sum(axis=1)


def _representatives(strengths: Floats) -> tuple[Ints, Floats]:
    """The genes to fit, and how many each stands for: of very many, all the strongest and a sample of the others."""
    if strengths.size <= _MOST_GENES:
        return np.arange(strengths.size), np.ones(strengths.size)
    half, order = _MOST_GENES // 2, np.argsort(-strengths, kind="stable")
    stride = (strengths.size - half) / half
    others = half + ((np.arange(half) + 0.5) * stride).astype(np.intp)
    return np.concatenate([order[:half], order[others]]), np.repeat([1, stride], half)


def _likelihoods(genes: Floats, negligible: float) -> tuple[Floats, Floats]:
    """Genes x components, as shares of each gene's largest; and the log of that."""
    effects, variances, df, units = np.hsplit(genes, 4)
    centres = units * _CENTRES
    widths = variances + (_SPREAD * centres) ** 2
    widths[:, 1] += negligible**2
    logs = -(df + 1) / 2 * np.log1p((effects - centres) ** 2 / widths / df) - np.log(widths) / 2
    peaks = logs.max(axis=1)
    # Arithmetic on numbers near the smallest float is slow.
    return np.exp(np.maximum(logs - peaks[:, None], _LEAST_LOG)), peaks


def _weights(likelihoods: Floats, counts: Floats) -> Floats:
    """The weights that maximise the likelihood. It is concave, so Newton's method finds the one maximum."""
    total = counts.sum() + _IMAGINED.sum()
    weights = np.full(_IMAGINED.size, 1 / _IMAGINED.size)
    for _ in range(_EM_ROUNDS):
        weights = (weights * (counts / (likelihoods @ weights) @ likelihoods) + _IMAGINED) / total
    for _ in range(_MOST_NEWTON_STEPS):
        marginals = likelihoods @ weights
        gradient = weights * (counts / marginals @ likelihoods - total) + _IMAGINED
        scaled = likelihoods * (np.sqrt(counts) / marginals)[:, None]
        curvature = scaled.T @ scaled * np.outer(weights, weights) + np.diag(_IMAGINED)
        relative_step = np.linalg.solve(curvature, gradient)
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

"""Each gene's variance, drawn towards that of genes at its level and with as many peptides."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from exprkit.core.arrays import Floats
from exprkit.core.linear.fit import LinearFit
from exprkit.core.linear.prior import fit_prior
from exprkit.core.ranks import average_ranks

#: Each term of the trend needs this many genes.
_GENES_PER_TERM = 25
#: This share of the variances at either end counts in the trend for no more than the next one.
_EXTREME = 0.01
#: A cautious variance gives the prior this many times its weight, if that raises it.
_CAUTION = 4


@dataclass(frozen=True)
class Variances:
    """One of each per gene."""

    posterior: Floats
    df: Floats
    #: Most false calls are genes whose few replicates agree by luck. This is larger for those that are unusually quiet.
    cautious: Floats

    def unmoderated(self, fit: LinearFit) -> "Variances":
        """Each gene's own variance, where it has one."""
        variances, df = np.where(fit.sigma > 0, [fit.sigma**2, fit.df_residual], [self.posterior, self.df])
        return Variances(variances, df, variances)


def moderated_variances(fit: LinearFit, levels: Floats, peptides: Floats | None) -> Variances:
    """Fit the trend, and a prior around it that outlying genes do not sway."""
    df = fit.df_residual
    trend = _trend(fit.sigma**2, df, levels, peptides)
    relative = fit.sigma**2 / trend
    prior = fit_prior(relative, df, robust=True)
    posterior, stronger = (replace(prior, df=prior.df * weight).posterior(relative, df) for weight in (1, _CAUTION))
    return Variances(trend * posterior, np.minimum(df + prior.df, df.sum()), trend * np.maximum(posterior, stronger))


def _trend(variances: Floats, df: Floats, levels: Floats, peptides: Floats | None) -> Floats:
    """Log variances as a cubic in the level's rank, which no stray value can bend, plus a parabola in log peptides."""
    rank = average_ranks(levels) / len(levels)
    terms = [np.ones(len(levels)), rank]
    if peptides is not None and (known := peptides > 0).any():
        logs = np.log(np.where(known, peptides, np.median(peptides[known])))
        terms += [logs, logs**2]
    used = (df > 0) & (variances > 0)
    basis = np.column_stack([*terms, rank**2, rank**3])[:, : np.count_nonzero(used) // _GENES_PER_TERM]
    if basis.shape[1] < 2:
        return np.ones(len(levels))
    half = df[used] / 2
    unbiased = np.log(variances[used] * half) - special.digamma(half)
    unbiased = np.clip(unbiased, *np.quantile(unbiased, [_EXTREME, 1 - _EXTREME]))
    # Beside its sampling error, a log variance scatters around the trend about as one with 4 degrees of freedom does.
    weights = (special.polygamma(1, half) + special.polygamma(1, 2)) ** -0.5
    return np.exp(basis @ np.linalg.lstsq(basis[used] * weights[:, None], unbiased * weights, rcond=None)[0])

"""What all genes together say about each gene's variance: limma's ``squeezeVar``."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.core.linear.prior_estimates import by_likelihood, by_moments
from exprkit.core.linear.robust_prior import CLIPPED, LEAST_GENES, by_robust_likelihood, by_robust_moments
from exprkit.core.parallel import single_threaded_blas
from exprkit.errors import InputError

#: Fewer genes than this are not moderated.
_LEAST_MODERATED = 3


@dataclass(frozen=True)
class Prior:
    """For each gene, the variance expected of it and the degrees of freedom that this expectation is worth."""

    variance: Floats
    df: Floats
    #: Whether it was estimated by moments rather than by likelihood.
    by_moments: bool = True

    def posterior(self, variances: Floats, df: Floats) -> Floats:
        """Each gene's own variance and the prior one, averaged by their degrees of freedom."""
        with np.errstate(invalid="ignore"):
            pooled = (df * variances + self.df * self.variance) / (df + self.df)
        return np.where((df > 0) & np.isfinite(self.df), pooled, self.variance)


def _spread_out(values: Floats, used: Bools, covariate: Floats | None) -> Floats:
    """A prior variance for every gene from that of the genes used, interpolating a trend."""
    if covariate is None or np.ndim(values) == 0:
        return np.full(len(used), values)
    found = np.empty(len(used))
    found[used] = values
    if not used.all():
        order = np.argsort(covariate[used])
        found[~used] = np.exp(np.interp(covariate[~used], covariate[used][order], np.log(values[order])))
    return found


@single_threaded_blas()
def fit_prior(
    variances: Floats,
    df: Floats,
    *,
    covariate: Floats | None = None,
    robust: bool = False,
    legacy: bool | None = None,
    clipped: tuple[float, float] = CLIPPED,
) -> Prior:
    """Estimate the prior from the genes that have a positive variance.

    Parameters
    ----------
    covariate
        Lets the prior variance follow a trend. Where it is NaN, so is the prior.
    robust
        Keep outlying variances from swaying the prior, and give their genes fewer prior degrees of freedom.
    legacy
        True estimates by moments and False by likelihood. By default, moments serve if all genes have the same
        degrees of freedom.
    clipped
        The shares of low and of high variances that robust moments clip.
    """
    n = len(variances)
    placed = np.ones(n, dtype=bool) if covariate is None else np.isfinite(covariate)
    used = (df > 0) & (variances > 0) & np.isfinite(variances) & placed
    count = np.count_nonzero(used)
    if count == 0:
        cause = "is fitted exactly" if (df > 0).any() else "has no more values than the design has coefficients"
        raise InputError(f"No variance can be estimated: every gene {cause}. Replicate samples are needed.")
    if n < _LEAST_MODERATED:
        return Prior(np.where(used, variances, variances[used].mean()), np.zeros(n))
    if count == 1:
        return Prior(np.full(n, variances[used][0]), np.zeros(n))
    moments = bool(np.ptp(df[used]) == 0) if legacy is None else legacy
    if count < _LEAST_MODERATED:
        covariate, robust = None, False

    def of(genes: Bools) -> Floats | None:
        return None if covariate is None else covariate[genes]

    if robust and (count >= LEAST_GENES or not moments):
        estimate = partial(by_robust_moments, tails=clipped) if moments else by_robust_likelihood
        variance, gene_df, common_df = estimate(variances[used], df[used], of(used))
        prior_df = np.full(n, common_df)
        prior_df[used] = gene_df
        return Prior(_spread_out(variance, used, covariate), prior_df, moments)
    if moments:
        variance, common_df = by_moments(variances[used], df[used], of(used), None if used.all() else covariate)
        return Prior(np.full(n, variance), np.full(n, common_df))
    # Genes without degrees of freedom carry no weight, but in R they count for the trend's span and anchors.
    shown = used | ((df == 0) & placed)
    stand_ins = np.where(used, variances, 0.0)[shown], np.where(used, df, 1.0)[shown]
    variance, common_df = by_likelihood(*stand_ins, of(shown), used[shown].astype(np.float64))
    return Prior(_spread_out(variance, shown, covariate), np.full(n, common_df), by_moments=False)

"""Tests with moderated variances: limma's ``eBayes`` and ``treat`` (Smyth 2004; McCarthy and Smyth 2009)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from exprkit.core.arrays import Floats, Ints
from exprkit.core.linear.contrasts import correlations
from exprkit.core.linear.fit import LinearFit
from exprkit.core.linear.prior import Prior, fit_prior
from exprkit.core.linear.tails import f_tail, log_f_tail, t_tail, t_with_log_tails

#: Selects coefficients: by default, all.
Columns = Ints | list[int] | slice
ALL = slice(None)
#: Beyond these prior degrees of freedom, the log odds take the variance as known.
_KNOWN_VARIANCE = 1e6


@dataclass(frozen=True)
class Moderated:
    """A fit with its genes' variances drawn towards the prior. Tests are genes x coefficients."""

    fit: LinearFit
    prior: Prior
    s2_post: Floats
    df_total: Floats

    @classmethod
    def of(cls, fit: LinearFit, prior: Prior) -> "Moderated":
        """The fit under this prior. No gene gets more degrees of freedom than all have together."""
        df = fit.df_residual
        return cls(fit, prior, prior.posterior(fit.sigma**2, df), np.minimum(df + prior.df, df.sum()))

    @cached_property
    def se(self) -> Floats:
        """The coefficients' moderated standard errors."""
        return self.fit.stdev_unscaled * np.sqrt(self.s2_post)[:, None]

    @cached_property
    def t(self) -> Floats:
        """The moderated t statistics."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.fit.coefficients / self.se

    @cached_property
    def p_value(self) -> Floats:
        """Two-sided."""
        return self.p_values(ALL)

    def p_values(self, columns: Columns) -> Floats:
        """`p_value` of these coefficients alone."""
        return 2 * t_tail(np.abs(self.t[:, columns]), self.df_total[:, None])

    def margin(self, level: float = 0.95) -> Floats:
        """Half the width of the coefficients' confidence intervals."""
        df, which = np.unique(self.df_total, return_inverse=True)
        return self.se * special.stdtrit(df, (1 + level) / 2)[which, None]

    def treat(self, threshold: float) -> tuple[Floats, Floats]:
        """t and p against the hypothesis that a coefficient's size is at most the threshold."""
        sizes, df = np.abs(self.fit.coefficients), self.df_total[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            near = (sizes - threshold) / self.se
            far = (sizes + threshold) / self.se
        t = np.where(near > 0, np.sign(self.fit.coefficients) * near, 0.0)
        return t, t_tail(near, df) + t_tail(far, df)

    def f_test(self, hypothesis: int = 0) -> tuple[Floats, Floats]:
        """F and p for one of the hypotheses that the fit was given; NaN for a gene that can estimate none of it."""
        df = self.fit.joint_df[:, hypothesis]
        with np.errstate(divide="ignore", invalid="ignore"):
            f = self.fit.joint_squares[:, hypothesis] / df / self.s2_post
        return f, f_tail(f, df, self.fit.df_residual + self.prior.df)

    def decorrelation(self, columns: Columns = ALL) -> Floats:
        """A matrix such that the squares of a gene's t times it sum to F, by the complete design's correlations."""
        values, vectors = np.linalg.eigh(correlations(self.fit.cov_coefficients[columns][:, columns]))
        kept = values > 1e-8 * values.max()
        return vectors[:, kept] / np.sqrt(values[kept] * np.count_nonzero(kept))

    def approximate_f_test(self, columns: Columns = ALL) -> tuple[Floats, Floats]:
        """R's F and p against all these coefficients being 0. With gaps or weights, `f_test` is the exact one."""
        matrix = self.decorrelation(columns)
        f = np.square(self.t[:, columns] @ matrix).sum(axis=1)
        return f, f_tail(f, matrix.shape[1], self.fit.df_residual + self.prior.df)

    def effect_variances(
        self, proportion: float = 0.01, limits: tuple[float, float] = (0.1, 4.0), columns: Columns = ALL
    ) -> Floats:
        """The unscaled variance of each coefficient among the genes that change, if that share of them does.

        ``limits`` bound the standard deviation of their coefficients.
        """
        typical = np.nanmedian(self.prior.variance)
        pairs = zip(np.abs(self.t[:, columns]).T, self.fit.stdev_unscaled[:, columns].T, strict=True)
        found = [_effect_variance(t, u, self.df_total, proportion, np.square(limits) / typical) for t, u in pairs]
        return np.nan_to_num(found, nan=1 / typical)

    def log_odds(self, effect_variances: Floats, proportion: float = 0.01, columns: Columns = ALL) -> Floats:
        """limma's B: the log odds that a coefficient is not 0, given the `effect_variances` of these columns."""
        squares, df = np.square(self.t[:, columns]), self.df_total[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = 1 + effect_variances / self.fit.stdev_unscaled[:, columns] ** 2
            evidence = np.where(
                self.prior.df[:, None] > _KNOWN_VARIANCE,
                squares * (1 - 1 / ratio) / 2,
                (1 + df) / 2 * np.log((squares + df) / (squares / ratio + df)),
            )
            return special.logit(proportion) - np.log(ratio) / 2 + evidence


def _largest(t: Floats, df: Floats, count: int) -> tuple[Ints, Floats]:
    """The most significant genes in order, and their t as it would be with the most degrees of freedom."""
    most = df.max()
    genes = np.argpartition(-t, count - 1)[:count]
    if df.min() == most:
        genes = genes[np.lexsort((genes, -t[genes]))]
        return genes, t[genes]
    # Fewer degrees of freedom only make a t less significant, which rules out most genes without their tails.
    weakest = log_f_tail(t[genes] ** 2, 1, df[genes]).max()
    least = t_with_log_tails(np.array([weakest]), most, t[genes].max(keepdims=True))[0] if weakest < 0 else 0.0
    genes = np.union1d(genes, np.flatnonzero(t >= least))
    log_tails = log_f_tail(t[genes] ** 2, 1, df[genes])
    top = np.argsort(log_tails, kind="stable")[:count]
    genes, converted = genes[top], t[genes[top]]
    moved = (df[genes] < most) & (log_tails[top] < 0)
    converted[moved] = t_with_log_tails(log_tails[top][moved], most, converted[moved])
    return genes, converted


def _effect_variance(t: Floats, stdev: Floats, df: Floats, proportion: float, limits: Floats) -> float:
    """Match the largest t to their expected places in a mixture of unchanged and changed genes."""
    known = np.isfinite(t) & (df > 0)
    t, stdev, df, n = t[known], stdev[known], df[known], np.count_nonzero(known)
    if n == 0:
        return np.nan
    count = int(np.ceil(proportion / 2 * n))
    genes, top = _largest(t, df, count)
    share = max(count / n, proportion)
    unchanged = 2 * t_tail(top, df.max())
    changed = ((np.arange(count) + 0.5) / n - (1 - share) * unchanged) / share
    larger = changed > unchanged
    variances = np.zeros(count)
    expected = special.stdtrit(df.max(), changed[larger] / 2)
    variances[larger] = stdev[genes[larger]] ** 2 * ((top[larger] / expected) ** 2 - 1)
    return float(np.clip(variances, *limits).mean())


def moderate(
    fit: LinearFit, *, trend: bool | Floats = False, robust: bool = False, legacy: bool | None = None
) -> Moderated:
    """Moderate a fit's variances. ``trend`` is True for one in the genes' means, or a covariate; see `fit_prior`."""
    covariate = None
    if isinstance(trend, np.ndarray):
        covariate = trend
    elif trend:
        covariate = fit.mean
    return Moderated.of(
        fit, fit_prior(fit.sigma**2, fit.df_residual, covariate=covariate, robust=robust, legacy=legacy)
    )

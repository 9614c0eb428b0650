"""Rubin's rules: one estimate and its uncertainty from the analyses of m completed data sets."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from exprkit.core.arrays import Floats
from exprkit.errors import InputError, check_choice

RULES = ("rubin1987", "reiter2003")


@dataclass(frozen=True)
class Pooled:
    """One entry for each quantity that was estimated."""

    estimate: Floats
    #: The variance within imputations, between them, and in all.
    within: Floats
    between: Floats
    total: Floats
    df: Floats
    #: The relative increase in variance, the share of the variance, and the fraction of information, due to the gaps.
    increase: Floats
    missing_share: Floats
    missing_information: Floats


def pool_estimates(estimates: Floats, variances: Floats, df_complete: float = np.inf, rule: str = RULES[0]) -> Pooled:
    """Pool m x quantities estimates and squared standard errors. The degrees of freedom are Barnard and Rubin's (1999).

    The rule of Reiter (2003) is for data that are partly synthetic rather than missing.
    """
    check_choice("rule", rule, RULES)
    m = len(estimates)
    if m < 2:
        raise InputError(f"Pooling needs the analyses of at least two imputations; got {m}.")
    if (variances < 0).any() or not df_complete > 0:
        raise InputError("Variances cannot be negative, and the complete-data degrees of freedom must be positive.")
    estimate = estimates.mean(axis=0)
    within = variances.mean(axis=0)
    between = estimates.var(axis=0, ddof=1)
    added = (1 + 1 / m) * between
    with np.errstate(divide="ignore", invalid="ignore"):
        increase = added / within
        if rule == "reiter2003":
            undefined = np.full_like(estimate, np.nan)
            df = (m - 1) * (1 + within / (between / m)) ** 2
            return Pooled(estimate, within, between, within + between / m, df, increase, undefined, undefined)
        share = added / (within + added)
        observed_df = np.inf if np.isinf(df_complete) else df_complete * (1 - share) * (1 - 2 / (df_complete + 3))
        df = 1 / (share**2 / (m - 1) + 1 / observed_df)
    return Pooled(estimate, within, between, within + added, df, increase, share, share + (1 - share) * 2 / (df + 3))


def half_width(total: Floats, df: Floats, level: float) -> Floats:
    """Half the confidence interval of a pooled estimate."""
    return stdtrit(np.maximum(df, 0.001), (1 + level) / 2) * np.sqrt(total)


def p_value(statistic: Floats, df: Floats) -> Floats:
    """The two-sided p-value of a pooled estimate over its standard error."""
    return 2 * stdtr(np.maximum(df, 0.001), -np.abs(statistic))

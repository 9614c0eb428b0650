"""``pool`` and ``pool.scalar`` of R's mice package."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, check_fraction
from exprkit.core.impute.pooling import RULES, half_width, p_value, pool_estimates
from exprkit.errors import InputError
from exprkit.r._mice_with import ModelFit, cox_df


@dataclass(frozen=True)
class Mipo:
    """What `pool` returns."""

    m: int
    #: A row for each term: ``term``, ``m``, ``estimate``, ``ubar``, ``b``, ``t``, ``dfcom``, ``df``, ``riv``,
    #: ``lambda`` and ``fmi``.
    pooled: pd.DataFrame

    def summary(self, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
        """Each term's ``estimate``, ``std_error``, ``statistic``, ``df`` and ``p_value``, and an interval if asked."""
        table = self.pooled[["term", "estimate"]].assign(std_error=np.sqrt(self.pooled["t"]))
        table = table.assign(statistic=table["estimate"] / table["std_error"], df=self.pooled["df"])
        table["p_value"] = p_value(table["statistic"], table["df"])
        if conf_int:
            half = half_width(self.pooled["t"], table["df"], check_fraction("conf_level", conf_level, exclusive=True))
            table = table.assign(conf_low=table["estimate"] - half, conf_high=table["estimate"] + half)
        return table


@dataclass(frozen=True)
class PooledScalar:
    """What `pool_scalar` returns, with R's names."""

    m: int
    qhat: Floats
    u: Floats
    qbar: float
    ubar: float
    b: float
    t: float
    df: float
    r: float
    fmi: float


def _named_if_cox(fit: Any) -> Any:
    """A Cox fit of statsmodels has no names for its terms, and counts rows where R counts events."""
    if not hasattr(getattr(fit, "model", None), "surv"):
        return fit
    terms = fit.model.exog_names
    return ModelFit(pd.Series(fit.params, terms), pd.Series(fit.bse, terms), cox_df(fit.model.status, len(terms)))


def _estimates_and_variances(fit: Any) -> tuple[pd.Series, pd.Series]:
    if hasattr(fit, "params") and hasattr(fit, "bse"):
        estimates, variances = fit.params, fit.bse**2
    elif isinstance(fit, tuple) and len(fit) == 2:
        estimates, variances = fit
    else:
        raise InputError(
            "pool needs a list with an analysis of each imputation: a fitted model with params and bse, as from "
            f"with_lm or statsmodels, or a pair (estimates, variances). Got {type(fit).__name__}."
        )
    estimates = pd.Series(estimates, dtype=np.float64)
    if np.size(variances) != estimates.size and not isinstance(variances, Mapping):
        raise InputError(f"An analysis has {estimates.size} estimates but {np.size(variances)} variances.")
    return estimates, pd.Series(variances, estimates.index, dtype=np.float64)


def read_analyses(analyses: Any, dfcom: float | None) -> tuple[pd.Index, Floats, Floats, float]:
    """The terms, the m x terms estimates and variances, and the complete-data degrees of freedom."""
    if isinstance(analyses, Mapping):
        analyses = analyses.values()
    fits = [_named_if_cox(fit) for fit in (analyses if np.iterable(analyses) else [analyses])]
    pairs = [_estimates_and_variances(fit) for fit in fits]
    if len(pairs) < 2:
        raise InputError(f"Pooling needs the analyses of at least two imputations; got {len(pairs)}.")
    terms = pairs[0][0].index
    if not terms.is_unique or any(set(estimates.index) != set(terms) for estimates, _ in pairs):
        raise InputError("All analyses must estimate the same terms, each once.")
    estimates, variances = np.array([[part.loc[terms] for part in pair] for pair in pairs]).transpose(1, 0, 2)
    return terms, estimates, variances, float(getattr(fits[0], "df_resid", np.inf) if dfcom is None else dfcom)


def pool(object: Any, dfcom: float | None = None, rule: str | None = None, custom_t: None = None) -> Mipo:
    """Combine the analyses of the m completed data sets by Rubin's rules.

    Parameters
    ----------
    object
        A list or dict with an analysis of each set: the result of `with_lm`, `with_glm` or `with_coxph`, fitted
        statsmodels models (or anything with ``params`` and ``bse``), or pairs of estimates and their variances. Terms
        are matched by name.
    dfcom
        The residual degrees of freedom with complete data: by default the first fit's ``df_resid``, for a Cox model
        its events less its terms, else infinite.
    rule
        "rubin1987", the default, or "reiter2003" for synthetic data.
    custom_t
        Refused, since it is R code.

    Returns
    -------
    ``m``, the table ``pooled``, and ``summary()`` for tests and intervals.
    """
    if custom_t is not None:
        raise InputError("custom_t is not supported. Work out another total variance from the columns ubar and b.")
    terms, estimates, variances, dfcom = read_analyses(object, dfcom)
    found = pool_estimates(estimates, variances, dfcom, rule or RULES[0])
    columns = {"term": terms, "m": len(estimates), "estimate": found.estimate, "ubar": found.within, "b": found.between}
    columns |= {"t": found.total, "dfcom": dfcom, "df": found.df, "riv": found.increase}
    columns |= {"lambda": found.missing_share, "fmi": found.missing_information}
    return Mipo(len(estimates), pd.DataFrame(columns))


def pool_scalar(Q: Any, U: Any, n: float = np.inf, k: int = 1, rule: str = RULES[0]) -> PooledScalar:
    """Pool the m estimates ``Q`` of one quantity, with variances ``U``, from n observations and k parameters."""
    estimates, variances = np.array(Q, dtype=np.float64), np.array(U, dtype=np.float64)
    if estimates.ndim != 1 or estimates.shape != variances.shape:
        raise InputError(f"Q and U must be lists of one length; their shapes are {estimates.shape}, {variances.shape}.")
    found = pool_estimates(estimates, variances, n - k, rule)
    figures = (found.estimate, found.within, found.between, found.total, found.df, found.increase)
    return PooledScalar(estimates.size, estimates, variances, *map(float, (*figures, found.missing_information)))

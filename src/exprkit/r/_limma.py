"""Fitting and moderating linear models: ``lmFit``, ``duplicateCorrelation``, ``eBayes`` and ``treat``."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints, check_fraction
from exprkit.core.linear.correlation import duplicate_correlation
from exprkit.core.linear.fit import LinearFit, fit_linear
from exprkit.core.linear.moderate import Moderated
from exprkit.core.linear.prior import Prior, fit_prior
from exprkit.errors import ExprkitWarning, InputError, quote_some
from exprkit.r._factors import sample_factor
from exprkit.r._limma_arguments import number, refuse
from exprkit.r._limma_data import EList, ModelData
from exprkit.r._limma_fit import Estimates, MArrayLM, Tests, estimates_of
from exprkit.r._matrix import check_order, numeric_matrix
from exprkit.r._notices import differs_from_r, with_notices


@dataclass(frozen=True)
class DuplicateCorrelation:
    """The result of `duplicateCorrelation`."""

    consensus_correlation: float
    #: The same number, under R's other name for it.
    cor: float
    atanh_correlations: Floats


@dataclass(frozen=True)
class SqueezedVariances:
    """The result of `squeezeVar`, with a value for each gene."""

    var_post: Floats
    var_prior: Floats
    df_prior: Floats


def read_blocks(block: Any, correlation: Any, samples: pd.Index) -> tuple[Ints | None, float]:
    """The samples' block codes and the correlation within them."""
    if block is None:
        return None, 0.0
    if correlation is None:
        raise InputError("block needs a correlation: pass the consensus_correlation of duplicateCorrelation.")
    return sample_factor(block, "block", samples).codes, number("correlation", correlation, -1, 1)


def note_undetermined(fit: LinearFit) -> None:
    """Say so if R would report estimates that the data do not determine."""
    if genes := np.count_nonzero((fit.undetermined & ~np.isnan(fit.solution)).any(axis=1)):
        reason = (
            f"{genes:,} genes lack a level that some estimate refers to: it is NaN, not taken against another level"
        )
        differs_from_r("a_gene_without_the_reference_group", reason)


@with_notices
def lmFit(
    object: Any,
    design: Any = None,
    ndups: int | None = None,
    spacing: int | None = None,
    block: Any = None,
    correlation: float | None = None,
    weights: Any = None,
    method: str = "ls",
    *,
    n_jobs: int | None = None,
) -> MArrayLM:
    """Fit a linear model to each row of log values, using its finite cells of positive weight.

    Parameters
    ----------
    object
        Genes x samples, or an `EList`, whose design and weights are the defaults.
    design
        Samples x coefficients, as from `model_matrix`. By default, one mean.
    block, correlation
        Samples with the same label have this correlation, as from `duplicateCorrelation`.
    weights
        One per sample, one per gene, or genes x samples.
    """
    refuse("lmFit", ndups=ndups not in (None, 1), spacing=spacing not in (None, 1), method=method != "ls")
    data = ModelData.of(object, "object", design, weights)
    blocks, within = read_blocks(block, correlation, data.design.index)
    fit = fit_linear(
        data.values, data.design.to_numpy(), weights=data.weights, blocks=blocks, correlation=within, n_jobs=n_jobs
    )
    if (repeated := np.isnan(fit.cov_coefficients.diagonal())).any():
        message = (
            f"These columns of the design repeat others, so they get NaN: {quote_some(data.design.columns[repeated])}."
        )
        warnings.warn(message, ExprkitWarning, stacklevel=3)
    note_undetermined(fit)
    if (np.isnan(fit.solution).all(axis=1) & (fit.df_residual > 0)).any():
        differs_from_r("a_gene_seen_only_where_the_design_is_zero", "Genes without any estimate do not stop the fit")
    if np.isinf(data.values[fit.df_residual < len(data.design) - np.count_nonzero(~repeated)]).any():
        differs_from_r("an_infinite_value_is_a_gap", "Infinite values are gaps in the genes' means too")
    annotations = object.genes if isinstance(object, EList) else None
    return MArrayLM(Estimates(fit), (data.genes, data.design.columns), data.design, annotations)


@with_notices
def duplicateCorrelation(
    object: Any,
    design: Any = None,
    ndups: int = 2,
    spacing: int = 1,
    block: Any = None,
    trim: float = 0.15,
    weights: Any = None,
    *,
    n_jobs: int | None = None,
) -> DuplicateCorrelation:
    """Estimate the correlation between samples with the same label in ``block``, for `lmFit`.

    ``trim`` is the share of the genes' own estimates that the consensus leaves out at each end.
    """
    if block is None:
        raise InputError("duplicateCorrelation needs block. Duplicate spots, by ndups and spacing, are not supported.")
    data = ModelData.of(object, "object", design, weights)
    found = duplicate_correlation(
        data.values,
        data.design.to_numpy(),
        sample_factor(block, "block", data.design.index).codes,
        weights=data.weights,
        trim=number("trim", trim, 0, 0.5),
        n_jobs=n_jobs,
    )
    if not found.per_gene.any():
        message = "The correlation is 0: no block has two samples, or the design already tells the blocks apart."
        warnings.warn(message, ExprkitWarning, stacklevel=3)
    return DuplicateCorrelation(found.consensus, found.consensus, np.arctanh(found.per_gene))


def _pair(name: str, values: Any, high: float) -> tuple[float, float]:
    if np.size(values) not in (1, 2):
        raise InputError(f"{name} must be two numbers; got {values!r}.")
    first, second = (number(name, value, 0, high) for value in np.resize(values, 2))
    return first, second


def _per_gene(values: Any, argument: str, n_genes: int) -> Floats:
    found = numeric_matrix(np.reshape(np.asarray(values), (1, -1)), argument)[0]
    if len(found) not in (1, n_genes):
        raise InputError(f"{argument} needs one value for each of the {n_genes} genes; got {len(found)}.")
    return np.resize(found, n_genes)


def noted_prior(
    variances: Floats,
    df: Floats,
    covariate: Floats | None,
    robust: bool = False,
    winsor_tail_p: Any = (0.05, 0.1),
    legacy: bool | None = None,
) -> Prior:
    """`fit_prior`, saying where it departs from R's."""
    clipped = _pair("winsor_tail_p", winsor_tail_p, 0.5)
    if robust and not all(0 < share < 0.5 for share in clipped):
        raise InputError(f"winsor_tail_p must lie strictly between 0 and 0.5; got {winsor_tail_p!r}.")
    prior = fit_prior(variances, df, covariate=covariate, robust=robust, legacy=legacy, clipped=clipped)
    if constant := np.count_nonzero((variances == 0) & (df > 0)):
        differs_from_r(
            "constant_genes_stay_out_of_the_prior", f"{constant:,} genes without variance stay out of the prior"
        )
    if covariate is not None and np.isnan(covariate).any():
        differs_from_r("a_trend_with_an_empty_gene", "Genes without a place on the trend stay out of the prior")
    if not prior.by_moments and (df == 0).any():
        if np.count_nonzero(df) == 2:
            differs_from_r("a_prior_from_two_genes", "The prior comes from the two genes that have a variance")
        elif robust:
            differs_from_r("genes_without_a_variance_are_no_outliers", "Genes without a variance are not outliers")
    return prior


@with_notices
def squeezeVar(
    var: Any,
    df: Any,
    covariate: Any = None,
    robust: bool = False,
    winsor_tail_p: tuple[float, float] = (0.05, 0.1),
    legacy: bool | None = None,
) -> SqueezedVariances:
    """Moderate variances that have these degrees of freedom. The options are those of `eBayes`."""
    n_genes = np.size(var)
    variances, freedom = _per_gene(var, "var", n_genes), _per_gene(df, "df", n_genes)
    if (variances < 0).any() or not (freedom >= 0).all():
        raise InputError("Variances and their degrees of freedom cannot be negative.")
    trend = None if covariate is None else _per_gene(covariate, "covariate", n_genes)
    prior = noted_prior(variances, freedom, trend, robust, winsor_tail_p, legacy)
    return SqueezedVariances(prior.posterior(variances, freedom), prior.variance, prior.df)


def _tests(fit: MArrayLM, trend: Any, robust: bool, winsor_tail_p: Any, legacy: bool | None) -> Tests:
    linear = estimates_of(fit)
    covariate = None
    if np.ndim(trend):
        check_order(trend, "trend", fit.axes[0])
        covariate = _per_gene(trend, "trend", fit.shape[0])
    elif trend:
        covariate = linear.mean
    prior = noted_prior(linear.sigma**2, linear.df_residual, covariate, robust, winsor_tail_p, legacy)
    return Tests(linear, Moderated.of(linear, prior))


@with_notices
def eBayes(
    fit: MArrayLM,
    proportion: float = 0.01,
    stdev_coef_lim: tuple[float, float] = (0.1, 4),
    trend: Any = False,
    robust: bool = False,
    winsor_tail_p: tuple[float, float] = (0.05, 0.1),
    legacy: bool | None = None,
) -> MArrayLM:
    """Add moderated t and F tests and the log odds B to a copy of the fit.

    Parameters
    ----------
    proportion, stdev_coef_lim
        For B: the share of genes that change, and bounds on the standard deviation of their coefficients.
    trend
        True lets the prior variance follow the genes' means; or give a covariate, with a value per gene.
    robust, winsor_tail_p
        Keep outlying variances from swaying the prior; the shares that are clipped at each end.
    legacy
        True estimates the prior by moments, as limma did before 3.62, and False by likelihood. By default,
        moments serve if all genes have the same degrees of freedom.
    """
    share, limits = (
        check_fraction("proportion", proportion, exclusive=True),
        _pair("stdev_coef_lim", stdev_coef_lim, np.inf),
    )
    tests = _tests(fit, trend, robust, winsor_tail_p, legacy)
    return replace(fit, statistics=replace(tests, proportion=share, limits=limits))


@with_notices
def treat(
    fit: MArrayLM,
    fc: float = 1.2,
    lfc: float | None = None,
    trend: Any = False,
    robust: bool = False,
    winsor_tail_p: tuple[float, float] = (0.05, 0.1),
    legacy: bool | None = None,
) -> MArrayLM:
    """Like `eBayes`, but test whether a change exceeds the fold change ``fc``, or ``lfc`` in log2."""
    threshold = abs(float(np.log2(number("fc", fc, np.finfo(float).tiny))) if lfc is None else number("lfc", lfc))
    return replace(fit, statistics=replace(_tests(fit, trend, robust, winsor_tail_p, legacy), threshold=threshold))

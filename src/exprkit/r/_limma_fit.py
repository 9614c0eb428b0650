"""limma's fitted model, whose statistics are computed when they are first read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.linear.fit import LinearFit
from exprkit.core.linear.moderate import ALL, Columns, Moderated
from exprkit.errors import InputError
from exprkit.r._limma_arguments import split_key


class Statistics(Protocol):
    """Where a fit's numbers come from: exprkit, or R in ``r_reference``."""

    def field(self, name: str) -> Any:
        """The field with this Python name, without labels; None if the fit does not have it yet."""

    def part(self, genes: Ints, columns: Ints) -> "Statistics":
        """The statistics of these genes and coefficients."""


@dataclass(frozen=True)
class Estimates:
    """The `Statistics` of `lmFit` and `contrasts_fit`."""

    fit: LinearFit

    def field(self, name: str) -> Any:
        own = ("coefficients", "stdev_unscaled", "sigma", "df_residual", "cov_coefficients")
        if name == "Amean":
            return self.fit.mean
        return getattr(self.fit, name) if name in own else None

    def part(self, genes: Ints, columns: Ints) -> "Estimates":
        return Estimates(self.fit.of_genes(genes).of_columns(columns))


@dataclass(frozen=True)
class Tests(Estimates):
    """The `Statistics` of `eBayes` or, with a threshold, of `treat`."""

    moderated: Moderated
    proportion: float = 0.01
    limits: tuple[float, float] = (0.1, 4.0)
    threshold: float | None = None
    #: In a part of a fit, the effect variances that all its genes gave.
    inherited: Floats | None = None

    @cached_property
    def _treated(self) -> tuple[Floats, Floats]:
        return self.moderated.treat(self.threshold or 0.0)

    def t_and_p(self, columns: Columns) -> tuple[Floats, Floats]:
        """Genes x these coefficients."""
        if self.threshold is None:
            return self.moderated.t[:, columns], self.moderated.p_values(columns)
        return self._treated[0][:, columns], self._treated[1][:, columns]

    def _effect_variances(self, columns: Columns) -> Floats:
        if self.inherited is not None:
            return self.inherited[columns]
        return self.moderated.effect_variances(self.proportion, self.limits, columns)

    def log_odds(self, columns: Columns) -> Floats:
        """Genes x these coefficients."""
        return self.moderated.log_odds(self._effect_variances(columns), self.proportion, columns)

    def field(self, name: str) -> Any:
        """The part of the fit that R knows by this name."""
        moderated, plain = self.moderated, self.threshold is None
        match name:
            case "s2_post" | "df_total":
                return getattr(moderated, name)
            case "s2_prior" | "df_prior":
                return moderated.prior.variance if name == "s2_prior" else moderated.prior.df
            case "t":
                return moderated.t if plain else self._treated[0]
            case "p_value":
                return self.t_and_p(ALL)[1]
            case "treat_lfc":
                return self.threshold
            case "proportion" if plain:
                return self.proportion
            case "var_prior" if plain:
                return self._effect_variances(ALL)
            case "lods" if plain:
                return self.log_odds(ALL)
            case "F" | "F_p_value" if plain and not np.isnan(self.fit.cov_coefficients).any():
                return moderated.approximate_f_test()[name != "F"]
        return super().field(name)

    def part(self, genes: Ints, columns: Ints) -> "Tests":
        fit, whole = super().part(genes, columns).fit, self.moderated
        prior = replace(whole.prior, variance=whole.prior.variance[genes], df=whole.prior.df[genes])
        moderated = Moderated(fit, prior, whole.s2_post[genes], whole.df_total[genes])
        return replace(self, fit=fit, moderated=moderated, inherited=self._effect_variances(columns))


class _Field:
    """A read-only field of `MArrayLM`, labelled on first use."""

    def __init__(self, layout: str, doc: str) -> None:
        self.layout, self.__doc__ = layout, doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, fit: "MArrayLM", value: Any) -> None:
        raise AttributeError(f"{self.name} cannot be replaced. eBayes takes a covariate for its trend as trend=.")

    def __get__(self, fit: "MArrayLM | None", owner: type) -> Any:
        if fit is None:
            return self
        if self.name not in vars(fit):
            values = fit.statistics.field(self.name)
            vars(fit)[self.name] = None if values is None else self._labelled(np.array(values), *fit.axes)
        return vars(fit)[self.name]

    def _labelled(self, values: Floats, genes: pd.Index, columns: pd.Index) -> Any:
        match self.layout:
            case "cells":
                return pd.DataFrame(values.reshape(len(genes), len(columns)), genes, columns)
            case "pairs":
                kept = ~np.isnan(values.diagonal())
                return pd.DataFrame(values, columns, columns).loc[kept, kept]
            case "coefficients":
                return pd.Series(values, columns)
            case "shared" if len(np.unique(values)) == 1:
                return float(values.flat[0])
        return pd.Series(values, genes, dtype=np.float64)


@dataclass(repr=False, eq=False)
class MArrayLM:
    """A linear model for each gene. Tables are genes x coefficients, and a field that is not there yet is None.

    ``fit[rows]`` and ``fit[rows, columns]`` take a part, by mask, name, slice, or number from 1.
    """

    statistics: Statistics
    #: The names of the genes and of the coefficients.
    axes: tuple[pd.Index, pd.Index]
    design: pd.DataFrame
    #: Annotations with a row per gene, which `topTable` puts first. They may be set.
    genes: pd.DataFrame | None = None
    contrasts: pd.DataFrame | None = None

    coefficients = _Field("cells", "The estimates; NaN where a gene's values do not determine one.")
    stdev_unscaled = _Field("cells", "The standard errors at a residual variance of 1.")
    sigma = _Field("genes", "The residual standard deviation.")
    df_residual = _Field("genes", "The residual degrees of freedom.")
    Amean = _Field("genes", "The mean of the gene's values.")
    cov_coefficients = _Field("pairs", "The unscaled covariance of the coefficients in the complete design.")
    s2_prior = _Field("shared", "The prior variance: one number, or with a trend one per gene.")
    df_prior = _Field("shared", "The prior degrees of freedom: one number, or if robust one per gene.")
    s2_post = _Field("genes", "The moderated variance.")
    df_total = _Field("genes", "The degrees of freedom of t.")
    t = _Field("cells", "The moderated t statistics.")
    p_value = _Field("cells", "Their two-sided p-values.")
    lods = _Field("cells", "The log odds B that a coefficient is not 0.")
    var_prior = _Field("coefficients", "The unscaled variance of the coefficients that are not 0.")
    proportion = _Field("shared", "The share of genes that B assumes to change.")
    F = _Field("genes", "The moderated F against all coefficients being 0.")
    F_p_value = _Field("genes", "Its p-value.")
    treat_lfc = _Field("shared", "The threshold of `treat`.")

    @property
    def shape(self) -> tuple[int, int]:
        """Genes and coefficients."""
        return len(self.axes[0]), len(self.axes[1])

    def __getitem__(self, key: Any) -> "MArrayLM":
        genes, columns = split_key(key, *self.axes)
        return MArrayLM(
            self.statistics.part(genes, columns),
            (self.axes[0][genes], self.axes[1][columns]),
            self.design,
            None if self.genes is None else self.genes.iloc[genes],
            None if self.contrasts is None else self.contrasts.iloc[:, columns],
        )

    def __repr__(self) -> str:
        return f"MArrayLM of {self.shape[0]:,} genes, with the coefficients {list(self.axes[1])}"


def estimates_of(fit: Any) -> LinearFit:
    """The fit behind an argument that must come from `lmFit`."""
    if not isinstance(fit, MArrayLM) or not isinstance(fit.statistics, Estimates):
        raise InputError(f"A fit from exprkit.r.lmFit is needed; got {type(fit).__name__}.")
    return fit.statistics.fit


def moderated_tests(fit: Any) -> Tests:
    """The tests behind an argument that must come from `eBayes` or `treat`."""
    estimates_of(fit)
    if not isinstance(fit.statistics, Tests):
        raise InputError("The fit has no tests yet. Run eBayes or treat first, and again after contrasts_fit.")
    return fit.statistics

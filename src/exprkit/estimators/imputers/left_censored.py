"""Imputers for intensities whose gaps all lie under the detection limit."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from exprkit.core.arrays import Floats, check_fraction
from exprkit.core.impute.left_censored import impute_minprob, impute_qrilc, typical_spread
from exprkit.core.impute.result import Imputation
from exprkit.core.logscale import why_unlogged
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.errors import InputError
from exprkit.estimators.imputers.base import BaseImputer


def _check_factor(value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(f"tune_sigma must be a number above 0; got {value!r}.")
    return float(value)


@dataclass(frozen=True)
class _Logs:
    """The methods assume normal values, so raw intensities are modelled as logs."""

    #: A low positive value, which stands in for zeros. None for values that are taken as they are.
    floor: float | None

    @classmethod
    def of(cls, x: Floats) -> Self:
        return cls(float(np.quantile(x[x > 0], 0.01)) if why_unlogged(x) and np.nanmin(x) >= 0 else None)

    def forward(self, x: Floats) -> Floats:
        return x if self.floor is None else np.log2(np.where(x <= 0, self.floor, x))

    def back(self, result: Imputation) -> Imputation:
        return result if self.floor is None else replace(result, fills=np.exp2(result.fills))


def _marked(result: Imputation, x: Floats) -> Imputation:
    """The result with the rows that have no value marked as fallbacks."""
    counts = np.isnan(x).sum(axis=1)
    return replace(result, fallback=np.repeat(counts == x.shape[1], counts))


class MinProbImputer(BaseImputer):
    """Fill with normal draws around a low quantile of each sample. Raw intensities are modelled as logs.

    The standard deviation is the median of those of the genes that are over half observed. Genes with no value at
    all are filled in the same way, and marked as fallbacks.

    Parameters
    ----------
    q
        The quantile of each sample that the draws centre on.
    tune_sigma
        A factor on the standard deviation.
    rows
        With ``"samples"``, the quantile is each gene's.
    colmax
        The largest share of gaps that a sample may have.
    random_state
        The seed.
    """

    def __init__(
        self,
        *,
        q: float = 0.01,
        tune_sigma: float = 1.0,
        rows: Literal["genes", "samples"] = "genes",
        colmax: float = 0.8,
        random_state: Seed = DEFAULT_SEED,
    ) -> None:
        self.q = q
        self.tune_sigma = tune_sigma
        self.rows = rows
        self.colmax = colmax
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fill the gaps of X (samples x genes), and keep it for `transform`."""
        self.__dict__.pop("_training", None)
        return super().fit(X)

    @cached_property
    def _training(self) -> tuple[_Logs, float]:
        """The scale and the typical spread of the training data."""
        logs = _Logs.of(measured := np.where(self.was_missing_, np.nan, self.completed_))
        return logs, typical_spread(logs.forward(measured))

    def _impute(self, x: Floats) -> Imputation:
        logs = _Logs.of(x)
        values = logs.forward(x)
        return _marked(logs.back(self._draw(values, typical_spread(values))), x)

    def _fill_new(self, sample: Floats) -> Floats:
        if self.rows == "samples":
            return super()._fill_new(sample)
        logs, spread = self._training
        return logs.back(self._draw(logs.forward(sample[:, None]), spread)).fills

    def _draw(self, x: Floats, typical: float) -> Imputation:
        q, spread = check_fraction("q", self.q), _check_factor(self.tune_sigma) * typical
        return impute_minprob(x, q, spread, as_stream(self.random_state).generator())


class QRILCImputer(BaseImputer):
    """Quantile regression imputation of left-censored data. Raw intensities are modelled as logs.

    Each sample is taken to be normal and to lack its lowest values; fills are drawn from that tail. Genes with no
    value at all are filled in the same way, and marked as fallbacks.

    Parameters
    ----------
    tune_sigma
        A factor on the standard deviation of the normal whose tail is drawn from.
    rows
        With ``"samples"``, each gene is taken to be such a normal.
    colmax
        The largest share of gaps that a sample may have.
    random_state
        The seed.
    """

    def __init__(
        self,
        *,
        tune_sigma: float = 1.0,
        rows: Literal["genes", "samples"] = "genes",
        colmax: float = 0.8,
        random_state: Seed = DEFAULT_SEED,
    ) -> None:
        self.tune_sigma = tune_sigma
        self.rows = rows
        self.colmax = colmax
        self.random_state = random_state

    def _impute(self, x: Floats) -> Imputation:
        logs, generator = _Logs.of(x), as_stream(self.random_state).generator()
        return _marked(logs.back(impute_qrilc(logs.forward(x), _check_factor(self.tune_sigma), generator)), x)

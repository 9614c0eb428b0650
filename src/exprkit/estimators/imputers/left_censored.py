"""Imputers for intensities whose gaps all lie under the detection limit."""

from dataclasses import replace
from numbers import Real
from typing import Literal, Self

import numpy as np

from exprkit.core.arrays import Bools, Floats, check_fraction
from exprkit.core.blocks import RowSource
from exprkit.core.impute.left_censored import half_minima, impute_minprob, impute_qrilc, typical_spread
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, Stream, as_stream
from exprkit.core.scale import Scale
from exprkit.errors import InputError
from exprkit.estimators.imputers.base import FEW_FILLS, BaseImputer, stream_for


def _check_factor(value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(f"tune_sigma must be a number above 0; got {value!r}.")
    return float(value)


def _floor(x: Floats, scale: Scale) -> float | None:
    """A low positive value that stands in for zeros in the logs of raw intensities; None for other data."""
    positive = x[x > 0]
    as_logs = scale.needs_logs and positive.size and np.nanmin(x) >= 0
    return float(np.quantile(positive, 0.01)) if as_logs else None


def _modelled(x: Floats, floor: float | None) -> Floats:
    return x if floor is None else np.log2(np.where(x <= 0, floor, x))


def _marked(result: Imputation, x: Floats) -> Imputation:
    """The result with the rows that have no value marked as fallbacks."""
    counts = np.isnan(x).sum(axis=1)
    return replace(result, fallback=np.repeat(counts == x.shape[1], counts))


class _LowImputer(BaseImputer):
    """Reads every gap as a low value, except in a gene that new data lack altogether, which gets its training mean."""

    def _learn(self, completed: Floats, missing: Bools, settled: Self) -> None:
        self.means_ = completed.mean(axis=1)

    def _fill_present(self, sample: Floats, present: Bools) -> Floats:
        """The fills of a sample that holds only these genes."""
        raise NotImplementedError

    def _fill_all_new(self, samples: Floats, absent: Bools) -> list[Floats]:
        all_fills = []
        for sample in samples:
            fills, lost = self.means_[np.isnan(sample)], ~absent[np.isnan(sample)]
            if lost.any():
                fills[lost] = self._fill_present(sample[~absent], ~absent)
            all_fills.append(fills)
        return all_fills


class HalfMinimumImputer(_LowImputer):
    """Fill each gap with half its gene's least value, or for logs with the log of that half.

    The fallback, for a gene without a value, is half the least value of all.

    Parameters
    ----------
    rows
        Has no effect.
    colmax
        The largest share of gaps that a sample may have.
    scale
        What the values are, which says how they are halved. By default it is guessed.
    """

    recalled_fills = 0

    def __init__(self, *, rows: str = "genes", colmax: float = 0.8, scale: str | None = None) -> None:
        self.rows = rows
        self.colmax = colmax
        self.scale = scale

    def _impute(self, x: Floats) -> Imputation:
        return _marked(Imputation(np.repeat(half_minima(x, self._scale), np.isnan(x).sum(axis=1))), x)

    def _impute_turned(self, x: RowSource) -> Imputation:
        return self._impute(x[:])

    def _learn(self, completed: Floats, missing: Bools, settled: Self) -> None:
        super()._learn(completed, missing, settled)
        self.half_minima_ = half_minima(np.where(missing, np.nan, completed), self._scale)

    def _fill_present(self, sample: Floats, present: Bools) -> Floats:
        return self.half_minima_[present][np.isnan(sample)]


class _TailImputer(_LowImputer):
    """Draws from the lower tail of each column, on the log scale if the values are raw intensities."""

    recalled_fills = FEW_FILLS
    random_state: Seed

    def _draw(self, x: Floats, typical: float, generator: np.random.Generator) -> Imputation:
        """Fill normal values, whose rows have this typical standard deviation."""
        raise NotImplementedError

    def _drawn(self, x: Floats, floor: float | None, typical: float, stream: Stream) -> Imputation:
        result = self._draw(_modelled(x, floor), typical, stream.generator())
        return result if floor is None else replace(result, fills=np.exp2(result.fills))

    def _surveyed(self, x: Floats) -> tuple[float | None, float]:
        floor = _floor(x, self._scale)
        return floor, typical_spread(_modelled(x, floor))

    def _impute(self, x: Floats) -> Imputation:
        return _marked(self._drawn(x, *self._surveyed(x), as_stream(self.random_state)), x)

    def _learn(self, completed: Floats, missing: Bools, settled: Self) -> None:
        super()._learn(completed, missing, settled)
        measured = np.where(missing, np.nan, completed)
        self.floor_, self.spread_ = self._surveyed(measured)
        #: With samples as rows, a new sample is drawn from the tails of the training genes.
        self.measured_ = None if self.rows == "genes" else measured

    def _fill_present(self, sample: Floats, present: Bools) -> Floats:
        stream = stream_for(sample, self.random_state)
        if self.measured_ is None:
            return self._drawn(sample[:, None], self.floor_, self.spread_, stream).fills
        joined = np.vstack([self.measured_[present].T, sample])
        return self._drawn(joined, *self._surveyed(joined), stream).fills[-np.isnan(sample).sum() :]


class MinProbImputer(_TailImputer):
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
    scale
        What the values are, which bounds the fills. By default it is guessed.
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
        scale: str | None = None,
        random_state: Seed = DEFAULT_SEED,
    ) -> None:
        self.q = q
        self.tune_sigma = tune_sigma
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.random_state = random_state

    def _draw(self, x: Floats, typical: float, generator: np.random.Generator) -> Imputation:
        return impute_minprob(x, check_fraction("q", self.q), _check_factor(self.tune_sigma) * typical, generator)


class QRILCImputer(_TailImputer):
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
    scale
        What the values are, which bounds the fills. By default it is guessed.
    random_state
        The seed.
    """

    def __init__(
        self,
        *,
        tune_sigma: float = 1.0,
        rows: Literal["genes", "samples"] = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        random_state: Seed = DEFAULT_SEED,
    ) -> None:
        self.tune_sigma = tune_sigma
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.random_state = random_state

    def _draw(self, x: Floats, typical: float, generator: np.random.Generator) -> Imputation:
        return impute_qrilc(x, _check_factor(self.tune_sigma), generator)

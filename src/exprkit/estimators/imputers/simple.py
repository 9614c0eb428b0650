"""The baselines: means and the hot deck."""

from typing import Self

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.core.impute.result import Imputation
from exprkit.core.impute.simple import hot_deck, mean_fills, row_means, some_of_each_row
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.errors import check_choice
from exprkit.estimators.imputers.base import FEW_FILLS, BaseImputer, stream_for

#: The hot deck keeps this many values of each gene for new samples.
_DECK = 16


class GeneMeanImputer(BaseImputer):
    """Fill each gap with its gene's mean. The fallback, for a gene without a value, is the sample's mean.

    Parameters
    ----------
    rows
        Has no effect.
    colmax
        A sample with a larger share missing is an error.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    """

    recalled_fills = 0

    def __init__(self, *, rows: str = "genes", colmax: float = 0.8, scale: str | None = None) -> None:
        self.rows = rows
        self.colmax = colmax
        self.scale = scale

    def _impute(self, x: Floats) -> Imputation:
        return mean_fills(x, axis=1 if self.rows == "genes" else 0)

    def _learn(self, completed: Floats, missing: Bools, settled: Self) -> None:
        self.means_ = row_means(np.where(missing, np.nan, completed))

    def _fill_new(self, sample: Floats) -> Floats:
        means = self.means_[np.isnan(sample)]
        return np.where(np.isnan(means), np.nanmean(sample), means)


class SampleMeanImputer(BaseImputer):
    """Fill each gap with its sample's mean.

    Parameters
    ----------
    rows
        Has no effect.
    colmax
        A sample with a larger share missing is an error.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    """

    recalled_fills = 0

    def __init__(self, *, rows: str = "genes", colmax: float = 0.8, scale: str | None = None) -> None:
        self.rows = rows
        self.colmax = colmax
        self.scale = scale

    def _impute(self, x: Floats) -> Imputation:
        return mean_fills(x, axis=0 if self.rows == "genes" else 1)

    def _learn(self, completed: Floats, missing: Bools, settled: Self) -> None:
        """Learn nothing, since the fills need no training data."""

    def _fill_new(self, sample: Floats) -> Floats:
        # Summed in order, as in `fit`.
        return np.full(np.isnan(sample).sum(), np.nancumsum(sample)[-1] / np.count_nonzero(~np.isnan(sample)))


class HotDeckImputer(BaseImputer):
    """Fill each gap with an observed value drawn at random. A gene without a value draws from the sample instead.

    Parameters
    ----------
    within
        Draw from the gap's own ``"gene"`` or its own ``"sample"``.
    rows
        Changes only the order of the draws.
    colmax
        A sample with a larger share missing is an error.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    random_state
        The seed.
    """

    recalled_fills = FEW_FILLS

    def __init__(
        self,
        *,
        within: str = "gene",
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        random_state: Seed = DEFAULT_SEED,
    ) -> None:
        self.within = within
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.random_state = random_state

    def _impute(self, x: Floats) -> Imputation:
        check_choice("within", self.within, ("gene", "sample"))
        along_rows = (self.within == "gene") == (self.rows == "genes")
        return hot_deck(x, int(along_rows), as_stream(self.random_state))

    def _learn(self, completed: Floats, missing: Bools, settled: Self) -> None:
        count = _DECK if self.within == "gene" else 0
        generator = as_stream(self.random_state).generator()
        #: Genes x a few of their measured values.
        self.deck_ = some_of_each_row(np.where(missing, np.nan, completed), count, generator)

    def _fill_new(self, sample: Floats) -> Floats:
        joined = np.column_stack([self.deck_, sample])
        result = hot_deck(joined, int(self.within == "gene"), stream_for(sample, self.random_state))
        return result.complete(joined)[np.isnan(sample), -1]

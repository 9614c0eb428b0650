"""The baselines: means and the hot deck."""

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.impute.result import Imputation
from exprkit.core.impute.simple import hot_deck, mean_fills
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.errors import check_choice
from exprkit.estimators.imputers.base import BaseImputer


class GeneMeanImputer(BaseImputer):
    """Fill each gap with its gene's mean. The fallback, for a gene without a value, is the sample's mean.

    Parameters
    ----------
    rows
        Has no effect.
    colmax
        A sample with a larger share missing is an error.
    """

    def __init__(self, *, rows: str = "genes", colmax: float = 0.8) -> None:
        self.rows = rows
        self.colmax = colmax

    def _impute(self, x: Floats) -> Imputation:
        return mean_fills(x, axis=1 if self.rows == "genes" else 0)

    def _fill_new(self, sample: Floats) -> Floats:
        return self.completed_[np.isnan(sample)].mean(axis=1)


class SampleMeanImputer(BaseImputer):
    """Fill each gap with its sample's mean.

    Parameters
    ----------
    rows
        Has no effect.
    colmax
        A sample with a larger share missing is an error.
    """

    def __init__(self, *, rows: str = "genes", colmax: float = 0.8) -> None:
        self.rows = rows
        self.colmax = colmax

    def _impute(self, x: Floats) -> Imputation:
        return mean_fills(x, axis=0 if self.rows == "genes" else 1)

    def _fill_new(self, sample: Floats) -> Floats:
        return mean_fills(sample[None, :], axis=1).fills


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
    random_state
        The seed.
    """

    def __init__(
        self, *, within: str = "gene", rows: str = "genes", colmax: float = 0.8, random_state: Seed = DEFAULT_SEED
    ) -> None:
        self.within = within
        self.rows = rows
        self.colmax = colmax
        self.random_state = random_state

    def _impute(self, x: Floats) -> Imputation:
        check_choice("within", self.within, ("gene", "sample"))
        along_rows = (self.within == "gene") == (self.rows == "genes")
        return hot_deck(x, int(along_rows), as_stream(self.random_state))

"""Local least squares."""

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.impute.lls import local_least_squares
from exprkit.core.impute.result import Imputation
from exprkit.estimators.imputers.base import BaseImputer


class LLSImputer(BaseImputer):
    """Fill each gene from a regression on the donor genes most correlated with it (Kim, Golub and Park 2005).

    With a given k and ``donors="complete"`` it equals ``llsImpute`` of pcaMethods. The fallback, for a gene with
    under three values or all equal, is the sample's mean plus the gene's own level.

    Parameters
    ----------
    k
        The number of genes to regress on. By default it is chosen by hiding known values. A k near the number of
        samples fits the noise.
    center
        Take each gene's mean out before the regression.
    donors
        As for `WeightedKNNImputer`.
    rows
        ``"samples"`` regresses samples on samples.
    colmax
        A sample with a larger share missing is an error.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    n_jobs
        Threads; all cores by default.
    """

    def __init__(
        self,
        *,
        k: int | None = None,
        center: bool = False,
        donors: str = "auto",
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.center = center
        self.donors = donors
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.n_jobs = n_jobs

    def _impute(self, x: Floats) -> Imputation:
        return local_least_squares(x, k=self.k, center=self.center, donors=self.donors, n_jobs=self.n_jobs)

    def _fill_new(self, sample: Floats) -> Floats:
        """Earlier fills serve only in donors. Genes that are mostly fills are near copies, which wreck a regression."""
        if self.rows != "genes":
            return super()._fill_new(sample)
        is_donor = ~np.isnan(sample) & (self.was_missing_.mean(axis=1) <= 0.5)
        x = np.column_stack([np.where(self.was_missing_ & ~is_donor[:, None], np.nan, self.completed_), sample])
        return self._impute(x).complete(x)[np.isnan(sample), -1]

"""missForest."""

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.impute.donors import with_fallback
from exprkit.core.impute.missforest.sweeps import Settings, miss_forest
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.estimators.imputers.base import BaseImputer


class MissForestImputer(BaseImputer):
    """Predict each sample from the others with a random forest, in passes until the fills settle.

    The fills are those of R's ``set.seed(random_state); missForest(x)`` on genes x samples. A new sample is filled in
    one pass over the completed training data. It reports ``sweeps``, the out-of-bag ``oob_nrmse``, and ``oob_mse``
    for each variable. With ``rows="samples"``, a gene without any value takes each sample's level, as a fallback.

    Parameters
    ----------
    maxiter
        The most passes.
    ntree
        Trees in each forest.
    mtry
        Predictors tried at each node; by default the square root of the number of variables, rounded down.
    nodesize
        The fewest draws in a leaf.
    rows
        ``"samples"`` predicts each gene from the others.
    colmax
        A sample with a larger share missing is an error.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    random_state
        The seed, as in R's ``set.seed``.
    n_jobs
        Threads; all cores by default.
    """

    def __init__(
        self,
        *,
        maxiter: int = 10,
        ntree: int = 100,
        mtry: int | None = None,
        nodesize: int = 5,
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        self.maxiter = maxiter
        self.ntree = ntree
        self.mtry = mtry
        self.nodesize = nodesize
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _run(self, x: Floats, maxiter: int) -> Imputation:
        measured = ~np.isnan(x).all(axis=0)
        settings = Settings(maxiter, self.ntree, self.mtry, (self.nodesize, 1), n_jobs=self.n_jobs)
        sweep = miss_forest(x if measured.all() else x[:, measured], as_stream(self.random_state).state, settings)
        completed, errors = x.copy(), np.full(measured.size, np.nan)
        completed[np.isnan(x) & measured], errors[measured] = sweep.fills, sweep.column_errors
        info = {"sweeps": sweep.number, "oob_nrmse": sweep.errors["NRMSE"], "oob_mse": errors}
        return with_fallback(x, np.arange(len(x)), completed, info)

    def _impute(self, x: Floats) -> Imputation:
        return self._run(x, self.maxiter)

    def _fill_new(self, sample: Floats) -> Floats:
        joined = np.column_stack([self.completed_, sample])
        return self._run(joined if self.rows == "genes" else joined.T, maxiter=1).fills

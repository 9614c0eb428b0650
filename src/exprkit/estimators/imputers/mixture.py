"""The default imputer."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats, Ints, check_count
from exprkit.core.blocks import RowSource
from exprkit.core.impute.mixture.impute import impute_mixture
from exprkit.core.impute.mixture.new_sample import SampleFiller
from exprkit.core.impute.mixture.panel import is_panel, refill_turned
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.errors import InputError, Option, check_choice
from exprkit.estimators.imputers.base import FEW_FILLS, BaseImputer


class MixtureImputer(BaseImputer):
    """Fill each gap with its expected value under mixtures of multivariate t distributions over the genes.

    It chooses its own settings, and fills low where gaps prove to lie under a detection limit, of their sample or their
    gene. Every fill has a standard error. A gene with no value at all is marked as a fallback, and takes what the
    model expects of a gene of which it knows only that. The fitted state holds a few dozen numbers for each gene, and
    not the training matrix. See :doc:`/methods/default-imputer`.

    Parameters
    ----------
    m
        The number of draws for multiple imputation. The fills do not depend on it.
    missingness
        ``"auto"`` estimates how gaps depend on intensity; ``"random"`` takes it that they do not.
    batch
        Each sample's batch, such as its TMT plex, or the name of the sample column that holds it. A gene that a whole
        batch lacks is filled there at its own level.
    rows
        What borrows from its like: genes from genes, or samples from samples.
    colmax
        The largest share of gaps that a sample may have.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    random_state
        The seed.
    n_jobs
        Threads; all cores by default. The result does not depend on it.

    Examples
    --------
    >>> import numpy as np
    >>> import exprkit as ek
    >>> X = ek.datasets.simulate(200, (5, 5), missing=0.05).X
    >>> filled = ek.estimators.MixtureImputer().fit_transform(X)
    >>> int(np.isnan(X).sum()), int(np.isnan(filled).sum())
    (100, 0)
    """

    works_in_blocks = True
    per_sample_options = ("batch",)
    recalled_fills = FEW_FILLS

    def __init__(
        self,
        *,
        m: int = 0,
        missingness: Literal["auto", "random"] = "auto",
        batch: Any = None,
        rows: Literal["genes", "samples"] = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        self.m = m
        self.missingness = missingness
        self.batch = batch
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _batches(self) -> Ints | None:
        """The batch of each sample, numbered from 0. A sample whose batch is not known is one of its own."""
        if self.batch is None:
            return None
        if self.rows != "genes":
            raise InputError(f"{Option('batch')} cannot be used with {Option('rows', self.rows)}.")
        codes = pd.factorize(pd.Series(self.batch))[0]
        codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
        return codes

    def _impute(self, x: RowSource) -> Imputation:
        check_choice("missingness", self.missingness, ("auto", "random"))
        n_draws = check_count("m", self.m, minimum=0)
        generator = as_stream(self.random_state).generator()
        may_censor, batches = self.missingness == "auto", self._batches()
        result = impute_mixture(
            x, self._scale, generator, n_draws=n_draws, may_censor=may_censor, batches=batches, n_jobs=self.n_jobs
        )
        if self.rows == "genes" and is_panel(x.shape):
            return refill_turned(x[:], result, self._scale, generator, self.n_jobs)
        return result

    def _learn(self, completed: Floats, missing: Bools, settled: Self) -> None:
        if self.rows != "genes":
            return super()._learn(completed, missing, settled)
        generator, info = as_stream(self.random_state).generator(), self.imputation_.info
        self.filler_ = SampleFiller.of(
            completed, missing, self._scale, generator, info=info, may_censor=self.missingness == "auto",
            batches=settled._batches(),
        )  # fmt: skip
        return None

    def _fill_all_new(self, samples: Floats, absent: Bools) -> list[Floats]:
        if self.rows != "genes":
            return super()._fill_all_new(samples, absent)
        return self.filler_.fill(samples, absent, self.n_jobs)

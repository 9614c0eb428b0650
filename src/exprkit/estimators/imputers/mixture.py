"""The default imputer."""

from typing import Any, Literal, Self

from exprkit.core.arrays import Floats, check_count
from exprkit.core.blocks import RowSource
from exprkit.core.impute.mixture.impute import impute_mixture
from exprkit.core.impute.mixture.new_sample import SampleFiller
from exprkit.core.impute.mixture.panel import is_panel, refill_turned
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.errors import check_choice
from exprkit.estimators.imputers.base import BaseImputer


class MixtureImputer(BaseImputer):
    """Fill each gap with its expected value under mixtures of multivariate t distributions over the genes.

    It chooses its own settings, keeps fractions in bounds, and fills low where gaps prove to lie under a detection
    limit. Every fill has a standard error. A gene with no value at all is marked as a fallback, and takes what the
    model expects of a gene of which it knows only that. See :doc:`/methods/default-imputer`.

    Parameters
    ----------
    m
        The number of draws for multiple imputation. The fills do not depend on it.
    missingness
        ``"auto"`` estimates how gaps depend on intensity; ``"random"`` takes it that they do not.
    rows
        What borrows from its like: genes from genes, or samples from samples.
    colmax
        The largest share of gaps that a sample may have.
    random_state
        The seed.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    """

    works_in_blocks = True

    def __init__(
        self,
        *,
        m: int = 0,
        missingness: Literal["auto", "random"] = "auto",
        rows: Literal["genes", "samples"] = "genes",
        colmax: float = 0.8,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        self.m = m
        self.missingness = missingness
        self.rows = rows
        self.colmax = colmax
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fill the gaps of X (samples x genes), and keep it for `transform`."""
        super().fit(X)
        info = self.imputation_.info
        may_censor = self.missingness == "auto" and not info.get("batchwise_gaps")
        censored = may_censor and (info.get("intensity_dependent") or None)
        seed = as_stream(self.random_state).seeds(1)[0]
        self.filler_ = SampleFiller(self.completed_, self.was_missing_, censored, seed)
        return self

    def _fill_new(self, sample: Floats) -> Floats:
        return self.filler_.fill(sample) if self.rows == "genes" else super()._fill_new(sample)

    def _impute(self, x: RowSource) -> Imputation:
        check_choice("missingness", self.missingness, ("auto", "random"))
        n_draws, generator = check_count("m", self.m, minimum=0), as_stream(self.random_state).generator()
        result = impute_mixture(x, n_draws, self.missingness == "auto", generator, self.n_jobs)
        if self.rows == "genes" and is_panel(x.shape):
            return refill_turned(x[:], result, generator, self.n_jobs)
        return result

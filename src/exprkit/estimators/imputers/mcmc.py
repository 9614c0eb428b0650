"""MCMC data augmentation."""

from exprkit.core.arrays import Floats
from exprkit.core.impute.mcmc import impute_mcmc
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.estimators.imputers.base import BaseImputer


class MCMCImputer(BaseImputer):
    """Draw m completed sets by data augmentation under a multivariate normal, and fill with their mean.

    The chain starts from EM. The fallback, for a gene with no value, is a copy of a random gene in each set.
    See :doc:`/methods/model-based-imputers`.

    Parameters
    ----------
    m
        The number of completed sets.
    steps
        The steps of the chain before each set; by default as many as EM took, and at least 20.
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
    """

    def __init__(
        self,
        *,
        m: int = 5,
        steps: int | None = None,
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        self.m = m
        self.steps = steps
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _impute(self, x: Floats) -> Imputation:
        return impute_mcmc(x, self.m, self.steps, as_stream(self.random_state).generator(), self.n_jobs)

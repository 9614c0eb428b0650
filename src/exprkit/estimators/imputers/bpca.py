"""Bayesian PCA."""

from exprkit.core.arrays import Floats
from exprkit.core.impute.bpca import impute_bpca
from exprkit.core.impute.result import Imputation
from exprkit.estimators.imputers.base import BaseImputer


class BPCAImputer(BaseImputer):
    """Fill the gaps from a Bayesian PCA, which shrinks the components that it does not need (Oba et al. 2003).

    It equals ``bpca`` of pcaMethods. The fallback, for a gene with no value, is each sample's mean.
    See :doc:`/methods/model-based-imputers`.

    Parameters
    ----------
    n_components
        By default one less than there are samples, as in the paper, but at most half the number of genes.
    tol
        Stop when ten steps change the log10 of the noise variance by less than this.
    max_iter
        The most steps.
    rows
        What borrows from its like: genes from genes, or samples from samples.
    colmax
        The largest share of gaps that a sample may have.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    """

    def __init__(
        self,
        *,
        n_components: int | None = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.n_jobs = n_jobs

    @property
    def n_iter_(self) -> int:
        """The steps that the fit took; 1 if there was nothing to estimate."""
        return self.imputation_.info.get("n_iter", 1)

    def _impute(self, x: Floats) -> Imputation:
        return impute_bpca(x, self.n_components, self.tol, self.max_iter, self.n_jobs)

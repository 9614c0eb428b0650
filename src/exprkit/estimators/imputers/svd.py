"""Iterative SVD."""

from exprkit.core.arrays import Floats
from exprkit.core.impute.result import Imputation
from exprkit.core.impute.svd import impute_svd
from exprkit.estimators.imputers.base import BaseImputer


class SVDImputer(BaseImputer):
    """Fill each gene from its regression on the leading eigengenes, again and again (Troyanskaya et al. 2001).

    It equals ``svdImpute`` of pcaMethods. The fallback, for a gene with too few values for the regression, is the
    sample's mean plus the gene's own level. See :doc:`/methods/model-based-imputers`.

    Parameters
    ----------
    n_components
        The number of eigengenes; by default a fifth of those there are.
    center
        Take each gene's mean out first.
    tol
        Stop when a step changes the matrix by less than this share of its norm.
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
        center: bool = True,
        tol: float = 0.01,
        max_iter: int = 100,
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.center = center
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
        return impute_svd(x, self.n_components, self.center, self.tol, self.max_iter, self.n_jobs)

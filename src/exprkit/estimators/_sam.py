"""SAM as a gene selector."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Bools
from exprkit.core.rng.stream import DEFAULT_SEED, Seed
from exprkit.core.sam.calls import call_genes
from exprkit.core.sam.design import classes
from exprkit.estimators._selectors_base import BaseSelector


class SAMSelector(BaseSelector):
    """The genes that SAM calls significant between two or more classes. There may be none.

    Parameters
    ----------
    fdr
        The false discovery rate of the list.
    nperms
        The number of permutations.
    random_state
        The seed, as in R's ``set.seed``.
    n_jobs
        Threads; all cores by default. The result does not depend on it.

    Attributes
    ----------
    classes_
        The classes, sorted. With two, a positive score means higher in the second.
    scores_, pvalues_, qvalues_
        Per gene: the score d, its pooled permutation p-value, and samr's q-value as a fraction.
    s0_, pi0_
        The constant in the score's denominator, and the estimated share of unchanged genes.
    global_pvalue_
        The p-value of the hypothesis that no gene changes. Nothing is selected unless it is rejected.
    """

    def __init__(
        self, *, fdr: float = 0.05, nperms: int = 100, random_state: Seed = DEFAULT_SEED, n_jobs: int | None = None
    ) -> None:
        self.fdr = fdr
        self.nperms = nperms
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Run SAM on X (samples x genes, without gaps) and the classes y."""
        x, codes = self._genes_and_codes(X, y)
        fit, self.qvalues_, self.support_ = call_genes(
            x,
            classes(codes, self.classes_),
            fdr=self.fdr,
            nperms=self.nperms,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        self.scores_, self.pvalues_ = fit.scores, fit.summary.p_values
        self.s0_, self.pi0_, self.global_pvalue_ = fit.score.s0, fit.summary.pi0, fit.global_p
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

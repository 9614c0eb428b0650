"""SAM as a gene selector."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from exprkit.core.arrays import Bools, check_fraction
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.core.sam.delta import delta_table, q_values, significant
from exprkit.core.sam.design import classes
from exprkit.core.sam.fit import fit_array


class SAMSelector(SelectorMixin, BaseEstimator):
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
        fdr = check_fraction("fdr", self.fdr)
        X, y = validate_data(self, X, y, dtype=np.float64, accept_sparse="csr")
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        x = (X.toarray() if sparse.issparse(X) else X).T
        design = classes(codes, self.classes_)
        fit = fit_array(x, design, as_stream(self.random_state), nperms=self.nperms, n_jobs=self.n_jobs)
        table = delta_table(fit)
        self.scores_, self.pvalues_, self.qvalues_ = fit.scores, fit.summary.p_values, q_values(fit, table)
        self.s0_, self.pi0_, self.global_pvalue_ = fit.score.s0, fit.summary.pi0, fit.global_p
        self.support_ = significant(self.scores_, self.qvalues_, table, self.global_pvalue_, fdr)
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

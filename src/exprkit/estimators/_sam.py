"""SAM as a gene selector."""

from contextlib import suppress
from typing import Any, Self

import numpy as np

from exprkit.core.arrays import Bools, Names, check_count, check_fraction
from exprkit.core.rng.stream import DEFAULT_SEED, Seed
from exprkit.core.sam.analysis import Analysis, Settings, analyse
from exprkit.core.sam.design import NoComparison, classes
from exprkit.estimators._selectors_base import BaseSelector
from exprkit.estimators.labelled import Labelled


def _analyse(data: Labelled, names: Names, settings: Settings) -> Analysis:
    design = classes(data.codes, names, blocks=data.blocks)
    return analyse(
        data.values, design, settings, filled=data.filled, subjects=data.subjects, covariates=data.covariates
    )


def significant_genes(data: Labelled, *, fdr: float, nperms: int, random_state: Seed, n_jobs: int | None) -> Bools:
    """The genes that differ between the classes of two samples or more; none if the samples allow no comparison."""
    fdr = check_fraction("fdr", fdr)
    settings = Settings(check_count("nperms", nperms), random_state, n_jobs)
    usable = np.flatnonzero(np.bincount(data.codes)[data.codes] > 1)
    with suppress(NoComparison):
        if usable.size:
            data = data.among(usable)
            return _analyse(data, np.unique(data.codes), settings).significant(fdr)
    return np.zeros(data.values.shape[0], dtype=bool)


class SAMSelector(BaseSelector):
    """The genes that SAM calls significant between two or more classes. There may be none.

    It is the SAM of `exprkit.tl.sam`. Straight after one of exprkit's imputers it knows which cells are fills.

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
        Per gene: the score d, its pooled permutation p-value, and samr's q-value as a fraction. A gene
        that is constant, nearly empty or hardly measured has 0, 1 and 1.
    s0_, pi0_
        The constant in the score's denominator, and the estimated share of unchanged genes.
    global_pvalue_
        The p-value of the hypothesis that no gene changes. Nothing is selected unless it is rejected.

    References
    ----------
    Tusher, Tibshirani and Chu (2001), PNAS 98:5116.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.golub()
    >>> X, y = adata.to_df(), adata.obs["group"]
    >>> ek.estimators.SAMSelector(fdr=0.01).fit_transform(X, y).shape
    (38, 542)
    """

    def __init__(
        self, *, fdr: float = 0.05, nperms: int = 100, random_state: Seed = DEFAULT_SEED, n_jobs: int | None = None
    ) -> None:
        self.fdr = fdr
        self.nperms = nperms
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, *, filled: Any = None, subjects: Any = None, blocks: Any = None, covariates: Any = None
    ) -> Self:
        """Run SAM on X (samples x genes, without gaps) and the classes y.

        Parameters
        ----------
        filled
            Samples x genes: the cells that were imputed.
        subjects
            Each sample's subject or pair.
        blocks
            Each sample's block, within which the classes are permuted.
        covariates
            Samples x numeric columns to allow for.
        """
        fdr = check_fraction("fdr", self.fdr)
        data = self._labelled(X, y, filled, subjects, blocks, covariates)
        found = _analyse(data, self.classes_, Settings(self.nperms, self.random_state, self.n_jobs))
        fit = found.fit
        self.support_ = found.significant(fdr)
        self.scores_ = found.per_gene(fit.scores, 0)
        self.pvalues_, self.qvalues_ = (
            found.per_gene(fit.summary.p_values, 1),
            found.per_gene(found.q_values["qvalue"], 1),
        )
        self.s0_, self.pi0_, self.global_pvalue_ = fit.score.s0, fit.summary.pi0, fit.global_p
        return self

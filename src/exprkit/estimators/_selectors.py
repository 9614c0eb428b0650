"""Gene selectors.

All take ``n_genes``, ``threshold`` or both, work with any number of classes and ignore the unit of a gene. After
``fit`` they have ``selected_`` (positions, best first), ``scores_`` and ``stage_scores_``.
"""

from numbers import Real

import numpy as np

from exprkit.core.arrays import Floats, Ints, check_count, check_fraction
from exprkit.core.blocks import RowSource
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.core.selection.choice import Selection, best_first, gather, spread, without_redundant
from exprkit.core.selection.ks import ks_test
from exprkit.core.selection.moments import f_scores, signal_to_noise
from exprkit.core.selection.relief import METRICS, relief_weights
from exprkit.core.selection.svm_rfe import eliminate
from exprkit.errors import InputError, check_choice
from exprkit.estimators._selectors_base import BaseSelector


def _screen(x: RowSource, codes: Ints, genes: Ints, alpha: float, n_jobs: int | None) -> tuple[Ints, dict[str, Floats]]:
    """The genes that pass the K-S test, and its scores.

    A gene that separates a class completely always passes: three samples against three cannot get below p = 0.1.
    """
    alpha = check_fraction("alpha", alpha)
    statistic, pvalue = (scores[genes] for scores in ks_test(x, codes, n_jobs))
    passes = (statistic == 1) | ((pvalue <= alpha * (1 + 1e-12)) & (statistic > 0))
    scores = {"ks_pval": pvalue, "ks_statistic": statistic}
    return genes[passes], {name: spread(values, genes, x.shape[0]) for name, values in scores.items()}


class KSSelector(BaseSelector):
    """Genes whose distribution differs between classes, by the Kolmogorov-Smirnov test; lowest p-value first.

    Parameters
    ----------
    n_genes
        The most genes to keep; by default all that pass the test.
    threshold
        Keep only genes whose statistic is above this.
    alpha
        The level of the test, for each gene alone. P-values are those of R's ``ks.test``.
    n_jobs
        Threads; all cores by default.
    """

    def __init__(
        self,
        *,
        n_genes: int | None = None,
        threshold: float | None = None,
        alpha: float = 0.05,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_genes=n_genes, threshold=threshold)
        self.alpha = alpha
        self.n_jobs = n_jobs

    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        limit = self._limit(default=None)
        passed, scores = _screen(x, codes, genes, self.alpha, self.n_jobs)
        passed = passed[best_first(scores["ks_statistic"][passed], self.threshold)]
        return Selection(passed[best_first(-scores["ks_pval"][passed], limit=limit)], scores)


class ReliefSelector(BaseSelector):
    """Genes weighted by Relief (Kira and Rendell 1992): one nearest hit and miss, by Euclidean distance.

    Parameters
    ----------
    n_genes
        The most genes to keep; 10 if there is no threshold either.
    threshold
        Keep only genes whose weight is above this. Weights lie between -1 and 1.
    n_neighbors
        Near samples taken from each class, or all that it has.
    metric
        ``"euclidean"`` or ``"manhattan"``, over genes scaled to their range.
    n_draws
        Look only at the neighbours of this many random samples, instead of all.
    random_state
        The seed for those draws.
    n_jobs
        Threads; all cores by default.
    """

    def __init__(
        self,
        *,
        n_genes: int | None = None,
        threshold: float | None = None,
        n_neighbors: int = 1,
        metric: str = "euclidean",
        n_draws: int | None = None,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_genes=n_genes, threshold=threshold)
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.n_draws = n_draws
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _weights(self, X: Floats, codes: Ints) -> Floats:
        check_choice("metric", self.metric, METRICS)
        n_neighbors = check_count("n_neighbors", self.n_neighbors)
        drawn = None
        if self.n_draws is not None:
            shuffled = as_stream(self.random_state).generator().permutation(len(X))
            drawn = np.sort(shuffled[: check_count("n_draws", self.n_draws)])
        return relief_weights(X, codes, n_neighbors=n_neighbors, metric=self.metric, drawn=drawn, n_jobs=self.n_jobs)

    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        return self._highest("relief_weight", self._weights(*gather(x, genes, codes)), genes, x)


class ReliefFSelector(ReliefSelector):
    """Genes weighted by ReliefF (Kononenko 1994): `ReliefSelector` with ten neighbours and Manhattan distance."""

    def __init__(
        self,
        *,
        n_genes: int | None = None,
        threshold: float | None = None,
        n_neighbors: int = 10,
        metric: str = "manhattan",
        n_draws: int | None = None,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_genes=n_genes,
            threshold=threshold,
            n_neighbors=n_neighbors,
            metric=metric,
            n_draws=n_draws,
            random_state=random_state,
            n_jobs=n_jobs,
        )


class KSReliefSelector(ReliefSelector):
    """A short signature: the K-S test screens the genes, Relief weighs them, and redundant ones are dropped.

    Parameters
    ----------
    alpha
        The level of the K-S test. Fewer than ``n_genes`` genes are kept if too few pass.
    max_correlation
        From the heaviest gene down, drop one whose absolute correlation with a kept gene is above this.

    The other parameters are those of `ReliefSelector`.
    """

    def __init__(
        self,
        *,
        n_genes: int | None = None,
        threshold: float | None = None,
        alpha: float = 0.05,
        max_correlation: float = 0.9,
        n_neighbors: int = 1,
        metric: str = "euclidean",
        n_draws: int | None = None,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_genes=n_genes, threshold=threshold)
        self.alpha = alpha
        self.max_correlation = max_correlation
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.n_draws = n_draws
        self.random_state = random_state
        self.n_jobs = n_jobs

    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        limit, max_correlation = self._limit(), check_fraction("max_correlation", self.max_correlation)
        passed, scores = _screen(x, codes, genes, self.alpha, self.n_jobs)
        X, codes = gather(x, passed, codes)
        weights = self._weights(X, codes)
        kept = without_redundant(X, best_first(weights, self.threshold), max_correlation, limit)
        return Selection(passed[kept], scores | {"relief_weight": spread(weights, passed, x.shape[0])})


class FScoreSelector(BaseSelector):
    """Genes by F-score (Chen and Lin 2006): the scatter of the class means over the sum of the class variances.

    Parameters
    ----------
    n_genes
        The most genes to keep; 10 if there is no threshold either.
    threshold
        Keep only genes whose score is above this.
    """

    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        return self._highest("f_score", f_scores(*gather(x, genes, codes)), genes, x)


class SignalToNoiseSelector(BaseSelector):
    """Genes by the distance between class means over the sum of the standard deviations (Golub et al. 1999).

    With more than two classes, a gene has its best score for one class against the rest. The parameters are those of
    `FScoreSelector`.
    """

    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        return self._highest("signal_to_noise", signal_to_noise(*gather(x, genes, codes)), genes, x)


class SVMRFESelector(BaseSelector):
    """Genes that survive longest when a linear SVM keeps dropping its lightest (Guyon et al. 2002).

    The ranks are those of scikit-learn's ``RFE(SVC(kernel="linear"))`` on standardised genes. ``ranking_`` is 1 for
    the last survivor.

    Parameters
    ----------
    n_genes
        The most genes to keep; 10 if there is no threshold either.
    threshold
        Stop once the absolute weight of every gene left is above this.
    step
        Genes dropped at a time; below 1, as a share of all genes.
    C, tol
        The SVM's cost of errors and its stopping tolerance.
    """

    def __init__(
        self,
        *,
        n_genes: int | None = None,
        threshold: float | None = None,
        step: float = 1,
        C: float = 1.0,
        tol: float = 1e-3,
    ) -> None:
        super().__init__(n_genes=n_genes, threshold=threshold)
        self.step = step
        self.C = C
        self.tol = tol

    @property
    def ranking_(self) -> Floats:
        return self.stage_scores_["svm_rank"]

    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        limit = self._limit()
        for name, value in (("step", self.step), ("C", self.C), ("tol", self.tol)):
            if not isinstance(value, Real) or not 0 < value < np.inf:
                raise InputError(f"{name} must be a number above 0; got {value!r}.")
        step = max(1, int(self.step * genes.size)) if self.step < 1 else check_count("step", self.step)
        X, codes = gather(x, genes, codes)
        order, weights = eliminate(X, codes, cost=float(self.C), tol=float(self.tol), step=step, slow_from=limit or 1)
        ranks = spread(np.arange(1.0, order.size + 1), genes[order], x.shape[0])
        kept = order[:limit]
        if self.threshold is not None:
            kept = kept[: np.flatnonzero(weights[kept] > self.threshold).max(initial=-1) + 1]
        return Selection(genes[kept], {"svm_rank": ranks, "svm_weight": spread(weights, genes, x.shape[0])})


class FScoreSVMRFESelector(SVMRFESelector):
    """`SVMRFESelector` among the genes with the highest F-score.

    Parameters
    ----------
    n_candidates
        How many genes the F-score passes on; never fewer than ``n_genes``.

    The other parameters are those of `SVMRFESelector`.
    """

    def __init__(
        self,
        *,
        n_genes: int | None = None,
        threshold: float | None = None,
        n_candidates: int = 500,
        step: float = 1,
        C: float = 1.0,
        tol: float = 1e-3,
    ) -> None:
        super().__init__(n_genes=n_genes, threshold=threshold, step=step, C=C, tol=tol)
        self.n_candidates = n_candidates

    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        n_candidates = max(check_count("n_candidates", self.n_candidates), self._limit() or 1)
        screened = FScoreSelector(n_genes=n_candidates).select(x, codes, genes)
        survivors = super().select(x, codes, np.sort(screened.chosen))
        return Selection(survivors.chosen, screened.scores | survivors.scores)


#: The selectors by the names that `exprkit.tl.select_genes` takes.
SELECTORS: dict[str, type[BaseSelector]] = {
    "ks_relief": KSReliefSelector,
    "ks": KSSelector,
    "relief": ReliefSelector,
    "relieff": ReliefFSelector,
    "fscore": FScoreSelector,
    "svm_rfe": SVMRFESelector,
    "fscore_svm_rfe": FScoreSVMRFESelector,
    "s2n": SignalToNoiseSelector,
}

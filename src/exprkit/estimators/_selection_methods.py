"""The methods of gene selection and their options, which the selectors of the same names document.

They stand apart from the selectors because scikit-learn's ``SelectorMixin`` takes half a second to import.
"""

from numbers import Real

import numpy as np
from sklearn.base import BaseEstimator

from exprkit.core.arrays import Floats, Ints, check_count, check_fraction
from exprkit.core.blocks import RowSource
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.core.selection.choice import Selection, best_first, gather, spread, without_redundant
from exprkit.core.selection.ks import ks_test
from exprkit.core.selection.moments import f_scores, signal_to_noise
from exprkit.core.selection.relief import METRICS, relief_weights
from exprkit.core.selection.svm_rfe import eliminate
from exprkit.errors import InputError, check_choice

DEFAULT_N_GENES = 10


class Method(BaseEstimator):
    """A subclass stores its further options and writes `select`."""

    def __init__(self, *, n_genes: int | None = None, threshold: float | None = None) -> None:
        self.n_genes = n_genes
        self.threshold = threshold

    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        """Choose among these rows of a finite genes x samples matrix. Samples with class code -1 take no part."""
        raise NotImplementedError

    def _limit(self, default: int | None = DEFAULT_N_GENES) -> int | None:
        """The most genes to choose."""
        if self.threshold is not None and (not isinstance(self.threshold, Real) or np.isnan(self.threshold)):
            raise InputError(f"threshold must be a number; got {self.threshold!r}.")
        if self.n_genes is not None:
            return check_count("n_genes", self.n_genes)
        return default if self.threshold is None else None

    def _highest(self, name: str, scores: Floats, genes: Ints, x: RowSource) -> Selection:
        """The selection of a method with one stage."""
        chosen = genes[best_first(scores, self.threshold, self._limit())]
        return Selection(chosen, {name: spread(scores, genes, x.shape[0])})


def _screen(x: RowSource, codes: Ints, genes: Ints, alpha: float, n_jobs: int | None) -> tuple[Ints, dict[str, Floats]]:
    """The genes that pass the K-S test, and its scores.

    A gene that separates a class completely always passes: three samples against three cannot get below p = 0.1.
    """
    alpha = check_fraction("alpha", alpha)
    statistic, pvalue = (scores[genes] for scores in ks_test(x, codes, n_jobs))
    passes = (statistic == 1) | ((pvalue <= alpha * (1 + 1e-12)) & (statistic > 0))
    scores = {"ks_pval": pvalue, "ks_statistic": statistic}
    return genes[passes], {name: spread(values, genes, x.shape[0]) for name, values in scores.items()}


class KS(Method):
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


class Relief(Method):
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


class ReliefF(Relief):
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


class KSRelief(Relief):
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


class FScore(Method):
    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        return self._highest("f_score", f_scores(*gather(x, genes, codes)), genes, x)


class SignalToNoise(Method):
    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        return self._highest("signal_to_noise", signal_to_noise(*gather(x, genes, codes)), genes, x)


class SVMRFE(Method):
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


class FScoreSVMRFE(SVMRFE):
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
        screened = FScore(n_genes=n_candidates).select(x, codes, genes)
        survivors = super().select(x, codes, np.sort(screened.chosen))
        return Selection(survivors.chosen, screened.scores | survivors.scores)


#: The methods by the names that `exprkit.tl.select_genes` takes.
METHODS: dict[str, type[Method]] = {
    "ks_relief": KSRelief,
    "ks": KS,
    "relief": Relief,
    "relieff": ReliefF,
    "fscore": FScore,
    "svm_rfe": SVMRFE,
    "fscore_svm_rfe": FScoreSVMRFE,
    "s2n": SignalToNoise,
}

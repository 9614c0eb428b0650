"""Gene selectors.

All take ``n_genes``, ``threshold`` or both, and work with any number of classes. After ``fit`` they have
``selected_`` (positions, best first), ``scores_`` and ``stage_scores_``.
"""

from numbers import Real

import numpy as np

from exprkit.core.arrays import Floats, Ints, check_count, check_fraction
from exprkit.core.blocks import RowSource
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.core.row_subsets import take_rows
from exprkit.core.selection.choice import Selection, best_first, first_of_each, spread, without_redundant
from exprkit.core.selection.forward import select_forward
from exprkit.core.selection.ks import ks_test
from exprkit.core.selection.moments import f_scores, signal_to_noise
from exprkit.core.selection.relief import METRICS, relief_weights
from exprkit.core.selection.svm_rfe import eliminate
from exprkit.errors import InputError, check_choice
from exprkit.estimators.signature import SignatureSelector


class ForwardSelector(SignatureSelector):
    """Genes that work together: each in turn is the one that adds most to the distance between the classes.

    It validates best of these selectors. X should hold logs, as it compares each gene's spread with the typical one.

    Parameters
    ----------
    n_genes
        The most genes to keep; 10 if there is no threshold either.
    threshold
        Stop once no gene adds more than this to the squared distance.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.golub()
    >>> X, y = adata.to_df(), adata.obs["group"]
    >>> ek.estimators.ForwardSelector(n_genes=3).fit(X, y).get_feature_names_out().tolist()
    ['J05243_at', 'M27891_at', 'X95735_at']
    """

    def _rank(self, x: RowSource, codes: Ints, names: Ints) -> Selection:
        chosen, alone, gains = select_forward(x[:].T, codes, names, self.limit, self.threshold)
        return Selection(chosen, {"separation": alone, "gain": spread(gains, chosen, x.shape[0])})


def _screen(x: RowSource, codes: Ints, alpha: float, n_jobs: int | None) -> tuple[Ints, dict[str, Floats]]:
    """The genes that pass the K-S test, and its scores.

    A gene that separates a class completely always passes: three samples against three cannot get below p = 0.1.
    """
    alpha = check_fraction("alpha", alpha)
    statistic, pvalue = ks_test(x, codes, n_jobs) if x.shape[0] else np.empty((2, 0))
    passes = (statistic == 1) | ((pvalue <= alpha * (1 + 1e-12)) & (statistic > 0))
    return np.flatnonzero(passes), {"ks_pval": pvalue, "ks_statistic": statistic}


class KSSelector(SignatureSelector):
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

    _default_limit = None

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

    def _rank(self, x: RowSource, codes: Ints, names: Ints) -> Selection:
        passed, scores = _screen(x, codes, self.alpha, self.n_jobs)
        passed = passed[best_first(scores["ks_statistic"][passed], self.threshold)]
        return Selection(passed[best_first(-scores["ks_pval"][passed])], scores)


class ReliefSelector(SignatureSelector):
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

    def _rank(self, x: RowSource, codes: Ints, names: Ints) -> Selection:
        return self._highest("relief_weight", self._weights(x[:].T, codes))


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

    References
    ----------
    The method is that of Cheng et al., and Relief that of Kira and Rendell (1992). See :doc:`/methods/gene-selection`.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.golub()
    >>> X, y = adata.to_df(), adata.obs["group"]
    >>> ek.estimators.KSReliefSelector(n_genes=3).fit(X, y).get_feature_names_out().tolist()
    ['M27891_at', 'U46499_at', 'L06797_s_at']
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

    def _rank(self, x: RowSource, codes: Ints, names: Ints) -> Selection:
        max_correlation = check_fraction("max_correlation", self.max_correlation)
        passed, scores = _screen(x, codes, self.alpha, self.n_jobs)
        X = take_rows(x, passed)[:].T
        weights = self._weights(X, codes)
        order = first_of_each(best_first(weights, self.threshold), names[passed])
        kept = without_redundant(X, order, max_correlation, self.limit)
        return Selection(passed[kept], scores | {"relief_weight": spread(weights, passed, x.shape[0])})


class FScoreSelector(SignatureSelector):
    """Genes by F-score (Chen and Lin 2006): the scatter of the class means over the sum of the class variances.

    Parameters
    ----------
    n_genes
        The most genes to keep; 10 if there is no threshold either.
    threshold
        Keep only genes whose score is above this.
    """

    def _rank(self, x: RowSource, codes: Ints, names: Ints) -> Selection:
        return self._highest("f_score", f_scores(x[:].T, codes))


class SignalToNoiseSelector(SignatureSelector):
    """Genes by the distance between class means over the sum of the standard deviations (Golub et al. 1999).

    With more than two classes, a gene has its best score for one class against the rest. The parameters are those of
    `FScoreSelector`.
    """

    def _rank(self, x: RowSource, codes: Ints, names: Ints) -> Selection:
        return self._highest("signal_to_noise", signal_to_noise(x[:].T, codes))


class SVMRFESelector(SignatureSelector):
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

    def extends_to(self, n_genes: int) -> bool:
        return self.step == 1 and self.threshold is None

    def _rank(self, x: RowSource, codes: Ints, names: Ints) -> Selection:
        for name, value in (("step", self.step), ("C", self.C), ("tol", self.tol)):
            if not isinstance(value, Real) or not 0 < value < np.inf:
                raise InputError(f"{name} must be a number above 0; got {value!r}.")
        step = max(1, int(self.step * x.shape[0])) if self.step < 1 else check_count("step", self.step)
        cost, tol = float(self.C), float(self.tol)
        order, weights = eliminate(x[:].T, codes, cost=cost, tol=tol, step=step, slow_from=self.limit or 1)
        ranks = spread(np.arange(1.0, order.size + 1), order, x.shape[0])
        kept = first_of_each(order, names)[: self.limit]
        if self.threshold is not None:
            kept = kept[: np.flatnonzero(weights[kept] > self.threshold).max(initial=-1) + 1]
        return Selection(kept, {"svm_rank": ranks, "svm_weight": weights})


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

    def extends_to(self, n_genes: int) -> bool:
        return super().extends_to(n_genes) and n_genes <= self.n_candidates

    def _rank(self, x: RowSource, codes: Ints, names: Ints) -> Selection:
        n_candidates = max(check_count("n_candidates", self.n_candidates), self.limit or 1)
        scores = f_scores(x[:].T, codes)
        candidates = np.sort(first_of_each(best_first(scores), names)[:n_candidates])
        survivors = super()._rank(take_rows(x, candidates), codes, names[candidates]).among(candidates, x.shape[0])
        return Selection(survivors.chosen, {"f_score": scores} | survivors.scores)


#: The selectors by the names that `exprkit.tl.select_genes` takes.
SELECTORS: dict[str, type[SignatureSelector]] = {
    "forward": ForwardSelector,
    "ks_relief": KSReliefSelector,
    "ks": KSSelector,
    "relief": ReliefSelector,
    "relieff": ReliefFSelector,
    "fscore": FScoreSelector,
    "svm_rfe": SVMRFESelector,
    "fscore_svm_rfe": FScoreSVMRFESelector,
    "s2n": SignalToNoiseSelector,
}
#: The one whose signatures classify held-out samples best. `exprkit.analyze` uses it.
BEST_SELECTOR = "forward"

"""Gene selectors.

All take ``n_genes``, ``threshold`` or both, work with any number of classes and ignore the unit of a gene. After
``fit`` they have ``selected_`` (positions, best first), ``scores_`` and ``stage_scores_``.
"""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Bools, Floats
from exprkit.errors import InputError
from exprkit.estimators import _selection_methods as methods
from exprkit.estimators._selectors_base import BaseSelector


class _Signature(BaseSelector, methods.Method):
    def fit(self, X: Any, y: Any) -> Self:
        """Choose genes from X (samples x genes, without gaps) by the classes y."""
        x, codes = self._genes_and_codes(X, y)
        if self.classes_.size < 2:
            raise InputError("Selecting genes needs at least two classes, but y has only one class.")
        selection = self.select(x, codes, np.arange(len(x)))
        #: The positions of the chosen genes, best first.
        self.selected_ = selection.chosen
        #: The scores of each stage by name; NaN where a gene did not get that far, or is constant.
        self.stage_scores_ = selection.scores
        #: The scores of the last stage.
        self.scores_ = list(selection.scores.values())[-1]
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        mask = np.zeros(self.n_features_in_, dtype=bool)
        mask[self.selected_] = True
        return mask


class KSSelector(methods.KS, _Signature):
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


class ReliefSelector(methods.Relief, _Signature):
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


class ReliefFSelector(methods.ReliefF, ReliefSelector):
    """Genes weighted by ReliefF (Kononenko 1994): `ReliefSelector` with ten neighbours and Manhattan distance."""


class KSReliefSelector(methods.KSRelief, ReliefSelector):
    """A short signature: the K-S test screens the genes, Relief weighs them, and redundant ones are dropped.

    Parameters
    ----------
    alpha
        The level of the K-S test. Fewer than ``n_genes`` genes are kept if too few pass.
    max_correlation
        From the heaviest gene down, drop one whose absolute correlation with a kept gene is above this.

    The other parameters are those of `ReliefSelector`.
    """


class FScoreSelector(methods.FScore, _Signature):
    """Genes by F-score (Chen and Lin 2006): the scatter of the class means over the sum of the class variances.

    Parameters
    ----------
    n_genes
        The most genes to keep; 10 if there is no threshold either.
    threshold
        Keep only genes whose score is above this.
    """


class SignalToNoiseSelector(methods.SignalToNoise, _Signature):
    """Genes by the distance between class means over the sum of the standard deviations (Golub et al. 1999).

    With more than two classes, a gene has its best score for one class against the rest. The parameters are those of
    `FScoreSelector`.
    """


class SVMRFESelector(methods.SVMRFE, _Signature):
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

    @property
    def ranking_(self) -> Floats:
        return self.stage_scores_["svm_rank"]


class FScoreSVMRFESelector(methods.FScoreSVMRFE, SVMRFESelector):
    """`SVMRFESelector` among the genes with the highest F-score.

    Parameters
    ----------
    n_candidates
        How many genes the F-score passes on; never fewer than ``n_genes``.

    The other parameters are those of `SVMRFESelector`.
    """


#: The selectors by the names that `exprkit.tl.select_genes` takes.
SELECTORS: dict[str, type[_Signature]] = {
    name: globals()[f"{method.__name__}Selector"] for name, method in methods.METHODS.items()
}

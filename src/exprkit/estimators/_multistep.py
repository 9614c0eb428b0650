"""The multistep decision tree as a scikit-learn classifier."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from exprkit.core.arrays import Bools, Floats, Ints, check_count, check_fraction
from exprkit.core.classify.profile import TYPICAL_DEVIATION, Profile
from exprkit.core.multistep.metagenes import fit_metagenes
from exprkit.core.rng.stream import DEFAULT_SEED, Seed
from exprkit.errors import ExprkitWarning, InputError
from exprkit.estimators._c45 import C45Classifier
from exprkit.estimators._metagenes import complete_matrix
from exprkit.estimators._sam import significant_genes
from exprkit.estimators.filled import fills_of
from exprkit.estimators.labelled import Labelled

#: The share of a metagene's squared loadings from which it is estimated at all.
_LEAST_COVERAGE = 0.01
#: A sample whose median gene is this many SDs from its training mean is taken to be on another scale.
_FAR = 5
#: Scores that differ by less than this share of a gene's SD differ by rounding.
_ROUNDING = 1e-10


def tree_input(features: Floats) -> Floats:
    """The features or, if there are none, one constant column, from which C4.5 grows a single leaf."""
    return features if features.shape[1] else np.zeros((len(features), 1))


class MultistepTreeClassifier(ClassifierMixin, BaseEstimator):
    """SAM, clusters of the significant genes, principal components of each cluster, and C4.5 on those metagenes.

    If no gene is significant it predicts the majority class. A class with a single sample takes no part in SAM.

    Parameters
    ----------
    fdr, nperms
        SAM's false discovery rate and number of permutations.
    n_clusters, variance
        As in `MetageneTransformer`.
    min_samples_leaf, observed_thresholds
        As in `C45Classifier`. By default a leaf holds a tenth of the samples, rounded up.
    warn_if_empty
        Whether to warn when no gene is significant.
    random_state
        The seed of SAM, as in R's ``set.seed``.
    n_jobs
        Threads; all cores by default. The result does not depend on it.

    Attributes
    ----------
    classes_
        The sorted class labels.
    support_
        For each gene, whether it is significant.
    metagenes_, linkage_, explained_variance_ratio_
        As in `MetageneTransformer`, for the significant genes.
    gene_spread_
        The median SD of the significant genes. A saved model uses it to notice data on another scale.
    c45_
        The fitted `C45Classifier`. Its features are the metagenes.

    References
    ----------
    The method is that of Ma et al.; see :doc:`/methods/multistep-tree`.
    SAM is that of Tusher, Tibshirani and Chu (2001), and C4.5 that of Quinlan (1993).

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300, (20, 20))
    >>> X, y = adata.to_df(), adata.obs["group"]
    >>> classifier = ek.estimators.MultistepTreeClassifier().fit(X[::2], y[::2])
    >>> float(classifier.score(X[1::2], y[1::2]))
    0.95
    """

    #: For a methods section.
    description = "a C4.5 tree on principal components of clusters of the genes that SAM finds significant"

    def __init__(
        self,
        *,
        fdr: float = 0.05,
        nperms: int = 100,
        n_clusters: int = 6,
        variance: float = 0.5,
        min_samples_leaf: float = 0.1,
        observed_thresholds: bool = True,
        warn_if_empty: bool = True,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        self.fdr = fdr
        self.nperms = nperms
        self.n_clusters = n_clusters
        self.variance = variance
        self.min_samples_leaf = min_samples_leaf
        self.observed_thresholds = observed_thresholds
        self.warn_if_empty = warn_if_empty
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, *, filled: Any = None, subjects: Any = None, blocks: Any = None, covariates: Any = None
    ) -> Self:
        """Run all steps on X (samples x genes, without gaps) and the classes y. The rest is for `SAMSelector.fit`."""
        filled = fills_of(X, filled)
        options = check_count("n_clusters", self.n_clusters), check_fraction("variance", self.variance)
        X, y = complete_matrix(self, X, reset=True), column_or_1d(y, warn=True)
        if len(y) != len(X):
            raise InputError(f"X has {len(X)} samples, but y has {len(y)} labels.")
        if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
            raise InputError("y has missing (NaN) or infinite labels. Leave those samples out.")
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)

        data = Labelled.of(X, np.unique(y, return_inverse=True)[1], filled, subjects, blocks, covariates)
        self.support_ = significant_genes(
            data, fdr=self.fdr, nperms=self.nperms, random_state=self.random_state, n_jobs=self.n_jobs
        )
        X = X[:, self.support_]
        self.metagenes_, self.linkage_, self.explained_variance_ratio_ = fit_metagenes(X, *options, self.n_jobs)
        self.gene_spread_ = float(np.median(X.std(axis=0))) if X.size else 0.0
        self.c45_ = C45Classifier(
            min_samples_leaf=self.min_samples_leaf, observed_thresholds=self.observed_thresholds, n_jobs=1
        )
        self.classes_ = self.c45_.fit(tree_input(self.metagenes_.scores(X)), y).classes_
        if self.warn_if_empty and not X.size:
            message = f"No gene is significant at an FDR of {self.fdr:g}, so the tree predicts the majority class."
            warnings.warn(message, ExprkitWarning, stacklevel=2)
        return self

    def metagene_scores(self, X: Any, *, bridge_gaps: bool = False) -> Floats:
        """Samples x metagenes, in the order of ``metagenes_.names``.

        With ``bridge_gaps``, X may have gaps, and each metagene is fitted to its other genes by least squares.
        """
        check_is_fitted(self)
        if not bridge_gaps:
            return self.metagenes_.scores(complete_matrix(self, X, reset=False)[:, self.support_])
        values = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        return self.metagenes_.scores_with_gaps(values[:, self.support_], _LEAST_COVERAGE)

    def _tree_features(self, X: Any, bridge_gaps: bool) -> Floats:
        """A threshold lies on a training sample, which must stay under it although its last bits change."""
        return tree_input(self.metagene_scores(X, bridge_gaps=bridge_gaps) - _ROUNDING * self.gene_spread_)

    def predict_proba(self, X: Any, *, bridge_gaps: bool = False) -> Floats:
        """Samples x classes: the class shares in the leaf that each sample reaches."""
        features = self._tree_features(X, bridge_gaps)
        return self.c45_.predict_proba(features)

    def predict(self, X: Any, *, bridge_gaps: bool = False) -> Any:
        """The most probable class of each sample."""
        features = self._tree_features(X, bridge_gaps)
        return self.c45_.predict(features)

    @property
    def used_genes_(self) -> Ints:
        """The genes of the metagenes that the tree tests."""
        clusters = self.metagenes_.metagene_clusters[self.c45_.used_genes_]
        return np.flatnonzero(self.support_)[np.isin(self.metagenes_.clusters, clusters)]

    def coverage(self, seen: Bools) -> Floats:
        """For samples x genes: the least share of a tested metagene's squared loadings that falls on those seen."""
        return self.metagenes_.coverage(seen[:, self.support_])[:, self.c45_.used_genes_].min(axis=1, initial=1.0)

    @property
    def profile_(self) -> Profile:
        """As much as the tree knows of its training samples."""
        means = self.metagenes_.means
        profile = Profile(means, np.full(means.size, self.gene_spread_), distance_limit=_FAR / TYPICAL_DEVIATION)
        return profile.spread_over(np.flatnonzero(self.support_), self.support_.size)

    def export_text(self) -> str:
        """The tree as Weka prints it."""
        check_is_fitted(self)
        return self.c45_.export_text(self.metagenes_.names or None)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

"""Metagenes as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from exprkit.core.arrays import Floats, as_floats, check_count, check_fraction, check_no_infinity
from exprkit.core.multistep.metagenes import fit_metagenes
from exprkit.errors import InputError


def complete_matrix(estimator: BaseEstimator, X: Any, *, reset: bool) -> Floats:
    """X as a dense samples x genes array, checked as scikit-learn does and free of gaps."""
    values = validate_data(
        estimator,
        X,
        reset=reset,
        dtype=np.float64,
        accept_sparse=True,
        ensure_all_finite=False,
        ensure_min_samples=2 if reset else 1,
    )
    values = as_floats(values.toarray() if sparse.issparse(values) else values)
    if not np.isfinite(values).all():
        if gaps := int(np.isnan(values).sum()):
            raise InputError(
                f"{type(estimator).__name__} needs a matrix without gaps, but {gaps:,} values are NaN. Put an imputer "
                "before it in a Pipeline."
            )
        check_no_infinity(values.T, getattr(X, "columns", None), X.index if hasattr(X, "columns") else None)
    return values


class MetageneTransformer(TransformerMixin, BaseEstimator):
    """Cluster the genes by their correlations, and replace each cluster by its leading principal components.

    It gives the results of R's ``cutree(hclust(dist(cor(X)), "complete"), n_clusters)`` and of ``prcomp`` on each
    cluster, without forming a gene-by-gene matrix.

    Parameters
    ----------
    n_clusters
        The number of gene clusters. With fewer genes, each is a cluster.
    variance
        Each cluster keeps the fewest components that reach this share of its variance.
    n_jobs
        Threads; all cores by default. The result does not depend on it.

    Attributes
    ----------
    metagenes_
        ``clusters`` and ``means`` per gene, ``loadings`` (genes x metagenes) and ``names``: A-1, B-1, B-2, ...
    linkage_
        The dendrogram of the genes, as SciPy's linkage matrix.
    explained_variance_ratio_
        Clusters x components: each component's share of its cluster's variance; NaN where a cluster has no more.
    """

    def __init__(self, n_clusters: int = 6, *, variance: float = 0.5, n_jobs: int | None = None) -> None:
        self.n_clusters = n_clusters
        self.variance = variance
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the metagenes of X (samples x genes)."""
        options = check_count("n_clusters", self.n_clusters), check_fraction("variance", self.variance)
        fitted = fit_metagenes(complete_matrix(self, X, reset=True), *options, self.n_jobs)
        self.metagenes_, self.linkage_, self.explained_variance_ratio_ = fitted
        return self

    def transform(self, X: Any) -> Floats:
        """Samples x metagenes."""
        check_is_fitted(self)
        return self.metagenes_.scores(complete_matrix(self, X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the metagenes."""
        check_is_fitted(self)
        return np.array(self.metagenes_.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

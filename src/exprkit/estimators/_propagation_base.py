"""What the classifiers that learn from a few known samples share: their labels, and the graph."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.propagation.graph import SampleGraph, default_neighbors
from exprkit.core.propagation.labelling import as_shares, margins, winners
from exprkit.core.propagation.space import MIN_GENES, Coordinates, Profiles, fit_profiles, varying_genes
from exprkit.errors import InputError, check_choice


def _encode(y: Any) -> tuple[np.ndarray, Ints]:
    """The classes, and each sample's code: -1 if its label is missing, blank or -1."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series | pd.Categorical) and not isinstance(y.dtype, np.dtype):
        y = np.array(y.astype(object))
    # As objects, or numpy would turn NaN and -1 beside text into text.
    listed_text = isinstance(y, list | tuple) and any(isinstance(label, str) for label in y)
    labels = np.array(y, dtype=object if listed_text else None)
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    unknown = pd.isna(labels)
    distinct = pd.unique(labels[~unknown]).tolist()
    marks = [] if set(distinct) == {-1, 1} else [mark for mark in distinct if str(mark).strip() in ("", "-1", "-1.0")]
    for mark in marks:
        unknown[~unknown] = labels[~unknown] == mark
    known = np.array(labels[~unknown].tolist()) if labels.dtype == object else labels[~unknown]
    if known.dtype.kind == "f" and np.isinf(known).any():
        raise InputError("y holds an infinity. Mark an unlabelled sample with -1, None or NaN.")
    if known.dtype.kind not in "biuU":
        check_classification_targets(known)
    classes, known_codes = np.unique(known, return_inverse=True)
    if classes.size < 2:
        found = "one class" if classes.size else "none"
        raise InputError(f"Labelling needs known samples of at least two classes, but y has {found}.")
    codes = np.full(labels.size, -1)
    codes[~unknown] = known_codes
    return classes, codes


class FewLabelsClassifier(ClassifierMixin, BaseEstimator):
    """A subclass writes `_fit` and `_predict`, which give each sample's shares of the classes, or zeros for no answer.

    In y, None, NaN, a blank and -1 mean unlabelled, except that -1 and 1 alone are two classes. A sample without an
    answer is labelled -1, or None among text labels.
    """

    def _fit(self, X: Any, codes: Ints) -> Floats:
        raise NotImplementedError

    def _predict(self, X: Any) -> Floats:
        raise NotImplementedError

    def _validated(self, X: Any, *, reset: bool) -> Any:
        X = validate_data(self, X, reset=reset, dtype=np.float64, order="C", accept_sparse="csr")
        return X.toarray() if sparse.issparse(X) and not self.__sklearn_tags__().input_tags.pairwise else X

    def _labels(self, shares: Floats) -> np.ndarray:
        codes = winners(shares)
        if (codes >= 0).all():
            return self.classes_[codes]
        if self.classes_.dtype.kind in "iuf" and -1 not in self.classes_:
            return np.append(self.classes_, -1)[codes]
        return np.array([*self.classes_.tolist(), None], dtype=object)[codes]

    def fit(self, X: Any, y: Any) -> Self:
        """Label all samples of X (samples x genes, without gaps) from those that y labels."""
        X = self._validated(X, reset=True)
        self.classes_, self._codes = _encode(y)
        if self._codes.size != X.shape[0]:
            raise InputError(f"X has {X.shape[0]} samples, but y has {self._codes.size} labels.")
        with single_threaded_blas():
            #: Samples x classes: shares that add up to 1, or zeros.
            self.label_distributions_ = self._fit(X, self._codes)
        #: The label of each sample. Known labels are kept.
        self.transduction_ = self._labels(self.label_distributions_)
        #: The lead of each sample's class over the next, from 0 to 1.
        self.confidence_ = margins(self.label_distributions_)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The shares of the classes for new samples, each on its own. They rank, but are not calibrated."""
        check_is_fitted(self)
        with single_threaded_blas():
            return self._predict(self._validated(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """The labels of new samples."""
        return self._labels(self.predict_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class GraphClassifier(FewLabelsClassifier):
    """Labels over the graph of the samples. A new sample takes the weighted mean of its neighbours' shares."""

    _space: Coordinates | Profiles
    _samples: SampleGraph

    def __init__(
        self,
        *,
        graph: str = "knn",
        n_neighbors: int | None = None,
        bandwidth: float = 0.7,
        space: str = "auto",
        min_spread: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.graph = graph
        self.n_neighbors = n_neighbors
        self.bandwidth = bandwidth
        self.space = space
        self.min_spread = min_spread
        self.n_jobs = n_jobs

    def _fit_space(self, X: Floats) -> tuple[Coordinates | Profiles, Floats]:
        check_choice("space", self.space, ("auto", "profiles", "euclidean"))
        if not isinstance(self.min_spread, Real) or not self.min_spread >= 0:
            raise InputError(f"min_spread must be a number of at least 0; got {self.min_spread!r}.")
        genes = varying_genes(X, self.min_spread)
        if not genes.size:
            advice = f" enough for min_spread={self.min_spread}. Lower it" if self.min_spread else ""
            raise InputError(f"No gene varies between the samples{advice}.")
        as_profiles = genes.size >= MIN_GENES if self.space == "auto" else self.space == "profiles"
        return fit_profiles(X, genes) if as_profiles else (Coordinates(genes), Coordinates(genes)(X))

    def _fit_graph(self, X: Any) -> Floats | None:
        """Set ``graph_``, the edge weights; return the samples' profiles if it was built from those."""
        check_choice("graph", self.graph, ("knn", "complete", "precomputed"))
        if self.graph == "precomputed":
            weights = _given_edges(X)
            if X.shape[0] != X.shape[1]:
                raise InputError(f"A precomputed graph must be samples x samples; its shape is {X.shape}.")
            upper = sparse.triu(weights.maximum(weights.T), 1)
            self.graph_ = (upper + upper.T).tocsr()
            return None
        if not isinstance(self.bandwidth, Real) or not 0 < self.bandwidth < np.inf:
            raise InputError(f"bandwidth must be a number above 0; got {self.bandwidth!r}.")
        count = default_neighbors(len(X)) if self.n_neighbors is None else check_count("n_neighbors", self.n_neighbors)
        self.space_: Coordinates | Profiles
        self.space_, points = self._fit_space(X)
        self.sample_graph_: SampleGraph = SampleGraph(
            points, count, bandwidth=self.bandwidth, complete=self.graph == "complete", n_jobs=self.n_jobs
        )
        #: The positions of the genes that passed the filter.
        self.genes_ = self.space_.genes
        self.graph_ = self.sample_graph_.weights
        return points if isinstance(self.space_, Profiles) else None

    def _predict(self, X: Any) -> Floats:
        edges = (
            _given_edges(X) if self.graph == "precomputed" else self.sample_graph_.edges_to(self.space_(X), self.n_jobs)
        )
        return as_shares(edges @ self.label_distributions_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.graph == "precomputed"
        return tags


def _given_edges(X: Any) -> sparse.csr_array:
    edges = sparse.csr_array(X, copy=True)
    if (edges.data < 0).any():
        raise InputError("A precomputed graph holds similarities, which cannot be negative.")
    edges.eliminate_zeros()
    return edges

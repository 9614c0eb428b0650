"""The methods that the paper on Gauss-Seidel propagation compares itself with."""

from functools import cached_property
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.nearest import NeighborSearch
from exprkit.core.propagation.labelling import as_shares
from exprkit.core.propagation.solve import one_hot, zhu
from exprkit.core.propagation.spectral import normalized_cut
from exprkit.core.selection.choice import best_first
from exprkit.core.selection.moments import signal_to_noise
from exprkit.errors import InputError
from exprkit.estimators._propagation_base import FewLabelsClassifier, GraphClassifier


class ZhuLabelPropagation(GraphClassifier):
    """Zhu's propagation (2005): all samples take their neighbours' mean, and the known ones are reset, until still.

    Parameters
    ----------
    n_sweeps, tol
        Stop after this many rounds, or when no score changes by more than this.

    The other parameters and the attributes are those of `GaussSeidelLabelPropagation`.
    """

    def __init__(
        self,
        *,
        n_sweeps: int = 10_000,
        tol: float = 1e-9,
        graph: str = "knn",
        n_neighbors: int | None = None,
        bandwidth: float = 0.7,
        space: str = "auto",
        min_spread: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            graph=graph, n_neighbors=n_neighbors, bandwidth=bandwidth, space=space, min_spread=min_spread, n_jobs=n_jobs
        )
        self.n_sweeps = n_sweeps
        self.tol = tol

    def _fit(self, X: Any, codes: Ints) -> Floats:
        n_sweeps = check_count("n_sweeps", self.n_sweeps)
        self._fit_graph(X)
        sweeps = zhu(self.graph_, codes, self.classes_.size, max_sweeps=n_sweeps, tol=self.tol)
        self.scores_, self.history_, self.changes_ = sweeps.scores, sweeps.history, sweeps.changes
        return as_shares(sweeps.scores)


class NormalizedCut(GraphClassifier):
    """Cut the graph into one cluster per class (Shi and Malik 2000). The known samples only name the clusters.

    The parameters are those of the graph of `GaussSeidelLabelPropagation`.
    """

    def _fit(self, X: Any, codes: Ints) -> Floats:
        from scipy.optimize import linear_sum_assignment

        self._fit_graph(X)
        n_classes = self.classes_.size
        clusters = normalized_cut(self.graph_, n_classes)
        known = one_hot(codes, n_classes)
        votes = one_hot(clusters, n_classes).T @ (known / known.sum(axis=0))
        names = linear_sum_assignment(votes, maximize=True)[1]
        return one_hot(np.where(codes < 0, names[clusters], codes), n_classes)


class _NearestKnown(FewLabelsClassifier):
    """A vote of the nearest known samples, in a space that a subclass learns."""

    n_voters: int

    def _fit_space(self, X: Floats, codes: Ints) -> Floats:
        raise NotImplementedError

    def _place(self, X: Floats) -> Floats:
        raise NotImplementedError

    def _fit(self, X: Floats, codes: Ints) -> Floats:
        known = one_hot(codes, self.classes_.size)
        # More voters than the rarest class has would outvote it everywhere.
        self.n_voters_ = min(check_count("n_voters", self.n_voters), int(known.sum(axis=0).min()))
        points = self._fit_space(X, codes)
        self.search_ = NeighborSearch(points[codes >= 0])
        self.votes_ = known[codes >= 0]
        return np.where(codes[:, None] < 0, self._vote(points), known)

    def _vote(self, points: Floats) -> Floats:
        nearest = self.search_.nearest(points, self.n_voters_)[0]
        # The nearest voter breaks a tie.
        return as_shares(self.votes_[nearest].sum(axis=1) + 1e-6 * self.votes_[nearest[:, 0]])

    def _predict(self, X: Floats) -> Floats:
        return self._vote(self._place(X))


class SignalToNoiseKNN(_NearestKnown):
    """Choose genes by signal to noise among the known samples, then let the nearest known samples vote.

    Parameters
    ----------
    n_genes
        How many genes to keep. Among equals, as with one sample per class, the largest difference comes first.
    n_voters
        The voters; at most as many as the rarest class has.
    """

    def __init__(self, *, n_genes: int = 50, n_voters: int = 3) -> None:
        self.n_genes = n_genes
        self.n_voters = n_voters

    def _fit_space(self, X: Floats, codes: Ints) -> Floats:
        known = X[codes >= 0]
        widest = best_first(np.ptp(known, axis=0))
        scores = signal_to_noise(known, codes[codes >= 0])[widest]
        self.genes_ = widest[best_first(scores)[: check_count("n_genes", self.n_genes)]]
        if not self.genes_.size:
            raise InputError("No gene varies between the known samples.")
        return self._place(X)

    def _place(self, X: Floats) -> Floats:
        return X[:, self.genes_]


class LLEKNN(_NearestKnown):
    """Embed all samples by locally linear embedding (Roweis and Saul 2000), then let the nearest known ones vote.

    Parameters
    ----------
    n_components, n_neighbors
        The dimensions of the embedding, and the neighbours from which it rebuilds each sample.
    n_voters
        The voters; at most as many as the rarest class has.
    """

    def __init__(self, *, n_components: int = 3, n_neighbors: int = 10, n_voters: int = 3) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.n_voters = n_voters

    def _fit_space(self, X: Floats, codes: Ints) -> Floats:
        self.training_ = X
        self.__dict__.pop("_embedding", None)
        return self._embedding.embedding_

    @cached_property
    def _embedding(self) -> Any:
        """The fitted embedding.

        A saved model cannot hold scikit-learn's estimator, so it is fitted again when first needed.
        """
        from sklearn.manifold import LocallyLinearEmbedding

        X = self.training_
        embedding = LocallyLinearEmbedding(
            n_neighbors=min(check_count("n_neighbors", self.n_neighbors), len(X) - 1),
            n_components=min(check_count("n_components", self.n_components), X.shape[1], len(X) - 1),
            eigen_solver="dense" if len(X) <= 2000 else "arpack",
            random_state=0,
        )
        return embedding.set_output(transform="default").fit(X)

    def _place(self, X: Floats) -> Floats:
        return self._embedding.transform(X)

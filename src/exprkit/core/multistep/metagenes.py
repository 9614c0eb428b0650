"""Metagenes: the leading principal components of clusters of correlated genes."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints, as_floats
from exprkit.core.multistep.linkage import complete_linkage, cut_tree
from exprkit.core.parallel import single_threaded_blas
from exprkit.errors import require


def cluster_name(cluster: int) -> str:
    """A, B, ..., Z, AA, AB, ..."""
    higher, letter = divmod(cluster, 26)
    return (cluster_name(higher - 1) if higher else "") + ascii_uppercase[letter]


@dataclass(frozen=True)
class Metagenes:
    """What turns the genes of a sample into its metagenes."""

    #: For each gene.
    clusters: Ints
    means: Floats
    #: Genes x metagenes, and zero outside a metagene's cluster.
    loadings: Floats
    #: For each metagene, ascending.
    metagene_clusters: Ints

    def check_state(self) -> None:
        """Refuse loaded metagenes whose parts do not agree."""
        numbers = np.arange(np.unique(self.clusters).size)
        is_numbered = all(np.array_equal(np.unique(of), numbers) for of in (self.clusters, self.metagene_clusters))
        has_shape = self.loadings.shape == (self.clusters.size, self.metagene_clusters.size)
        require(is_numbered and has_shape and self.means.shape == self.clusters.shape, "its clusters do not match")

    @property
    def names(self) -> list[str]:
        """A-1, B-1, B-2, ..."""
        of = self.metagene_clusters
        return [f"{cluster_name(cluster)}-{i - np.searchsorted(of, cluster) + 1}" for i, cluster in enumerate(of)]

    def scores(self, X: Floats) -> Floats:
        """Samples x metagenes, from samples x genes.

        A sample's scores do not depend on the others by as much as a bit, as they would in one matrix product: the
        thresholds of C4.5 are the scores of training samples, which must fall on the same side every time.
        """
        scores = np.empty((len(X), self.loadings.shape[1]))
        for metagene, cluster in enumerate(self.metagene_clusters):
            genes = np.flatnonzero(self.clusters == cluster)
            terms = (as_floats(X[:, genes]) - self.means[genes]) * self.loadings[genes, metagene]
            scores[:, metagene] = terms.sum(axis=1)
        return scores

    def coverage(self, seen: Bools) -> Floats:
        """The share of each metagene's squared loadings that falls on the genes seen, for one sample or several."""
        return seen @ self.loadings**2

    def scores_with_gaps(self, X: Floats, min_coverage: float) -> Floats:
        """`scores` that best fit the genes each sample has, by least squares; NaN below ``min_coverage``.

        Filling gaps with the genes' means instead would pull every score towards zero.
        """
        scores = self.scores(X)
        covered = self.coverage(~np.isnan(X)) >= min_coverage
        for sample in np.flatnonzero(np.isnan(scores).any(axis=1)):
            seen = ~np.isnan(X[sample])
            wanted = np.isnan(scores[sample]) & covered[sample]
            if wanted.any():
                scores[sample, wanted] = np.linalg.lstsq(
                    self.loadings[np.ix_(seen, wanted)], X[sample, seen] - self.means[seen]
                )[0]
        return scores


def correlation_points(X: Floats) -> Floats:
    """A point for each gene of X (samples x genes), as far from the others as the rows of the correlation matrix.

    That matrix is U U' for the centred genes U of unit length. With U'U = V E V', the rows of U V sqrt(E) have the
    same distances in as many dimensions as there are samples. A constant gene correlates with none.
    """
    genes = np.where(np.ptp(X, axis=0) > 0, X - X.mean(axis=0), 0.0).T
    for norm in (np.inf, 2):  # The first step keeps the squares of the second from overflowing.
        lengths = np.linalg.norm(genes, norm, axis=1, keepdims=True)
        genes = genes / np.where(lengths > 0, lengths, 1.0)
    if len(genes) <= len(X):
        return genes @ genes.T
    eigenvalues, eigenvectors = np.linalg.eigh(genes.T @ genes)
    return genes @ (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0.0)))


def _components(centred: Floats, variance: float) -> tuple[Floats, Floats]:
    """The loadings that reach this share of the variance, and the shares of all components.

    The signs are those of LAPACK's SVD of this very matrix, as in R's ``prcomp``. Builds of LAPACK rarely differ.
    """
    _, singular, loadings = np.linalg.svd(centred, full_matrices=False)
    if singular[0] == 0:
        return loadings[:1].T, np.zeros(singular.size)
    squares = (singular / singular[0]) ** 2
    shares = squares / squares.sum()
    return loadings[: np.searchsorted(shares.cumsum(), variance - 1e-12) + 1].T, shares


def fit_metagenes(
    X: Floats, n_clusters: int, variance: float, n_jobs: int | None = None
) -> tuple[Metagenes, Floats, Floats]:
    """The metagenes of X (samples x genes), the dendrogram of the genes, and clusters x components of variance shares.

    Shares beyond a cluster's number of components are NaN.
    """
    if not X.shape[1]:
        none = np.empty(0, dtype=np.int64)
        return Metagenes(none, np.empty(0), np.empty((0, 0)), none), np.empty((0, 4)), np.empty((0, 0))
    X = as_floats(X)
    means = X.mean(axis=0)
    with single_threaded_blas():
        merges = complete_linkage(correlation_points(X), n_jobs)
        clusters = cut_tree(merges, n_clusters)
        members = [np.flatnonzero(clusters == cluster) for cluster in range(clusters.max() + 1)]
        components = [_components(X[:, genes] - means[genes], variance) for genes in members]

    metagene_clusters = np.repeat(np.arange(len(members)), [kept.shape[1] for kept, _ in components])
    loadings = np.zeros((X.shape[1], metagene_clusters.size))
    shares = np.full((len(members), max(own.size for _, own in components)), np.nan)
    for cluster, (genes, (kept, own_shares)) in enumerate(zip(members, components, strict=True)):
        loadings[np.ix_(genes, metagene_clusters == cluster)] = kept
        shares[cluster, : own_shares.size] = own_shares
    return Metagenes(clusters, means, loadings, metagene_clusters), merges, shares

"""How close fills come to the values that were hidden."""

import numpy as np

from exprkit.core.arrays import Floats, Ints


def fill_errors(fills: Floats, truth: Floats) -> dict[str, float]:
    """The RMSE, the same over the SD of the truth and over the range of the fills, and the mean error."""
    rmse = float(np.sqrt(np.mean((fills - truth) ** 2)))
    spread = float(np.std(truth, ddof=1)) if truth.size > 1 else 0.0
    extent = float(np.ptp(fills))
    return {
        "rmse": rmse,
        "nrmse": rmse / spread if spread else np.nan,
        "nrmse_range": rmse / extent if extent else np.nan,
        "bias": float(np.mean(fills - truth)),
    }


def cluster_genes(x: Floats, n_clusters: int, linkage: str) -> Ints:
    """Cut a hierarchical clustering of the rows, by Euclidean distance."""
    from scipy.cluster import hierarchy

    return hierarchy.fcluster(hierarchy.linkage(x, linkage), n_clusters, "maxclust")


def clustering_f(found: Ints, reference: Ints) -> float:
    """The F measure over pairs of genes: a pair is positive when it shares a cluster."""

    def pairs(labels: Ints) -> int:
        sizes = np.bincount(labels)
        return int((sizes * (sizes - 1)).sum())

    both = pairs(found * (reference.max() + 1) + reference)
    return 2 * both / (pairs(found) + pairs(reference))

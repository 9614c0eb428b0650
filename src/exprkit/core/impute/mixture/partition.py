"""Rough clusters of genes, from which mixtures start."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mixture.genes import LEAST_DEVIATION

#: Genes are clustered by this many principal components.
_COMPONENTS = 40
#: Each is divided by this power of its standard deviation.
_EVENING = 0.7
#: The standard deviation of the log of each component's random weight.
_SHAKE = 0.7
#: Further axes that are carried along, so that the last of those wanted settles too.
_SPARE_AXES = 5
_POWER_ROUNDS = 2
_K_MEANS_ROUNDS = 3


def principal_axes(centered: Floats, rank: int, generator: np.random.Generator) -> tuple[Floats, Floats]:
    """About the leading axes (columns x at most ``rank``), and the standard deviation of the rows along each."""
    axes = generator.standard_normal((centered.shape[1], min(rank + _SPARE_AXES, *centered.shape)))
    for _ in range(_POWER_ROUNDS):
        axes = np.linalg.qr(centered.T @ (centered @ axes))[0]
    scores = centered @ axes
    variances, rotation = np.linalg.eigh(scores.T @ scores / len(scores))
    leading = np.arange(len(variances))[::-1][:rank]
    return axes @ rotation[:, leading], np.sqrt(np.maximum(variances[leading], 0))


def evened(scores: Floats, deviations: Floats) -> Floats:
    """Principal components, evened out so that the genes' level does not drown their pattern."""
    return scores * (deviations + LEAST_DEVIATION) ** -_EVENING


def coordinates(completed: Floats, generator: np.random.Generator) -> Floats:
    """The points by which genes are clustered."""
    centered = completed - completed.mean(axis=0)
    axes, deviations = principal_axes(centered, _COMPONENTS, generator)
    return evened(centered @ axes, deviations)


def partition(points: Floats, clusters: int, generator: np.random.Generator) -> Ints:
    """The clusters after a few rounds of k-means, numbered without holes. A random metric makes each call differ."""
    points = points * generator.lognormal(0, _SHAKE, points.shape[1])
    centers = points[generator.choice(len(points), clusters, replace=False)]
    for _ in range(_K_MEANS_ROUNDS):
        labels = (points @ centers.T - 0.5 * (centers**2).sum(axis=1)).argmax(axis=1)
        members = (labels == np.unique(labels)[:, None]).astype(np.float64)
        centers = members @ points / members.sum(axis=1, keepdims=True)
    return members.argmax(axis=0)

"""Rough clusters of genes, from which mixtures start."""

import numpy as np

from exprkit.core.arrays import Floats, Ints


def principal_axes(centered: Floats, rank: int, generator: np.random.Generator) -> tuple[Floats, Floats]:
    """About the leading axes (columns x at most ``rank``), and the standard deviation of the rows along each."""
    axes = generator.standard_normal((centered.shape[1], min(rank + 5, *centered.shape)))
    for _ in range(2):
        axes = np.linalg.qr(centered.T @ (centered @ axes))[0]
    scores = centered @ axes
    variances, rotation = np.linalg.eigh(scores.T @ scores / len(scores))
    return axes @ rotation[:, ::-1][:, :rank], np.sqrt(np.maximum(variances[::-1][:rank], 0))


def coordinates(completed: Floats, generator: np.random.Generator) -> Floats:
    """Principal components, evened out so that the genes' level does not drown their pattern."""
    centered = completed - completed.mean(axis=0)
    axes, deviations = principal_axes(centered, 40, generator)
    return centered @ axes * (deviations + 1e-6) ** -0.7


def partition(points: Floats, clusters: int, generator: np.random.Generator) -> Ints:
    """The clusters after three rounds of k-means, numbered without holes. A random metric makes each call differ."""
    points = points * generator.lognormal(0, 0.7, points.shape[1])
    centers = points[generator.choice(len(points), clusters, replace=False)]
    for _ in range(3):
        labels = (points @ centers.T - 0.5 * (centers**2).sum(axis=1)).argmax(axis=1)
        members = (labels == np.unique(labels)[:, None]).astype(np.float64)
        centers = members @ points / members.sum(axis=1, keepdims=True)
    return members.argmax(axis=0)

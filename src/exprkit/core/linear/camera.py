"""A competitive test of gene sets that allows for correlated genes: limma's ``camera`` (Wu and Smyth 2012)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.linear.tails import t_tail
from exprkit.core.ranks import average_ranks


@dataclass(frozen=True)
class SetTests:
    """For each set: its genes, whether they lie above the others, and the two-sided p-value."""

    size: Ints
    up: Bools
    p_value: Floats


def t_to_z(t: Floats, df: Floats | float) -> Floats:
    """Normal scores with about the same tails as these t, by Hill's (1970) approximation."""
    y = (df - 0.5) * np.log1p(t * t / df)
    c = 48 * (df - 0.5) ** 2
    correction = y + 3 - (((0.4 * y + 3.3) * y + 24) * y + 85.5) / (0.8 * y * y + 100 + c)
    return np.sign(t) * np.sqrt(y) * (1 + correction / c)


def residual_coordinates(y: Floats, design: Floats, weights: Floats | None = None) -> Floats:
    """Each gene's whitened residuals, on the axes that Householder's decomposition of its design leaves over.

    ``weights`` are per sample, or genes x samples. The design has full rank.
    """
    roots = np.sqrt(np.atleast_2d(np.ones(len(design)) if weights is None else weights))
    reflectors, scales = np.linalg.qr(roots[:, :, None] * design, mode="raw")
    rest = y * roots
    for column in range(design.shape[1]):
        tail = reflectors[:, column, column + 1 :]
        along = scales[:, column] * (rest[:, 0] + (rest[:, 1:] * tail).sum(axis=1))
        rest = rest[:, 1:] - along[:, None] * tail
    return rest


def set_correlations(residuals: Floats, sets: Sequence[Ints]) -> Floats:
    """The mean correlation between the residuals of two genes of each set; NaN for a set of one."""
    squares = np.square(residuals).sum(axis=1, keepdims=True)
    directions = residuals / np.sqrt(np.maximum(squares, 1e-8 * residuals.shape[1]))
    sizes = np.array([len(genes) for genes in sets], dtype=np.float64)
    inflation = np.array([np.square(directions[genes].sum(axis=0)).sum() for genes in sets])
    return (inflation - sizes) / np.where(sizes > 1, sizes * (sizes - 1), np.nan)


def _by_means(statistic: Floats, sets: Sequence[Ints], m: Floats, rho: Floats) -> tuple[Floats, Floats]:
    n = len(statistic)
    k = n - m
    centred = statistic - statistic.mean()
    difference = np.array([centred[genes].sum() for genes in sets]) * n / (m * k)
    pooled = (np.square(centred).sum() - difference**2 * m * k / n) / (n - 2)
    t = difference / np.sqrt(pooled * ((1 + (m - 1) * rho) / m + 1 / k))
    return t, -t


def _by_ranks(statistic: Floats, sets: Sequence[Ints], m: Floats, rho: Floats) -> tuple[Floats, Floats]:
    n, ranks = len(statistic), average_ranks(statistic)
    k = n - m
    ties = np.unique(ranks, return_counts=True)[1].astype(np.float64)
    excess = np.array([ranks[genes].sum() for genes in sets]) - m * (n + 1) / 2
    pairs = np.pi / 2 + (k - 1) * np.pi / 6 + (m - 1) * ((k - 1) * np.arcsin(rho / 2) + np.arcsin((1 + rho) / 2))
    spread = np.sqrt(m * k / (2 * np.pi) * pairs * (1 - (ties**3 - ties).sum() / (n**3 - n)))
    return (excess - 0.5) / spread, (-excess - 0.5) / spread


def camera(
    statistic: Floats,
    sets: Sequence[Ints],
    *,
    correlation: Floats | float = 0.01,
    df: float | None = None,
    use_ranks: bool = False,
) -> SetTests:
    """Test whether the statistic of each set's genes, given by position, lies above or below that of the others.

    ``correlation`` is that between two genes of a set. If it was estimated, ``df`` is the residual degrees of freedom
    behind it. An empty set, or one of all genes, gets NaN.
    """
    sizes = np.array([len(genes) for genes in sets], dtype=np.int64)
    m = np.where((sizes > 0) & (sizes < len(statistic)), sizes, np.nan)
    known_df = np.inf if use_ranks else len(statistic) - 2
    test_df = known_df if df is None else min(df, len(statistic) - 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = (_by_ranks if use_ranks else _by_means)(statistic, sets, m, np.where(m > 1, correlation, 0.0))
    above, below = (t_tail(score, test_df) for score in scores)
    return SetTests(sizes, above <= below, np.minimum(2 * np.minimum(above, below), 1.0))

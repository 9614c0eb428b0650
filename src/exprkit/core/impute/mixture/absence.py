"""Genes that are off in some samples: measured well elsewhere, yet with more gaps than chance explains."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, gammaln, logit

from exprkit.core.arrays import Floats
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.mixture.detection import given_lost


def _evidence(gaps: Gaps, curves: Floats, mean: Floats, variance: Floats) -> Floats:
    """Per gene, the log odds that its gaps give for being off, where any number of gaps in range is equally likely."""
    n_samples, counts = len(curves), gaps.counts
    fewest, most = max(3, -(-n_samples // 4)), n_samples - 1
    by_chance = np.bincount(gaps.rows, np.log(given_lost(curves, gaps.columns, mean, variance)[0]), len(counts))
    patterns = gammaln(n_samples + 1) - gammaln(counts + 1) - gammaln(n_samples - counts + 1)
    if_off = -patterns - np.log(max(1, most - fewest + 1))
    return np.where((counts >= fewest) & (counts <= most), if_off - by_chance, -np.inf)


@dataclass(frozen=True)
class Absence:
    """How common such genes are, and what stands in the place of their gaps."""

    share: float
    #: Samples x (floor, ceiling, limit, width).
    curves: Floats
    #: Per sample, a value too low to be measured.
    low_values: Floats

    @classmethod
    def of(cls, values: Floats, curves: Floats | None, mean: Floats, variance: Floats) -> Self | None:
        """Estimate it from genes and the moments of their gaps; None if gaps that gather in genes are not low ones.

        Without detection curves, that leaves a few stray genes in a matrix that is otherwise nearly complete.
        """
        gaps, n_genes = Gaps.of(values), len(values)
        low = np.nanquantile(values, [0.01, 0.05])
        low_values = np.full(values.shape[1], low[0])
        random = curves is None
        if curves is None:
            rates = (np.isnan(values).sum(axis=0) + values.shape[1] * np.isnan(values).mean()) / (
                n_genes + values.shape[1]
            )
            if rates.mean() > 0.03:
                return None
            curves = np.column_stack([rates + 1e-7, rates + 1e-7, low_values, np.ones_like(rates)])
        else:
            low_values = np.minimum(curves[:, 2] - curves[:, 3], low[1])
        evidence = _evidence(gaps, curves, mean, variance)
        share, assumed = 0.05, 0.5 if random else 5.0
        for _ in range(20):
            found = expit(evidence + logit(share)).sum()
            share = (found + assumed) / (n_genes + 100)
        if random and found > max(3, 0.01 * n_genes):
            return None
        return cls(share, curves, low_values)

    def chances(self, gaps: Gaps, mean: Floats, variance: Floats) -> Floats:
        """Per gene, the probability that it is off where it has gaps."""
        return expit(_evidence(gaps, self.curves, mean, variance) + logit(self.share))

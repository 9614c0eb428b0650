"""Genes that are off in some samples: measured well elsewhere, yet lacking a whole set of samples beyond chance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, gammaln, logit

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.mixture.detection import given_lost

#: A sample's peers are its nearest few, if their squared distance is under this share of a usual large one.
_MOST_PEERS, _NEAR = 5, 0.6
#: Without a detection limit: the largest share of gaps, and of genes that are off, at which the rule still applies.
_NEARLY_COMPLETE, _STRAY = 0.03, 0.01
#: How far a fill may lie under its sample's limit or, if that is lower, under its gene's least value (model's scale).
_UNDER_LIMIT, _UNDER_GENE = 0.25, 0.8


def _peers(completed: Floats) -> Ints:
    """Per sample, the samples that behave as its replicates. Its own number stands where there are no more."""
    centered = completed[:: 1 + len(completed) // 2000]
    centered = centered - centered.mean(axis=0)
    products = centered.T @ centered
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    usual = np.quantile(distances, 0.75)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1)[:, :_MOST_PEERS]
    near = np.take_along_axis(distances, nearest, axis=1) < _NEAR * usual
    return np.where(near, nearest, np.arange(len(nearest))[:, None])


@dataclass(frozen=True)
class Absence:
    """How common such genes are, and what stands in the place of their gaps."""

    share: float
    #: Samples x (floor, ceiling, limit, width).
    curves: Floats
    peers: Ints
    #: Per sample, a value too low to be measured.
    low_values: Floats
    sample_means: Floats

    @classmethod
    def of(cls, values: Floats, curves: Floats | None, mean: Floats, variance: Floats) -> Self | None:
        """Estimate it from genes and the moments of their gaps; None if gaps that gather in genes are not low ones.

        Without detection curves, that leaves a few stray genes in a matrix that is otherwise nearly complete.
        """
        missing, (n_genes, n_samples), limited = np.isnan(values), values.shape, curves is not None
        if curves is not None:
            low_values = np.minimum(curves[:, 2] - curves[:, 3], np.nanquantile(values, 0.05))
        elif missing.mean() <= _NEARLY_COMPLETE:
            low_values = np.full(n_samples, np.nanquantile(values, 0.01))
            rates = (missing.mean(axis=0) + missing.mean()) / 2 + 1e-7
            curves = np.column_stack([rates, rates, low_values, np.ones(n_samples)])
        else:
            return None
        completed = values.copy()
        completed[missing] = mean
        absence = cls(0.05, curves, _peers(completed), low_values, completed.mean(axis=0))
        evidence, _ = absence._evidence(values, Gaps.of(values), mean, variance)
        for _ in range(20):
            found = expit(evidence + logit(absence.share)).sum()
            absence = replace(absence, share=(found + (5 if limited else 0.5)) / (n_genes + 100))
        return absence if limited or found <= max(3, _STRAY * n_genes) else None

    def _evidence(self, values: Floats, gaps: Gaps, mean: Floats, variance: Floats) -> tuple[Floats, Bools]:
        """Per gene, the log odds that its gaps give for being off; and the gaps concerned.

        Those are at least three: whole sets of replicates, or failing that all gaps, if they are half the samples.
        """
        n_genes, n_samples = values.shape
        unseen = np.isnan(values[gaps.rows[:, None], self.peers[gaps.columns]]).all(axis=1)
        has_peers = self.peers[gaps.columns, 0] != gaps.columns
        in_sets = np.bincount(gaps.rows[unseen & has_peers], minlength=n_genes) >= 3
        in_half = gaps.counts >= max(3, n_samples / 2)
        concerned = np.where(in_sets[gaps.rows], unseen, in_half[gaps.rows])
        rows, columns = gaps.rows[concerned], gaps.columns[concerned]
        counts = np.bincount(rows, minlength=n_genes)
        chances = given_lost(self.curves, columns, mean[concerned], variance[concerned])[0]
        patterns = gammaln(n_samples + 1) - gammaln(counts + 1) - gammaln(n_samples - counts + 1)
        odds = -patterns - np.log(max(1, n_samples - 3)) - np.bincount(rows, np.log(chances), n_genes)
        return np.where(counts > 0, odds, -np.inf), concerned

    def chances(self, values: Floats, gaps: Gaps, mean: Floats, variance: Floats) -> Floats:
        """Per gap, the probability that its gene is off there."""
        evidence, concerned = self._evidence(values, gaps, mean, variance)
        return expit(evidence + logit(self.share))[gaps.rows] * concerned

    def deepest(self, values: Floats, gaps: Gaps) -> Floats:
        """Per gap, the lowest fill that the data support.

        Where a set of samples never sees a gene, the data say that it is under the limit, but not how far. Left to
        itself, the fit sinks such values a little further in every round.
        """
        least = np.nanmin(values - self.sample_means, axis=1)[gaps.rows] + self.sample_means[gaps.columns]
        return np.minimum(self.curves[gaps.columns, 2] - _UNDER_LIMIT, least - _UNDER_GENE)

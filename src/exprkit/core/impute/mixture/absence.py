"""Genes that are off in some samples: measured well elsewhere, yet lacking a whole set of samples beyond chance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, gammaln, logit

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.mixture.detection import given_lost

#: A sample's peers have this share of its gaps in common, or their squared distance is this share of a large one.
_MOST_PEERS, _SHARED, _NEAR = 5, 0.5, 0.6
#: Without a detection limit: the largest share of gaps, and of genes that are off, at which the rule still applies.
_NEARLY_COMPLETE, _STRAY = 0.03, 0.01
#: The shape of the gamma distribution of genes' rates of random gaps.
_EVENNESS = 2.0
#: How far a fill may lie under its sample's limit or, if that is lower, under its gene's least value (model's scale).
_UNDER_LIMIT, _UNDER_GENE = 0.25, 0.8


def _chance_at(curves: Floats, columns: Ints, values: Floats) -> Floats:
    """The chance that these values are lost."""
    return given_lost(curves, columns, values, np.zeros(values.size))[0]


def _best(scores: Floats, good: Bools) -> Ints:
    """Per sample, the few others of the highest scores among the good. Its own number stands for any that it lacks."""
    scores = np.where(good & ~np.eye(len(good), dtype=bool), scores, -np.inf)
    best = np.argsort(-scores, axis=1)[:, :_MOST_PEERS]
    return np.where(np.isfinite(np.take_along_axis(scores, best, axis=1)), best, np.arange(len(best))[:, None])


def _peers(completed: Floats, unexplained: Floats) -> Ints:
    """Per sample, its replicates: those that share its gaps far above the limit, or else those with like values."""
    together, counts = unexplained.T @ unexplained, unexplained.sum(axis=0)
    often = together > np.maximum(
        _SHARED * np.maximum.outer(counts, counts), 4 + 2 * np.outer(counts, counts) / len(unexplained)
    )
    by_gaps = _best(together, often)
    centered = completed - completed.mean(axis=0)
    products = centered.T @ centered
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    by_values = _best(-distances, distances < _NEAR * np.quantile(distances, 0.75))
    return np.where(by_gaps[:, 1:2] != np.arange(len(counts))[:, None], by_gaps, by_values)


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
    def of(cls, values: Floats, curves: Floats | None, mean: Floats) -> Self | None:
        """Estimate it from genes and their fills so far; None if gaps that gather in genes are not low ones.

        Without detection curves, that leaves a few stray genes in a matrix that is otherwise nearly complete.
        """
        missing, (n_genes, n_samples), limited = np.isnan(values), values.shape, curves is not None
        if curves is not None:
            low_values = np.minimum(curves[:, 2] - np.maximum(curves[:, 3], _UNDER_LIMIT), np.nanquantile(values, 0.05))
        elif missing.mean() <= _NEARLY_COMPLETE:
            low_values = np.full(n_samples, np.nanquantile(values, 0.01))
            rates = (missing.mean(axis=0) + missing.mean()) / 2 + 1e-7
            curves = np.column_stack([rates, rates, low_values, np.ones(n_samples)])
        else:
            return None
        gaps = Gaps.of(values)
        as_random = curves[gaps.columns, 0] / _chance_at(curves, gaps.columns, mean)
        completed, unexplained = values.copy(), np.zeros(values.shape)
        completed[missing], unexplained[missing] = mean, as_random > 0.5
        absence = cls(0.05, curves, _peers(completed, unexplained), low_values, completed.mean(axis=0))
        concerned, log_if_off = absence._hypothesis(values, gaps)
        # The rate of random gaps was fitted to the gaps of these genes too. It keeps only the part that they leave.
        all_random, kept = np.bincount(gaps.columns, as_random, n_samples) + 1, np.full(n_samples, 0.25)
        for _ in range(12):
            if limited:
                absence = replace(absence, curves=np.column_stack([curves[:, 0] * kept, curves[:, 1:]]))
            off = absence._off(gaps, concerned, log_if_off, mean)
            absence = replace(absence, share=(off.sum() + (5 if limited else 0.5)) / (n_genes + 100))
            kept = 1 - np.bincount(gaps.columns, as_random * concerned * off[gaps.rows], n_samples) / all_random
        return absence if limited or off.sum() <= max(3, _STRAY * n_genes) else None

    def _hypothesis(self, values: Floats, gaps: Gaps) -> tuple[Bools, Floats]:
        """The gaps at which each gene may be off, and per gene the log chance of just these if it is.

        They are at least three: in whole sets of replicates, or else all its gaps, if they are half of the samples.
        """
        n_genes, n_samples = values.shape
        sets = gaps.rows[:, None], np.column_stack([np.arange(n_samples), self.peers])[gaps.columns]
        lacking = np.isnan(values[sets]).all(axis=1) & (self.peers[gaps.columns, 1] != gaps.columns)
        members = np.zeros(values.shape, dtype=bool)
        members[sets[0][lacking], sets[1][lacking]] = True
        whole_set = members[gaps.rows, gaps.columns]
        in_sets = np.bincount(gaps.rows[whole_set], minlength=n_genes) >= 3
        in_half = gaps.counts >= max(3, n_samples / 2)
        log_ways = gammaln(n_samples + 1) - gammaln(gaps.counts + 1) - gammaln(n_samples - gaps.counts + 1)
        log_ways = np.where(in_sets, np.log(2) * (1 + n_samples / 3), log_ways + np.log(n_samples - 3))
        concerned = np.where(in_sets[gaps.rows], whole_set, in_half[gaps.rows])
        return concerned, np.where(in_sets | in_half, -log_ways, -np.inf)

    def _off(self, gaps: Gaps, concerned: Bools, log_if_off: Floats, mean: Floats) -> Floats:
        """Per gene, the probability that it is off."""
        chances = _chance_at(self.curves, gaps.columns[concerned], mean[concerned])
        log_by_chance = np.bincount(gaps.rows[concerned], np.log(chances), len(log_if_off))
        # Some genes are more prone to random gaps than others, which makes many in one gene less of a surprise.
        at_random = np.bincount(
            gaps.rows[concerned], self.curves[gaps.columns[concerned], 0] / chances, len(log_if_off)
        )
        log_by_chance = (
            log_by_chance + gammaln(_EVENNESS + at_random) - gammaln(_EVENNESS) - at_random * np.log(_EVENNESS)
        )
        return expit(log_if_off - log_by_chance + logit(self.share))

    def chances(self, values: Floats, gaps: Gaps, level: Floats) -> Floats:
        """Per gap, the probability that its gene is off there, if it would otherwise lie at this level."""
        concerned, log_if_off = self._hypothesis(values, gaps)
        return self._off(gaps, concerned, log_if_off, level)[gaps.rows] * concerned

    def least(self, values: Floats, gaps: Gaps) -> Floats:
        """Per gap, its gene's least value, moved to the level of its sample."""
        return np.nanmin(values - self.sample_means, axis=1)[gaps.rows] + self.sample_means[gaps.columns]

    def deepest(self, gaps: Gaps, least: Floats) -> Floats:
        """Per gap, the lowest fill that the data support.

        Where a set of samples never sees a gene, the data say that it is under the limit, but not how far. Left to
        itself, the fit sinks such values a little further in every round.
        """
        return np.minimum(self.curves[gaps.columns, 2] - _UNDER_LIMIT, least - _UNDER_GENE)

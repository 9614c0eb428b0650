"""Genes that are off in some samples: measured well elsewhere, yet lacking a whole set of samples beyond chance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, gammaln, logit

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.mixture.detection import given_lost
from exprkit.core.impute.mixture.genes import Fills

#: A sample's peers have this share of its gaps in common, or their squared distance is this share of a large one.
_MOST_PEERS, _SHARED, _NEAR = 5, 0.5, 0.6
#: Without a detection limit: the largest share of gaps, and of genes that are off, at which the rule still applies.
_NEARLY_COMPLETE, _STRAY = 0.03, 0.01
#: The shape of the gamma distribution of genes' rates of random gaps.
_EVENNESS = 2.0
#: How far a fill may lie under its sample's limit or, if that is lower, under its gene's least value (model's units).
_UNDER_LIMIT, _UNDER_GENE = 0.25, 0.8
#: A gene is off in at least this many samples, and at least this share of the variance lies between the genes' levels.
_FEWEST_OFF, _BY_LEVEL = 3, 0.5
#: The prior share of genes that are off, with a limit and without, and its weight in genes.
_PRIOR_SHARE, _PRIOR_SHARE_WITHOUT_LIMIT, _PRIOR_GENES = 0.05, 0.005, 100
#: The quantile of all values that a gene which is off lies under, with a limit and without.
_LOW, _LOW_WITHOUT_LIMIT = 0.05, 0.01
#: The standard deviation of such a gene's value, as a share of how far its fill drops.
_DEPTH_DOUBT = 0.5
_ROUNDS = 12


def _chance_at(curves: Floats, columns: Ints, values: Floats) -> Floats:
    """The chance that these values are lost."""
    return given_lost(curves[columns], values, np.zeros(values.size))[0]


def _best(scores: Floats, good: Bools) -> Ints:
    """Per sample, the few others of the highest scores among the good. Its own number stands for any that it lacks."""
    scores = np.where(good & ~np.eye(len(good), dtype=bool), scores, -np.inf)
    best = np.argsort(-scores, axis=1)[:, :_MOST_PEERS]
    return np.where(np.isfinite(np.take_along_axis(scores, best, axis=1)), best, np.arange(len(best))[:, None])


def _peers(completed: Floats, unexplained: Floats) -> Ints:
    """Per sample, its replicates: those that share its gaps far above the limit, or else those with like values."""
    together, counts = unexplained.T @ unexplained, unexplained.sum(axis=0)
    by_chance = np.outer(counts, counts) / len(unexplained)
    often = (together > _SHARED * np.maximum.outer(counts, counts)) & (together > 4 + 2 * by_chance)
    by_gaps = _best(together, often)
    centered = completed - completed.mean(axis=0)
    products = centered.T @ centered
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    by_values = _best(-distances, distances < _NEAR * np.quantile(distances, 0.75))
    return np.where(by_gaps[:, 1:2] != np.arange(len(counts))[:, None], by_gaps, by_values)


def _with_batches_filled(values: Floats, single: Bools, mean: Floats) -> tuple[Floats, Bools]:
    """The genes with only their single gaps left open, and which of all their gaps those are."""
    missing = np.isnan(values)
    is_single, values = single[missing], values.copy()
    values[missing] = np.where(is_single, np.nan, mean)
    return values, is_single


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
    #: Whether the curves have a limit.
    limited: bool

    @classmethod
    def of(cls, values: Floats, single: Bools, curves: Floats | None, mean: Floats) -> Self | None:
        """Estimate it from genes, their gaps outside whole batches, and all fills so far; None if no gene can be off.

        Without detection curves, that leaves a few stray genes in a matrix that is otherwise nearly complete.
        """
        (n_genes, n_samples), limited = values.shape, curves is not None
        if n_samples <= _FEWEST_OFF or (not limited and single.mean() > _NEARLY_COMPLETE):
            return None
        if np.nanmean(values, axis=1).var() <= _BY_LEVEL * np.nanvar(values):
            return None
        values, is_single = _with_batches_filled(values, single, mean)
        missing, mean = single, mean[is_single]
        if curves is not None:
            under_limit = curves[:, 2] - np.maximum(curves[:, 3], _UNDER_LIMIT)
            low_values = np.minimum(under_limit, np.nanquantile(values, _LOW))
        else:
            low_values = np.full(n_samples, np.nanquantile(values, _LOW_WITHOUT_LIMIT))
            rates = (missing.mean(axis=0) + missing.mean()) / 2 + 1e-7
            curves = np.column_stack([rates, rates, low_values, np.ones(n_samples)])
        gaps = Gaps.of(values)
        as_random = curves[gaps.columns, 0] / _chance_at(curves, gaps.columns, mean)
        completed, unexplained = values.copy(), np.zeros(values.shape)
        completed[missing], unexplained[missing] = mean, as_random > 0.5
        absence = cls(_PRIOR_SHARE, curves, _peers(completed, unexplained), low_values, completed.mean(axis=0), limited)
        concerned, log_if_off = absence._hypothesis(values, gaps)
        # The rate of random gaps was fitted to the gaps of these genes too. It keeps only the part that they leave.
        all_random, kept = np.bincount(gaps.columns, as_random, n_samples) + 1, np.full(n_samples, 0.25)
        prior_off = _PRIOR_GENES * (_PRIOR_SHARE if limited else _PRIOR_SHARE_WITHOUT_LIMIT)
        for _ in range(_ROUNDS):
            if limited:
                absence = replace(absence, curves=np.column_stack([curves[:, 0] * kept, curves[:, 1:]]))
            off = absence._off(gaps, concerned, log_if_off, mean)
            absence = replace(absence, share=(off.sum() + prior_off) / (n_genes + _PRIOR_GENES))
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
        in_sets = np.bincount(gaps.rows[whole_set], minlength=n_genes) >= _FEWEST_OFF
        in_half = gaps.counts >= max(_FEWEST_OFF, n_samples / 2)
        log_ways = gammaln(n_samples + 1) - gammaln(gaps.counts + 1) - gammaln(n_samples - gaps.counts + 1)
        # The gene could as well have been off in any other choice of sets, or of so many samples.
        log_ways_in_sets = np.log(2) * (1 + n_samples / _FEWEST_OFF)
        log_ways = np.where(in_sets, log_ways_in_sets, log_ways + np.log(n_samples - _FEWEST_OFF))
        concerned = np.where(in_sets[gaps.rows], whole_set, in_half[gaps.rows])
        return concerned, np.where(in_sets | in_half, -log_ways, -np.inf)

    def _off(self, gaps: Gaps, concerned: Bools, log_if_off: Floats, mean: Floats) -> Floats:
        """Per gene, the probability that it is off."""
        rows, columns = gaps.rows[concerned], gaps.columns[concerned]
        chances = _chance_at(self.curves, columns, mean[concerned])
        # Some genes are more prone to random gaps than others, which makes many in one gene less of a surprise.
        at_random = np.bincount(rows, self.curves[columns, 0] / chances, len(log_if_off))
        log_prone = gammaln(_EVENNESS + at_random) - gammaln(_EVENNESS) - at_random * np.log(_EVENNESS)
        log_by_chance = np.bincount(rows, np.log(chances), len(log_if_off)) + log_prone
        return expit(log_if_off - log_by_chance + logit(self.share))

    def applied(self, values: Floats, single: Bools, fills: Fills, generator: np.random.Generator) -> Fills:
        """These genes' fills, with those of single gaps kept to a depth, and lowered where a gene is off."""
        values, is_single = _with_batches_filled(values, single, fills.mean)
        gaps = Gaps.of(values)
        # Per gap, its gene's least value, moved to the level of its sample.
        least = np.nanmin(values - self.sample_means, axis=1)[gaps.rows] + self.sample_means[gaps.columns]
        changed = Fills(fills.mean[is_single], fills.variance[is_single], fills.draws[:, is_single])
        if self.limited:
            changed = self._kept_to_depth(changed, gaps, least, generator)
        changed = self._lowered_where_off(changed, values, gaps, least, generator)
        mean, variance, draws = fills.mean.copy(), fills.variance.copy(), fills.draws.copy()
        mean[is_single], variance[is_single], draws[:, is_single] = changed.mean, changed.variance, changed.draws
        return Fills(mean, variance, draws)

    def _kept_to_depth(self, fills: Fills, gaps: Gaps, least: Floats, generator: np.random.Generator) -> Fills:
        """Lift the fills that lie deeper than the data can tell.

        Where a set of samples never sees a gene, the data say that it is under the limit, but not how far. Left to
        itself, the fit sinks such values a little further in every round.
        """
        deepest = np.minimum(self.curves[gaps.columns, 2] - _UNDER_LIMIT, least - _UNDER_GENE)
        lift = np.maximum(deepest - fills.mean, 0)
        doubts = generator.standard_normal((len(fills.draws), len(gaps.counts)))[:, gaps.rows]
        return Fills(fills.mean + lift, fills.variance + lift**2, fills.draws + lift * (1 + doubts))

    def _lowered_where_off(
        self, fills: Fills, values: Floats, gaps: Gaps, least: Floats, generator: np.random.Generator
    ) -> Fills:
        """Move each fill under the limit by the probability that its gene is off there."""
        concerned, log_if_off = self._hypothesis(values, gaps)
        off = self._off(gaps, concerned, log_if_off, np.maximum(fills.mean, least))[gaps.rows] * concerned
        drop = np.maximum(fills.mean - self.low_values[gaps.columns], 0)
        is_off = generator.random((len(fills.draws), len(values)))[:, gaps.rows] < off
        variance = fills.variance + off * (1 - off + _DEPTH_DOUBT**2) * drop**2
        return Fills(fills.mean - off * drop, variance, fills.draws - drop * is_off)

"""Genes that are off in some samples: measured well elsewhere, yet lacking a whole set of samples beyond chance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, gammaln, logit

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.combinations import log_choices
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.mixture.genes import Fills
from exprkit.core.impute.mixture.loss import FLOOR, LIMIT, WIDTH, given_lost
from exprkit.core.impute.mixture.replicates import find_peers, have_two_peers

#: A gene is off in at least this many samples.
_FEWEST_OFF = 3
#: Genes can be off only if at least this share of the variance lies between their levels.
_BY_LEVEL = 0.5
#: Without a detection limit, the largest share of gaps at which the rule still applies.
_NEARLY_COMPLETE = 0.03
#: It then also needs at most this share of the genes to be off, or `_FEW_GENES`.
_STRAY = 0.01
_FEW_GENES = 3

#: The prior share of genes that are off, with a limit and without, and its weight in genes.
_PRIOR_SHARE = 0.05
_PRIOR_SHARE_WITHOUT_LIMIT = 0.005
_PRIOR_GENES = 100
#: The shape of the gamma distribution of genes' rates of random gaps.
_EVENNESS = 2.0
_LEAST_RATE = 1e-7
#: EM starts with this share of the random gaps left to chance, and takes `_ROUNDS` rounds.
_FIRST_KEPT = 0.25
_ROUNDS = 12

#: How far a fill may lie under its sample's limit, in the model's units.
_UNDER_LIMIT = 0.25
#: How far it may lie under its gene's least value, if that is lower.
_UNDER_GENE = 0.8
#: The quantile of all values that a gene which is off lies under, with a limit and without.
_LOW = 0.05
_LOW_WITHOUT_LIMIT = 0.01
#: The standard deviation of such a gene's value, as a share of how far its fill drops.
_DEPTH_DOUBT = 0.5


def _chance_at(curves: Floats, columns: Ints, values: Floats) -> Floats:
    """The chance that these values are lost."""
    chance, _, _ = given_lost(curves[columns], values, np.zeros(values.size))
    return chance


def _can_be_off(values: Floats, single: Bools, limited: bool) -> bool:
    """Whether a run of gaps in these genes x samples could mean that a gene is off."""
    if values.shape[1] <= _FEWEST_OFF or (not limited and single.mean() > _NEARLY_COMPLETE):
        return False
    return bool(np.nanmean(values, axis=1).var() > _BY_LEVEL * np.nanvar(values))


def _low_values(values: Floats, curves: Floats | None) -> Floats:
    """Per sample, a value too low to be measured."""
    if curves is None:
        return np.full(values.shape[1], np.nanquantile(values, _LOW_WITHOUT_LIMIT))
    under_limit = curves[:, LIMIT] - np.maximum(curves[:, WIDTH], _UNDER_LIMIT)
    return np.minimum(under_limit, np.nanquantile(values, _LOW))


def _random_curves(missing: Bools) -> Floats:
    """Flat curves, at rates halfway between each sample's own and that of all."""
    rates = (missing.mean(axis=0) + missing.mean()) / 2 + _LEAST_RATE
    return np.column_stack([rates, rates, np.zeros(rates.size), np.ones(rates.size)])


def _with_batches_filled(values: Floats, single: Bools, mean: Floats) -> tuple[Floats, Bools]:
    """The genes with only their single gaps left open, and which of all their gaps those are."""
    missing = np.isnan(values)
    is_single = single[missing]
    values = values.copy()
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
        limited = curves is not None
        if not _can_be_off(values, single, limited):
            return None
        values, is_single = _with_batches_filled(values, single, mean)
        mean, gaps = mean[is_single], Gaps.of(values)
        low_values = _low_values(values, curves)
        if curves is None:
            curves = _random_curves(single)
        as_random = curves[gaps.columns, FLOOR] / _chance_at(curves, gaps.columns, mean)
        completed, unexplained = values.copy(), np.zeros(values.shape)
        completed[single] = mean
        unexplained[single] = as_random > 0.5
        start = cls(
            _PRIOR_SHARE, curves, find_peers(completed, unexplained), low_values, completed.mean(axis=0), limited
        )
        absence, n_off = start._fitted(values, gaps, mean, as_random)
        return absence if limited or n_off <= max(_FEW_GENES, _STRAY * len(values)) else None

    def _fitted(self, values: Floats, gaps: Gaps, mean: Floats, as_random: Floats) -> tuple[Self, float]:
        """Estimate by EM the share of genes that are off, and return their expected number too.

        ``as_random`` is each gap's chance of being random. The rate of such gaps was fitted to the gaps of these genes
        too, and keeps only the part that they leave.
        """
        n_genes, n_samples = values.shape
        concerned, log_if_off = self._hypothesis(values, gaps)
        n_random = np.bincount(gaps.columns, as_random, n_samples) + 1
        prior_off = _PRIOR_GENES * (_PRIOR_SHARE if self.limited else _PRIOR_SHARE_WITHOUT_LIMIT)
        absence, kept = self, np.full(n_samples, _FIRST_KEPT)
        for _ in range(_ROUNDS):
            if self.limited:
                curves = self.curves.copy()
                curves[:, FLOOR] *= kept
                absence = replace(absence, curves=curves)
            off = absence._off(gaps, concerned, log_if_off, mean)
            absence = replace(absence, share=(off.sum() + prior_off) / (n_genes + _PRIOR_GENES))
            n_explained = np.bincount(gaps.columns, as_random * concerned * off[gaps.rows], n_samples)
            kept = 1 - n_explained / n_random
        return absence, off.sum()

    def _in_whole_sets(self, values: Floats, gaps: Gaps) -> Bools:
        """Per gap, whether it belongs to a set of replicates that all lack its gene."""
        sets = np.column_stack([np.arange(len(self.peers)), self.peers])[gaps.columns]
        lacking = np.isnan(values[gaps.rows[:, None], sets]).all(axis=1) & have_two_peers(self.peers)[gaps.columns]
        members = np.zeros(values.shape, dtype=bool)
        members[gaps.rows[lacking, None], sets[lacking]] = True
        return members[gaps.rows, gaps.columns]

    def _hypothesis(self, values: Floats, gaps: Gaps) -> tuple[Bools, Floats]:
        """The gaps at which each gene may be off, and per gene the log chance of just these if it is.

        They are at least three: in whole sets of replicates, or else all its gaps, if they are half of the samples.
        """
        n_genes, n_samples = values.shape
        in_whole_set = self._in_whole_sets(values, gaps)
        lacks_sets = np.bincount(gaps.rows[in_whole_set], minlength=n_genes) >= _FEWEST_OFF
        lacks_half = gaps.counts >= max(_FEWEST_OFF, n_samples / 2)
        concerned = np.where(lacks_sets[gaps.rows], in_whole_set, lacks_half[gaps.rows])
        # The gene could as well have been off in any other choice of sets, or of so many samples.
        log_ways_of_sets = np.log(2) * (1 + n_samples / _FEWEST_OFF)
        log_ways_of_samples = log_choices(n_samples, gaps.counts) + np.log(n_samples - _FEWEST_OFF)
        log_ways = np.where(lacks_sets, log_ways_of_sets, log_ways_of_samples)
        return concerned, np.where(lacks_sets | lacks_half, -log_ways, -np.inf)

    def _off(self, gaps: Gaps, concerned: Bools, log_if_off: Floats, mean: Floats) -> Floats:
        """Per gene, the probability that it is off."""
        rows, columns = gaps.rows[concerned], gaps.columns[concerned]
        chances = _chance_at(self.curves, columns, mean[concerned])
        # Some genes are more prone to random gaps than others, which makes many in one gene less of a surprise.
        at_random = np.bincount(rows, self.curves[columns, FLOOR] / chances, len(log_if_off))
        log_prone = gammaln(_EVENNESS + at_random) - gammaln(_EVENNESS) - at_random * np.log(_EVENNESS)
        log_by_chance = np.bincount(rows, np.log(chances), len(log_if_off)) + log_prone
        return expit(log_if_off - log_by_chance + logit(self.share))

    def apply(self, values: Floats, single: Bools, fills: Fills, generator: np.random.Generator) -> None:
        """In place, keep the fills of these genes' single gaps to a depth, and lower them where a gene is off."""
        values, is_single = _with_batches_filled(values, single, fills.mean)
        gaps = Gaps.of(values)
        # Per gap, its gene's least value, moved to the level of its sample.
        least = np.nanmin(values - self.sample_means, axis=1)[gaps.rows] + self.sample_means[gaps.columns]
        changed = fills.take(is_single)
        if self.limited:
            changed = self._kept_to_depth(changed, gaps, least, generator)
        fills.put(is_single, self._lowered_where_off(changed, values, gaps, least, generator))

    def _kept_to_depth(self, fills: Fills, gaps: Gaps, least: Floats, generator: np.random.Generator) -> Fills:
        """Lift the fills that lie deeper than the data can tell.

        Where a set of samples never sees a gene, the data say that it is under the limit, but not how far. Left to
        itself, the fit sinks such values a little further in every round.
        """
        deepest = np.minimum(self.curves[gaps.columns, LIMIT] - _UNDER_LIMIT, least - _UNDER_GENE)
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

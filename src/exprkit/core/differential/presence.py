"""Genes that are measured in one class and never in the other.

Fills cannot settle these: nothing says how far under the limit the gene lies, so their errors are wide. But by
chance, a gene's gaps fall in one class only so often, and how often shows in the genes that have as many gaps,
spread over both classes. The brighter a gene is where it is measured, the fewer of those there are.

Replicates that were processed together also share the gaps of unchanged genes near the limit. That shows as a
surplus of on/off genes which are no brighter than the others with gaps, and it is allowed for as well.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from exprkit.core.arrays import Floats, Ints
from exprkit.core.combinations import log_choices
from exprkit.core.differential.evidence import SMALLEST_P, Evidence

#: The log odds ratios that are tried for how much more readily one class's samples measure any gene.
_LOG_ODDS = np.linspace(-3, 3, 61)
#: The fills must show a difference in the same direction, of this many standard errors. Those of a gene that lacks a
#: whole batch do not.
_LEAST_T = 1.0
#: A surplus of dim genes counts if it is this many standard deviations.
_CLEAR_SURPLUS = 3
#: A class's samples measure down to this quantile of its genes' means. A class with less material reaches less far.
_REACH = 0.05
#: Keeps a quotient that should be a whole number from falling just under it.
_ROUNDING = 1e-9


def with_presence(evidence: Evidence, counts: Ints, sums: Floats, sizes: Ints) -> Evidence:
    """The evidence, with the p and q of on/off genes lowered to those of their pattern of gaps.

    ``counts`` and ``sums`` are genes x 2, of the measured values in the reference and in the other class. The classes
    have these ``sizes``.
    """
    totals = counts.sum(axis=1)
    is_mixed = counts.all(axis=1)
    is_on_off = ~is_mixed & (totals > 1)
    if not is_on_off.any() or sizes.min() < 2:
        return evidence
    side = counts.argmax(axis=1)
    levels = sums.sum(axis=1) / np.maximum(totals, 1)
    odds = _odds_of_one_sided(counts[is_mixed], sizes)
    n_mixed = np.bincount(totals[is_mixed], minlength=len(odds))

    # How many genes would by chance have the gene's very pattern, and be as bright. One more is assumed than is seen.
    expected = np.full(len(totals), np.inf)
    for total in np.unique(totals[is_on_off]):
        own = is_on_off & (totals == total)
        others = np.sort(levels[is_mixed & (totals == total)])
        n_brighter = others.size - np.searchsorted(others, levels[own])
        expected[own] = odds[total, side[own]] * (1 + n_brighter)
    patterns = totals[is_on_off], side[is_on_off]
    near_limit = levels[is_mixed & (totals <= sizes.max())]
    surplus, brighter = _shared_gaps(patterns, levels[is_on_off], near_limit, odds * (n_mixed[:, None] + 1))
    expected[is_on_off] += surplus[patterns] * brighter

    fills_agree = evidence.statistic * (2 * side - 1) > _LEAST_T
    would_have_shown = levels > _reach(counts, sums)[1 - side]
    genes = np.flatnonzero(is_on_off & fills_agree & would_have_shown)
    genes = genes[np.argsort(expected[genes], kind="stable")]
    return _lowered(evidence, genes, _as_surprising(expected[genes], odds, n_mixed, surplus))


def _reach(counts: Ints, sums: Floats) -> Floats:
    """Per class, the level under which it measures hardly any gene; minus infinity if it measures none at all."""
    means = [total[count > 0] / count[count > 0] for count, total in zip(counts.T, sums.T, strict=True)]
    return np.array([np.quantile(own, _REACH) if own.size else -np.inf for own in means])


def _as_surprising(expected: Floats, odds: Floats, n_mixed: Ints, surplus: Floats) -> Floats:
    """For genes of whose own kind so many are expected by chance: how many as surprising are, with any pattern."""
    totals, sides = np.nonzero(odds)
    steps = odds[totals, sides]
    reached = np.floor(expected[:, None] / steps * (1 + _ROUNDING))
    by_chance = np.minimum(reached, n_mixed[totals] + 1) @ steps
    return by_chance + np.minimum(expected[:, None], surplus[surplus > 0]).sum(axis=1)


def _lowered(evidence: Evidence, genes: Ints, by_chance: Floats) -> Evidence:
    """The evidence, with the p and q of these genes, which come best first, where their gaps give a smaller q."""
    n_genes = len(evidence.pval)
    by_chance = np.maximum(by_chance, SMALLEST_P * n_genes)
    q = np.minimum.accumulate((by_chance / np.arange(1, genes.size + 1))[::-1])[::-1]
    is_better = q < evidence.qvalue[genes]
    genes = genes[is_better]
    pval, qvalue = evidence.pval.copy(), evidence.qvalue.copy()
    pval[genes] = np.minimum(pval[genes], by_chance[is_better] / n_genes)
    qvalue[genes] = q[is_better]
    return replace(evidence, pval=pval, qvalue=qvalue)


def _shared_gaps(
    patterns: tuple[Ints, Ints], levels: Floats, near_limit: Floats, by_chance: Floats
) -> tuple[Floats, Floats]:
    """The unchanged genes with each pattern beyond chance; and for each on/off gene, the share of them as bright.

    They are taken to lie at the levels ``near_limit`` of the other genes with many gaps, so half of them are dim.
    """
    dim = np.zeros(by_chance.shape)
    if near_limit.size < 3 or np.ptp(near_limit) == 0:
        return dim, np.zeros(len(levels))
    middle = np.median(near_limit)
    np.add.at(dim, patterns, levels <= middle)
    is_clear = dim > by_chance / 2 + _CLEAR_SURPLUS * np.sqrt(by_chance / 2 + 1)
    brighter = special.stdtr(near_limit.size - 1, (middle - levels) / near_limit.std(ddof=1))
    return np.where(is_clear, 2 * dim - by_chance, 0), brighter


def _odds_of_one_sided(mixed: Ints, sizes: Ints) -> Floats:
    """Measured values x class: the odds that all lie in that class rather than in both; 0 for under two values.

    They follow Fisher's noncentral hypergeometric distribution, fitted to the genes that are measured in both.
    """
    first, second = (np.arange(size + 1) for size in sizes)
    ways = log_choices(sizes[0], first), log_choices(sizes[1], second)
    totals = first[1:, None] + second[1:]
    n_mixed = np.bincount(mixed.sum(axis=1), minlength=sizes.sum() + 1)

    def log_mixed(log_odds: float) -> Floats:
        found = np.full(len(n_mixed), -np.inf)
        np.logaddexp.at(found, totals, ways[0][1:, None] + ways[1][1:] + log_odds * second[1:])
        return found

    def log_posterior(log_odds: float) -> float:
        seen = n_mixed > 0
        return log_odds * mixed[:, 1].sum() - n_mixed[seen] @ log_mixed(log_odds)[seen] - log_odds**2 / 2

    best = max(_LOG_ODDS, key=log_posterior)
    both = log_mixed(best)
    odds = np.zeros((len(n_mixed), 2))
    odds[first[2:], 0] = np.exp(ways[0][2:] - both[first[2:]])
    odds[second[2:], 1] = np.exp(ways[1][2:] + best * second[2:] - both[second[2:]])
    return odds

"""Gaps that are whole batches, as when a TMT plex lacks a protein. They say nothing of the values that are missing."""

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints

#: A gene's other gaps explain that it lacks a whole batch if they give that at least this chance.
_BY_CHANCE = 0.05
#: Batches that nobody named are looked for as sets of this many samples.
_SET = 4
#: The share of such sets that must be whole: under real and simulated detection limits it was at most 0.9.
_WHOLE_SETS = 0.96
#: The share of genes that must lack a set: fewer may be switched off in a group.
_LACKING_GENES = 0.1
#: For `chances_of_lacking`, genes are pooled in this many groups by their level.
_LEVELS = 10


def _lacking(missing: Bools, batches: Ints) -> Bools:
    """Genes x batches: where a gene has no value, although its gaps in the other batches make that unlikely."""
    members = batches[:, None] == np.arange(batches.max() + 1)
    sizes = members.sum(axis=0)
    gaps = missing @ members.astype(np.float64)
    empty = (gaps == sizes) & (sizes > 1)
    other_rate = (gaps * ~empty).sum(axis=1) / np.maximum(~empty @ sizes, 1)
    is_unlikely = other_rate[:, None] ** sizes < _BY_CHANCE
    return empty & is_unlikely & ~missing.all(axis=1, keepdims=True)


def batch_gaps(missing: Bools, batches: Ints | None) -> Bools:
    """The gaps of genes x samples that are whole batches. ``batches`` numbers each sample's batch from 0."""
    return np.zeros_like(missing) if batches is None else _lacking(missing, batches)[:, batches]


def chances_of_lacking(missing: Bools, batches: Ints, levels: Floats) -> Floats:
    """Per gene, the chance that a batch lacks it: its own share, shrunk to that of the genes of its level."""
    lacking = _lacking(missing, batches)
    shares = lacking.mean(axis=1)
    usual = np.empty(len(levels))
    for alike in np.array_split(np.argsort(levels), min(_LEVELS, len(levels))):
        usual[alike] = shares[alike].mean()
    return (lacking.sum(axis=1) + usual) / (lacking.shape[1] + 1)


def gaps_look_like_batches(missing: Bools) -> bool:
    """Whether genes lack whole sets of four or more samples and hardly ever part of one.

    A limit on each value would cut through such sets: where two samples that share their gaps lack a gene, the next
    two would often have it.
    """
    if missing.shape[1] < 2 * _SET:
        return False
    gaps = missing.astype(np.float32)
    together = gaps.T @ gaps
    counts = gaps.sum(axis=0)
    overlap = together / np.maximum(counts + counts[:, None] - together, 1)
    np.fill_diagonal(overlap, -1)
    peers = np.argsort(-overlap, axis=1)[:, : _SET - 1]
    in_pair = missing & missing[:, peers[:, 0]]
    in_set = missing & missing[:, peers].all(axis=2)
    sets_are_whole = in_set.sum() > _WHOLE_SETS * in_pair.sum()
    are_most_gaps = 2 * in_set.sum() > missing.sum()
    return bool(sets_are_whole and are_most_gaps and in_set.any(axis=1).mean() > _LACKING_GENES)

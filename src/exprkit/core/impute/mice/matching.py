"""Predictive mean matching: each recipient takes one of the donors whose predictions are nearest to its own."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import kernel
from exprkit.core.rng.stream import Stream
from exprkit.core.rng.uniform import State, sample, sample_with_replacement, seeded_state, uniforms


def side_state(state: State) -> State:
    """A stream for draws that R does not make. It follows from R's, which stays where it is."""
    return seeded_state(Stream(state.copy()).seeds(1)[0])


@kernel
def _sort_keys(score_bits: Ints, shuffled: Ints, position_mask: int) -> Ints:
    """Integers in the order of the scores, with the position in the shuffle in place of the lowest bits."""
    keys = np.empty(shuffled.size, np.int64)
    for position in range(keys.size):
        bits = score_bits[np.uint64(shuffled[position])]
        keys[position] = ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~position_mask) | position
    return keys


@kernel
def _finish_sort(keys: Ints, scores: Floats, shuffled: Ints, position_mask: int) -> tuple[Ints, Floats]:
    """The donors and their scores in order, between -Inf and Inf. The bits that the keys lack are heeded here."""
    donors = np.empty(keys.size + 2, np.int64)
    ordered = np.empty(keys.size + 2)
    ordered[0], ordered[-1] = -np.inf, np.inf
    for i in range(keys.size):
        donor = shuffled[np.uint64(keys[i] & position_mask)]
        place, score = i + 1, scores[np.uint64(donor)]
        while ordered[place - 1] > score:
            donors[place], ordered[place] = donors[place - 1], ordered[place - 1]
            place -= 1
        donors[place], ordered[place] = donor, score
    return donors, ordered


@kernel
def _nearest(ordered: Floats, wanted: Floats, ranks: Ints) -> Ints:
    """For each wanted score, the position of the score that is so many places from the nearest."""
    found = np.empty(wanted.size, np.int64)
    for i in range(wanted.size):
        found[i] = 0
    # All the binary searches take each step together, so that none waits for its own loads.
    span = ordered.size - 1
    while span > 1:
        half = span // 2
        for i in range(wanted.size):
            found[i] += half * (ordered[np.uint64(found[i] + half)] < wanted[i])
        span -= half
    for i in range(wanted.size):
        left, right, leftwards = found[i], found[i] + 1, False
        for _ in range(ranks[i] + 1):
            leftwards = wanted[i] - ordered[left] < ordered[right] - wanted[i]
            left -= leftwards
            right += 1 - leftwards
        found[i] = left + 1 if leftwards else right - 1
    return found


def _spread_over_ties(state: State, ordered: Floats, places: Ints, n_donors: int) -> bool:
    """Draw again, from the whole group, the places that share a group of more than ``n_donors`` equal scores.

    One shuffle serves all recipients, so they would otherwise share the same few donors. Returns whether any did.
    """
    if not (ordered[n_donors:] == ordered[:-n_donors]).any():
        return False
    first = ordered.searchsorted(ordered[places])
    sizes = ordered.searchsorted(ordered[places], side="right") - first
    crowded = np.flatnonzero((sizes > n_donors) & (np.bincount(first)[first] > 1))
    places[crowded] = first[crowded] + (uniforms(side_state(state), crowded.size) * sizes[crowded]).astype(np.int64)
    return bool(crowded.size)


def match_donors(state: State, scores: Floats, wanted: Floats, n_donors: int) -> tuple[Ints, bool]:
    """For each wanted score, the position of one of the ``n_donors`` nearest; and whether ties widened the choice."""
    shuffled = sample(state, scores.size, scores.size)
    position_mask = (1 << scores.size.bit_length()) - 1
    keys = _sort_keys(scores.view(np.int64), shuffled, position_mask)
    keys.sort()
    donors, ordered = _finish_sort(keys, scores, shuffled, position_mask)
    ranks = sample_with_replacement(state, min(n_donors, scores.size), wanted.size)
    places = _nearest(ordered, wanted, ranks)
    widened = _spread_over_ties(state, ordered, places, n_donors)
    return donors[places], widened

"""Samples that are the same material measured again, or copies of one column."""

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Floats, Ints
from exprkit.core.best_measured import best_measured
from exprkit.core.blocks import RowSource
from exprkit.core.quality.neighbours import Neighbours

LARGEST_SET = 6
#: Near duplicates differ by less than this share of what parts them from any other sample,
_NEAR = 0.5
#: and copies by less than this share.
_COPY = 0.02
#: With fewer genes, samples come that near by chance.
_LEAST_GENES = 30
#: Fewer sets than this, with no sample beside them, may well be the classes of the study.
_LEAST_UNITS = 4
_ROUNDING = 1e-6


def _typical_difference(logs: Floats, first: Ints, second: Ints) -> Floats:
    """For pairs of samples, how much most genes differ. Replicates of a condition are nearer only in some genes."""
    differences = logs[:, first] - logs[:, second]
    differences = np.abs(differences - gappy.median(differences, axis=0))
    return gappy.median(np.where(logs[:, first] == logs[:, second], np.nan, differences), axis=0)


def _tight_sets(neighbours: Neighbours) -> dict[tuple[int, ...], float]:
    """The sets whose members are each other's nearest, with their width over the distance to the next sample."""
    distances = neighbours.distances
    margins = np.where(np.isfinite(distances) & (distances > _ROUNDING), distances, np.nan)
    ratios = distances[:, :-1] / margins[:, 1:]
    votes: dict[tuple[int, ...], list[float]] = {}
    for sample, last in np.argwhere(ratios < _NEAR):
        members = tuple(sorted([int(sample), *neighbours.positions[sample, : last + 1].tolist()]))
        votes.setdefault(members, []).append(ratios[sample, last])
    return {members: max(found) for members, found in votes.items() if len(found) == len(members)}


def _are_replicates(members: Ints, neighbours: Neighbours, classes: Ints) -> bool:
    """Whether a tight set is a whole class, or the bulk of one beside a poor sample and no tighter than is usual."""
    share = np.isin(np.flatnonzero(classes == classes[members[0]]), members).mean()
    usual = np.median(np.delete(neighbours.distances[:, 0], members))
    return share == 1 or (share > 0.5 and neighbours.distances[members, 0].mean() > _NEAR * usual)


def duplicate_sets(logs: Floats, neighbours: Neighbours, classes: Ints | None) -> Ints:
    """`near_duplicates`, given each sample's `LARGEST_SET` nearest."""
    copies, near = np.arange(logs.shape[1]), np.arange(logs.shape[1])
    for members, ratio in sorted(_tight_sets(neighbours).items(), key=lambda found: len(found[0])):
        inside = np.array(members)
        if ratio < _COPY:
            copies[inside] = near[inside] = inside[0]
            continue
        if classes is not None and _are_replicates(inside, neighbours, classes):
            continue
        width, margin = (
            _typical_difference(logs, inside, neighbours.positions[inside, place]).mean()
            for place in (inside.size - 2, inside.size - 1)
        )
        if width < _NEAR * margin:
            near[inside] = inside[0]
    is_telling = len(logs) >= _LEAST_GENES and np.unique(near).size >= _LEAST_UNITS
    return np.unique(near if is_telling else copies, return_inverse=True)[1]


def near_duplicates(logs: RowSource, classes: Ints | None = None) -> Ints:
    """A code for each column of genes x samples of logs, which near duplicates share.

    They are far nearer to each other than to any other sample, in most genes. A whole class that is so tight is taken
    as ordinary replicates, unless its samples are copies.
    """
    values = best_measured(logs)[1]
    return duplicate_sets(values, Neighbours.of(values, LARGEST_SET), classes)

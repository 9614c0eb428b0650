"""Samples that resemble no other."""

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.quality.levels import among_peers
from exprkit.core.quality.neighbours import Neighbours

#: An outlier is this many times as far from its neighbours as is typical,
_FAR = 1.5
#: and this many standard deviations.
_DEVIATIONS = 5.0
#: Among many samples a further neighbour is asked, so that two or three which failed alike do not vouch for each other.
MOST_NEIGHBOURS = 3
_SAMPLES_PER_NEIGHBOUR = 4


def isolation(neighbours: Neighbours, units: Ints, classes: Ints) -> Floats:
    """How far each sample is from its neighbours outside its own unit; 1 is typical of its class, or of all samples."""
    foreign = np.where(units[neighbours.positions] == units[:, None], np.inf, neighbours.distances)
    _, members, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    ranks = np.clip(sizes[members] // _SAMPLES_PER_NEIGHBOUR, 1, MOST_NEIGHBOURS)
    distances = np.sort(foreign, axis=1)[np.arange(units.size), ranks - 1]
    distances[np.isinf(distances)] = np.nan
    return gappy.quotient(distances, np.fmax(among_peers(distances, classes), gappy.median(distances, axis=0)))


def outlying(isolations: Floats, neighbours: Neighbours, classes: Ints) -> Bools:
    """The samples whose `isolation` stands out.

    One that is alone in its class has every right to differ. So have two in a small one that are nearest each other.
    """
    logs = gappy.positive_logs(isolations)
    spread = gappy.MAD_TO_SD * gappy.median(np.abs(logs - gappy.median(logs, axis=0)), axis=0)
    _, members, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    nearest = neighbours.positions[:, 0]
    has_mate = (nearest[nearest] == np.arange(nearest.size)) & (sizes[members] < 2 * _SAMPLES_PER_NEIGHBOUR)
    return (isolations > _FAR) & (logs > _DEVIATIONS * spread) & (sizes[members] > 1) & ~has_mate

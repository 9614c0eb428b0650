"""Counts so shallow, as from single cells, that the rules made for bulk libraries fail."""

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.blocks import RowSource, map_blocks

_FEW_READS = 2.5


def _tally(block: Floats, rows: slice) -> tuple[int, int]:
    seen = block[block > 0]
    return seen.size, int(np.sum(seen < _FEW_READS))


def are_shallow(counts: RowSource) -> bool:
    """Whether most counts above zero are of one or two reads. Their ratios are then mostly 1, whatever the depth."""
    seen, few = np.sum(map_blocks(_tally, counts, 1), axis=0)
    return bool(2 * few > seen)

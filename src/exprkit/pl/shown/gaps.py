"""Where the gaps are."""

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats

_MOST_BINS = 20
_LEAST_IN_BIN = 20


def gap_rows(gaps: Bools, most_rows: int) -> Floats:
    """The incomplete genes, the emptiest first and like patterns together, averaged down to this many rows."""
    incomplete = gaps[gaps.any(axis=1)]
    ordered = incomplete[np.lexsort([*np.packbits(incomplete, axis=1).T[::-1], -incomplete.sum(axis=1)])]
    return np.array([rows.mean(axis=0) for rows in np.array_split(ordered, min(len(ordered), most_rows))])


def gaps_and_levels(measured: Floats) -> tuple[Floats, Floats]:
    """Rows of a mean value and a share of gaps: for each gene with a value, and for bins of genes of like level."""
    genes = np.column_stack([gappy.mean(measured, axis=1), np.isnan(measured).mean(axis=1)])
    genes = genes[~np.isnan(genes[:, 0])]
    bins = np.array_split(np.argsort(genes[:, 0]), int(np.clip(len(genes) // _LEAST_IN_BIN, 1, _MOST_BINS)))
    return genes, np.array([gappy.mean(genes[members], axis=0) for members in bins])

"""A bounded number of well-measured genes, for what describes the samples and needs no more."""

from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.row_subsets import MEMORY_CELLS, RowSubset

MOST_GENES = 4000
#: Genes measured in this share of the samples are well measured. Those with more gaps only make up `_ENOUGH_GENES`.
_WELL_MEASURED = 0.8
_ENOUGH_GENES = 500


def _usable_values(positive: bool, block: Floats, rows: slice) -> Ints:
    counts = np.count_nonzero(block > 0 if positive else ~np.isnan(block), axis=1)
    # Rows of zeros, or of any one number, stand for genes that were not seen.
    is_constant = (block == block[:, :1]).all(axis=1) & (block.shape[1] > 1)
    return np.where(is_constant, 0, counts)


def best_measured(source: RowSource, *, positive: bool = False) -> tuple[Ints, Floats]:
    """The positions and values of evenly spaced genes with few gaps. With ``positive``, 0 and below count as gaps."""
    n_samples = source.shape[1]
    counts = np.concatenate(map_blocks(partial(_usable_values, positive), source, 1))
    enough = np.sort(counts)[-min(_ENOUGH_GENES, counts.size)]
    genes = np.flatnonzero(counts >= max(min(_WELL_MEASURED * n_samples, enough), min(2, n_samples)))
    most = np.clip(MEMORY_CELLS // n_samples, _ENOUGH_GENES, MOST_GENES)
    if genes.size > most:
        genes = genes[np.linspace(0, genes.size - 1, most).astype(int)]
    return genes, RowSubset(source, genes).load()

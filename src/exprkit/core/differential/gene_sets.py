"""Whether the genes of a set change more than the others, given how much they move together anyway."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.differential.model import Stratum
from exprkit.core.linear.camera import SetTests, camera
from exprkit.core.linear.design import orthonormal_basis
from exprkit.core.linear.fit import finite_row_means

#: The correlation within a set that camera presumes. Here it is the least.
_USUAL_CORRELATION = 0.01
#: The degrees of freedom that it is worth.
_USUAL_DF = 4


def correlations_within(values: RowSource, stratum: Stratum, sets: Sequence[Ints], n_jobs: int | None) -> Floats:
    """For each set, the mean correlation of its genes' residuals, drawn towards the usual one. A gap has none.

    What all genes share is taken out first: it moves a set no more than the genes that it is compared with.
    """
    groups = [*sets, np.arange(values.shape[0])]
    sizes = np.array([len(genes) for genes in groups])
    places = np.repeat(np.arange(len(groups)), sizes), np.concatenate(groups)
    members = sparse.csc_array((np.ones(sizes.sum()), places), shape=(len(groups), values.shape[0]))
    parts = map_blocks(partial(_summed_directions, members, orthonormal_basis(stratum.matrix)), values, n_jobs)
    means, sizes = np.sum(parts, axis=0) / sizes[:, None], sizes[:-1]
    # The difference from the other genes' mean is this much larger than that from the mean of all.
    apart = (means[:-1] - means[-1]) / (1 - sizes / values.shape[0])[:, None]
    own_spread = max(1 - means[-1] @ means[-1], _USUAL_CORRELATION)
    inflation = sizes * (np.square(apart).sum(axis=1) / own_spread - 1 / (values.shape[0] - sizes))
    found = (inflation - 1) / np.maximum(sizes - 1, 1)
    trust = stratum.df_residual / (stratum.df_residual + _USUAL_DF)
    return _USUAL_CORRELATION + trust * np.maximum(found - _USUAL_CORRELATION, 0)


def _summed_directions(members: Any, basis: Floats, block: Floats, rows: slice) -> Floats:
    centred = np.nan_to_num(block - finite_row_means(block)[:, None])
    residuals = centred - centred @ basis @ basis.T
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
    return members[:, rows] @ (residuals / np.where(lengths > 0, lengths, 1))


def set_tests(z: Floats, sets: Sequence[Ints], correlations: Floats, stratum: Stratum) -> SetTests:
    """camera's test on the normal scores of the genes that have one."""
    known = np.isfinite(z)
    if known.sum() < 3:
        return SetTests(np.zeros(len(sets), np.int64), np.zeros(len(sets), bool), np.full(len(sets), np.nan))
    places = np.cumsum(known) - 1
    narrowed = [places[genes[known[genes]]] for genes in sets]
    # The correlation is that of the scores' noise, whose variance is 1. Real effects add to the spread, but not to it.
    of_scores = np.maximum(correlations / max(z[known].var(), 1), _USUAL_CORRELATION)
    return camera(z[known], narrowed, correlation=of_scores, df=stratum.df_residual + _USUAL_DF)

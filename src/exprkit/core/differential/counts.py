"""Counts made ready for a linear model, as in the limma-voom workflow."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints, as_floats
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.differential.model import Stratum
from exprkit.core.differential.rows import derived, unit_means
from exprkit.core.linear.voom import voom_sources
from exprkit.core.normalise.counts import expressed, log_cpm, smallest_group
from exprkit.core.normalise.tmm import tmm_factors
from exprkit.core.row_subsets import MEMORY_CELLS
from exprkit.core.scratch import by_columns
from exprkit.errors import InputError, Option


def _totals(block: Floats, rows: slice) -> Floats:
    if (block < 0).any():
        raise InputError(
            f"Counts cannot be negative. If these are no counts, say what they are with {Option('scale')}."
        )
    return np.nansum(block, axis=0)


def column_totals(counts: RowSource, n_jobs: int | None) -> Floats:
    """Each sample's sum of counts."""
    return np.sum(map_blocks(_totals, counts, n_jobs), axis=0)


def _expressed(totals: Floats, group_size: float, block: Floats, rows: slice) -> Bools:
    return expressed(block, totals, group_size)


def expressed_rows(counts: RowSource, totals: Floats, design: Floats, n_jobs: int | None) -> Ints:
    """The genes that edgeR's ``filterByExpr`` keeps for this design."""
    rule = partial(_expressed, totals, smallest_group(len(design), design=design))
    return np.flatnonzero(np.concatenate(map_blocks(rule, counts, n_jobs)))


@dataclass(frozen=True)
class Libraries:
    """Counts with each sample's effective library size."""

    counts: RowSource
    sizes: Floats

    @classmethod
    def by_tmm(cls, counts: RowSource, n_jobs: int | None) -> "Libraries":
        """TMM takes a sample at a time, so a large matrix that is not in memory is first turned on disk."""
        is_small = isinstance(counts, np.ndarray) or counts.shape[0] * counts.shape[1] <= MEMORY_CELLS
        columns = counts[:] if is_small else by_columns(counts)
        totals = column_totals(counts, n_jobs)
        return cls(counts, totals * tmm_factors(columns, totals, n_jobs=n_jobs))

    def logs(self) -> RowSource:
        """log2 counts per million, for the tests that take no weights."""
        return derived(partial(log_cpm, library_sizes=self.sizes), self.counts)

    def voom(self, stratum: Stratum, n_jobs: int | None) -> tuple[RowSource, RowSource]:
        """The logs and weights of the stratum's units, whose samples' counts are added up."""
        units = stratum.units
        sums = derived(partial(np.multiply, np.bincount(units)), unit_means(self.counts, units))
        return voom_sources(sums, stratum.matrix, as_floats(np.bincount(units, self.sizes)), n_jobs=n_jobs)

"""What the corrections of drift and of batches share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from exprkit.core.arrays import Bools, Floats
from exprkit.core.blocks import DerivedRows, RowSource, loaded, row_blocks
from exprkit.core.correction.batches import BatchProfiles
from exprkit.core.correction.encoding import Encoding
from exprkit.core.row_subsets import MEMORY_CELLS, take_columns
from exprkit.estimators._step_base import BaseStep, dense

#: Added to counts while a correction is estimated, so that zeros have their say.
_HALF_COUNT = 0.5

#: What to take, in log2 units, from a block of genes, given its values and its rows.
Shifts = Callable[[Floats, slice], Floats]


class BaseCorrector(OneToOneFeatureMixin, BaseStep):
    """A step that works on logs, in blocks of genes, and gives the values back on their own scale."""

    encoding_: Encoding
    profiles_: BatchProfiles

    def _values(self, X: Any, *, reset: bool) -> Floats:
        """Genes x samples."""
        return dense(self._validated(X, reset=reset))

    def _logs(self, x: Floats) -> Floats:
        scale = self.encoding_.scale
        return self.encoding_.logs(x + _HALF_COUNT if scale.name == "counts" and not scale.zeros_are_gaps else x)

    def _measured_logs(self, x: RowSource, filled: RowSource | None, chosen: Bools) -> RowSource:
        """Of the chosen samples, with gaps for fills."""

        def read(block: Floats, rows: slice) -> Floats:
            measured = block if filled is None else np.where(filled[rows] > 0, np.nan, block)
            return self._logs(np.ascontiguousarray(measured[:, chosen]))

        return DerivedRows(x, read, int(chosen.sum()))

    def _mixtures(self, x: RowSource, unknown: Bools) -> Floats:
        """Batches x samples: how much of each batch's effect the unknown samples seem to hold, and 0 for the others."""
        mixtures = np.zeros((self.profiles_.batches.shape[1], unknown.size))
        samples = np.flatnonzero(unknown)
        for run in row_blocks((samples.size, x.shape[0]), MEMORY_CELLS):
            for sample, values in zip(samples[run], take_columns(x, samples[run])[:].T, strict=True):
                mixtures[:, sample] = self.profiles_.mixture(self._logs(values))
        return mixtures

    def _lowered(self, x: RowSource, shifts: Shifts) -> RowSource:
        """The values less their shifts, computed as they are read."""
        return DerivedRows(x, lambda block, rows: self.encoding_.lowered(block, np.nan_to_num(shifts(block, rows))))


def by_gene(filled: Bools | None) -> Any:
    """A mask of samples x genes as the `RowSource` that ``fit_blocks`` takes."""
    return None if filled is None else filled.T


def by_sample(rows: RowSource) -> Floats:
    """Samples x genes in memory."""
    return loaded(rows).T

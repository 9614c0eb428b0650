"""What the corrections of drift and of batches share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from exprkit.core.arrays import Bools, Floats
from exprkit.core.blocks import DerivedRows, RowSource, row_blocks
from exprkit.core.correction.batches import BatchProfiles
from exprkit.core.correction.encoding import Encoding
from exprkit.estimators._step_base import BaseStep, dense

#: Added to counts while a correction is estimated, so that zeros have their say.
_HALF_COUNT = 0.5


class BaseCorrector(OneToOneFeatureMixin, BaseStep):
    """A step that works on logs, in blocks of genes, and gives the values back on their own scale."""

    encoding_: Encoding
    profiles_: BatchProfiles

    def _values(self, X: Any, *, reset: bool) -> Floats:
        """Genes x samples."""
        x = dense(self._validated(X, reset=reset))
        if reset:
            self.encoding_ = Encoding(self._scale_of(x))
        return x

    def _logs(self, x: Floats) -> Floats:
        scale = self.encoding_.scale
        return self.encoding_.logs(x + _HALF_COUNT if scale.name == "counts" and not scale.zeros_are_gaps else x)

    def _measured_logs(self, x: Floats, filled: Bools | None, chosen: Bools) -> RowSource:
        """Of the chosen samples, with gaps for fills."""

        def read(block: Floats, rows: slice) -> Floats:
            measured = block if filled is None else np.where(filled[:, rows].T, np.nan, block)
            return self._logs(np.ascontiguousarray(measured[:, chosen]))

        return DerivedRows(x, read, int(chosen.sum()))

    def _mixtures(self, x: Floats, unknown: Bools) -> Floats:
        """Batches x samples: how much of each batch's effect the unknown samples seem to hold, and 0 for the others."""
        mixtures = np.zeros((self.profiles_.batches.shape[1], unknown.size))
        for sample in np.flatnonzero(unknown):
            mixtures[:, sample] = self.profiles_.mixture(self._logs(x[:, sample]))
        return mixtures

    def _lowered(self, x: Floats, shifts: Callable[[slice], Floats]) -> Floats:
        """Samples x genes, less the shifts of each block of genes."""
        lowered = np.empty(x.shape)
        for rows in row_blocks(x.shape):
            lowered[rows] = self.encoding_.lowered(x[rows], np.nan_to_num(shifts(rows)))
        return lowered.T

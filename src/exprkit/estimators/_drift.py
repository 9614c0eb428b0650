"""Drift correction, as a step of a pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource
from exprkit.core.correction.batches import BatchProfiles, group_means, less_product
from exprkit.core.correction.drift import LEAST_POOLS, Drift
from exprkit.core.correction.encoding import Encoding
from exprkit.core.scale import Scale
from exprkit.errors import InputError
from exprkit.estimators._corrector_base import BaseCorrector, by_gene, by_sample
from exprkit.estimators._step_base import class_codes, codes_among, labels_of, new_column, numbers_of, training_column


class DriftCorrector(BaseCorrector):
    """Removes the drift that pooled quality controls show, as `exprkit.pp.correct_drift` does.

    ``fit`` and ``transform`` take the sample table as ``samples``. A new sample of a known batch loses the drift at its
    place in the run, or the batch's mean drift if it has no place. Any other loses the mixture of those means that its
    own values show.

    Parameters
    ----------
    order
        The column with the order of injection. Without one, nothing is changed.
    batch
        The column that names the batch, if there are several.
    role
        The column that says "pool" for the pooled quality controls.
    scale, zeros_are_gaps
        As in `Log2Transformer`.

    Attributes
    ----------
    batches_
        The batches that have pools.
    pool_cv_
        Each gene's coefficient of variation among pools that were corrected by the other pools alone.
    """

    def __init__(
        self,
        order: str | None = None,
        *,
        batch: str | None = None,
        role: str = "sample_role",
        scale: str | None = None,
        zeros_are_gaps: bool | None = None,
    ) -> None:
        self.order = order
        self.batch = batch
        self.role = role
        self.scale = scale
        self.zeros_are_gaps = zeros_are_gaps

    def fit(self, X: Any, y: Any = None, samples: pd.DataFrame | None = None, filled: Bools | None = None) -> Self:
        """Estimate the drift from the pools in X (samples x genes). Cells marked as ``filled`` count as gaps."""
        x = self._values(X, reset=True)
        return self.fit_blocks(x, self._scale_of(x), y, samples, by_gene(filled))

    def fit_blocks(
        self, x: RowSource, scale: Scale, y: Any, samples: pd.DataFrame | None, filled: RowSource | None
    ) -> Self:
        """`fit` for genes x samples that are read in blocks."""
        self.encoding_ = Encoding(scale)
        n_samples = x.shape[1]
        self.drift_: Drift | None = None
        if self.order is None:
            return self
        order = numbers_of(training_column(samples, self.order, n_samples))
        pools = (codes_among(training_column(samples, self.role, n_samples), ["pool"]) == 0) & np.isfinite(order)
        self.batches_: list[str] = []
        if self.batch is not None:
            self.batches_ = sorted(set(labels_of(training_column(samples, self.batch, n_samples)[pools])) - {""})
        batches = self._batches(samples, n_samples)
        pools &= batches >= 0
        if pools.sum() < LEAST_POOLS:
            raise InputError(
                f"Drift is read from at least {LEAST_POOLS} pools with a value in {self.order!r}; got {pools.sum()}."
            )
        self.drift_ = drift = Drift.fit(self._measured_logs(x, filled, pools), order[pools], batches[pools])
        has_unit = self.encoding_.scale.is_log or self.encoding_.scale.needs_logs
        self.pool_cv_ = drift.pool_cv if has_unit else np.full(x.shape[0], np.nan)
        measured = self._measured_logs(x, filled, np.ones(n_samples, dtype=bool))
        corrected = less_product(measured, drift.curves, drift.shares(order, batches))
        self.profiles_ = BatchProfiles.of(
            corrected, group_means(drift.curves, drift.batches), class_codes(y, n_samples)
        )
        return self

    def _batches(self, samples: pd.DataFrame | None, n_samples: int) -> Ints:
        if self.batch is None:
            return np.zeros(n_samples, dtype=np.int64)
        return codes_among(new_column(samples, self.batch, n_samples), self.batches_)

    def transform(self, X: Any, samples: pd.DataFrame | None = None) -> Floats:
        """Each sample corrected by itself."""
        check_is_fitted(self)
        return by_sample(self.transform_blocks(self._values(X, reset=False), samples))

    def transform_blocks(self, x: RowSource, samples: pd.DataFrame | None) -> RowSource:
        """`transform` for genes x samples. The result is computed as it is read."""
        if (drift := self.drift_) is None:
            return x
        order = numbers_of(new_column(samples, self.order, x.shape[1]))
        batches = self._batches(samples, x.shape[1])
        shares = drift.shares(order, batches)
        mixtures = self._mixtures(x, batches < 0)
        return self._lowered(x, lambda _, rows: drift.curves[rows] @ shares + self.profiles_.batches[rows] @ mixtures)

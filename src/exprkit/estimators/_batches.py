"""Batch correction, as a step of a pipeline."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.correction.batches import (
    BatchProfiles,
    batch_offsets,
    confounded_classes,
    evident_effects,
    membership,
)
from exprkit.core.linear.design import independent_columns
from exprkit.core.normalise.combat import ComBat
from exprkit.errors import InputError, check_choice
from exprkit.estimators._corrector_base import BaseCorrector
from exprkit.estimators._step_base import (
    class_codes,
    codes_among,
    covariate_matrix,
    labels_of,
    new_column,
    training_column,
)

METHODS = ("means", "combat")


class BatchCorrector(BaseCorrector):
    """Removes what batches add to each gene, as `exprkit.pp.correct_batches` does.

    ``fit`` and ``transform`` take the sample table as ``samples``. A new sample of a known batch loses that batch's
    effect. Any other loses the mixture of known batch effects that its own values show. Its class is never needed.

    Parameters
    ----------
    batch
        The column that names the batch. Without one, nothing is changed.
    method
        "means" or "combat".
    by_class
        Whether ``y`` holds classes to protect. If not, it only marks with -1 the samples that take no part.
    covariates
        Further columns whose effects are protected.
    strict
        Refuse classes that cannot be told from the batches. Otherwise such a difference is removed with the batches,
        as it must be in a fold that lacks the few samples that link them.
    scale, zeros_are_gaps
        As in `Log2Transformer`.

    Attributes
    ----------
    batches_
        The batches that ``fit`` saw.
    offsets_
        Genes x batches: how much is taken from each on average, in log2 units.
    """

    def __init__(
        self,
        batch: str | None = None,
        *,
        method: str = "means",
        by_class: bool = True,
        covariates: Sequence[str] = (),
        strict: bool = True,
        scale: str | None = None,
        zeros_are_gaps: bool | None = None,
    ) -> None:
        self.batch = batch
        self.method = method
        self.by_class = by_class
        self.covariates = covariates
        self.strict = strict
        self.scale = scale
        self.zeros_are_gaps = zeros_are_gaps

    def fit(self, X: Any, y: Any = None, samples: pd.DataFrame | None = None, filled: Bools | None = None) -> Self:
        """Estimate the batch effects in X (samples x genes). Cells marked as ``filled`` count as gaps."""
        self.fit_transform(X, y, samples, filled)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, samples: pd.DataFrame | None = None, filled: Bools | None = None
    ) -> Floats:
        """Fit, and correct X. With ComBat the result is R's, which uses each sample's class as `transform` cannot."""
        check_choice("method", self.method, METHODS)
        x, logs = self._values_and_logs(X, reset=True)
        n_samples = x.shape[1]
        classes = class_codes(y, n_samples)
        classes = classes if self.by_class else np.minimum(classes, 0)
        column = pd.Series([""] * n_samples) if self.batch is None else training_column(samples, self.batch, n_samples)
        self.batches_ = sorted(set(labels_of(column[classes >= 0])) - {""})
        self.offsets_ = np.zeros((len(x), len(self.batches_)))
        self.combat_: ComBat | None = None
        if len(self.batches_) < 2:
            return x.T.copy()
        batches = codes_among(column, self.batches_)
        if self.strict and confounded_classes(classes, batches).size:
            raise InputError(
                f"The classes cannot be told apart from {self.batch!r}, so removing one would remove the other."
            )
        used = (classes >= 0) & (batches >= 0)
        protected = [membership(classes[used])[:, 1:], covariate_matrix(samples, self.covariates, n_samples)[used]]
        measured = (logs if filled is None else np.where(filled.T, np.nan, logs))[:, used]
        if self.method == "combat":
            kept = _beyond_batches(np.hstack(protected), batches[used])
            as_in_r = ComBat.fit(measured, batches[used], kept, n_jobs=1)
            own_shifts = logs[:, used] - as_in_r.apply(logs[:, used], batches[used], kept, n_jobs=1)
            # R's adjustment protects chance differences too, and would hand them on to held-out samples.
            unexplained = measured - evident_effects(measured, batches[used], protected)
            self.combat_ = ComBat.fit(unexplained, batches[used], n_jobs=1)
            self.offsets_ = self.combat_.shifts
        else:
            self.offsets_ = batch_offsets(measured, batches[used], protected)
            own_shifts = self.offsets_[:, batches[used]]
        self.profiles_ = BatchProfiles.of(measured - own_shifts, self.offsets_, classes[used])
        shifts = np.empty(x.shape)
        shifts[:, used], shifts[:, ~used] = own_shifts, self._shifts(logs[:, ~used], batches[~used])
        return self.encoding_.lowered(x, np.nan_to_num(shifts)).T

    def _shifts(self, logs: Floats, batches: Ints) -> Floats:
        shifts = self.offsets_[:, batches]
        if self.combat_ is not None and batches.size:
            shifts = logs - self.combat_.apply(logs, batches, n_jobs=1)
        shifts[:, batches < 0] = self.profiles_.likely_offsets(logs[:, batches < 0])
        return shifts

    def transform(self, X: Any, samples: pd.DataFrame | None = None) -> Floats:
        """Each sample corrected by itself."""
        check_is_fitted(self)
        x, logs = self._values_and_logs(X, reset=False)
        if len(self.batches_) < 2:
            return x.T.copy()
        batches = codes_among(new_column(samples, self.batch, x.shape[1]), self.batches_)
        return self.encoding_.lowered(x, np.nan_to_num(self._shifts(logs, batches))).T


def _beyond_batches(columns: Floats, batches: Ints) -> Floats:
    """The columns that say something which the batches do not."""
    members = membership(batches)
    return columns[:, independent_columns(np.hstack([members, columns]))[members.shape[1] :]]

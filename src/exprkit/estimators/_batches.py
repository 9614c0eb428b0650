"""Batch correction, as a step of a pipeline."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource
from exprkit.core.correction.batches import (
    BatchProfiles,
    batch_offsets,
    confounded_classes,
    less_product,
    membership,
    without_evident,
)
from exprkit.core.correction.encoding import Encoding
from exprkit.core.linear.design import independent_columns, indicators
from exprkit.core.normalise.combat import ComBat
from exprkit.core.scale import Scale
from exprkit.errors import InputError, check_choice
from exprkit.estimators._corrector_base import BaseCorrector, Shifts, by_gene, by_sample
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
        x = self._values(X, reset=True)
        return by_sample(self.fit_blocks(x, self._scale_of(x), y, samples, by_gene(filled)))

    def fit_blocks(
        self, x: RowSource, scale: Scale, y: Any, samples: pd.DataFrame | None, filled: RowSource | None
    ) -> RowSource:
        """`fit_transform` for genes x samples that are read in blocks. The result is computed as it is read."""
        check_choice("method", self.method, METHODS)
        self.encoding_ = Encoding(scale)
        n_samples = x.shape[1]
        classes = class_codes(y, n_samples)
        classes = classes if self.by_class else np.minimum(classes, 0)
        column = pd.Series([""] * n_samples) if self.batch is None else training_column(samples, self.batch, n_samples)
        self.batches_ = sorted(set(labels_of(column[classes >= 0])) - {""})
        self.offsets_ = np.zeros((x.shape[0], len(self.batches_)))
        self.combat_: ComBat | None = None
        if len(self.batches_) < 2:
            return x
        batches = codes_among(column, self.batches_)
        if self.strict and confounded_classes(classes, batches).size:
            raise InputError(
                f"The classes cannot be told apart from {self.batch!r}, so removing one would remove the other."
            )
        used = (classes >= 0) & (batches >= 0)
        protected = [membership(classes[used])[:, 1:], covariate_matrix(samples, self.covariates, n_samples)[used]]
        measured, own = self._measured_logs(x, filled, used), batches[used]
        if self.method == "means":
            self.offsets_ = batch_offsets(measured, own, protected)
        else:
            # R's adjustment protects chance differences too, and would hand them on to held-out samples.
            self.combat_ = ComBat.fit(without_evident(measured, own, protected), own, n_jobs=1)
            self.offsets_ = self.combat_.shifts
        corrected = less_product(measured, self.offsets_, membership(own).T)
        self.profiles_ = BatchProfiles.of(corrected, self.offsets_, classes[used])
        shifts = self._shifts(x, batches)
        if self.combat_ is None:
            return self._lowered(x, shifts)
        kept = _beyond_batches(np.hstack(protected), own)
        combat = ComBat.fit(measured, own, kept, n_jobs=1)

        def as_in_r(block: Floats, rows: slice) -> Floats:
            found, logs = shifts(block, rows), self._logs(block[:, used])
            found[:, used] = logs - combat.apply(logs, own, kept, rows, n_jobs=1)
            return found

        return self._lowered(x, as_in_r)

    def _shifts(self, x: RowSource, batches: Ints) -> Shifts:
        """What to take from a block of genes, without knowing the classes."""
        mixtures = self._mixtures(x, batches < 0)
        if (combat := self.combat_) is None:
            mixtures += indicators(batches, len(self.batches_)).T
            return lambda block, rows: self.offsets_[rows] @ mixtures

        def by_combat(block: Floats, rows: slice) -> Floats:
            logs = self._logs(block)
            return self.offsets_[rows] @ mixtures + np.nan_to_num(
                logs - combat.apply(logs, batches, None, rows, n_jobs=1)
            )

        return by_combat

    def transform(self, X: Any, samples: pd.DataFrame | None = None) -> Floats:
        """Each sample corrected by itself."""
        check_is_fitted(self)
        x = self._values(X, reset=False)
        if len(self.batches_) < 2:
            return x.T.copy()
        batches = codes_among(new_column(samples, self.batch, x.shape[1]), self.batches_)
        return by_sample(self._lowered(x, self._shifts(x, batches)))


def _beyond_batches(columns: Floats, batches: Ints) -> Floats:
    """The columns that say something which the batches do not."""
    members = membership(batches)
    return columns[:, independent_columns(np.hstack([members, columns]))[members.shape[1] :]]

"""Making gaps of the values on a floor, as a step of a pipeline."""

from typing import Any, Self, get_args

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Floats
from exprkit.core.blocks import RowSource
from exprkit.core.correction.floors import FloorKind, find_floors, floor_kind, on_floors
from exprkit.core.scale import sampled_rows
from exprkit.errors import check_choice
from exprkit.estimators._step_base import BaseStep, dense


class FloorMasker(OneToOneFeatureMixin, BaseStep):
    """Makes gaps of the low values that stand for "not detected", as `exprkit.pp.mask_floors` does.

    Parameters
    ----------
    kind
        "common" for one floor under all genes, or "per_gene". By default ``fit`` finds out, and may find none.

    Attributes
    ----------
    floors_
        Each gene's floor, or NaN. A value on it or under it becomes a gap.
    """

    def __init__(self, kind: FloorKind | None = None) -> None:
        self.kind = kind

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the floors of X (samples x genes)."""
        x = dense(self._validated(X, reset=True))
        return self.fit_blocks(x, self.kind or floor_kind(sampled_rows(x)))

    def fit_blocks(self, source: RowSource, kind: FloorKind | None) -> Self:
        """`fit` for genes x samples that need not be in memory, and have floors of this kind or none."""
        check_choice("kind", kind, (*get_args(FloorKind), None))
        self.floors_ = np.full(source.shape[0], np.nan) if kind is None else find_floors(source, kind)
        return self

    def masked(self, block: Floats, rows: slice = slice(None)) -> Floats:
        """These rows of genes x samples, with gaps for their floors."""
        return np.where(on_floors(block, self.floors_[rows]), np.nan, block)

    def transform(self, X: Any) -> Floats:
        """X with gaps for the floors."""
        check_is_fitted(self)
        return self.masked(dense(self._validated(X, reset=False))).T

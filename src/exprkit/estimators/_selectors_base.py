"""What all gene selectors share: input checks and the size of the signature."""

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from exprkit.core.arrays import Bools, Floats, Ints, check_count
from exprkit.core.blocks import RowSource
from exprkit.core.selection.choice import Selection, best_first, spread
from exprkit.errors import InputError

DEFAULT_N_GENES = 10


class BaseSelector(SelectorMixin, BaseEstimator):
    """A subclass stores its further options and writes `select`."""

    def __init__(self, *, n_genes: int | None = None, threshold: float | None = None) -> None:
        self.n_genes = n_genes
        self.threshold = threshold

    def select(self, x: RowSource, codes: Ints, genes: Ints) -> Selection:
        """Choose among these rows of a finite genes x samples matrix. Samples with class code -1 take no part."""
        raise NotImplementedError

    def _limit(self, default: int | None = DEFAULT_N_GENES) -> int | None:
        """The most genes to choose."""
        if self.threshold is not None and (not isinstance(self.threshold, Real) or np.isnan(self.threshold)):
            raise InputError(f"threshold must be a number; got {self.threshold!r}.")
        if self.n_genes is not None:
            return check_count("n_genes", self.n_genes)
        return default if self.threshold is None else None

    def _highest(self, name: str, scores: Floats, genes: Ints, x: RowSource) -> Selection:
        """The selection of a method with one stage."""
        chosen = genes[best_first(scores, self.threshold, self._limit())]
        return Selection(chosen, {name: spread(scores, genes, x.shape[0])})

    def fit(self, X: Any, y: Any) -> Self:
        """Choose genes from X (samples x genes, without gaps) by the classes y."""
        X, y = validate_data(self, X, y, dtype=np.float64, accept_sparse="csr")
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if self.classes_.size < 2:
            raise InputError("Selecting genes needs at least two classes, but y has only one class.")
        x = (X.toarray() if sparse.issparse(X) else X).T
        selection = self.select(x, codes, np.arange(len(x)))
        #: The positions of the chosen genes, best first.
        self.selected_ = selection.chosen
        #: The scores of each stage by name; NaN where a gene did not get that far, or is constant.
        self.stage_scores_ = selection.scores
        #: The scores of the last stage.
        self.scores_ = list(selection.scores.values())[-1]
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        mask = np.zeros(self.n_features_in_, dtype=bool)
        mask[self.selected_] = True
        return mask

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

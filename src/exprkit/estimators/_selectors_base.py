"""What all gene selectors share: input checks and tags."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from exprkit.core.arrays import Floats, Ints


class BaseSelector(SelectorMixin, BaseEstimator):
    def _genes_and_codes(self, X: Any, y: Any) -> tuple[Floats, Ints]:
        """Set ``classes_``; return genes x samples, and each sample's position among the classes."""
        X, y = validate_data(self, X, y, dtype=np.float64, accept_sparse="csr")
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return (X.toarray() if sparse.issparse(X) else X).T, codes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

"""What all gene selectors share: input checks, tags, and the methods of a scikit-learn selector."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from exprkit.core.arrays import Bools
from exprkit.errors import ExprkitWarning, InputError
from exprkit.estimators.filled import fills_of, with_fills
from exprkit.estimators.labelled import Labelled


class BaseSelector(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A subclass's ``fit`` sets ``support_``. scikit-learn's ``SelectorMixin`` takes half a second to import."""

    support_: Bools

    def _labelled(self, X: Any, y: Any, filled: Any, subjects: Any, blocks: Any, covariates: Any) -> Labelled:
        """Check the arguments of ``fit``, and set ``classes_``."""
        filled = fills_of(X, filled)
        X, y = validate_data(self, X, y, dtype=np.float64, accept_sparse="csr")
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return Labelled.of(X.toarray() if sparse.issparse(X) else X, codes, filled, subjects, blocks, covariates)

    def get_support(self, indices: bool = False) -> Any:
        """For each gene, whether it is kept; with ``indices``, the positions of those that are."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def transform(self, X: Any) -> Any:
        """The columns of the kept genes, in the order that they have in X."""
        kept, filled = self.get_support(indices=True), fills_of(X)
        values = validate_data(self, X, dtype=None, accept_sparse="csr", reset=False)[:, kept]
        if not kept.size:
            warnings.warn("No features were selected, so the result has no columns.", ExprkitWarning, stacklevel=3)
        return values if filled is None else with_fills(values, filled[:, kept])

    def inverse_transform(self, X: Any) -> Any:
        """X with columns of zeros in the places of the genes that were dropped."""
        kept = self.get_support(indices=True)
        X = check_array(X, accept_sparse="csr", ensure_min_features=0)
        if X.shape[1] != kept.size:
            raise InputError(f"X has {X.shape[1]} columns, but {kept.size} genes were selected.")
        return X @ sparse.eye(self.support_.size, dtype=X.dtype, format="csr")[kept]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the kept genes."""
        return super().get_feature_names_out(input_features)[self.get_support()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

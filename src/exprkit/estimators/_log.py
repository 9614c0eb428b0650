"""Taking logs, as a step of a pipeline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from exprkit.core.arrays import Floats
from exprkit.core.logs import Log2
from exprkit.core.scale import Scale
from exprkit.errors import check_choice


class Log2Transformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Log2 of counts, intensities or ratios, as `exprkit.pp.log2` takes it. Other values pass unchanged.

    Parameters
    ----------
    scale
        What the values are, as in `exprkit.read`. By default ``fit`` guesses.
    zeros_are_gaps
        Whether a zero stands for "not detected". By default only if the guess finds so.

    Attributes
    ----------
    log_
        The way of taking logs that ``fit`` chose, or None.
    """

    log_: Log2 | None

    def __init__(self, *, scale: str | None = None, zeros_are_gaps: bool | None = None) -> None:
        self.scale = scale
        self.zeros_are_gaps = zeros_are_gaps

    @classmethod
    def from_record(cls, record: Mapping[str, Any], n_genes: int) -> Self:
        """A fitted transformer that takes the logs which a record of `exprkit.pp.log2` describes."""
        check_choice("kind", record.get("kind"), ("plain", "zeros_missing", "offset", "floor", "generalized"))
        fitted = cls()
        fitted.n_features_in_ = n_genes
        fitted.log_ = Log2(record["kind"], float(record.get("constant", 0.0)))
        return fitted

    def _validated(self, X: Any, *, reset: bool) -> Floats:
        X = validate_data(self, X, reset=reset, dtype=np.float64, accept_sparse=True, ensure_all_finite="allow-nan")
        return X.toarray() if sparse.issparse(X) else X

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose how to treat values of zero and below in X (samples x genes)."""
        X = self._validated(X, reset=True)
        scale = Scale.guess(X.T) if self.scale is None else Scale.named(self.scale)
        if self.zeros_are_gaps is not None:
            scale = replace(scale, zeros_are_gaps=self.zeros_are_gaps)
        self.log_ = Log2.suited_to(X, scale) if scale.needs_logs else None
        return self

    def transform(self, X: Any) -> Floats:
        """The logs of X."""
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        return X.copy() if self.log_ is None else self.log_(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

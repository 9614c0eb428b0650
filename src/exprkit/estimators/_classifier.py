"""The default classifier as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from exprkit.core.arrays import Bools, Floats, Ints, as_floats, check_no_infinity
from exprkit.core.classify.calibration import calibrated_slope, log_softmax
from exprkit.core.classify.discriminant import fit_discriminant, level_is_loading
from exprkit.core.classify.profile import Profile
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.rng.stream import DEFAULT_SEED, Seed
from exprkit.errors import InputError


def class_labels(y: Any, n_samples: int) -> Any:
    """y as one label per sample, after refusing gaps and measurements."""
    y = column_or_1d(y, warn=True)
    if len(y) != n_samples:
        raise InputError(f"X has {n_samples} samples, but y has {len(y)} labels.")
    if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
        raise InputError("y has missing (NaN) or infinite labels. Leave those samples out.")
    if y.dtype.kind not in "biuU":
        check_classification_targets(y)
    return y


class ExpressionClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier with calibrated probabilities and nothing to tune, for two or more classes.

    It sums ridge discriminants on the best 20, 100, 500, 2,500 and all genes. X should hold logs, and may have gaps,
    which count for no class. Classes have equal weight, so probabilities are those for equally common classes.

    Parameters
    ----------
    ignore_level
        Whether adding a constant to a sample must leave its prediction as it is. By default it does, unless there are
        50 genes or fewer, or the classes differ in little but their level.
    calibrate
        False skips the inner cross-validation, and is five times faster. The classes predicted stay the same, but the
        probabilities then only rank the samples.
    random_state
        The seed of the inner folds. It moves the probabilities a little, and never the class.

    Attributes
    ----------
    classes_
        The sorted class labels.
    discriminant_, slope_
        The linear scores, and the factor that makes them log probabilities.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300, (20, 20))
    >>> X, y = adata.to_df(), adata.obs["group"]
    >>> classifier = ek.estimators.ExpressionClassifier().fit(X[::2], y[::2])
    >>> float(classifier.score(X[1::2], y[1::2]))
    1.0
    """

    #: For a methods section.
    description = (
        "a sum of class-balanced ridge discriminants on the best 20, 100, 500, 2,500 and all genes, whose "
        "probabilities were calibrated by an inner cross-validation"
    )
    #: The share of its weight that a sample's genes must hold. With less than all, it only grows less sure.
    least_coverage = 0.2

    def __init__(
        self, *, ignore_level: bool | None = None, calibrate: bool = True, random_state: Seed = DEFAULT_SEED
    ) -> None:
        self.ignore_level = ignore_level
        self.calibrate = calibrate
        self.random_state = random_state

    def _matrix(self, X: Any, *, reset: bool) -> Floats:
        values = validate_data(self, X, reset=reset, dtype=np.float64, accept_sparse=True, ensure_all_finite=False)
        values = as_floats(values.toarray() if sparse.issparse(values) else values)
        check_no_infinity(values.T, *((X.columns, X.index) if isinstance(X, pd.DataFrame) else ()))
        return values

    def fit(self, X: Any, y: Any, subjects: Ints | None = None) -> Self:
        """Fit to X (samples x genes) and the classes y. Samples that share a code in ``subjects`` share a fold."""
        X = self._matrix(X, reset=True)
        classes, codes = np.unique(class_labels(y, len(X)), return_inverse=True)
        if classes.size < 2:
            raise InputError(f"A classifier needs at least two classes, but y has one class: {str(classes[0])!r}.")
        with single_threaded_blas():
            ignores_level = level_is_loading(X, codes) if self.ignore_level is None else self.ignore_level
            self.discriminant_ = fit_discriminant(X, codes, ignores_level)
            self.slope_ = (
                calibrated_slope(X, codes, ignores_level, subjects, self.random_state) if self.calibrate else 1.0
            )
        self.classes_ = classes
        return self

    @property
    def coef_(self) -> Floats:
        """Classes x genes: what a unit of each gene, above the sample's level, adds to a class's log odds."""
        return self.slope_ * self.discriminant_.weights.T

    @property
    def contributions_(self) -> Floats:
        """Classes x genes: each gene's share of what sets the class apart. A class's shares sum to 1."""
        parts = self.discriminant_.contributions.T
        totals = parts.sum(axis=1, keepdims=True)
        return parts / np.where(totals > 0, totals, 1.0)

    @property
    def used_genes_(self) -> Ints:
        """The genes that have a weight."""
        return np.flatnonzero(self.discriminant_.weights.any(axis=1))

    def coverage(self, seen: Bools) -> Floats:
        """For samples x genes: the share of the contributions that falls on those seen."""
        parts = np.abs(self.discriminant_.contributions).sum(axis=1)
        return seen @ parts / parts.sum() if parts.any() else np.ones(len(seen))

    @property
    def profile_(self) -> Profile:
        """As much as the classifier knows of its training samples."""
        fitted = self.discriminant_
        return Profile(fitted.centre, fitted.spreads, level_limit=np.inf if fitted.ignores_level else None)

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.slope_ * self.discriminant_.scores(self._matrix(X, reset=False))

    def predict_proba(self, X: Any) -> Floats:
        """Samples x classes."""
        return np.exp(log_softmax(self._scores(X)))

    def predict(self, X: Any) -> Any:
        """The most probable class of each sample."""
        codes = self._scores(X).argmax(axis=1)
        return self.classes_[codes]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

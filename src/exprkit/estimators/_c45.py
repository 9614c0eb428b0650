"""C4.5 as a scikit-learn classifier."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from exprkit.attributes import Levels, attribute_values, find_levels, level_counts
from exprkit.core.arrays import Bools, Floats, Ints, Names, as_floats, check_no_infinity
from exprkit.core.c45.fit import fit_tree
from exprkit.core.c45.problem import Options, Problem, Pruning
from exprkit.core.c45.text import tree_text
from exprkit.core.c45.tree import class_probabilities, predict_codes
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.errors import InputError
from exprkit.estimators._classifier import class_labels


class C45Classifier(ClassifierMixin, BaseEstimator):
    """A C4.5 decision tree, equal to that of Weka's J48.

    X may have gaps (NaN). In a DataFrame, categorical, text and boolean columns are categories, matched by label.

    Parameters
    ----------
    min_samples_leaf
        The weight that two branches of a test must each hold (``-M``). A fraction is a share of the samples,
        rounded up.
    confidence
        The confidence of pessimistic pruning; a smaller one prunes more (``-C``).
    pruning
        ``"pessimistic"``, ``"reduced_error"`` (``-R``) or None (``-U``).
    subtree_raising
        Whether pessimistic pruning may replace a node by its heaviest branch (False is ``-S``).
    collapse
        Whether subtrees that do not lower the training error are removed first (False is ``-O``).
    pruning_folds
        Reduced-error pruning holds out one of this many folds (``-N``).
    binary_splits
        Test one level of a category against the rest, instead of branching on each (``-B``).
    mdl_correction
        Charge a numeric attribute for the number of cuts it offers (False is ``-J``).
    observed_thresholds
        Move each threshold down to a training value, instead of leaving it midway between two.
    laplace
        Add one to each class count in a leaf's probabilities (``-A``).
    random_state
        The seed of reduced-error pruning (``-Q``).
    n_jobs
        Threads; all cores by default. The result does not depend on it.

    Attributes
    ----------
    classes_
        The sorted class labels. Ties go to the first.
    tree_
        The nodes, as flat arrays.
    n_levels_
        The number of levels of each feature; 0 for a numeric one.
    levels_
        The labels of all levels, one feature after another.
    """

    #: A saved tree refuses data that lack a feature which it tests.
    needs_every_gene = True

    def __init__(
        self,
        *,
        min_samples_leaf: float = 2,
        confidence: float = 0.25,
        pruning: Pruning = "pessimistic",
        subtree_raising: bool = True,
        collapse: bool = True,
        pruning_folds: int = 3,
        binary_splits: bool = False,
        mdl_correction: bool = True,
        observed_thresholds: bool = True,
        laplace: bool = False,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        self.min_samples_leaf = min_samples_leaf
        self.confidence = confidence
        self.pruning = pruning
        self.subtree_raising = subtree_raising
        self.collapse = collapse
        self.pruning_folds = pruning_folds
        self.binary_splits = binary_splits
        self.mdl_correction = mdl_correction
        self.observed_thresholds = observed_thresholds
        self.laplace = laplace
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _options(self, n_samples: int) -> Options:
        given = {name: getattr(self, name) for name in Options.__dataclass_fields__ if name != "seed"}
        if isinstance(self.min_samples_leaf, float) and 0 < self.min_samples_leaf < 1:
            given["min_samples_leaf"] = max(1, math.ceil(round(self.min_samples_leaf * n_samples, 9)))
        return Options(**given, seed=as_integer_seed(self.random_state))

    def check_state(self) -> None:
        """Refuse a loaded tree whose parts do not agree."""
        if hasattr(self, "tree_"):
            self.tree_.check(self.n_levels_, self.classes_.size)

    @property
    def used_genes_(self) -> Ints:
        """The features that the tree tests."""
        return self.tree_.used_features

    def coverage(self, seen: Bools) -> Floats:
        """For samples x features: 1 if a sample has any feature that the tree tests, else 0."""
        return (seen[:, self.used_genes_].any(axis=1) | (not self.used_genes_.size)).astype(float)

    @property
    def category_levels_(self) -> Levels:
        """The labels of each feature that holds categories, by its position."""
        ends = np.cumsum(self.n_levels_)
        return {
            int(feature): self.levels_[ends[feature] - self.n_levels_[feature] : ends[feature]].tolist()
            for feature in np.flatnonzero(self.n_levels_)
        }

    def _values(self, X: Any, levels: Levels, *, reset: bool) -> Floats:
        """Features x samples."""
        if isinstance(X, pd.DataFrame) and X.size:
            return attribute_values(validate_data(self, X, reset=reset, skip_check_array=True), levels)
        dtype = object if levels else np.float64
        X = validate_data(self, X, reset=reset, dtype=dtype, accept_sparse=True, ensure_all_finite=False)
        if levels:
            return attribute_values(pd.DataFrame(X), levels)
        values = as_floats((X.toarray() if sparse.issparse(X) else X).T)
        check_no_infinity(values.T)
        return values

    def fit(self, X: Any, y: Any) -> Self:
        """Grow and prune the tree on X (samples x features)."""
        levels = find_levels(X) if isinstance(X, pd.DataFrame) else {}
        values = self._values(X, levels, reset=True)
        y = class_labels(y, values.shape[1])
        classes, codes = np.unique(y, return_inverse=True)
        n_levels = level_counts(levels, len(values))
        self.tree_ = fit_tree(Problem(values, n_levels, codes, classes.size), self._options(y.size), self.n_jobs)
        self.classes_, self.n_levels_ = classes, n_levels
        self.levels_ = np.array([label for labels in levels.values() for label in labels], dtype=str)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Samples x classes. A sample with a gap follows every branch, in proportion to the training samples."""
        check_is_fitted(self)
        values = self._values(X, self.category_levels_, reset=False)
        return class_probabilities(self.tree_, values, laplace=self.laplace)

    def predict(self, X: Any) -> Any:
        """The most probable class of each sample."""
        check_is_fitted(self)
        return self.classes_[predict_codes(self.tree_, self._values(X, self.category_levels_, reset=False))]

    def export_text(self, feature_names: Names | None = None) -> str:
        """The tree as Weka prints it. Features are named as in ``fit``, or else x0, x1, ..."""
        check_is_fitted(self)
        if feature_names is None:
            feature_names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        if len(feature_names) != self.n_features_in_:
            raise InputError(f"The tree has {self.n_features_in_} features, but {len(feature_names)} names are given.")
        style = {"pruned": self.pruning is not None, "binary_splits": self.binary_splits}
        return tree_text(self.tree_, list(feature_names), self.classes_, self.category_levels_, **style)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

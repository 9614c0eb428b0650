"""What `classify` and `multistep_tree` share: one classifier, fitted to all samples and cross-validated."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats
from exprkit.errors import InputError, quote_some
from exprkit.study.design import Design, sample_roles
from exprkit.study.evaluation import HeldOut, cross_validate
from exprkit.study.folds import Fold, Folds
from exprkit.study.view import ExpressionView


def check_class_sizes(design: Design, purpose: str) -> None:
    """Refuse a design without two classes of two samples each."""
    design.check_classes(purpose)
    if np.count_nonzero((sizes := np.bincount(design.codes[design.samples])) > 1) < 2:
        single = quote_some(np.array(design.class_names)[sizes < 2])
        raise InputError(
            f"{purpose} needs two classes with at least 2 samples each, but {single} of {design.params['groupby']!r} "
            "have only one."
        )


@dataclass(frozen=True)
class Classification:
    """A classifier fitted to all samples of a design, and what its copies predicted in the folds."""

    folds: Folds
    whole: Fold
    fitted: Any
    #: All samples x the genes that the steps kept, prepared.
    X: Floats
    #: The samples that get no prediction: pools, blanks, and those of classes that take no part.
    is_outside: Bools
    held_out: HeldOut | None

    @classmethod
    def of(cls, view: ExpressionView, folds: Folds, classifier: Any) -> "Classification":
        whole, design = folds.whole(), folds.design
        X = np.empty((len(view.samples), whole.X_train.shape[1]))
        X[whole.train], X[whole.test] = whole.X_train, whole.X_test
        has_label = view.groups(design.params["groupby"]).notna()
        is_outside = (design.codes < 0) & (has_label | np.isin(sample_roles(view), ("pool", "blank")))
        fitted = whole.fit(classifier)
        return cls(folds, whole, fitted, X, is_outside, cross_validate(folds, classifier) if folds.n_folds else None)

    def sample_columns(self, prefix: str) -> dict[str, Any]:
        """Each sample's predicted class and, with folds, its class while held out and its fold from 1."""
        names = self.folds.design.class_names
        codes = np.where(self.is_outside, -1, self.fitted.predict(self.X))
        columns: dict[str, Any] = {f"{prefix}_prediction": pd.Categorical.from_codes(codes, names)}
        if self.held_out is not None:
            columns[f"{prefix}_cv_prediction"] = pd.Categorical.from_codes(self.held_out.codes, names)
            columns[f"{prefix}_cv_fold"] = self.held_out.folds + 1
        return columns

    def probabilities(self) -> Floats:
        """All samples x classes."""
        return np.where(self.is_outside[:, None], np.nan, self.fitted.predict_proba(self.X))

    def scores(self) -> dict[str, Any] | None:
        """The ``cv`` entry of the record."""
        return None if self.held_out is None else self.held_out.summary(self.folds)

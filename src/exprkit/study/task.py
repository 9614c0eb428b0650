"""The data that cross-validation must start from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from exprkit.core.arrays import Floats, Ints
from exprkit.errors import InputError
from exprkit.estimators.imputers import DEFAULT_IMPUTER, make_imputer
from exprkit.study.view import ExpressionView, well_measured

_DEFAULT_FOLDS = 10


def _as_measured(view: ExpressionView, seed: int) -> tuple[Floats, Any]:
    """Samples x genes as measured, and the unfitted imputer that each fold must fit first; None without gaps.

    Stored fills drew on all samples, held-out ones included, so they are taken out again. The imputer is the one
    that made them, or the default if there is none or it needs a value per sample, such as a time.
    """
    X = view.measured_values().T
    if not np.isnan(X).any():
        view.warn_if_mask_is_lost()
        return X, None
    params = view.imputation["params"] if view.imputation else {}
    imputer = make_imputer(params.get("method", DEFAULT_IMPUTER), dict(params.get("options", {})), random_state=seed)
    if imputer.per_sample_options:
        imputer = make_imputer(DEFAULT_IMPUTER, {}, random_state=seed)
    return X, imputer.set_params(colmax=1.0)


@dataclass(frozen=True)
class Task:
    """Samples to classify, as they were measured."""

    #: Samples x genes, with the gaps that `imputer` must fill.
    X: Floats
    imputer: Any
    #: Classes from 0, or -1 for a sample that takes no part.
    codes: Ints
    subjects: Ints | None

    @classmethod
    def of(cls, view: ExpressionView, codes: Ints, subject: str | None, seed: int, n_jobs: int | None) -> "Task":
        subjects = None if subject is None else view.groups(subject).codes.astype(np.int64)
        X, imputer = _as_measured(view, seed)
        if imputer is not None:
            if (empty := np.isnan(X).all(axis=1)).any():
                raise InputError(f"Sample {str(view.samples.index[empty][0])!r} has no value at all. Remove it first.")
            if "n_jobs" in imputer.get_params():
                imputer.set_params(n_jobs=n_jobs)
        return cls(np.ascontiguousarray(X), imputer, codes.astype(np.int64), subjects)

    def measured_in(self, samples: Ints) -> Ints:
        """The genes that are `well_measured` in these samples."""
        return well_measured((~np.isnan(self.X[samples])).sum(axis=0))

    def completed(self, train: Ints, test: Ints) -> tuple[Floats, Floats]:
        """Both sets of samples without gaps, on the genes measured in training. Only those samples lend values."""
        if self.imputer is None:
            return self.X[train], self.X[test]
        X, imputer = self.X[:, self.measured_in(train)], clone(self.imputer)
        return imputer.fit_transform(X[train]), imputer.transform(X[test]) if test.size else X[test]

    def default_folds(self) -> int:
        """Ten, but no more than the largest class can fill. Folds without it would tip the majority against it."""
        units = np.arange(self.codes.size)
        if self.subjects is not None:
            units = np.where(self.subjects < 0, -1 - units, self.subjects)
        largest = max(np.unique(units[self.codes == code]).size for code in range(self.codes.max() + 1))
        return int(np.clip(largest, 2, _DEFAULT_FOLDS))

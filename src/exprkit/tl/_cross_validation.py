"""Cross-validation of classifiers in which every step, imputation included, sees only the training samples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.evaluation import class_priors, information_scores
from exprkit.core.folds import fold_splits, repeated_folds
from exprkit.core.parallel import task_map
from exprkit.study.task import Task

METRICS = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "information_score")

#: Fits classifiers to samples x genes and their class codes, and returns them by name. It must pickle.
Learner = Callable[[Floats, Ints], Mapping[str, Any]]


def fit_copy(name: str, estimator: Any, X: Floats, codes: Ints) -> dict[str, Any]:
    """A `Learner`, once it is given a name and an estimator."""
    return {name: clone(estimator).fit(X, codes)}


@dataclass(frozen=True)
class Predictions:
    """What one method predicted for each sample while it was held out. Samples in no fold have code -1."""

    folds: Ints
    codes: Ints
    probabilities: Floats
    #: The class frequencies in the training samples of each sample's fold.
    priors: Floats
    #: For each fold, the number of genes selected; 0 if the method does not tell through ``support_``.
    n_genes: Ints

    def confusion(self, truth: Ints) -> Ints:
        """True x predicted classes."""
        n_classes, tested = self.priors.shape[1], self.folds >= 0
        cells = truth[tested] * n_classes + self.codes[tested]
        return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)

    def metrics(self, truth: Ints) -> dict[str, float]:
        """`METRICS`, as fractions. With two classes the second is the positive one; with more, each is in turn."""
        confusion, tested = self.confusion(truth), self.folds >= 0
        sensitivity, specificity = class_rates(confusion)
        positive = slice(1, None) if len(confusion) == 2 else slice(None)
        information = information_scores(truth[tested], self.probabilities[tested], self.priors[tested])
        values = (
            np.trace(confusion) / confusion.sum(),
            sensitivity.mean(),
            sensitivity[positive].mean(),
            specificity[positive].mean(),
            information.relative_information / 100,
        )
        return dict(zip(METRICS, map(float, values), strict=True))


def class_rates(confusion: Ints) -> tuple[Floats, Floats]:
    """The sensitivity and the specificity of each class against the rest."""
    right, sizes = np.diag(confusion), confusion.sum(axis=1)
    return right / sizes, 1 - (confusion.sum(axis=0) - right) / (sizes.sum() - sizes)


def _run_fold(task: Task, learners: list[Learner], split: tuple[Ints, Ints]) -> dict[str, tuple[Ints, Floats, int]]:
    """Each method's classes, probabilities and number of genes. Nothing is fitted to a single class."""
    train, test = split
    codes, certain = task.codes[train], np.eye(task.codes.max() + 1)
    if np.ptp(codes) == 0:
        return {}
    X_train, X_test = task.completed(train, test)
    found: dict[str, tuple[Ints, Floats, int]] = {}
    for learner in learners:
        # An estimator may work in place, so each gets its own copy.
        for name, fitted in learner(X_train.copy(), codes).items():
            predicted = np.asarray(fitted.predict(X_test.copy())).ravel().astype(np.int64)
            probabilities = certain[predicted]
            if hasattr(fitted, "predict_proba"):
                probabilities[:, np.unique(codes)] = fitted.predict_proba(X_test.copy())
            found[name] = predicted, probabilities, int(np.sum(getattr(fitted, "support_", 0)))
    return found


def cross_validate(
    task: Task,
    learners: list[Learner],
    names: list[str],
    n_folds: int | None,
    repeats: int,
    seed: int,
    n_jobs: int | None,
) -> list[dict[str, Predictions]]:
    """For each repeat, the predictions of each of the named methods. All methods meet the same folds."""
    n_folds = task.default_folds() if n_folds is None else n_folds
    assignments = repeated_folds(task.codes, n_folds, repeats, seed, task.subjects)
    splits = [fold_splits(folds) for folds in assignments]
    work = [split for repeat in splits for split in repeat]
    results = iter(task_map(partial(_run_fold, task, learners), work, n_jobs, label="Cross-validation"))

    shape = (task.codes.size, int(task.codes.max()) + 1)
    outcome = []
    for folds, repeat in zip(assignments, splits, strict=True):
        priors = np.zeros(shape)
        methods = {
            name: Predictions(folds, np.full(shape[0], -1), np.zeros(shape), priors, np.zeros(len(repeat), dtype=int))
            for name in names
        }
        for fold, (train, test) in enumerate(repeat):
            found = next(results)
            priors[test] = class_priors(task.codes[train], shape[1])
            only_class = task.codes[train[0]], np.eye(shape[1])[task.codes[train[0]]], 0
            for name, method in methods.items():
                method.codes[test], method.probabilities[test], method.n_genes[fold] = found.get(name, only_class)
        outcome.append(methods)
    return outcome

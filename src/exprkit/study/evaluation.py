"""Cross-validating classifiers on prepared folds, and the record of how good predictions are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.evaluation import class_priors
from exprkit.core.classify.scores import Predictions
from exprkit.core.folds import fold_splits
from exprkit.core.rng.stream import as_stream
from exprkit.estimators.pipeline import Prepared
from exprkit.study.folds import Fold, Folds

#: Folds share training samples, so on noise their pooled accuracy varies as if from this share of the samples.
_EFFECTIVE_SHARE = 0.6
#: Enough draws of the bootstrap for the band around a curve.
_DRAWS_FOR_BAND = 250


@dataclass(frozen=True)
class Guess:
    """What one classifier predicted for the held-out samples of a fold."""

    codes: Ints
    #: Samples x all classes of the design.
    probabilities: Floats
    #: How many genes it used; 0 if it does not tell through ``support_``.
    n_genes: int


#: Makes a `Guess` for each of some named methods, which may share work. It must pickle.
Learner = Callable[[Fold], Mapping[Any, Guess]]


def guess(fold: Fold, classifier: Any, columns: Ints | None = None) -> Guess:
    """Fit a copy of the classifier to the fold's training samples, or to these of its columns, and predict the rest.

    With no column at all, the classifier gets one that is constant.
    """
    if columns is not None:
        fold = replace(fold, training=_narrowed(fold.training, columns), held_out=_narrowed(fold.held_out, columns))
    fitted = fold.fit(classifier)
    codes = np.asarray(fold.apply(fitted.predict)).ravel().astype(np.int64)
    probabilities = np.eye(fold.y.max() + 1)[codes]
    if hasattr(fitted, "predict_proba"):
        probabilities[:, np.unique(fold.y)] = fold.apply(fitted.predict_proba)
    return Guess(codes, probabilities, int(np.sum(getattr(fitted, "support_", 0))) if columns is None else columns.size)


def _narrowed(prepared: Prepared, columns: Ints) -> Prepared:
    if columns.size:
        return prepared.keeping(columns)
    return replace(prepared.keeping(np.zeros(1, dtype=np.int64)), X=np.zeros((len(prepared.X), 1)))


def learn(name: Any, classifier: Any, fold: Fold) -> dict[Any, Guess]:
    """A `Learner`, once it is given a name and a classifier."""
    return {name: guess(fold, classifier)}


@dataclass(frozen=True)
class HeldOut:
    """What one method predicted for each sample while it was held out, in one repeat."""

    #: For all samples; -1, and NaN, for those in no fold.
    folds: Ints
    codes: Ints
    probabilities: Floats
    #: Those of the samples in a fold.
    predictions: Predictions
    #: For each fold.
    n_genes: Ints

    def _units(self, folds: Folds) -> Ints | None:
        return None if folds.design.units is None else folds.design.units[self.folds >= 0]

    def band(self, folds: Folds) -> Floats:
        """Quick 95% limits of the balanced accuracy, for one of many points of a curve."""
        random = as_stream(folds.seed).generator()
        limits = self.predictions.intervals(self._units(folds), _EFFECTIVE_SHARE, random, _DRAWS_FOR_BAND)
        return limits["balanced_accuracy"]

    def summary(self, folds: Folds) -> dict[str, Any]:
        """`score_record` of these predictions, with ``n_folds`` and the ``n_genes`` of each fold."""
        units = self._units(folds)
        scores = score_record(self.predictions, folds.design.class_names, folds.seed, units, is_cross_validated=True)
        return scores | {"n_folds": self.n_genes.size, "n_genes": self.n_genes}


def _run_fold(learners: Sequence[Learner], fold: Fold) -> dict[Any, Guess]:
    """Nothing is fitted to a single class."""
    return {name: found for learner in learners for name, found in learner(fold).items()} if np.ptp(fold.y) else {}


def cross_validate(folds: Folds, classifier: Any) -> HeldOut:
    """The held-out predictions of a classifier, in the first repeat of the folds."""
    return cross_validate_all(folds.first_repeat(), [partial(learn, "", classifier)], [""])[0][""]


def cross_validate_all(folds: Folds, learners: Sequence[Learner], names: Sequence[Any]) -> list[dict[Any, HeldOut]]:
    """For each repeat, the held-out predictions of each of the named methods. All meet the same folds."""
    found = iter(folds.map(partial(_run_fold, learners), "Cross-validation"))
    repeats = []
    for assignment in folds.assignments:
        guesses = [next(found) for _ in range(assignment.max() + 1)]
        repeats.append({name: pooled(folds, assignment, [each.get(name) for each in guesses]) for name in names})
    return repeats


def pooled(folds: Folds, assignment: Ints, guesses: Sequence[Guess | None]) -> HeldOut:
    """The guesses of the folds of one repeat, put together. None stands for the largest class in training."""
    truth, n_classes = folds.design.codes, len(folds.design.class_names)
    codes, n_genes = np.full(truth.size, -1), []
    probabilities, priors = np.full((2, truth.size, n_classes), np.nan)
    for (train, test), found in zip(fold_splits(assignment), guesses, strict=True):
        priors[test] = class_priors(truth[train], n_classes)
        largest = np.full(test.size, priors[test[0]].argmax())
        found = found or Guess(largest, np.eye(n_classes)[largest], 0)
        codes[test], probabilities[test] = found.codes, 0.0
        probabilities[test, : found.probabilities.shape[1]] = found.probabilities
        n_genes.append(found.n_genes)
    tested = assignment >= 0
    predictions = Predictions(truth[tested], codes[tested], probabilities[tested], priors[tested])
    return HeldOut(assignment, codes, probabilities, predictions, np.array(n_genes))


def score_record(
    predictions: Predictions,
    classes: Sequence[str],
    seed: int,
    units: Ints | None = None,
    *,
    is_cross_validated: bool = False,
) -> dict[str, Any]:
    """All scores of some predictions, as :doc:`/methods/evaluation` lists them. ``units`` are the samples' subjects."""
    scores, confusion = predictions.scores(), predictions.confusion()
    limits = predictions.intervals(units, _EFFECTIVE_SHARE if is_cross_validated else 1.0, as_stream(seed).generator())
    intervals = pd.DataFrame(limits, index=["low", "high"]).T.assign(baseline=predictions.baseline())
    intervals.insert(0, "value", scores)
    sensitivity, specificity, auc = predictions.by_class()
    calibration = pd.DataFrame(predictions.calibration())
    _, low, _, chance = intervals.loc["balanced_accuracy"]
    return scores | {
        "majority_share": confusion.sum(axis=1).max() / confusion.sum(),
        "calibration_error": calibration.pop("weight") @ (calibration["confidence"] - calibration["accuracy"]).abs(),
        "intervals": intervals,
        "verdict": _verdict(intervals, has_one_class=predictions.present.sum() < 2),
        "better_than_chance": bool(low > chance),
        "class_sensitivity": sensitivity,
        "class_specificity": specificity,
        "class_auc": auc,
        "confusion": confusion,
        "roc": _roc_table(predictions, classes, ~np.isnan(auc)),
        "calibration": calibration,
    }


def _roc_table(predictions: Predictions, classes: Sequence[str], has_curve: Any) -> pd.DataFrame:
    codes = [code for code in range(len(classes) == 2, len(classes)) if has_curve[code]]
    curves = [np.column_stack(predictions.roc(code)) for code in codes]
    table = pd.DataFrame(np.vstack([np.empty((0, 2)), *curves]), columns=["fpr", "tpr"])
    owners = np.repeat(np.array(codes, dtype=int), [len(curve) for curve in curves])
    table.insert(0, "class", pd.Categorical.from_codes(owners, classes))
    return table


def _verdict(intervals: pd.DataFrame, has_one_class: bool) -> str:
    value, low, high, chance = intervals.loc["balanced_accuracy"]
    figures = f"{value:.0%} (95% interval {low:.0%} to {high:.0%})"
    if has_one_class:
        return f"The samples are all of one class, of which {figures} are found. That does not test the other classes."
    judgement = "Better than chance" if low > chance else "Not clearly better than chance"
    return f"{judgement}: the balanced accuracy is {figures}, where always naming the largest class gives {chance:.0%}."

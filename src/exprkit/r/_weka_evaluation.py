"""RWeka's ``evaluate_Weka_classifier``."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.c45 import evaluation
from exprkit.core.c45.problem import Problem
from exprkit.core.c45.tree import class_probabilities
from exprkit.core.rng.stream import Seed, as_integer_seed
from exprkit.errors import InputError
from exprkit.r._j48 import NativeClassifier, WekaTree
from exprkit.r._matrix import check_order, numeric_matrix
from exprkit.r._notices import differs_from_r, with_notices
from exprkit.r._weka_frame import Terms
from exprkit.r._weka_notices import note_labels, note_unused_levels
from exprkit.r._weka_text import class_text, confusion_text, cost_text, summary_text

_CLASS_DETAILS = ["falsePositiveRate", "falseNegativeRate", "precision", "recall", "fMeasure", "areaUnderROC"]


@dataclass(frozen=True, eq=False, repr=False)
class WekaEvaluation:
    """The result of `evaluate_Weka_classifier`, with R's fields. It prints as Weka's text."""

    string: str
    details: pd.Series
    #: True classes x predicted classes.
    confusionMatrix: pd.DataFrame
    detailsCost: pd.Series | None = None
    detailsComplexity: pd.Series | None = None
    detailsClass: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return self.string


def labelled_confusion(counts: Ints, classes: list[str]) -> pd.DataFrame:
    return pd.DataFrame(counts, index=classes, columns=pd.Index(classes, name="predicted"))


def _cost_matrix(cost: Any, n_classes: int, normalize: bool) -> Floats:
    matrix = numeric_matrix(cost, "cost")
    if matrix.shape != (n_classes, n_classes) or np.isnan(matrix).any():
        raise InputError(f"cost must be a {n_classes} x {n_classes} matrix without gaps: true x predicted classes.")
    return matrix - matrix.diagonal() if normalize else matrix


def _details(codes: Ints, probabilities: Floats, priors: Floats, confusion: Ints) -> pd.Series:
    """Weka's summary figures, under RWeka's names."""
    absolute, squared = evaluation.probability_errors(codes, probabilities)
    prior_absolute, prior_squared = evaluation.probability_errors(codes, priors)
    return pd.Series(
        {
            "pctCorrect": 100 * confusion.trace() / codes.size,
            "pctIncorrect": 100 * (codes.size - confusion.trace()) / codes.size,
            "pctUnclassified": 0.0,
            "kappa": evaluation.kappa(confusion),
            "meanAbsoluteError": absolute,
            "rootMeanSquaredError": squared,
            "relativeAbsoluteError": 100 * absolute / prior_absolute,
            "rootRelativeSquaredError": 100 * squared / prior_squared,
        }
    )


def _complexity(scores: evaluation.InformationScores) -> pd.Series:
    return pd.Series(
        {
            "KBInformation": scores.information,
            "KBRelativeInformation": scores.relative_information,
            "SFPriorEntropy": scores.prior_entropy,
            "SFSchemeEntropy": scores.scheme_entropy,
        }
    )


def _renumbered(codes: Any) -> tuple[Any, Any]:
    """The codes that occur, and each code's place among them. Those below 0 and NaN stay as they are."""
    used = np.unique(codes[codes >= 0])
    return used, np.where(codes >= 0, used.searchsorted(codes), codes)


def _without_unused_levels(problem: Problem) -> Problem:
    if not problem.n_levels.any():
        return problem
    values, n_levels = problem.values.copy(), problem.n_levels.copy()
    for attribute in np.flatnonzero(n_levels):
        used, values[attribute] = _renumbered(values[attribute])
        n_levels[attribute] = used.size
    return replace(problem, values=values, n_levels=n_levels)


def _evaluated(model: NativeClassifier, newdata: pd.DataFrame | None, refitted: bool) -> tuple[Problem, list[str]]:
    """The rows to evaluate on, and their classes.

    RWeka cross-validates without the predictors' unused levels and, on the training rows, without unused classes.
    """
    terms = model.terms
    if newdata is None:
        problem, classes = model.training, terms.classes
        if refitted:
            used, codes = _renumbered(problem.codes)
            problem = replace(problem, codes=codes, n_classes=used.size)
            classes = [classes[code] for code in used]
    else:
        predictors, response = terms.predictors(newdata), terms.response(newdata)
        if refitted:
            terms = Terms.declared_by(terms.columns, terms.formula, predictors, response)
        problem, classes = terms.problem(predictors, response), terms.classes
    return _without_unused_levels(problem) if refitted else problem, classes


@with_notices
def evaluate_Weka_classifier(
    object: WekaTree,
    newdata: pd.DataFrame | None = None,
    cost: Any = None,
    numFolds: int = 0,
    complexity: bool = False,
    class_: bool = False,
    seed: Seed = None,
    normalize: bool = False,
) -> WekaEvaluation:
    """Measure how well a tree predicts, as RWeka's function of this name does.

    Parameters
    ----------
    object
        The result of `J48`.
    newdata
        The rows to evaluate on; by default the training rows. Those without a class are not counted.
    cost
        The cost of each outcome, as true x predicted classes.
    numFolds
        Cross-validate with this many of Weka's stratified folds; with 0, judge the tree as it is.
    complexity
        Add the Kononenko-Bratko scores and entropies.
    class_
        Add the rates of each class. This is R's ``class``.
    seed
        The seed of Java's generator, which makes the folds; 1 by default.
    normalize
        Subtract from each column of ``cost`` its diagonal entry.

    Returns
    -------
    ``string``, ``details`` and ``confusionMatrix``, and ``detailsCost``, ``detailsComplexity`` and ``detailsClass``
    where asked for.
    """
    model = getattr(object, "classifier", None)
    if not isinstance(model, NativeClassifier):
        raise InputError("object must be a result of exprkit.r.J48.")
    if normalize and cost is None:
        raise InputError("normalize applies to the cost matrix, but cost is not given.")
    n_folds = check_count("numFolds", numFolds, 0)
    problem, classes = _evaluated(model, newdata, n_folds > 0)
    check_order(cost, "cost", pd.Index(classes), pd.Index(classes))
    costs = None if cost is None else _cost_matrix(cost, len(classes), normalize)
    if not (problem.codes >= 0).any():
        raise InputError("No row of newdata has a class to compare the predictions with.")
    if n_folds and len(classes) < 2:
        raise InputError(f"Cross-validation needs two classes, but every row is {classes[0]!r}.")

    if n_folds:
        rows, probabilities, priors = evaluation.cross_validate(problem, model.options, n_folds, as_integer_seed(seed))
        if model.removes_columns:
            differs_from_r("a_removed_column_stays_out_of_the_folds", "R puts removed columns back in the folds")
    else:
        note_unused_levels(model.tree, model.terms, problem, newdata is None)
        if newdata is not None:
            note_labels(model.tree, model.terms, newdata)
        rows = np.arange(problem.codes.size)
        probabilities = class_probabilities(model.tree, problem.values, laplace=model.options.laplace)
        priors = np.broadcast_to(evaluation.class_priors(problem.codes, len(classes)), probabilities.shape)
    labelled = problem.codes[rows] >= 0
    if class_ and not labelled.all():
        differs_from_r("unlabelled_rows_do_not_enter_the_curves", "R counts rows without a class in the areas")
    codes, probabilities, priors = problem.codes[rows[labelled]], probabilities[labelled], priors[labelled]

    confusion = evaluation.confusion_matrix(codes, probabilities)
    details = _details(codes, probabilities, priors, confusion)
    total_cost = None if costs is None else float((costs * confusion).sum())
    scores = evaluation.information_scores(codes, probabilities, priors) if complexity else None
    by_class = pd.DataFrame(evaluation.class_rates(codes, probabilities), index=classes) if class_ else None
    sections = [
        f"=== {n_folds} Fold Cross Validation ===\n" if n_folds else "",
        summary_text(confusion, details, total_cost, scores, labelled.size - codes.size),
        *([] if by_class is None else [class_text(by_class, confusion.sum(axis=1))]),
        *([] if costs is None else [cost_text(costs)]),
        confusion_text(confusion, classes),
    ]
    return WekaEvaluation(
        "\n".join(sections),
        details,
        labelled_confusion(confusion, classes),
        None if total_cost is None else pd.Series({"avgCost": total_cost / codes.size}),
        None if scores is None else _complexity(scores),
        None if by_class is None else by_class[_CLASS_DETAILS],
    )

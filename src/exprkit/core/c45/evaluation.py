"""Weka's cross-validation, and its measures of predicted probabilities.

``codes`` are true classes from 0. ``probabilities`` are rows x classes; so are ``priors``, unless one line of them
serves all rows.
"""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.fit import fit_rows
from exprkit.core.c45.folds import stratified_folds as stratified_folds
from exprkit.core.c45.grow import CELLS_FOR_THREADS, presort
from exprkit.core.c45.problem import Options, Problem
from exprkit.core.c45.tree import class_probabilities
from exprkit.core.parallel import thread_map

_SMALLEST_PROBABILITY = 2.0**-1074


def class_priors(codes: Ints, n_classes: int) -> Floats:
    """Class frequencies with one added to each count. Codes of -1 are ignored."""
    counts = np.bincount(codes[codes >= 0], minlength=n_classes) + 1
    return counts / counts.sum()


def cross_validate(
    problem: Problem, options: Options, n_folds: int, seed: int, n_jobs: int | None = None
) -> tuple[Floats, Floats]:
    """Each row's probabilities from the tree fitted without its fold, and the priors of that tree's training rows."""
    folds = stratified_folds(problem.codes, n_folds, seed)
    presorted = presort(problem, n_jobs)
    probabilities, priors = np.empty((2, problem.codes.size, problem.n_classes))

    def run(fold: tuple[Ints, Ints]) -> None:
        train, test = fold
        tree = fit_rows(problem, options, train, presorted, 1)
        probabilities[test] = class_probabilities(tree, problem.values[:, test], laplace=options.laplace)
        priors[test] = class_priors(problem.codes[train], problem.n_classes)

    thread_map(run, folds, n_jobs if problem.values.size * n_folds > CELLS_FOR_THREADS else 1, label="Cross-validation")
    return probabilities, priors


@dataclass(frozen=True)
class InformationScores:
    """Sums over rows, in bits."""

    #: The score of Kononenko and Bratko (1991): what the predictions tell about the true classes beyond the priors.
    information: float
    prior_entropy: float
    scheme_entropy: float

    @property
    def relative_information(self) -> float:
        """The information as a percentage of the prior entropy."""
        return 100 * self.information / self.prior_entropy if self.prior_entropy else np.nan


def information_scores(codes: Ints, probabilities: Floats, priors: Floats) -> InformationScores:
    """The Kononenko-Bratko score and the entropies that go with it."""
    truth = np.arange(len(codes)), codes
    predicted = np.maximum(probabilities[truth], _SMALLEST_PROBABILITY)
    prior = np.maximum(np.broadcast_to(priors, probabilities.shape)[truth], _SMALLEST_PROBABILITY)
    helps = predicted >= prior
    gained = np.log2(predicted[helps]) - np.log2(prior[helps])
    with np.errstate(divide="ignore"):
        lost = np.log2(1 - predicted[~helps]) - np.log2(1 - prior[~helps])
    return InformationScores(
        float(gained.sum() - lost.sum()), float(-np.log2(prior).sum()), float(-np.log2(predicted).sum())
    )


def confusion_matrix(codes: Ints, probabilities: Floats) -> Ints:
    """True x predicted classes. The prediction is the first exact maximum."""
    n_classes = probabilities.shape[1]
    cells = np.asarray(codes, np.int64) * n_classes + probabilities.argmax(axis=1)
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def kappa(confusion: Ints) -> float:
    """Cohen's kappa; 1 where chance alone agrees fully."""
    total = confusion.sum()
    chance = (confusion.sum(axis=0) * confusion.sum(axis=1)).sum() / total**2
    return float((np.trace(confusion) / total - chance) / (1 - chance)) if chance < 1 else 1.0


def probability_errors(codes: Ints, probabilities: Floats) -> tuple[float, float]:
    """The mean absolute and root mean squared distance from the 0/1 truth, over rows and classes."""
    distance = np.abs(probabilities - np.eye(probabilities.shape[-1])[codes])
    return float(distance.mean()), float(np.sqrt(np.square(distance).mean()))


def curve_areas(is_positive: Ints, scores: Floats) -> tuple[float, float]:
    """The areas under the ROC curve (ties count half) and under the stepped precision-recall curve; NaN if undefined."""
    rank = np.unique(-scores, return_inverse=True)[1]
    positives, negatives = np.bincount(rank, is_positive), np.bincount(rank, 1 - is_positive)
    found, raised = positives.cumsum(), negatives.cumsum()
    with np.errstate(invalid="ignore"):
        roc = (negatives * (found - positives / 2)).sum() / (found[-1] * raised[-1])
        return float(roc), float((positives * found / (found + raised)).sum() / found[-1])

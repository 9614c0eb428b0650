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
) -> tuple[Ints, Floats, Floats]:
    """The rows fold by fold, their probabilities from the tree fitted without them, and that fit's priors."""
    folds = stratified_folds(problem.codes, n_folds, seed)
    presorted = presort(problem, n_jobs)

    def run(fold: tuple[Ints, Ints]) -> tuple[Ints, Floats, Floats]:
        train, test = fold
        tree = fit_rows(problem, options, train, presorted, 1)
        probabilities = class_probabilities(tree, problem.values[:, test], laplace=options.laplace)
        return test, probabilities, np.tile(class_priors(problem.codes[train], problem.n_classes), (test.size, 1))

    n_jobs = n_jobs if problem.values.size * n_folds > CELLS_FOR_THREADS else 1
    rows, probabilities, priors = zip(*thread_map(run, folds, n_jobs, label="Cross-validation"), strict=True)
    return np.concatenate(rows), np.concatenate(probabilities), np.concatenate(priors)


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


def information_gains(predicted: Floats, prior: Floats) -> Floats:
    """The bits that each prediction gains or loses, from the probabilities of the true class with and without it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        gained = np.log2(predicted) - np.log2(prior)
        lost = np.log2(1 - predicted) - np.log2(1 - prior)
    return np.where(predicted >= prior, gained, -lost)


def information_scores(codes: Ints, probabilities: Floats, priors: Floats) -> InformationScores:
    """The Kononenko-Bratko score and the entropies that go with it."""
    truth = np.arange(len(codes)), codes
    predicted = np.maximum(probabilities[truth], _SMALLEST_PROBABILITY)
    prior = np.maximum(np.broadcast_to(priors, probabilities.shape)[truth], _SMALLEST_PROBABILITY)
    gained = information_gains(predicted, prior).sum()
    return InformationScores(float(gained), float(0 - np.log2(prior).sum()), float(0 - np.log2(predicted).sum()))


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
    # Added up one by one, as in Weka: these means often fall on a tie of the printed rounding.
    absolute, squared = ((np.cumsum(d, axis=1)[:, -1] / d.shape[1]).cumsum()[-1] for d in (distance, distance**2))
    return float(absolute / len(codes)), float(np.sqrt(squared / len(codes)))


def _curve_areas(is_positive: Ints, scores: Floats) -> tuple[float, float]:
    """The areas under the ROC curve (ties count half) and the stepped precision-recall curve; NaN if undefined."""
    rank = np.unique(-scores, return_inverse=True)[1]
    positives = np.bincount(rank, is_positive)
    negatives = np.bincount(rank, 1 - is_positive)
    found, raised = positives.cumsum(), negatives.cumsum()
    with np.errstate(invalid="ignore"):
        roc = (negatives * (found - positives / 2)).sum() / (found[-1] * raised[-1])
        steps = found / (found + raised) * np.diff(found / found[-1], prepend=0)
    return float(roc), float(steps.cumsum()[-1])


def class_rates(codes: Ints, probabilities: Floats) -> dict[str, Floats]:
    """Measures of each class against the rest, under Weka's names; NaN where one is undefined."""
    confusion = confusion_matrix(codes, probabilities).astype(np.float64)
    hits = confusion.diagonal()
    actual = confusion.sum(axis=1)
    called = confusion.sum(axis=0)
    others = len(codes) - actual
    not_called = len(codes) - called
    areas = np.array([_curve_areas(1 * (codes == code), scores) for code, scores in enumerate(probabilities.T)])
    with np.errstate(invalid="ignore"):
        precision, recall = hits / called, hits / actual
        return {
            "falsePositiveRate": (called - hits) / others,
            "falseNegativeRate": (actual - hits) / actual,
            "precision": precision,
            "recall": recall,
            "fMeasure": np.where(precision + recall == 0, 0, 2 * precision * recall / (precision + recall)),
            "MCC": (len(codes) * hits - actual * called) / np.sqrt(actual * called * others * not_called),
            "areaUnderROC": areas[:, 0],
            "areaUnderPRC": areas[:, 1],
        }

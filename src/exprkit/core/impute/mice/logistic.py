"""Binary, multinomial and proportional-odds logistic regression. A design is variables x rows, the first all ones."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit, logit, softmax

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mice.bfgs import minimise
from exprkit.core.jit import kernel

_MOST_SOLVES = 25
_TOLERANCE = 1e-8
_ORDINAL_TOLERANCE = 2.0**-26
#: A multinomial loss this small counts as a perfect fit.
_PERFECT = 1e-4
#: Beyond these log odds, R keeps a probability one rounding step from 0 or 1.
_CERTAIN = 30
_EPSILON = 2.0**-52


class Cases(NamedTuple):
    """What a model learns from. Classes count from 0."""

    design: Floats
    classes: Ints
    weights: Floats
    n_classes: int


class BinaryFit(NamedTuple):
    """Coefficients, and a matrix whose product with its transpose is their covariance."""

    coefficients: Floats
    root: Floats
    converged: bool


@kernel
def _working_values(log_odds: Floats, classes: Ints, weights: Floats) -> tuple[Floats, Floats, float]:
    """The weights and the weighted responses of the next least-squares step, and the deviance."""
    precisions, responses, deviance = np.empty(classes.size), np.empty(classes.size), 0.0
    for i in range(classes.size):
        certain = abs(log_odds[i]) > _CERTAIN
        odds = (1 / _EPSILON if log_odds[i] > 0 else _EPSILON) if certain else np.exp(log_odds[i])
        chance = odds / (1 + odds)
        precisions[i] = weights[i] * (_EPSILON if certain else chance / (1 + odds))
        responses[i] = precisions[i] * log_odds[i] + weights[i] * (classes[i] - chance)
        deviance -= 2 * weights[i] * np.log(chance if classes[i] else 1 - chance)
    return precisions, responses, deviance


def fit_binary(cases: Cases) -> BinaryFit:
    """By reweighted least squares. As in R, the covariance belongs to the weights of the last step."""
    design, classes, weights, _ = cases
    means = np.append(0, design[1:].mean(axis=1))
    centred = design - means[:, None]
    precisions, responses, deviance = _working_values(
        logit((weights * classes + 0.5) / (weights + 1)), classes, weights
    )
    coefficients, root, converged = np.zeros(len(design)), np.zeros((len(design),) * 2), False
    for _ in range(_MOST_SOLVES):
        factor, failed = lapack.dpotrf((centred * precisions) @ centred.T)
        if failed:
            break
        root, before = lapack.dtrtri(factor)[0], deviance
        coefficients = root @ ((centred @ responses) @ root)
        precisions, responses, deviance = _working_values(coefficients @ centred, classes, weights)
        if converged := abs(deviance - before) < _TOLERANCE * (abs(deviance) + 0.1):
            break
    coefficients[0] -= means @ coefficients
    root[0] -= means @ root
    return BinaryFit(coefficients, root, converged)


def draw_binary(fit: BinaryFit, normals: Floats) -> Floats:
    """Coefficients from their posterior, by the lower Cholesky factor of the covariance."""
    upper = np.linalg.qr(fit.root.T, mode="r")
    return fit.coefficients + (normals * np.sign(upper.diagonal())) @ upper


@kernel
def _multinomial_loss(scores: Floats, classes: Ints, weights: Floats) -> float:
    """The loss for the scores of all classes but the first (x rows), which are replaced by its derivatives."""
    loss = 0.0
    for i in range(classes.size):
        top = 0.0
        for k in range(len(scores)):
            top = max(top, scores[k, i])
        own = scores[classes[i] - 1, i] if classes[i] else 0.0
        total = np.exp(-top) if top else 1.0
        for k in range(len(scores)):
            scores[k, i] = np.exp(scores[k, i] - top) if scores[k, i] != top else 1.0
            total += scores[k, i]
        loss += weights[i] * (np.log(total) + top - own)
        share = weights[i] / total
        for k in range(len(scores)):
            scores[k, i] = scores[k, i] * share - weights[i] * (classes[i] == k + 1)
    return loss


class _Multinomial:
    def __init__(self, cases: Cases) -> None:
        self.cases = cases

    def value(self, x: Floats) -> float:
        self.derivatives = x.reshape(-1, len(self.cases.design)).dot(self.cases.design)
        return _multinomial_loss(self.derivatives, self.cases.classes, self.cases.weights)

    def gradient(self) -> Floats:
        return self.derivatives.dot(self.cases.design.T).ravel()


def multinomial_chances(cases: Cases, design: Floats) -> Floats:
    """Fit the multinomial model, and give a new design's cumulative probabilities: classes but the last x rows."""
    start = np.zeros((cases.n_classes - 1) * len(design))
    scores = minimise(_Multinomial(cases), start, _TOLERANCE, _PERFECT).reshape(-1, len(design)) @ design
    return softmax(np.vstack((np.zeros(design.shape[1]), scores)), axis=0).cumsum(axis=0)[:-1]


@kernel
def _thresholds(parameters: Floats) -> Floats:
    """From the first threshold and the logs of the gaps."""
    thresholds = parameters.copy()
    for k in range(1, parameters.size):
        thresholds[k] = thresholds[k - 1] + np.exp(parameters[k])
    return thresholds


@kernel
def _ordinal_loss(scores: Floats, parameters: Floats, classes: Ints, weights: Floats) -> tuple[float, Floats]:
    """The loss, and its derivatives by the parameters of the thresholds. The scores are replaced by theirs."""
    thresholds, derivatives, loss = _thresholds(parameters), np.zeros(parameters.size), 0.0
    for i in range(classes.size):
        k = classes[i]
        upper = 1 / (1 + np.exp(scores[i] - thresholds[k])) if k < thresholds.size else 1.0
        lower = 1 / (1 + np.exp(scores[i] - thresholds[k - 1])) if k else 0.0
        if not upper > lower:
            return np.inf, derivatives
        loss -= weights[i] * np.log(upper - lower)
        share = weights[i] / (upper - lower)
        above, below = share * upper * (1 - upper), share * lower * (1 - lower)
        scores[i] = above - below
        if k < thresholds.size:
            derivatives[k] -= above
        if k:
            derivatives[k - 1] += below
    for k in range(parameters.size - 1, 0, -1):
        derivatives[k - 1] += derivatives[k]
        derivatives[k] *= np.exp(parameters[k])
    return loss, derivatives


class _Ordinal:
    def __init__(self, cases: Cases) -> None:
        self.cases, self.predictors = cases, cases.design[1:]

    def value(self, x: Floats) -> float:
        n_slopes = len(self.predictors)
        self.by_score = x[:n_slopes].dot(self.predictors)
        loss, self.by_threshold = _ordinal_loss(self.by_score, x[n_slopes:], self.cases.classes, self.cases.weights)
        return loss

    def gradient(self) -> Floats:
        return np.concatenate((self.predictors.dot(self.by_score), self.by_threshold))


def ordinal_chances(cases: Cases, design: Floats) -> Floats | None:
    """`multinomial_chances` for the proportional-odds model; None if its start from a binary fit fails."""
    n_classes, half = cases.n_classes, cases.n_classes // 2
    binary = fit_binary(cases._replace(classes=(cases.classes >= half).astype(np.int64)))
    thresholds = logit(np.arange(1, n_classes) / n_classes) - logit(half / n_classes) - binary.coefficients[0]
    start = np.concatenate((binary.coefficients[1:], thresholds[:1], np.log(np.diff(thresholds))))
    objective = _Ordinal(cases)
    if not binary.converged or not np.isfinite(objective.value(start)):
        return None
    slopes, parameters = np.split(minimise(objective, start, _ORDINAL_TOLERANCE), [len(design) - 1])
    return expit(_thresholds(parameters)[:, None] - slopes @ design[1:])

"""Binary, multinomial and proportional-odds logistic regression. A design is variables x rows, the first all ones."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit, logit, softmax

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mice.bfgs import minimise
from exprkit.core.impute.mice.elementary import exp, weighted_logs
from exprkit.core.jit import fast_kernel, kernel

_MOST_SOLVES = 25
_TOLERANCE = 1e-8
_ORDINAL_TOLERANCE = 2.0**-26
#: A multinomial loss this small counts as a perfect fit.
_PERFECT = 1e-4
#: Beyond these log odds, R keeps a probability one rounding step from 0 or 1.
_CERTAIN = 30
_EPSILON = 2.0**-52
#: Most steps that a search tries are far too long, which the first block of rows shows.
_BLOCK = 128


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
    precisions = np.empty(classes.size)
    responses = np.empty(classes.size)
    deviance = 0.0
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
    coefficients = np.zeros(len(design))
    root = np.zeros((len(design),) * 2)
    converged = False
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
    upper = np.linalg.qr(fit.root.T).R
    return fit.coefficients + (normals * np.sign(upper.diagonal())) @ upper


@fast_kernel
def _combine(coefficients: Floats, design: Floats, start: int, scores: Floats) -> None:
    """Write the scores of the rows from ``start`` on."""
    for i in range(scores.size):
        scores[i] = 0
    for j in range(0, len(design), 2):
        paired = j + 1 < len(design)
        first, second = design[j, start:], design[j + paired, start:]
        first_slope = coefficients[j]
        second_slope = coefficients[j + 1] if paired else 0.0
        for i in range(scores.size):
            scores[i] += first_slope * first[i] + second_slope * second[i]


@fast_kernel
def _products(derivatives: Floats, design: Floats) -> Floats:
    """``(derivatives @ design.T).ravel()``, which BLAS is slow at for so few variables."""
    products = np.empty(len(derivatives) * len(design))
    for j in range(len(design)):
        for k in range(len(derivatives)):
            total = 0.0
            for i in range(design.shape[1]):
                total += derivatives[k, i] * design[j, i]
            products[k * len(design) + j] = total
    return products


@kernel
def _multinomial_loss(
    x: Floats, design: Floats, classes: Ints, weights: Floats, limit: float, derivatives: Floats
) -> float:
    """The loss, summed until it passes the limit. Writes its derivatives by the scores of the classes x rows."""
    loss = 0.0
    n_variables = len(design)
    tops = np.empty(_BLOCK)
    totals = np.empty(_BLOCK)
    for start in range(0, classes.size, _BLOCK):
        stop = min(start + _BLOCK, classes.size)
        size, own, shares = stop - start, classes[start:stop], weights[start:stop]
        for i in range(size):
            tops[i] = totals[i] = derivatives[0, start + i] = 0
        for k in range(1, len(derivatives)):
            scores = derivatives[k, start:stop]
            _combine(x[(k - 1) * n_variables :], design, start, scores)
            for i in range(size):
                tops[i] = max(tops[i], scores[i])
        for i in range(size):
            loss += shares[i] * (tops[i] - derivatives[own[i], start + i])
        if not loss <= limit:
            return loss
        for k in range(len(derivatives)):
            scores = derivatives[k, start:stop]
            for i in range(size):
                scores[i] = exp(scores[i] - tops[i])
                totals[i] += scores[i]
        loss += weighted_logs(totals[:size], shares)
        for i in range(size):
            totals[i] = shares[i] / totals[i]
        for k in range(1, len(derivatives)):
            scores = derivatives[k, start:stop]
            for i in range(size):
                scores[i] = scores[i] * totals[i] - shares[i] * (own[i] == k)
    return loss


class _Multinomial:
    def __init__(self, cases: Cases) -> None:
        self.cases = cases
        self.derivatives = np.empty((cases.n_classes, cases.classes.size))

    def value(self, x: Floats, limit: float = np.inf) -> float:
        return _multinomial_loss(x, *self.cases[:3], limit, self.derivatives)

    def gradient(self) -> Floats:
        return _products(self.derivatives[1:], self.cases.design)


def multinomial_chances(cases: Cases, design: Floats) -> Floats:
    """Fit the multinomial model, and give a new design's cumulative probabilities: classes but the last x rows."""
    start = np.zeros((cases.n_classes - 1) * len(design))
    scores = minimise(_Multinomial(cases), start, _TOLERANCE, _PERFECT).reshape(-1, len(design)) @ design
    return softmax(np.vstack((np.zeros(design.shape[1]), scores)), axis=0).cumsum(axis=0)[:-1]


@kernel
def _thresholds(parameters: Floats) -> Floats:
    """The thresholds between -Inf and Inf, from the first and the logs of the gaps between them."""
    thresholds = np.empty(parameters.size + 2)
    thresholds[0], thresholds[1], thresholds[-1] = -np.inf, parameters[0], np.inf
    for k in range(1, parameters.size):
        thresholds[k + 1] = thresholds[k] + np.exp(parameters[k])
    return thresholds


@kernel
def _ordinal_loss(x: Floats, design: Floats, classes: Ints, weights: Floats, limit: float, bounds: Floats) -> float:
    """The loss, summed until it passes the limit. Writes each row's cumulative probabilities around its class."""
    thresholds = _thresholds(x[len(design) :])
    scores = np.empty(_BLOCK)
    loss = 0.0
    for start in range(0, classes.size, _BLOCK):
        stop = min(start + _BLOCK, classes.size)
        size, lower, upper = stop - start, bounds[0, start:stop], bounds[1, start:stop]
        _combine(x, design, start, scores[:size])
        for i in range(size):
            own = np.uint64(classes[start + i])
            lower[i], upper[i] = thresholds[own], thresholds[own + np.uint64(1)]
        for i in range(size):
            lower[i] = 1 / (1 + exp(scores[i] - lower[i]))
            upper[i] = 1 / (1 + exp(scores[i] - upper[i]))
            scores[i] = upper[i] - lower[i]
        loss -= weighted_logs(scores[:size], weights[start:stop])
        if not loss <= limit:
            break
    return loss


@kernel
def _ordinal_gradient(x: Floats, design: Floats, classes: Ints, weights: Floats, bounds: Floats) -> Floats:
    """The gradient of the ordinal model's objective, by its slopes and its thresholds."""
    by_score = np.empty((1, classes.size))
    by_threshold = np.zeros(x.size - len(design) + 2)
    for i in range(classes.size):
        lower, upper = bounds[0, i], bounds[1, i]
        share = weights[i] / (upper - lower)
        below = share * lower * (1 - lower)
        above = share * upper * (1 - upper)
        by_score[0, i] = above - below
        by_threshold[classes[i]] += below
        by_threshold[classes[i] + 1] -= above
    gradient, later = np.empty(x.size), 0.0
    for j, product in enumerate(_products(by_score, design)):
        gradient[j] = product
    for j in range(x.size - 1, len(design) - 1, -1):
        later += by_threshold[j - len(design) + 1]
        gradient[j] = later * np.exp(x[j]) if j > len(design) else later
    return gradient


class _Ordinal:
    def __init__(self, cases: Cases) -> None:
        self.data = (cases.design[1:], cases.classes, cases.weights)
        self.bounds = np.empty((2, cases.classes.size))

    def value(self, x: Floats, limit: float = np.inf) -> float:
        self.x = x
        return _ordinal_loss(x, *self.data, limit, self.bounds)

    def gradient(self) -> Floats:
        return _ordinal_gradient(self.x, *self.data, self.bounds)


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
    return expit(_thresholds(parameters)[1:-1, None] - slopes @ design[1:])

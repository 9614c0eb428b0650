"""The linear model of one column on others: which predictors stay, the fit, and the spread of its coefficients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mice.plan import Tuning
from exprkit.core.impute.mice.screening import Standardised
from exprkit.core.jit import kernel

#: R's bound for a variance, and for the ratio of the smallest to the largest eigenvalue.
_NEGLIGIBLE = 1e-4
#: Figures that differ by less than this share differ only by rounding.
_ROUNDING = 1e-10
_PENALTIES = np.logspace(-4, 3, 29)


class Moments(NamedTuple):
    """Means and centred cross-products over the training rows. The last variable is the target."""

    size: int
    means: Floats
    scatter: Floats

    def subset(self, kept: Ints) -> "Moments":
        """The moments of these predictors and the target."""
        if kept.size == self.means.size - 1:
            return self
        kept = np.append(kept, -1)
        return Moments(self.size, self.means[kept], self.scatter[kept][:, kept])


class Fit(NamedTuple):
    """A model on standardised columns."""

    predictors: Ints
    #: The intercept, then the slopes.
    coefficients: Floats
    residual_squares: float
    residual_df: int
    #: Turns standard normals into a change of the coefficients, for errors of unit variance.
    spread: Callable[[Floats], Floats]
    #: The kind of regularisation, if any, and its penalty.
    regularised: str = ""
    penalty: float = 0.0
    #: Whether the predictors give the target without error.
    exact: bool = False
    #: Whether the system is singular to R even with its ridge.
    beyond_r: bool = False


@kernel
def predict(values: Floats, predictors: Ints, coefficients: Floats) -> Floats:
    """The prediction for each row. Unlike BLAS, this gives equal rows the same bits, which matching depends on."""
    out = np.empty(values.shape[1])
    for row in range(out.size):
        out[row] = coefficients[0]
    for k in range(0, predictors.size, 2):
        paired = k + 1 < predictors.size
        first, second = values[predictors[k]], values[predictors[k + paired]]
        first_slope = coefficients[k + 1]
        second_slope = coefficients[k + 2] if paired else 0.0
        for row in range(out.size):
            out[row] += first_slope * first[row] + second_slope * second[row]
    return out


def _centred(values: Floats, variables: Ints, rows: Ints) -> tuple[Floats, Floats]:
    block = values[variables].take(rows, axis=1)
    means = block.mean(axis=1)
    return means, block - means[:, None]


def moments_of_rows(values: Floats, variables: Ints, rows: Ints) -> Moments:
    """The moments, from the rows themselves."""
    means, block = _centred(values, variables, rows)
    return Moments(rows.size, means, block @ block.T)


@kernel
def _centre_products(whole: Floats, left_out: Floats, variables: Ints) -> tuple[Floats, Floats, bool]:
    size = whole[-1, -1] - left_out[-1, -1]
    means = np.empty(variables.size)
    scatter = np.empty((variables.size, variables.size))
    accurate = True
    for i in range(variables.size):
        own = variables[i]
        means[i] = (whole[-1, own] - left_out[-1, own]) / size
        for j in range(i + 1):
            product = whole[own, variables[j]] - left_out[own, variables[j]]
            scatter[i, j] = scatter[j, i] = product - size * means[i] * means[j]
        accurate &= scatter[i, i] > 1e-3 * whole[own, own]
    return means, scatter, accurate


def moments_of_products(whole: Floats, left_out: Floats, variables: Ints) -> Moments | None:
    """The moments, from the cross-products of all rows and of those left out; None if that loses too many digits."""
    means, scatter, accurate = _centre_products(whole, left_out, variables)
    return Moments(int(whole[-1, -1] - left_out[-1, -1]), means, scatter) if accurate else None


@kernel
def _screen(scatter: Floats, size: int, maxcor: float) -> tuple[Ints, Floats]:
    """The predictors that vary and do not repeat the target, and their correlations; none if the target is constant."""
    kept = np.empty(len(scatter), np.int64)
    scales = np.empty(len(scatter))
    count = 0
    least = _NEGLIGIBLE * max(size - 1, 1)
    target = scatter[-1, -1]
    for i in range(len(scatter) - 1):
        kept[count], scales[count] = i, 1 / np.sqrt(scatter[i, i])
        count += target >= least and scatter[i, i] > least and scatter[-1, i] * scales[count] < maxcor * np.sqrt(target)
    correlations = np.empty((count, count))
    for i in range(count):
        for j in range(count):
            correlations[i, j] = scatter[kept[i], kept[j]] * scales[i] * scales[j] if i != j else 1.0
    return kept[:count], correlations


def useful_predictors(moments: Moments, maxcor: float) -> tuple[Ints, bool]:
    """The positions of the predictors that R's filter keeps, and whether rounding had a say in that."""
    kept, correlations = _screen(moments.scatter, moments.size, float(maxcor))
    shifted = correlations.copy()
    shifted.flat[:: kept.size + 1] = 1 - _NEGLIGIBLE * kept.size
    if kept.size < 2 or lapack.dpotrf(shifted)[1] == 0:
        return kept, False
    # R decomposes only once, so after a removal an entry of an eigenvector may point at another predictor.
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    remaining, by_rounding = kept.tolist(), eigenvalues[1] < _ROUNDING
    for weak in np.flatnonzero(eigenvalues < _NEGLIGIBLE * eigenvalues[-1]):
        loadings = np.abs(eigenvectors[:, weak])
        position = loadings.argmax()
        by_rounding |= (loadings > loadings[position] - _ROUNDING).sum() > 1
        if position < kept.size - weak:
            del remaining[position]
    return np.array(remaining, np.intp), bool(by_rounding)


def _inverse(matrix: Floats) -> Floats | None:
    """The inverse of a matrix of cross-products, or None if one of its variables is made of the others."""
    if not matrix.size:
        return matrix
    factor, failed = lapack.dpotrf(matrix)
    if failed or (factor.diagonal() ** 2 < 1e-13 * matrix.diagonal()).any():
        return None
    root = lapack.dtrtri(factor)[0]
    return root @ root.T


def _bordered(corner: float, edge: Floats, rest: Floats) -> Floats:
    matrix = np.empty((edge.size + 1, edge.size + 1))
    matrix[0, 0] = corner
    matrix[0, 1:] = matrix[1:, 0] = edge
    matrix[1:, 1:] = rest
    return matrix


def _is_singular(products: Floats, inverse: Floats | None) -> bool:
    """R's test, by the condition number."""
    return inverse is None or lapack.dlange("1", products) * lapack.dlange("1", inverse) > 2**52


def least_squares(table: Standardised, variables: Ints, rows: Ints, moments: Moments, tuning: Tuning) -> Fit | None:
    """R's fit, or None if the predictors do not determine one.

    R draws with the Cholesky factor that belongs to uncentred predictors, so the covariance is taken back to those.
    """
    size, means, scatter = moments
    if (inverse := _inverse(scatter[:-1, :-1])) is None:
        return None
    predictors, with_target = variables[:-1], scatter[-1, :-1]
    slopes = inverse @ with_target
    coefficients = np.concatenate(([means[-1] - slopes @ means[:-1]], slopes))
    residual_squares = scatter[-1, -1] - slopes @ with_target

    offsets = table.centre[variables] / table.unit[variables]
    levels = (means + offsets)[:-1]
    lever = inverse @ levels
    products = _bordered(size, size * levels, scatter[:-1, :-1] + (size * levels)[:, None] * levels)
    covariance: Floats | None = _bordered(1 / size + float(levels @ lever), -lever, inverse)
    singular = _is_singular(products, covariance)
    if singular or tuning.always_ridge:
        covariance = _inverse(products + np.diag(tuning.ridge * products.diagonal()))
    if covariance is None:
        return None
    factor, failed = lapack.dpotrf(covariance, lower=1)
    if failed:
        return None

    def recentred(change: Floats) -> Floats:
        change[0] += change[1:] @ offsets[:-1]
        return change

    if tuning.always_ridge:
        uncentred = np.concatenate(([means[-1] + offsets[-1] - slopes @ levels], slopes))
        coefficients -= recentred(covariance @ (tuning.ridge * products.diagonal() * uncentred))
    if tuning.always_ridge or residual_squares < 1e-4 * scatter[-1, -1]:
        residuals = (table.values[variables[-1]] - predict(table.values, predictors, coefficients))[rows]
        residual_squares = residuals @ residuals
    note = ("singular", tuning.ridge) if singular and not tuning.always_ridge else ("", 0.0)
    df = size - variables.size
    exact = predictors.size > 0 and residual_squares < _ROUNDING**2 * scatter[-1, -1]
    beyond_r = singular and _is_singular(products, covariance)
    return Fit(predictors, coefficients, residual_squares, df, lambda z: recentred(factor @ z), *note, exact, beyond_r)


def bayesian_ridge(values: Floats, variables: Ints, rows: Ints) -> Fit:
    """For more predictors than the rows can determine: a normal prior on the slopes of unit-variance predictors.

    Its precision, the penalty, is the one of highest marginal likelihood on a grid.
    """
    means, block = _centred(values, variables, rows)
    deviations = np.sqrt(np.einsum("ij,ij->i", block, block) / rows.size)
    kept = np.flatnonzero(deviations[:-1] ** 2 > _NEGLIGIBLE)
    target, deviations, levels = block[-1], deviations[kept], means[kept]
    design = block[kept] / deviations[:, None]

    # The axes of the design are basis @ mixing, found from the smaller of its two matrices of products.
    wide = kept.size > rows.size
    strengths, vectors = np.linalg.eigh(design.T @ design if wide else design @ design.T)
    real = strengths > 1e-10 * strengths.max(initial=0)
    strengths, vectors = strengths[real], vectors[:, real]
    basis, mixing = (design, vectors / np.sqrt(strengths)) if wide else (np.eye(kept.size), vectors)
    along = (design @ target) @ basis @ mixing

    df = max(rows.size - 1, 1)
    penalties = max(kept.size, 1) * _PENALTIES[:, None]
    unexplained = np.maximum(target @ target - (along**2 / (strengths + penalties)).sum(axis=1), np.finfo(float).tiny)
    best = (df * np.log(unexplained) + np.log1p(strengths / penalties).sum(axis=1)).argmin()
    penalty = float(penalties[best, 0])

    def in_columns(level: float, standard_slopes: Floats) -> Floats:
        slopes = standard_slopes / deviations
        return np.concatenate(([level - slopes @ levels], slopes))

    def spread(normals: Floats) -> Floats:
        narrowing = (normals[1:] @ basis @ mixing) * ((strengths + penalty) ** -0.5 - penalty**-0.5)
        return in_columns(normals[0] / rows.size**0.5, normals[1:] / penalty**0.5 + basis @ (mixing @ narrowing))

    coefficients = in_columns(means[-1], basis @ (mixing @ (along / (strengths + penalty))))
    return Fit(variables[kept], coefficients, unexplained[best], df, spread, "ridge", penalty)

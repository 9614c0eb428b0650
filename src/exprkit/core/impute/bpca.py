"""Bayesian PCA imputation (Oba et al. 2003), with the numbers of ``bpca`` in pcaMethods.

A row is W s + noise, with standard normal scores s and noise of precision tau. Each column of W has a prior precision
alpha of its own, which switches off the components that the data do not support.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from exprkit.core.arrays import Floats, as_floats, check_count, check_fraction
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.low_rank import at_gaps, principal_axes, regress_observed
from exprkit.core.impute.measured import impute_within
from exprkit.core.impute.normal import IncompleteRows
from exprkit.core.impute.result import Imputation
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.progress import progress

#: The weight of the vague priors, and R's least noise variance, for data scaled to a mean square of 1.
_VAGUE = 1e-10
#: With less noise than this, as when a sample is there twice, rounding can wreck the fit.
_SAFE_NOISE = 1e-6
_STEPS_BETWEEN_CHECKS = 10


@dataclass(frozen=True)
class _Model:
    """The parameters of Bayesian PCA in one round."""

    loadings: Floats
    tau: float
    alpha: Floats
    #: What the uncertainty of the loadings adds to the scores' precision.
    uncertainty: Floats
    least_noise: float

    @classmethod
    def start(cls, zeroed: Floats, rank: int, least_noise: float) -> Self:
        """Ordinary PCA, with the gaps at the mean."""
        n_rows, width = zeroed.shape
        squares, axes = principal_axes(zeroed, rank)
        variances = squares / (n_rows - 1)
        tau = 1 / max(np.vdot(zeroed, zeroed) / (n_rows - 1) - variances.sum(), least_noise)
        return cls(axes * np.sqrt(variances), tau, width / (tau * variances + 2 * _VAGUE), np.eye(rank), least_noise)

    @property
    def penalty(self) -> Floats:
        """What the scores' regression on the loadings adds to its normal matrix."""
        return (np.eye(self.alpha.size) + self.uncertainty) / self.tau

    @property
    def score_covariance(self) -> Floats:
        """For a complete row."""
        return np.linalg.inv(self.loadings.T @ self.loadings + self.penalty) / self.tau

    def updated(self, with_scores: Floats, squares: float, n_rows: int) -> Self:
        """The next model, from the expected sums of row x scores and of squares."""
        width, covariance = len(self.loadings), self.score_covariance
        with_scores, squares = with_scores / n_rows, squares / n_rows
        second_moment = covariance + self.tau * with_scores.T @ self.loadings @ covariance
        inverse = np.linalg.inv(second_moment + np.diag(self.alpha / n_rows))
        loadings = with_scores @ inverse
        uncertainty = inverse * (width / n_rows)
        tau = 1 / max(float(squares - np.vdot(with_scores, loadings)) / width, self.least_noise)
        alpha = width / (tau * np.square(loadings).sum(axis=0) + uncertainty.diagonal() + 2 * _VAGUE)
        return type(self)(loadings, tau, alpha, uncertainty, self.least_noise)


class _ByGaps:
    """The E-step by one inverse as large as a row's number of gaps: the cheaper way for many components."""

    def __init__(self, x: Floats, n_jobs: int | None) -> None:
        self.rows = IncompleteRows(x, n_jobs)

    def moments(self, model: _Model) -> tuple[Floats, float]:
        loadings, width = model.loadings, len(model.loadings)
        covariance = (loadings @ np.linalg.solve(model.penalty, loadings.T) + np.eye(width)) / model.tau
        products = self.rows.complete(np.zeros(width), as_floats(np.linalg.inv(covariance)))[1]
        self.to_scores = model.tau * loadings @ model.score_covariance
        return products @ self.to_scores, products.trace()

    def fills(self, loadings: Floats) -> Floats:
        return at_gaps(self.rows.values @ self.to_scores, loadings, self.rows.gaps)


class _ByScores:
    """The E-step by one inverse as large as the number of components: the cheaper way for long rows."""

    def __init__(self, zeroed: Floats, gaps: Gaps, n_jobs: int | None) -> None:
        self.zeroed = zeroed
        self.completed = zeroed.copy()
        self.gaps = gaps
        self.n_jobs = n_jobs

    def moments(self, model: _Model) -> tuple[Floats, float]:
        gaps, loadings = self.gaps, model.loadings
        found = regress_observed(self.zeroed, gaps, loadings, model.penalty, self.n_jobs, with_spread=True)
        self.scores, spread = found.scores, found.spread
        self.completed[gaps.rows, gaps.columns] = self.fills(loadings)
        squares = np.vdot(self.completed, self.completed) + (gaps.rows.size + np.vdot(spread, loadings)) / model.tau
        return self.completed.T @ self.scores + spread / model.tau, float(squares)

    def fills(self, loadings: Floats) -> Floats:
        return at_gaps(self.scores, loadings, self.gaps)


def _cheaper_by_gaps(counts: Floats, width: int, rank: int) -> bool:
    """By rough counts of operations; matrix products count for less."""
    by_gaps = (counts**3 + counts * width + (counts > 0) * width**2 / 8).sum() + width**3
    return bool(by_gaps < ((counts > 0) * rank**3 + 2 * counts * rank**2 + width * (rank + 4)).sum())


def _fit(
    expectation: _ByGaps | _ByScores, model: _Model, n_rows: int, tol: float, max_iter: int
) -> tuple[_Model, int, bool]:
    """The last model, the number of steps, and whether they converged."""
    steps, converged, checked_tau = 0, False, math.inf
    with progress("Bayesian PCA", max_iter) as advance:
        while steps < max_iter and not converged:
            before, model = model.tau, model.updated(*expectation.moments(model), n_rows)
            if before > 1 / _SAFE_NOISE and not model.tau > before / 10:
                raise FloatingPointError("The noise leapt up from next to nothing.")
            steps += 1
            if steps % _STEPS_BETWEEN_CHECKS == 0:
                converged = abs(math.log10(checked_tau / model.tau)) < tol
                checked_tau = model.tau
            advance(1)
    return model, steps, converged


def _iterate(n_components: int | None, tol: float, max_iter: int, n_jobs: int | None, x: Floats) -> Imputation:
    """Update the model and the fills in turn until they settle."""
    n_rows, width = x.shape
    rank = min(width - 1, n_rows // 2) if n_components is None else min(n_components, width, n_rows)
    gaps, means = Gaps.of(x), np.nanmean(x, axis=0)
    centred = x - means
    unit = float(np.nanmax(np.abs(centred)))
    if unit == 0:
        return Imputation(means[gaps.columns])
    unit *= math.sqrt(np.nanmean(np.square(centred / unit)))
    centred /= unit
    zeroed = np.nan_to_num(centred)
    by_gaps = _cheaper_by_gaps(gaps.counts.astype(np.float64), width, rank)
    expectation = _ByGaps(centred, n_jobs) if by_gaps else _ByScores(zeroed, gaps, n_jobs)

    try:
        with np.errstate(over="raise", invalid="raise"):
            model, steps, converged = _fit(expectation, _Model.start(zeroed, rank, _VAGUE), n_rows, tol, max_iter)
    except (FloatingPointError, np.linalg.LinAlgError):
        model, steps, converged = _fit(expectation, _Model.start(zeroed, rank, _SAFE_NOISE), n_rows, tol, max_iter)
    fills = expectation.fills(model.loadings) * unit + means[gaps.columns]
    info = {"n_components": rank, "n_iter": steps, "converged": converged, "noise_sd": unit / math.sqrt(model.tau)}
    return Imputation(fills, info=info)


def impute_bpca(x: Floats, n_components: int | None, tol: float, max_iter: int, n_jobs: int | None) -> Imputation:
    """Fit the model by variational Bayes, and fill each gap from its row's scores."""
    observed = ~np.isnan(x)
    rank = None if n_components is None else check_count("n_components", n_components)
    settings = (rank, check_fraction("tol", tol), check_count("max_iter", max_iter), n_jobs)
    with single_threaded_blas():
        return impute_within(x, observed.sum(axis=1) > 0, observed.sum(axis=0) > 0, partial(_iterate, *settings))

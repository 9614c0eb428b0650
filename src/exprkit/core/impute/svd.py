"""Iterative SVD imputation (Troyanskaya et al. 2001), with the numbers of ``svdImpute`` in pcaMethods."""

from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, check_count, check_fraction
from exprkit.core.impute.conditional import Gaps
from exprkit.core.impute.low_rank import at_gaps, principal_axes, regress_observed
from exprkit.core.impute.measured import impute_within
from exprkit.core.impute.result import Imputation
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.progress import progress
from exprkit.errors import InputError

_DEFAULT_SHARE = 0.2
_LEAST_STEPS = 6
#: A gap's leverage is the factor by which the regression magnifies the variance of the row's noise.
_HIGH_LEVERAGE = 4.0
_SINGULAR_LEVERAGE = 1e8


def _undetermined(gaps: Gaps, leverage_sums: Floats, fills: Floats) -> Bools:
    """The rows that are singular, or whose high leverage takes a fill beyond all the data, which lie within 1."""
    counts = gaps.counts
    beyond = np.bincount(gaps.rows[np.abs(fills) > 1], minlength=counts.size) > 0
    limits = np.where(beyond, _HIGH_LEVERAGE, _SINGULAR_LEVERAGE) * counts
    return (counts > 0) & ~(np.abs(leverage_sums) <= limits)


def _iterate(rank: int, center: bool, tol: float, max_iter: int, n_jobs: int | None, x: Floats) -> Imputation:
    """Find the leading axes and the fills in turn until they settle."""
    gaps, rank = Gaps.of(x), min(rank, *x.shape)
    levels = np.nanmean(x, axis=1) if center else np.zeros(len(x))
    zeroed = x - levels[:, None]
    zeroed[gaps.rows, gaps.columns] = 0.0
    zeroed /= (unit := np.abs(zeroed).max() or 1.0)
    completed = zeroed.copy()
    fills = np.zeros(gaps.rows.size)
    left_out = np.zeros(len(x), bool)
    steps, converged = 0, False
    with progress("SVD imputation", max_iter) as advance:
        while steps < max_iter and not converged:
            squares, axes = principal_axes(completed, rank)
            scores, traces, _ = regress_observed(zeroed, gaps, axes, np.diag(squares == 0) * 1.0, n_jobs)
            before, fills = fills, at_gaps(scores, axes, gaps)
            # With orthonormal axes, the leverages of a row's gaps sum to the trace less the rank.
            # Left in, an undetermined row would pull an axis into its gaps, and grow without limit.
            left_out |= _undetermined(gaps, traces - rank, fills)
            zeroed[left_out] = completed[left_out] = fills[left_out[gaps.rows]] = 0.0
            settled = np.square(fills - before).sum() <= tol**2 * np.vdot(completed, completed)
            completed[gaps.rows, gaps.columns] = fills
            steps += 1
            converged = bool(settled) and steps >= _LEAST_STEPS
            advance(1)
    axes = principal_axes(completed, rank)[1]
    fills = at_gaps(completed @ axes, axes, gaps) * unit + levels[gaps.rows]
    return Imputation(fills, left_out[gaps.rows], info={"n_components": rank, "n_iter": steps, "converged": converged})


def impute_svd(
    x: Floats, n_components: int | None, center: bool, tol: float, max_iter: int, n_jobs: int | None
) -> Imputation:
    """Regress each row on the leading right singular vectors of the completed matrix, until the fills settle.

    Rows that cannot carry the regression leave the fit and take the fallback.
    """
    observed = ~np.isnan(x)
    default = max(1, round(_DEFAULT_SHARE * min(x.shape)))
    rank = default if n_components is None else check_count("n_components", n_components)
    if rank > 1 and rank >= min(x.shape):
        raise InputError(f"n_components must be below {min(x.shape)} for a matrix of shape {x.shape}; got {rank}.")
    rows = observed.sum(axis=1) >= rank
    settings = (rank, center, check_fraction("tol", tol), check_count("max_iter", max_iter), n_jobs)
    with single_threaded_blas():
        return impute_within(x, rows, observed[rows].any(axis=0), partial(_iterate, *settings))

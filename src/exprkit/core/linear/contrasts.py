"""Contrasts of a finished fit: limma's ``contrasts.fit``."""

from dataclasses import replace

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.linear.fit import LinearFit
from exprkit.errors import InputError


def correlations(covariance: Floats) -> Floats:
    """The correlation matrix. What has no variance correlates with nothing else."""
    variances = covariance.diagonal()
    scales = np.sqrt(np.where(variances > 0, variances, 1.0))
    found = np.nan_to_num(covariance / np.outer(scales, scales))
    np.fill_diagonal(found, 1.0)
    return found


def approximate_contrasts(fit: LinearFit, contrasts: Floats) -> LinearFit:
    """The fit of these contrasts (coefficients x contrasts), as R derives it.

    The standard errors take the coefficients' correlation from the complete design, so with gaps or weights they are
    approximate unless it is orthogonal. `fit_linear` gives exact ones.
    """
    if contrasts[np.isnan(fit.cov_coefficients.diagonal())].any():
        raise InputError("A contrast uses a column of the design that repeats others, so it cannot be estimated.")
    correlation = correlations(fit.cov_coefficients)
    stdev = np.nan_to_num(fit.solution_stdev)
    estimates = np.nan_to_num(fit.solution) @ contrasts
    variances = np.empty_like(estimates)
    for column, contrast in enumerate(contrasts.T):
        used = np.flatnonzero(contrast)
        terms = stdev[:, used] * contrast[used]
        variances[:, column] = np.einsum("gp,gp->g", terms @ correlation[np.ix_(used, used)], terms)
    lost = np.isnan(fit.solution) @ (contrasts != 0)
    estimates[lost] = variances[lost] = np.nan
    return replace(
        fit,
        solution=estimates,
        solution_stdev=np.sqrt(variances),
        null_directions=fit.null_directions @ contrasts,
        cov_coefficients=contrasts.T @ np.nan_to_num(fit.cov_coefficients) @ contrasts,
    )

"""Multiple imputation by data augmentation under a multivariate normal (Tanner and Wong 1987, Schafer 1997).

The means have a flat prior, and the covariance of the standardised columns an inverse Wishart prior whose two
parameters are estimated. With the covariance integrated out, this model looks the same from both sides: the columns
too are normal draws, with an inverse Wishart covariance between rows. The chain runs on the smaller covariance.
"""

from typing import Any

import numpy as np
from scipy.special import gammaln

from exprkit.core.arrays import Floats, as_floats, check_count
from exprkit.core.impute.normal import IncompleteRows
from exprkit.core.impute.result import Imputation
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.progress import progress

_EM_TOLERANCE = 1e-4
_MOST_EM_STEPS = 100
_LEAST_STEPS = 20
#: Candidates for the prior's scale, and for its degrees of freedom beyond the least that make it proper.
_PRIOR_SCALES = np.geomspace(1e-6, 1e4, 250)
_PRIOR_EXTRA_DF = np.geomspace(1, 1e3, 20)


class _Chain:
    """The parameters and fills of a standardised matrix."""

    def __init__(self, z: Floats, n_jobs: int | None) -> None:
        self.turned = z.shape[1] >= z.shape[0]
        work = as_floats(z.T) if self.turned else z
        self.n_rows, width = work.shape
        self.rows = IncompleteRows(work, n_jobs)
        self.order = np.argsort(self.rows.gaps.columns, kind="stable") if self.turned else slice(None)
        # Turned, each row has an unknown mean of its own, so only contrasts between its cells carry information.
        self.basis = np.linalg.qr(np.ones((width, 1)), "complete")[0][:, 1:] if self.turned else np.eye(width)
        self.size, self.df = self.basis.shape[1], self.n_rows - (not self.turned)
        self.mean, self.precision = np.zeros(width), self.basis @ self.basis.T

        self.df_choices = self.size - 1 + _PRIOR_EXTRA_DF
        halves = (self.df_choices[:, None] - np.arange(self.size)) / 2
        self.log_constants = (gammaln(halves + self.df / 2) - gammaln(halves)).sum(axis=1)

    def _refill(self, generator: np.random.Generator | None) -> Floats:
        """Refill the gaps, move the mean to that of the completed data, and return the scatter about it."""
        sums, products = self.rows.complete(self.mean, self.precision, generator)
        if self.turned:
            return self.basis.T @ products @ self.basis
        self.mean = sums / self.n_rows
        return products - np.outer(sums, self.mean)

    def _choose_prior(self, eigenvalues: Floats) -> None:
        """By the largest marginal likelihood."""
        log_determinants = np.log(_PRIOR_SCALES[:, None] + eigenvalues).sum(axis=1)
        df = self.df_choices[:, None]
        exponents = df * self.size * np.log(_PRIOR_SCALES) - (df + self.df) * log_determinants
        best_df, best_scale = np.unravel_index((self.log_constants[:, None] + exponents / 2).argmax(), exponents.shape)
        self.prior_df = float(self.df_choices[best_df])
        self.prior_scale = float(_PRIOR_SCALES[best_scale])

    def run_em(self) -> int:
        """Move to the centre of the posterior, and return the steps that this took."""
        before, steps = np.full((self.size, self.size), np.inf), 0
        with progress("EM", _MOST_EM_STEPS) as advance:
            while steps < _MOST_EM_STEPS:
                scatter = self._refill(None)
                eigenvalues, vectors = np.linalg.eigh(scatter)
                eigenvalues, vectors = np.maximum(eigenvalues, 0), self.basis @ vectors
                self._choose_prior(eigenvalues)
                self.precision = vectors * ((self.prior_df + self.df) / (eigenvalues + self.prior_scale)) @ vectors.T
                steps += 1
                advance(1)
                if np.abs(scatter - before).max() < _EM_TOLERANCE * self.df:
                    break
                before = scatter
        return steps

    def step(self, generator: np.random.Generator) -> None:
        """Draw the gaps given the parameters, then the parameters given the completed data."""
        scale = np.linalg.cholesky(self._refill(generator) + self.prior_scale * np.eye(self.size))
        # Bartlett's factor of a Wishart matrix.
        factor = np.tril(generator.standard_normal((self.size, self.size)), -1)
        np.fill_diagonal(factor, np.sqrt(generator.chisquare(self.prior_df + self.df - np.arange(self.size))))
        root = np.linalg.solve(scale.T, factor)
        if self.turned:
            root = self.basis @ root
        else:
            self.mean += np.linalg.solve(root.T, generator.standard_normal(self.size)) / np.sqrt(self.n_rows)
        self.precision = root @ root.T


def _run_chain(
    z: Floats, m: int, steps: int | None, generator: np.random.Generator, n_jobs: int | None
) -> tuple[Floats, dict[str, Any]]:
    chain = _Chain(z, n_jobs)
    em_steps = chain.run_em()
    # The chain forgets its past at the rate at which EM converges.
    steps = steps or max(_LEAST_STEPS, em_steps)
    draws = np.empty((m, chain.rows.gaps.rows.size))
    with progress("Data augmentation", m * steps) as advance:
        for draw in draws:
            for _ in range(steps):
                chain.step(generator)
                advance(1)
            draw[:] = chain.rows.fills[chain.order]
    prior_df = chain.prior_df - chain.size + z.shape[1]
    return draws, {"em_steps": em_steps, "steps": steps, "prior_df": prior_df, "prior_scale": chain.prior_scale}


def _standardised(x: Floats) -> tuple[Floats, Floats, Floats]:
    """The values, means and SDs. A column with one value is given the others' median SD; a constant one has SD 0."""
    counts = np.count_nonzero(~np.isnan(x), axis=0)
    low, high = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
    means = np.where(low < high, np.nanmean(x, axis=0), low)
    spans = np.where(low < high, high - low, 1.0)
    sds = spans * np.sqrt(np.nansum(np.square((x - means) / spans), axis=0) / np.maximum(counts - 1, 1))
    if sds.any():
        sds[counts == 1] = np.median(sds[sds > 0])
    return (x - means) / np.where(sds > 0, sds, 1.0), means, sds


def impute_mcmc(x: Floats, m: int, steps: int | None, generator: np.random.Generator, n_jobs: int | None) -> Imputation:
    """Draw m completed sets from one chain, started from EM. The fill is their mean.

    A row or column without a value takes the fallback: in each set, a copy of a random other one.
    """
    m = check_count("m", m)
    steps = None if steps is None else check_count("steps", steps)
    gaps = np.isnan(x)
    rows = gaps.sum(axis=1) < x.shape[1]
    columns = gaps.sum(axis=0) < x.shape[0]
    measured = x[np.ix_(rows, columns)]
    inner_gaps = np.isnan(measured)
    z, means, sds = _standardised(measured)
    gap_columns = np.nonzero(inner_gaps)[1]
    deviations = np.zeros((m, gap_columns.size))
    info: dict[str, Any] = {}
    if (modelled := sds[gap_columns] > 0).any():
        with single_threaded_blas():
            deviations[:, modelled], info = _run_chain(as_floats(z[:, sds > 0]), m, steps, generator, n_jobs)

    gap_rows, all_gap_columns = np.nonzero(gaps)
    draws = np.empty((m, gap_rows.size))
    for draw, deviation in zip(draws, deviations, strict=True):
        measured[inner_gaps] = means[gap_columns] + sds[gap_columns] * deviation
        row_source, column_source = (
            np.where(kept, kept.cumsum() - 1, generator.integers(kept.sum(), size=kept.size))
            for kept in (rows, columns)
        )
        draw[:] = measured[row_source[gap_rows], column_source[all_gap_columns]]
    fallback = ~(rows[gap_rows] & columns[all_gap_columns])
    unit = np.abs(draws).max() or 1.0
    error = unit * (draws / unit).std(axis=0, ddof=1) * np.sqrt(1 + 1 / m) if m > 1 else None
    return Imputation(draws.mean(axis=0), fallback, error, draws, info)

"""One linear model for each gene: limma's ``lmFit``."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.linear.design import (
    RANK_TOLERANCE,
    BlockLevels,
    Errors,
    independent_columns,
    indicators,
    orthonormal_basis,
)
from exprkit.core.linear.least_squares import CACHE_CELLS, LeastSquares, Solution
from exprkit.errors import InputError


@dataclass(frozen=True)
class LinearFit:
    """Estimates with a row per gene and a column per coefficient or contrast."""

    #: R's estimates. Where gaps leave a gene several equally good fits, they are those of one, chosen by column order.
    solution: Floats
    solution_stdev: Floats
    #: Each row is a way in which such a gene's estimates can move without changing its fit.
    null_directions: Floats
    null_genes: Ints
    #: The residual standard deviation: NaN without degrees of freedom, and exactly 0 for a perfect fit.
    sigma: Floats
    df_residual: Floats
    mean: Floats
    #: Genes x hypotheses: the sum of squares against each hypothesis, and its degrees of freedom.
    joint_squares: Floats
    joint_df: Floats
    #: Unscaled, for the complete design; NaN for a column that repeats others.
    cov_coefficients: Floats

    @cached_property
    def undetermined(self) -> Bools:
        """The estimates about which the gene's values say nothing."""
        found = np.zeros(self.solution.shape, dtype=bool)
        directions, columns = np.nonzero(np.abs(self.null_directions) > RANK_TOLERANCE)
        found[self.null_genes[directions], columns] = True
        return found

    @cached_property
    def coefficients(self) -> Floats:
        """The estimates, NaN where undetermined."""
        return np.where(self.undetermined, np.nan, self.solution)

    @cached_property
    def stdev_unscaled(self) -> Floats:
        """The estimates' standard errors at a residual variance of 1."""
        return np.where(self.undetermined, np.nan, self.solution_stdev)

    def of_columns(self, columns: Ints) -> "LinearFit":
        """The fit of these coefficients, in this order."""
        return replace(
            self,
            solution=self.solution[:, columns],
            solution_stdev=self.solution_stdev[:, columns],
            null_directions=self.null_directions[:, columns],
            cov_coefficients=self.cov_coefficients[np.ix_(columns, columns)],
        )

    def of_genes(self, genes: Ints) -> "LinearFit":
        """The fit of these genes, in this order."""
        per_gene = {name: getattr(self, name)[genes] for name in _PER_GENE}
        order = np.argsort(self.null_genes, kind="stable")
        first, stop = (np.searchsorted(self.null_genes[order], genes, side) for side in ("left", "right"))
        places = np.repeat(np.arange(len(genes)), stop - first)
        taken = order[first[places] + np.arange(len(places)) - np.searchsorted(places, places)]
        return replace(self, null_directions=self.null_directions[taken], null_genes=places, **per_gene)


_PER_GENE = [f.name for f in fields(LinearFit) if f.name not in ("null_directions", "null_genes", "cov_coefficients")]


def _joint_test(solution: Solution, hypothesis: Floats) -> tuple[Floats, int]:
    """The sum of squares against the part of the hypothesis that these genes can estimate, and its dimension."""
    if len(solution.lost):
        _, sizes, directions = np.linalg.svd(solution.null_directions @ hypothesis)
        hypothesis = hypothesis @ directions[np.count_nonzero(sizes > RANK_TOLERANCE) :].T
    estimates = solution.coefficients @ hypothesis
    precision = np.linalg.inv(hypothesis.T @ solution.covariance @ hypothesis)
    return ((precision @ estimates[:, :, None])[:, :, 0] * estimates).sum(axis=1), hypothesis.shape[1]


def finite_row_means(y: Floats) -> Floats:
    """The mean of each row's finite values; NaN if it has none."""
    with np.errstate(invalid="ignore"):
        means = y.mean(axis=1)
        if len(others := np.flatnonzero(~np.isfinite(means))):
            rest = y if len(others) == len(y) else y[others]
            finite = np.isfinite(rest)
            means[others] = np.where(finite, rest, 0.0).sum(axis=1) / np.count_nonzero(finite, axis=1)
    return means


def _fit_block(
    model: LeastSquares,
    contrasts: Floats,
    hypotheses: Sequence[Floats],
    weights: RowSource | None,
    y: Floats,
    rows: slice,
) -> tuple[dict[str, np.ndarray], bool]:
    """The fields of `LinearFit` for a block, and whether it has no gaps."""
    estimates, variances = np.empty((2, len(y), contrasts.shape[1]))
    joint_squares, joint_df = np.empty((2, len(y), len(hypotheses)))
    squares, df = np.empty((2, len(y)))
    null_genes = [np.empty(0, dtype=np.intp)]
    null_directions = [np.empty((0, contrasts.shape[1]))]
    complete = True
    for solution in model.solve(y, None if weights is None else weights[rows]):
        genes = solution.genes
        complete &= isinstance(genes, slice)
        estimates[genes] = solution.coefficients @ contrasts
        variances[genes] = np.einsum("gpk,pk->gk", np.tensordot(solution.covariance, contrasts, 1), contrasts)
        squares[genes], df[genes] = solution.residual_squares, solution.df_residual
        for number, hypothesis in enumerate(hypotheses):
            joint_squares[genes, number], joint_df[genes, number] = _joint_test(solution, hypothesis)
        if len(solution.lost):
            members = np.arange(rows.start, rows.stop)[genes]
            null_genes.append(np.repeat(members, len(solution.lost)))
            null_directions.append(np.tile(solution.null_directions @ contrasts, (len(members), 1)))
    lost = (variances <= 0) & contrasts.any(axis=0)
    estimates[lost] = variances[lost] = np.nan
    return {
        "solution": estimates,
        "solution_stdev": np.sqrt(variances),
        "null_directions": np.concatenate(null_directions),
        "null_genes": np.concatenate(null_genes),
        "sigma": np.sqrt(squares / np.where(df > 0, df, np.nan)),
        "df_residual": df,
        "mean": finite_row_means(y),
        "joint_squares": joint_squares,
        "joint_df": joint_df,
    }, complete


def _on_kept_columns(design: Floats, kept: Bools, contrasts: Floats) -> Floats:
    """The contrasts in terms of the columns that are kept, which the others repeat."""
    if not kept.all():
        repeats = np.linalg.lstsq(design[:, kept], design[:, ~kept])[0]
        if (np.abs(contrasts[~kept] - repeats.T @ contrasts[kept]) > RANK_TOLERANCE * np.abs(contrasts).max(0)).any():
            raise InputError("A contrast cannot be estimated, because columns of the design repeat each other.")
    return contrasts[kept]


def fit_linear(
    source: RowSource,
    design: Floats,
    *,
    contrasts: Floats | None = None,
    hypotheses: Sequence[Floats] = (),
    weights: RowSource | None = None,
    blocks: Ints | None = None,
    correlation: float = 0.0,
    absorbed: Ints | None = None,
    n_jobs: int | None = None,
) -> LinearFit:
    """Fit the design to each gene's finite values of positive weight.

    Parameters
    ----------
    design
        Samples x columns. A column that repeats those before it is left out, and its coefficient is NaN.
    contrasts
        Columns x contrasts: what to estimate, if not the coefficients. Their standard errors are exact for each gene.
    hypotheses
        Matrices like ``contrasts``, each to be tested as a whole.
    weights
        One for each sample, or genes x samples.
    blocks, correlation
        Samples with the same code have errors with this correlation.
    absorbed
        Instead of ``blocks``: samples with the same code share a level, as if the design began with a column for each
        code. Those levels are not reported, and hundreds of them cost little time.
    """
    errors = Errors.of(blocks, correlation)
    equal = np.ones(len(design))
    if absorbed is not None:
        errors = BlockLevels(indicators(absorbed))
        design = errors.whiten(design.T, equal).T
    kept = independent_columns(design)
    per_sample = weights is not None and len(weights.shape) == 1
    model = LeastSquares(design[:, kept], errors, np.asarray(weights, dtype=np.float64) if per_sample else equal)
    wanted = np.eye(len(kept))[kept] if contrasts is None else _on_kept_columns(design, kept, contrasts)
    joint = [orthonormal_basis(_on_kept_columns(design, kept, hypothesis)) for hypothesis in hypotheses]
    work = partial(_fit_block, model, wanted, joint, None if per_sample else weights)
    parts, complete = zip(*map_blocks(work, source, n_jobs, cells=CACHE_CELLS), strict=True)
    merged = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    # As in R, the weights of samples shape the common covariance only if every gene uses every sample.
    common = model if all(complete) and model.sample_weights.all() else replace(model, sample_weights=equal)
    covariance = wanted.T @ common.complete_covariance() @ wanted
    if contrasts is None:
        merged["solution"][:, ~kept] = merged["solution_stdev"][:, ~kept] = np.nan
        covariance[~kept] = covariance[:, ~kept] = np.nan
    return LinearFit(**merged, cov_coefficients=covariance)

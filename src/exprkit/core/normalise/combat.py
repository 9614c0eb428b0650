"""Adjusting each batch's location and scale by empirical Bayes: sva's ``ComBat`` (Johnson, Li and Rabinovic 2007)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks, row_blocks
from exprkit.core.linear.design import Errors, independent_columns, indicators
from exprkit.core.linear.least_squares import CACHE_CELLS, LeastSquares
from exprkit.core.parallel import thread_map
from exprkit.errors import InputError

_CONVERGED = 1e-4
_MOST_STEPS = 1000
#: A variance below this share of the squared level is rounding noise.
_NOISE = 1e-26


def _summarise(model: LeastSquares, membership: Floats, y: Floats, _: slice) -> tuple[Floats, Floats, Floats, Bools]:
    """Each gene's coefficients, its residual squares and values per batch, and whether some batch of it is constant."""
    coefficients = model.coefficients(y)
    squares = coefficients @ model.design.T
    squares -= y
    squares *= squares
    sizes, gaps = membership.sum(axis=0), np.isnan(squares)
    counts = np.tile(sizes, (len(y), 1))
    if gaps.any():
        squares[gaps] = 0
        counts -= gaps @ membership
    constant = np.zeros(len(y), dtype=bool)
    for members in (np.flatnonzero(column) for column in membership.T[sizes > 1]):
        genes = np.flatnonzero(y[:, members[0]] == y[:, members[1]])
        values = y[np.ix_(genes, members)]
        constant[genes] |= (values == values[:, :1]).all(axis=1)
    return coefficients, squares @ membership, counts, constant


@dataclass(frozen=True)
class _Batch:
    """Each gene's standardised values in one batch: their mean, their squares about it, and their number."""

    means: Floats
    squares: Floats
    counts: Floats

    def variances(self) -> Floats:
        """Of the genes with two values or more."""
        several = self.counts > 1
        return self.squares[several] / (self.counts[several] - 1)

    def parametric(self, mean_only: bool) -> tuple[Floats, Floats]:
        """Posterior means and variances under a normal and an inverse gamma prior, iterated as far as R does."""
        seen, variances = self.means[self.counts > 0], self.variances()
        if len(seen) < 2:
            return self.means, np.ones(len(self.means))
        centre = seen.mean()
        precision = max(seen.var(ddof=1), _NOISE) * self.counts

        def located(scales: Floats) -> Floats:
            return (precision * self.means + scales * centre) / (precision + scales)

        scales = np.ones(len(self.means))
        if mean_only or len(variances) < 2 or not variances.any():
            return located(scales), scales
        shape = 2 + variances.mean() ** 2 / max(variances.var(ddof=1), _NOISE)
        rate = (shape - 1) * variances.mean()
        scales[self.counts > 1] = variances
        locations = self.means
        for _ in range(_MOST_STEPS):
            moved = located(scales)
            squares = self.squares + self.counts * (self.means - moved) ** 2
            scaled = (rate + squares / 2) / (self.counts / 2 + shape - 1)
            with np.errstate(divide="ignore", invalid="ignore"):
                # R divides by the signed location, so negative ones never hold the iteration up.
                changes = np.fmax(np.abs(moved - locations) / locations, np.abs(scaled - scales) / scales)
            locations, scales = moved, scaled
            if not (changes[self.counts > 0] > _CONVERGED).any():
                break
        return locations, scales

    def nonparametric(self, mean_only: bool) -> tuple[Floats, Floats]:
        """The other genes' means and variances, averaged by how likely they make each gene's values."""
        variances = np.ones(len(self.means)) if mean_only else self.squares / np.maximum(self.counts - 1, 1)
        donors = np.flatnonzero((self.counts > 0) & (variances > _NOISE) & (mean_only | (self.counts > 1)))
        if len(donors) < 2:
            return self.parametric(mean_only)
        means, variances = self.means[donors], variances[donors]
        own = np.column_stack([self.squares + self.counts * self.means**2, self.counts * self.means, self.counts])
        terms = np.array([-0.5 / variances, means / variances, -(means**2 / variances + np.log(variances)) / 2])
        found = np.empty((len(own), 2))
        for rows in row_blocks((len(own), len(donors)), CACHE_CELLS):
            logs = own[rows] @ terms
            selves = np.arange(*np.searchsorted(donors, (rows.start, rows.stop)))
            logs[donors[selves] - rows.start, selves] = -np.inf
            weights = np.exp(logs - logs.max(axis=1, keepdims=True))
            found[rows] = weights @ np.column_stack([means, variances]) / weights.sum(axis=1, keepdims=True)
        return found[:, 0], found[:, 1]


def _model(membership: Floats, covariates: Floats) -> LeastSquares:
    if membership.shape[1] < 2:
        raise InputError("ComBat needs at least two batches.")
    design = np.hstack([membership, covariates])
    if not independent_columns(design).all():
        repeated = not independent_columns(np.column_stack([np.ones(len(design)), covariates])).all()
        raise InputError(
            "The covariates repeat each other. Leave one out."
            if repeated
            else "The batches cannot be told apart from the classes or covariates that are to be kept."
        )
    return LeastSquares(design, Errors(), np.ones(len(design)))


@dataclass(frozen=True)
class ComBat:
    """The fitted adjustment: a value's distance from its expectation is shifted, then multiplied."""

    #: Each gene's expectation where the covariates are 0, and genes x covariates.
    level: Floats
    slopes: Floats
    covariate_means: Floats
    #: Genes x batches; 0 and 1 for the reference batch, and for a gene that is left as it is.
    shifts: Floats
    factors: Floats
    #: Whether only locations were adjusted, by request or because a batch has one sample.
    mean_only: bool

    @classmethod
    def fit(
        cls,
        source: RowSource,
        batches: Ints,
        covariates: Floats | None = None,
        *,
        mean_only: bool = False,
        reference: int | None = None,
        parametric: bool = True,
        n_jobs: int | None = None,
    ) -> "ComBat":
        """Estimate the adjustment of batches, coded from 0, keeping the effects of covariates (without an intercept).

        A gene that is constant in some batch, or has no value in the reference batch, is left as it is.
        """
        numbers = np.empty((len(batches), 0)) if covariates is None else covariates
        used, membership = np.unique(batches), indicators(batches)
        sizes = membership.sum(axis=0)
        mean_only = mean_only or bool((sizes == 1).any())
        work = partial(_summarise, _model(membership, numbers), membership)
        parts = map_blocks(work, source, n_jobs, cells=CACHE_CELLS)
        coefficients, squares, counts, constant = (np.concatenate(part) for part in zip(*parts, strict=True))
        levels, slopes = np.hsplit(coefficients, [len(used)])

        standard = np.ones(len(used), dtype=bool) if reference is None else used == reference
        shares = (counts > 0) * sizes * standard
        # A reference with a single value has no spread of its own, so all batches supply it.
        pooled = standard | (counts[:, standard].sum(axis=1, keepdims=True) < 2)
        with np.errstate(invalid="ignore"):
            level = (levels * shares).sum(axis=1) / shares.sum(axis=1)
            variance = (squares * pooled).sum(axis=1) / (counts * pooled).sum(axis=1)
        genes = np.flatnonzero(~constant & (variance > _NOISE * level**2))
        sd = np.sqrt(variance[genes])

        def posterior(column: int) -> tuple[Floats, Floats]:
            number = counts[genes, column]
            means = np.where(number > 0, (levels[genes, column] - level[genes]) / sd, 0.0)
            batch = _Batch(means, squares[genes, column] / variance[genes], number)
            return batch.parametric(mean_only) if parametric else batch.nonparametric(mean_only)

        adjusted = [column for column, code in enumerate(used) if code != reference]
        shifts = np.zeros((len(level), used[-1] + 1))
        factors = np.ones((len(level), used[-1] + 1))
        for column, (locations, scales) in zip(adjusted, thread_map(posterior, adjusted, n_jobs), strict=True):
            shifts[genes, used[column]] = locations * sd
            factors[genes, used[column]] = 1 / np.sqrt(scales)
        return cls(np.nan_to_num(level), slopes.copy(), numbers.mean(axis=0), shifts, factors, mean_only)

    def apply(
        self,
        x: Floats,
        batches: Ints,
        covariates: Floats | None = None,
        rows: slice = slice(None),
        *,
        n_jobs: int | None = None,
    ) -> Floats:
        """Adjust each sample of these ``rows`` alone. An unknown batch, coded -1, stays as it is.

        Without covariates, the samples are taken to have the training samples' mean ones.
        """
        membership = indicators(batches, self.shifts.shape[1]).T
        numbers = np.tile(self.covariate_means, (len(batches), 1)) if covariates is None else covariates
        terms = np.vstack([np.ones(len(batches)), numbers.T, membership])
        effects = np.column_stack([self.level[rows], self.slopes[rows], self.shifts[rows]])
        shifts = self.shifts[rows]
        gains = self.factors[rows] - 1
        result = np.empty(x.shape)

        def adjust(block: slice) -> None:
            # Written as a change to x, so that what is not adjusted keeps its bits.
            change = np.subtract(x[block], effects[block] @ terms, out=result[block])
            change *= gains[block] @ membership
            change -= shifts[block] @ membership
            change += x[block]

        thread_map(adjust, row_blocks(x.shape, CACHE_CELLS), n_jobs)
        return result

"""The missForest loop: each incomplete column in turn is predicted from the others, until the fills stop settling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints, check_count
from exprkit.core.extended import r_mean
from exprkit.core.impute.missforest.forest import Growth, Table, classify, regress
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.progress import progress
from exprkit.core.random_forest.forest import Plan, elect, fit_classification, fit_regression
from exprkit.core.rng.uniform import State, sample_with_replacement
from exprkit.errors import InputError


@dataclass(frozen=True)
class Factor:
    """A categorical column, whose values number its levels from 0."""

    #: The weight of each level when the column is predicted.
    weights: Floats
    ordered: bool = False


@dataclass(frozen=True)
class Settings:
    """The options of missForest, with R's defaults."""

    maxiter: int = 10
    ntree: int = 100
    mtry: int | None = None
    #: The smallest leaf, for numeric and for categorical columns.
    nodesize: tuple[int, int] = (5, 1)
    replace: bool = True
    decreasing: bool = False
    #: Draws for each tree, by column.
    sampsize: Mapping[int, int] = field(default_factory=dict)
    n_jobs: int | None = None
    #: With "randomForest", ``nodesize`` is the largest node that is left unsplit, and ``maxnodes`` limits the leaves.
    backend: str = "ranger"
    maxnodes: int | None = None

    def growth(self, n_columns: int, target: int, categorical: bool = False) -> Growth:
        """How to grow the forest for one of so many columns."""
        mtry = int(n_columns**0.5) if self.mtry is None else check_count("mtry", self.mtry)
        if mtry >= n_columns:
            raise InputError(f"mtry can be at most {n_columns - 1}, the number of other variables; got {mtry}.")
        return Growth(
            check_count("ntree", self.ntree),
            mtry,
            check_count("nodesize", self.nodesize[categorical]),
            bool(self.replace),
            self.sampsize.get(target),
            self.n_jobs,
        )


@dataclass(frozen=True)
class Sweep:
    """The state after a pass over the columns."""

    number: int
    #: In the order of ``x[np.isnan(x)]``.
    fills: Floats
    #: Out of bag, by column: the mean squared error, or the share of wrong classes; 0 for a complete column.
    column_errors: Floats
    #: The out-of-bag NRMSE if there are numeric columns, and PFC if there are categorical ones.
    errors: dict[str, float]
    #: How much this pass changed the columns of each kind.
    changes: Floats


def _commonest(observed: Floats, n_gaps: int, state: State) -> float:
    """The commonest level. R draws among the tied ones, with the gaps as one more, until it has a level."""
    counts = np.bincount(observed.astype(np.intp))
    tied = np.flatnonzero(counts == counts.max())
    while (drawn := sample_with_replacement(state, tied.size + int(n_gaps == counts.max()), 1)[0]) == tied.size:
        pass
    return float(tied[drawn])


def _by_random_forest(
    table: Table, target: int, known: Bools, factors: Mapping[int, Factor], settings: Settings, state: State
) -> tuple[Floats, float]:
    """`_predict` with the forests of R's randomForest."""
    growth = settings.growth(len(table.values), target, target in factors)
    sizes = () if growth.sample_size is None else (growth.sample_size,)
    plan = Plan(growth.ntree, growth.mtry, growth.min_leaf, growth.replace, sizes, settings.maxnodes)
    x = table.values.copy()
    y = table.values[target, known]
    n_levels = np.zeros(len(table.values), np.int64)
    for j, factor in factors.items():
        if factor.ordered:
            x[j] += 1
        else:
            n_levels[j] = factor.weights.size
    x, n_levels = np.delete(x, target, axis=0), np.delete(n_levels, target)
    if target not in factors:
        forest = fit_regression(state, x[:, known], n_levels, y, plan)
        return forest.predict(x[:, ~known]), float(forest.errors[-1, -1])
    present, classes = np.unique(y.astype(np.intp), return_inverse=True)
    cutoff = np.full(present.size, 1 / present.size)
    forest = fit_classification(state, x[:, known], n_levels, classes, plan, factors[target].weights[present], cutoff)
    # R's predict does not save the generator.
    winners = elect(state.copy(), forest.predict(x[:, ~known]), cutoff)
    return present[winners].astype(np.float64), float(forest.errors[-1, -1])


def _predict(
    table: Table, target: int, known: Bools, factors: Mapping[int, Factor], settings: Settings, state: State
) -> tuple[Floats, float]:
    """The fills of a column, and its out-of-bag error."""
    values = table.values[target]
    growth = settings.growth(len(table.values), target, target in factors)
    if target in factors and np.ptp(values[known]) == 0:
        return values[~known], 0.0
    if settings.backend == "randomForest":
        return _by_random_forest(table, target, known, factors, settings, state)
    if target not in factors:
        predicted = regress(table, target, known, growth, state)
    else:
        unordered = np.array([j for j, factor in factors.items() if j != target and not factor.ordered], np.intp)
        predicted = classify(table, target, known, growth, state, factors[target].weights, unordered)
    misses = (predicted - values)[known & ~np.isnan(predicted)]
    losses = misses != 0 if target in factors else misses**2
    return predicted[~known], float(losses.mean()) if losses.size else np.nan


def _changes(values: Floats, steps: Floats, steps_in_factors: Bools, categorical: Bools) -> Floats:
    """How much the fills have changed, from the step that each has just taken."""
    changes = []
    if not categorical.all():
        squares = np.einsum("ij,ij->i", values, values)[~categorical].sum()
        changes.append((steps[~steps_in_factors] ** 2).sum() / (squares or 1))
    if categorical.any():
        changes.append(np.count_nonzero(steps[steps_in_factors]) / (categorical.sum() * values.shape[1]))
    return np.array(changes)


def _normalise(values: Floats, categorical: Bools) -> tuple[Floats, float]:
    """Divide the numeric variables by one unit, in place. Return each variable's unit, and the new pooled variance.

    A power of two changes no digit, and keeps the squares of very large and very small numbers in range.
    """
    numbers = values[~np.isnan(values) & ~categorical[:, None]]
    unit = np.ldexp(0.5, np.frexp(np.abs(numbers).max(initial=0))[1])
    units = np.where(categorical, 1.0, unit)
    values /= units[:, None]
    numbers /= unit
    return units, numbers.var(ddof=1) if numbers.size > 1 else 0.0


def _overall_errors(column_errors: Floats, categorical: Bools, variance: float) -> dict[str, float]:
    errors = {}
    if not categorical.all():
        errors["NRMSE"] = float(np.sqrt(column_errors[~categorical].mean() / variance)) if variance else np.nan
    if categorical.any():
        errors["PFC"] = float(column_errors[categorical].mean())
    return errors


def _visiting_order(known: Bools, decreasing: bool) -> Ints:
    n_gaps = (~known).sum(axis=1)
    order = n_gaps.argsort(kind="stable")[:: -1 if decreasing else 1]
    return order[n_gaps[order] > 0] if len(known) > 1 else order[:0]


def miss_forest(
    x: Floats,
    state: State,
    settings: Settings,
    factors: Mapping[int, Factor] | None = None,
    report: Callable[[Sweep], None] | None = None,
) -> Sweep:
    """The last pass that improved on the one before, or pass ``maxiter``. Each column of x must have a value."""
    factors = factors or {}
    maxiter = check_count("maxiter", settings.maxiter)
    values = x.T.copy()
    known = ~np.isnan(values)
    categorical = np.isin(np.arange(len(values)), list(factors))
    units, variance = _normalise(values, categorical)
    gap_rows, gap_columns = np.nonzero(~known.T)
    for j, (column, has) in enumerate(zip(values, known, strict=True)):
        column[~has] = _commonest(column[has], (~has).sum(), state) if j in factors else r_mean(column[has])
    table = Table(values)
    order = _visiting_order(known, settings.decreasing).tolist()

    previous = Sweep(0, np.empty(0), np.empty(0), {}, np.array(np.inf))
    with progress("missForest", maxiter * len(order)) as advance, single_threaded_blas():
        for number in range(1, maxiter + 1):
            before, errors = values[gap_columns, gap_rows], np.zeros(len(values))
            for j in order:
                values[j, ~known[j]], errors[j] = _predict(table, j, known[j], factors, settings, state)
                table.refresh(j)
                advance(1)
            overall = _overall_errors(errors, categorical, variance)
            with np.errstate(over="ignore"):
                errors = errors * units * units
            fills = values[gap_columns, gap_rows]
            changes = _changes(values, fills - before, categorical[gap_columns], categorical)
            sweep = Sweep(number, fills * units[gap_columns], errors, overall, changes)
            if report is not None:
                report(sweep)
            if number < maxiter and not (sweep.changes < previous.changes).any():
                break
            previous = sweep
    return previous

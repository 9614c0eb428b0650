"""The functions of R's missForest package."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, check_count, check_fraction
from exprkit.core.impute.missforest.sweeps import Factor, Settings, Sweep, miss_forest
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.core.rng.uniform import sample
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.r._missforest_table import MixedTable
from exprkit.r._notices import differs_from_r, with_notices

_SQUARES_UNDERFLOW = np.sqrt(np.finfo(np.float64).tiny)


@dataclass(frozen=True)
class MissForestResult:
    """What `missForest` returns."""

    #: The completed data: a DataFrame if the input is one, else an array.
    ximp: Any
    #: The out-of-bag "NRMSE" and "PFC", or with ``variablewise`` each column's "MSE" or "PFC".
    OOBerror: pd.Series
    #: `mixError` against ``xtrue``, if that was given.
    error: pd.Series | None = None


def _per_column(option: str, entries: Any, names: pd.Index) -> dict[int, Any]:
    """The entries that are not None, by position, from a list with one for each column or a dict by name."""
    if isinstance(entries, Mapping):
        if unknown := [name for name in entries if name not in names]:
            raise InputError(f"{option} names columns that xmis does not have: {quote_some(unknown)}.")
        entries = [entries.get(name) for name in names]
    if entries is not None and (not hasattr(entries, "__len__") or len(entries) != len(names)):
        raise InputError(f"{option} must be a list with an entry for each of the {len(names)} columns, or a dict.")
    return {j: entry for j, entry in enumerate(() if entries is None else entries) if entry is not None}


def _factors(table: MixedTable, classwt: Any) -> dict[int, Factor]:
    given = _per_column("classwt", classwt, table.names)
    if numeric := sorted(given.keys() - table.levels.keys()):
        raise InputError(f"classwt must be None for the numeric columns {quote_some(table.names[numeric])}.")
    factors = {}
    for j, dtype in table.levels.items():
        weights = np.array(given.get(j, np.ones(len(dtype.categories))), dtype=np.float64)
        if weights.shape != dtype.categories.shape or not (np.isfinite(weights) & (weights > 0)).all():
            raise InputError(f"classwt must give a positive weight to each category of {str(table.names[j])!r}.")
        factors[j] = Factor(weights, bool(dtype.ordered))
    return factors


def _sample_sizes(table: MixedTable, sampsize: Any) -> dict[int, int]:
    sizes = _per_column("sampsize", sampsize, table.names)
    for j, size in sizes.items():
        if np.ndim(size):
            raise InputError("sampsize by class is not supported. Give one number for each column.")
        sizes[j] = check_count("sampsize", size)
        if size > (available := (~np.isnan(table.values[:, j])).sum()):
            raise InputError(f"sampsize is {size} for {str(table.names[j])!r}, which has only {available} values.")
    return sizes


def _report(table: MixedTable, truth: MixedTable | None, sweep: Sweep) -> None:
    figures = {"estimated error": list(sweep.errors.values()), "difference": sweep.changes.tolist()}
    if truth is not None:
        figures["error"] = _mixed_error(Imputation(sweep.fills).complete(table.values), table, truth).tolist()
    texts = [f"{name} {' '.join(f'{value:.7g}' for value in values)}" for name, values in figures.items()]
    print(f"missForest iteration {sweep.number}: {'; '.join(texts)}", file=sys.stderr)


def _note_departures(table: MixedTable, settings: Settings) -> None:
    gaps = np.isnan(table.values)
    predicted = table.values[:, table.categorical & gaps.any(axis=0)]
    larger_leaf = settings.backend == "ranger" and settings.nodesize[1] > 1
    if larger_leaf and any(np.nanmin(column) < np.nanmax(column) for column in predicted.T):
        differs_from_r("a_larger_leaf_for_classes_keeps_the_best_cut", "With this nodesize ranger misses the best cut")
    if 0 < np.abs(table.values[~gaps & ~table.categorical]).max(initial=0) < _SQUARES_UNDERFLOW:
        differs_from_r("a_tiny_unit_changes_nothing", "The values are so small that their squares underflow in R")


@with_notices
def missForest(
    xmis: Any,
    maxiter: int = 10,
    ntree: int = 100,
    variablewise: bool = False,
    decreasing: bool = False,
    verbose: bool = False,
    mtry: int | None = None,
    replace: bool = True,
    classwt: Any = None,
    cutoff: None = None,
    strata: None = None,
    sampsize: Any = None,
    nodesize: Sequence[int] | None = None,
    maxnodes: int | None = None,
    xtrue: Any = None,
    parallelize: str = "no",
    num_threads: int | None = None,
    backend: str = "ranger",
    *,
    seed: Seed = DEFAULT_SEED,
) -> MissForestResult:
    """Fill the gaps with random forests, as R's ``set.seed(seed); missForest(xmis)`` does.

    Parameters
    ----------
    xmis
        Observations x variables: an array, or a DataFrame with numeric and categorical columns.
    maxiter
        The most passes over the columns.
    ntree
        Trees in each forest.
    variablewise
        Give the out-of-bag error of each column.
    decreasing
        Begin each pass with the column that has the most gaps.
    verbose
        Print the errors and the change after each pass, on standard error.
    mtry
        Predictors tried at each node; by default the square root of the number of columns, rounded down.
    replace
        Whether a tree draws its rows with replacement.
    classwt
        For each column, None or a weight for each category. A dict by column name also works.
    sampsize
        For each column, the number of rows that a tree draws. A dict by column name also works.
    nodesize
        The smallest leaf for numeric and for categorical columns; by default (5, 1). For the randomForest backend, the
        largest node that is left unsplit.
    xtrue
        The complete data, to measure the true error.
    num_threads
        Threads; all cores by default. The result does not depend on it.
    parallelize
        ``"no"`` or ``"forests"``, which give the same result.
    backend
        ``"ranger"`` or ``"randomForest"``. The latter with ``nodesize=(1, 5)`` is missForest 1.4 and 1.5.
    maxnodes
        The most leaves of a tree, for the randomForest backend.
    cutoff, strata
        Refused.
    seed
        A number as in ``set.seed``, or a stream from `set_seed`.

    Returns
    -------
    ``ximp``, ``OOBerror`` and ``error``.
    """
    check_choice("backend", backend, ("ranger", "randomForest"))
    for name, value in {"cutoff": cutoff, "strata": strata}.items():
        if value is not None:
            raise InputError(f"{name} is not supported. Leave it out.")
    if maxnodes is not None and backend == "ranger":
        raise InputError("maxnodes is not supported by ranger, only by the randomForest backend.")
    if backend == "randomForest" and parallelize != "no":
        raise InputError("parallelize must be 'no' with randomForest: in R its result depends on the workers.")
    check_choice("parallelize", parallelize, ("no", "forests"))
    if nodesize is not None and np.shape(nodesize) != (2,):
        raise InputError(f"nodesize must be two numbers, for numeric and for categorical columns; got {nodesize!r}.")
    table = MixedTable.read(xmis, "xmis")
    if (empty := np.isnan(table.values).all(axis=0)).any():
        raise InputError(f"These columns have no value at all: {quote_some(table.names[empty])}. Remove them first.")
    truth = None if xtrue is None else table.read_alike(xtrue, "xtrue")
    leaves = (5, 1) if nodesize is None else (nodesize[0], nodesize[1])
    most_leaves = None if maxnodes is None else check_count("maxnodes", maxnodes)
    settings = Settings(
        maxiter,
        ntree,
        mtry,
        leaves,
        replace,
        decreasing,
        _sample_sizes(table, sampsize),
        num_threads,
        backend,
        most_leaves,
    )
    report = partial(_report, table, truth) if verbose else None

    sweep = miss_forest(table.values, as_stream(seed).state, settings, _factors(table, classwt), report)
    _note_departures(table, settings)
    completed = Imputation(sweep.fills).complete(table.values)
    by_column = pd.Series(sweep.column_errors, index=np.where(table.categorical, "PFC", "MSE"))
    return MissForestResult(
        table.restore(completed),
        by_column if variablewise else pd.Series(sweep.errors),
        None if truth is None else _mixed_error(completed, table, truth),
    )


def prodNA(x: Any, noNA: float = 0.1, *, seed: Seed = DEFAULT_SEED) -> Any:
    """A copy of an array or DataFrame with the share ``noNA`` of its cells blanked, the same ones as in R."""
    if np.ndim(x) != 2:
        raise InputError(f"x must be a matrix with rows and columns; its shape is {np.shape(x)}.")
    blank = np.zeros(np.size(x), dtype=bool)
    blank[sample(as_stream(seed).state, blank.size, int(blank.size * check_fraction("noNA", noNA)))] = True
    blank = blank.reshape(np.shape(x), order="F")
    return x.mask(blank) if isinstance(x, pd.DataFrame) else np.where(blank, np.nan, x)


def _mixed_error(imputed: Floats, table: MixedTable, truth: MixedTable) -> pd.Series:
    gaps, errors = np.isnan(table.values), {}
    if not table.categorical.all():
        cells = gaps & ~table.categorical
        true = truth.values[cells]
        variance = true.var(ddof=1) if true.size > 1 else 0
        errors["NRMSE"] = np.sqrt(np.mean((imputed[cells] - true) ** 2) / variance) if variance else np.nan
    if table.categorical.any():
        cells = gaps & table.categorical
        errors["PFC"] = np.mean(imputed[cells] != truth.values[cells]) if cells.any() else 0.0
    return pd.Series(errors, dtype=np.float64)


def mixError(ximp: Any, xmis: Any, xtrue: Any) -> pd.Series:
    """The error in the gaps of ``xmis``: "NRMSE" for numeric columns, "PFC" (the share wrong) for categorical ones."""
    table = MixedTable.read(xmis, "xmis")
    return _mixed_error(table.read_alike(ximp, "ximp").values, table, table.read_alike(xtrue, "xtrue"))


def nrmse(ximp: Any, xmis: Any, xtrue: Any) -> float:
    """The root mean squared error in the numeric gaps of ``xmis``, over the standard deviation of their true values."""
    errors = mixError(ximp, xmis, xtrue)
    if "NRMSE" not in errors:
        raise InputError("nrmse needs a numeric column. Use mixError for categorical ones.")
    return float(errors["NRMSE"])

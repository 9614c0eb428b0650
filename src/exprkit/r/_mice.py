"""``mice`` and ``complete`` of R's mice package."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats, check_count
from exprkit.core.impute.mice.chains import run_chains
from exprkit.core.impute.mice.plan import Event, Plan
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.r import _mice_arguments as arguments
from exprkit.r._matrix import check_order
from exprkit.r._mice_notices import announce
from exprkit.r._mice_table import TEXT, MiceTable
from exprkit.r._notices import with_notices


@dataclass(frozen=True)
class Mids:
    """A multiply imputed data set, as `mice` returns it. The columns of an array are called V1, V2, ..."""

    data: pd.DataFrame = field(repr=False)
    #: For each column, its imputed rows x the imputations 1 to m.
    imp: dict[Any, pd.DataFrame] = field(repr=False)
    m: int
    where: pd.DataFrame = field(repr=False)
    nmis: pd.Series = field(repr=False)
    method: pd.Series
    predictorMatrix: pd.DataFrame = field(repr=False)
    visitSequence: list[Any] = field(repr=False)
    ignore: Bools = field(repr=False)
    iteration: int
    #: The mean and variance of the imputed values: columns x iterations x imputations.
    chainMean: Floats = field(repr=False)
    chainVar: Floats = field(repr=False)
    #: Columns ``it``, ``im``, ``dep``, ``meth`` and ``out``; no rows if nothing happened.
    loggedEvents: pd.DataFrame = field(repr=False)


EVENT_COLUMNS = ["it", "im", "dep", "meth", "out"]


def _event_row(event: Event, names: list[Any], methods: Sequence[str]) -> tuple[Any, ...]:
    if event.iteration == 0:
        return 0, 0, "", event.kind, str(names[event.column])
    outcome = {
        "dropped": ", ".join(str(names[j]) for j in event.others),
        "singular": f"nearly singular: ridge {event.penalty:g} in the parameter draw",
        "ridge": f"more predictors than the rows determine: Bayesian ridge with penalty {event.penalty:.4g}",
    }[event.kind]
    return event.iteration, event.imputation, str(names[event.column]), methods[event.column], outcome


@with_notices
def mice(
    data: Any,
    m: int = 5,
    method: Any = None,
    predictorMatrix: Any = None,
    ignore: Any = None,
    where: Any = None,
    blocks: None = None,
    visitSequence: Any = None,
    formulas: None = None,
    calltype: None = None,
    blots: None = None,
    post: None = None,
    defaultMethod: Sequence[str] = ("pmm", "logreg", "polyreg", "polr"),
    maxit: int = 5,
    printFlag: bool = True,
    seed: Seed = DEFAULT_SEED,
    data_init: Any = None,
    **options: Any,
) -> Mids:
    """Impute a table m times by chained equations, with the numbers of R's ``mice``.

    Parameters
    ----------
    data
        Observations x variables: an array, or a DataFrame of numbers, truth values and categories.
        As in R, text takes no part.
    m
        The number of imputations.
    method
        "pmm" or "sample"; for numbers "norm", "norm.nob", "norm.boot", "norm.predict" or "mean"; for categories
        "logreg", "polyreg" or "polr". One for all columns, a list with one for each, or a dict by column. "" leaves a
        column as it is.
    predictorMatrix
        Targets x predictors, with 1 where the column predicts the row. By default all others do.
    ignore
        For each row, whether to keep it out of the models. It is still imputed.
    where
        The cells to impute, by position; the missing ones by default.
    visitSequence
        "roman" (left to right), "arabic", "monotone", "revmonotone", or a list of column names.
    defaultMethod
        For columns without a method: those for numbers, two levels, more levels, and more ordered levels.
    maxit
        The number of iterations.
    printFlag
        Show progress if the run turns out to be long.
    seed
        A number as in ``set.seed``, or a stream from `set_seed`.
    data_init
        Complete data to start from, in place of random draws.
    blocks, formulas, calltype, blots, post
        Refused.
    **options
        ``donors``, ``matchtype``, ``ridge``, ``ls_meth`` ("qr" or "ridge"), ``maxcor``, ``quantify`` and
        ``remove_collinear``.

    Returns
    -------
    ``data``, ``imp``, ``m``, ``where``, ``nmis``, ``method``, ``predictorMatrix``, ``visitSequence``, ``ignore``,
    ``iteration``, ``chainMean``, ``chainVar`` and ``loggedEvents``. `complete` gives the completed data.
    """
    refused = {"blocks": blocks, "formulas": formulas, "calltype": calltype, "blots": blots, "post": post}
    if given := [name for name, value in refused.items() if value is not None]:
        raise InputError(f"mice does not support {quote_some(given)}. State the models by method and predictorMatrix.")
    table = MiceTable.read(data)
    values, names, gaps = table.values, table.frame.columns, np.isnan(table.values)
    rows = data.index if isinstance(data, pd.DataFrame) else None
    for name, value in (("where", where), ("ignore", ignore), ("data_init", data_init)):
        check_order(value, name, rows, names)
    cells = gaps if where is None else arguments.flags("where", where, values.shape)
    ignored = np.zeros(len(values), bool) if ignore is None else arguments.flags("ignore", ignore, (len(values),))
    methods = arguments.methods_by_column(method, arguments.default_methods(table, defaultMethod), names)
    is_text = np.array(table.kinds) == TEXT
    if (unfilled := is_text & cells.any(axis=0)).any():
        advice = "As in R, text is not imputed and predicts nothing. Convert it with .astype('category')."
        warnings.warn(f"The gaps of {quote_some(names[unfilled])} stay. {advice}", stacklevel=3)
    methods = [name if cells[:, j].any() and not is_text[j] else "" for j, name in enumerate(methods)]
    for j, name in enumerate(methods):
        arguments.check_method(name, table, j)
    if (empty := gaps[~ignored].all(axis=0) & np.array([name != "" for name in methods])).any():
        raise InputError(f"These columns have no value to learn from: {quote_some(names[empty])}. Remove them first.")
    visits = arguments.visiting_order(visitSequence, names, cells)
    everything = ~np.eye(len(names), dtype=bool)
    predictors = everything if predictorMatrix is None else arguments.predictor_flags(predictorMatrix, names)
    if isinstance(visitSequence, str) and visitSequence == "monotone" and maxit == 1:
        turn = np.argsort(visits)
        predictors &= turn[:, None] > turn
    start = None if data_init is None else table.encode(data_init, "data_init")
    if start is not None and (start.shape != values.shape or np.isnan(start[cells]).any()):
        raise InputError(f"data_init must have the shape of the data, {values.shape}, and no missing values.")
    factors, labels = table.factors()
    plan = Plan(
        methods,
        m,
        maxit,
        arguments.tuning(options),
        predictors,
        None if where is None else cells,
        None if ignore is None else ignored,
        visits,
        start,
        bool(options.get("remove_collinear", True)),
        factors,
    )

    chains = run_chains(values, plan, as_stream(seed).state, "mice" if printFlag else None)
    announce(chains.departures, names)
    frame = table.frame
    used = predictors & ~chains.set_aside & ~chains.set_aside[:, None]
    return Mids(
        data=frame,
        imp={name: table.fills(j, chains.imputed[j], cells[:, j]) for j, name in enumerate(names)},
        m=int(m),
        where=pd.DataFrame(cells, frame.index, names),
        nmis=pd.Series(gaps.sum(axis=0), names),
        method=pd.Series(methods, names),
        predictorMatrix=pd.DataFrame(used.astype(np.int8), names, names),
        visitSequence=names[visits].tolist(),
        ignore=ignored,
        iteration=int(maxit),
        chainMean=chains.means,
        chainVar=chains.variances,
        loggedEvents=pd.DataFrame([_event_row(e, labels, methods) for e in chains.events], columns=EVENT_COLUMNS),
    )


def _completed(imputed: Mids, numbers: list[int]) -> list[pd.DataFrame]:
    table, where = MiceTable.read(imputed.data), imputed.where.to_numpy()
    fills = [table.numbers(j, imputed.imp[name]) for j, name in enumerate(table.frame.columns)]
    sets = []
    for number in numbers:
        values = table.values.copy()
        for j, drawn in enumerate(column[number - 1] for column in fills if number):
            values[where[:, j], j] = np.where(np.isnan(drawn), values[where[:, j], j], drawn)
        sets.append(table.decode(values))
    return sets


def complete(data: Mids, action: Any = 1, include: bool = False, mild: bool = False, order: str = "last") -> Any:
    """The completed data, as a DataFrame or a dict of them.

    Parameters
    ----------
    data
        The result of `mice`.
    action
        The number of an imputation, from 1 (0 is the data with its gaps); a list of numbers, to stack those; "all"
        for a dict by number; "stacked"; "long", which adds the columns ``.imp`` and ``.id``; "broad" or "repeated"
        for the sets side by side, ordered by set or by column.
    include
        Put the data with its gaps first.
    mild
        Return a dict by number, whatever the action.
    order
        Whether ``.imp`` and ``.id`` come "last" or "first".
    """
    if not isinstance(data, Mids):
        raise InputError(f"complete needs the result of mice; got {type(data).__name__}.")
    check_choice("order", order, ("last", "first"))
    shape, numbers = "stacked", list(range(1, data.m + 1))
    if isinstance(action, str):
        check_choice("action", action, ("all", "long", "stacked", "broad", "repeated"))
        shape = action
    else:
        numbers = [check_count("action", number, minimum=0) for number in np.ravel(action).tolist()]
        if not numbers or max(numbers) > data.m:
            raise InputError(f"action must be between 0 and m = {data.m}; got {action!r}.")
    numbers = [0, *numbers] if include and 0 not in numbers else numbers
    sets = _completed(data, numbers)
    if mild or shape == "all":
        return dict(zip(numbers, sets, strict=True))
    if shape in ("broad", "repeated"):
        broad = pd.concat([one.add_suffix(f".{number}") for number, one in zip(numbers, sets, strict=True)], axis=1)
        return broad if shape == "broad" else broad.iloc[:, np.arange(broad.shape[1]).reshape(len(sets), -1).T.ravel()]
    stacked = pd.concat(sets, ignore_index=len(sets) > 1 or shape == "long")
    if shape != "long":
        return stacked
    keys = pd.DataFrame({".imp": np.repeat(numbers, len(data.data)), ".id": np.tile(data.data.index, len(sets))})
    return pd.concat([keys, stacked] if order == "first" else [stacked, keys], axis=1)

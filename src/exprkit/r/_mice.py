"""``mice``, ``mice.mids``, ``as.mids`` and ``complete`` of R's mice package."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats, check_count
from exprkit.core.impute.mice.chains import run_chains
from exprkit.core.impute.mice.plan import Event, Plan
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, Stream, as_stream
from exprkit.errors import DiffersFromRWarning, InputError, check_choice, quote_some
from exprkit.r import _mice_arguments as arguments
from exprkit.r._matrix import check_order
from exprkit.r._mice_models import FormulaDesign, Models
from exprkit.r._mice_notices import announce
from exprkit.r._mice_table import LOGICAL, TEXT, MiceTable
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
    #: The stream as the run left it, and all else that `mice_mids` goes on from.
    lastSeedValue: Stream = field(repr=False)
    call: Any = field(repr=False)


EVENT_COLUMNS = ["it", "im", "dep", "meth", "out"]


def _event_row(event: Event, names: list[str], terms: Sequence[str], methods: Sequence[str]) -> tuple[Any, ...]:
    if event.iteration == 0:
        return 0, 0, "", event.kind, names[event.column]
    outcome = {
        "dropped": ", ".join(terms[j] for j in event.others),
        "singular": f"nearly singular: ridge {event.penalty:g} in the parameter draw",
        "ridge": f"more predictors than the rows determine: Bayesian ridge with penalty {event.penalty:.4g}",
    }[event.kind]
    return event.iteration, event.imputation, names[event.column], methods[event.column], outcome


def _run(table: MiceTable, plan: Plan, stream: Stream, show_progress: bool) -> Mids:
    """Run the chains, and gather the result in R's form."""
    frame, names, gaps = table.frame, table.frame.columns, np.isnan(table.values)
    labels = table.factors()[1]
    designs = {j: design for j, design in plan.designs.items() if isinstance(design, FormulaDesign)}
    terms = {j: list(design.design(table.values)) for j, design in designs.items()}
    chains = run_chains(table.values, plan, stream.state, "mice" if show_progress else None)
    announce(chains.departures, names)
    cells = gaps if plan.where is None else plan.where
    events = [_event_row(event, labels, terms.get(event.column, labels), plan.methods) for event in chains.events]
    used = np.asarray(plan.predictors) & ~chains.set_aside & ~chains.set_aside[:, None]
    return Mids(
        data=frame,
        imp={name: table.fills(j, chains.imputed[j], cells[:, j]) for j, name in enumerate(names)},
        m=int(plan.m),
        where=pd.DataFrame(cells, frame.index, names),
        nmis=pd.Series(gaps.sum(axis=0), names),
        method=pd.Series(plan.methods, names),
        predictorMatrix=pd.DataFrame(used.astype(np.int8), names, names),
        visitSequence=names[plan.visits].tolist(),
        ignore=np.zeros(len(frame), bool) if plan.ignore is None else plan.ignore,
        iteration=int(plan.maxit),
        chainMean=chains.means,
        chainVar=chains.variances,
        loggedEvents=pd.DataFrame(events, columns=EVENT_COLUMNS),
        lastSeedValue=Stream(stream.state.copy()),
        call=replace(plan, resumed=chains.resumable),
    )


@with_notices
def mice(
    data: Any,
    m: int = 5,
    method: Any = None,
    predictorMatrix: Any = None,
    ignore: Any = None,
    where: Any = None,
    blocks: Any = None,
    visitSequence: Any = None,
    formulas: Any = None,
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
        "pmm", "cart", "rf" or "sample"; for numbers "norm", "norm.nob", "norm.boot", "norm.predict" or "mean"; for
        categories "logreg", "polyreg" or "polr". One for all columns, a list with one for each, or a dict by column.
        "" leaves a column as it is, and text such as "~I(a * b)" computes it from others.
    predictorMatrix
        Targets x predictors, with 1 where the column predicts the row. By default all others do.
    ignore
        For each row, whether to keep it out of the models. It is still imputed.
    where
        The cells to impute, by position; the missing ones by default.
    blocks
        A list or dict of groups of columns. Only those are imputed; ``method``, ``visitSequence`` and the rows of
        ``predictorMatrix`` then go by block.
    formulas
        A list or dict of texts such as "bmi ~ age * sex", in place of ``blocks`` and ``predictorMatrix``.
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
    calltype, blots, post
        Refused.
    **options
        ``donors``, ``matchtype``, ``ridge``, ``ls_meth`` ("qr" or "ridge"), ``maxcor``, ``quantify``,
        ``remove_collinear``, for cart ``minbucket`` and ``cp``, and for rf ``ntree``.

    Returns
    -------
    ``data``, ``imp``, ``m``, ``where``, ``nmis``, ``method``, ``predictorMatrix``, ``visitSequence``, ``ignore``,
    ``iteration``, ``chainMean``, ``chainVar`` and ``loggedEvents``. `complete` gives the completed data.
    """
    refused = {"calltype": calltype, "blots": blots, "post": post}
    if given := [name for name, value in refused.items() if value is not None]:
        raise InputError(f"mice does not support {quote_some(given)}. State the models by method and predictorMatrix.")
    table = MiceTable.read(data)
    values, names, gaps = table.values, table.frame.columns, np.isnan(table.values)
    rows = data.index if isinstance(data, pd.DataFrame) else None
    for name, value in (("where", where), ("ignore", ignore), ("data_init", data_init)):
        check_order(value, name, rows, names)
    cells = gaps if where is None else arguments.flags("where", where, values.shape)
    ignored = np.zeros(len(values), bool) if ignore is None else arguments.flags("ignore", ignore, (len(values),))
    is_text = np.array(table.kinds) == TEXT
    if (unfilled := is_text & cells.any(axis=0)).any():
        advice = "As in R, text is not imputed and predicts nothing. Convert it with .astype('category')."
        warnings.warn(f"The gaps of {quote_some(names[unfilled])} stay. {advice}", stacklevel=3)
    stated = {"method": method, "predictorMatrix": predictorMatrix, "blocks": blocks, "formulas": formulas}
    models = Models.read(table, cells, stated | {"visitSequence": visitSequence, "maxit": maxit}, defaultMethod)
    cells = cells & models.in_blocks
    modelled = np.array([name != "" and j not in models.passive for j, name in enumerate(models.methods)])
    if (empty := gaps[~ignored].all(axis=0) & modelled).any():
        raise InputError(f"These columns have no value to learn from: {quote_some(names[empty])}. Remove them first.")
    start = None if data_init is None else table.encode(data_init, "data_init")
    if start is not None and (start.shape != values.shape or np.isnan(start[cells]).any()):
        raise InputError(f"data_init must have the shape of the data, {values.shape}, and no missing values.")
    plan = Plan(
        methods=models.methods,
        m=m,
        maxit=maxit,
        tuning=arguments.tuning(options),
        predictors=models.predictors,
        where=None if np.array_equal(cells, gaps) else cells,
        ignore=None if ignore is None else ignored,
        visits=models.visits,
        start=start,
        remove_collinear=bool(options.get("remove_collinear", True)),
        factors=table.factors()[0],
        logical=[j for j, kind in enumerate(table.kinds) if kind == LOGICAL],
        screened=models.screened,
        designs=models.designs,
        passive=models.passive,
    )
    return _run(table, plan, as_stream(seed), printFlag)


@with_notices
def mice_mids(obj: Mids, newdata: None = None, maxit: int = 1, printFlag: bool = True, **options: Any) -> Mids:
    """Go on for ``maxit`` more iterations, from where the random stream stood at the end of the run.

    As in R, options such as ``donors`` must be given again. ``newdata`` is refused: give those rows to `mice`, with
    ``ignore``.
    """
    if not isinstance(obj, Mids) or not isinstance(obj.call, Plan):
        raise InputError(f"mice_mids needs the result of exprkit's mice; got {type(obj).__name__}.")
    if newdata is not None:
        raise InputError("mice_mids does not support newdata. Give those rows to mice too, and mark them in ignore.")
    plan = replace(obj.call, maxit=maxit, tuning=arguments.tuning(options))
    more = _run(MiceTable.read(obj.data), plan, Stream(obj.lastSeedValue.state.copy()), printFlag)
    events = [tuple(row) for row in obj.loggedEvents.to_numpy() if row[0] <= obj.iteration]
    events += [(it + obj.iteration, *rest) for it, *rest in more.loggedEvents.to_numpy() if it]
    return replace(
        more,
        iteration=obj.iteration + more.iteration,
        chainMean=np.hstack((obj.chainMean, more.chainMean)),
        chainVar=np.hstack((obj.chainVar, more.chainVar)),
        loggedEvents=pd.DataFrame(events, columns=EVENT_COLUMNS),
    )


def as_mids(
    long: pd.DataFrame, where: Any = None, imp: Any = ".imp", id: Any = ".id", seed: Seed = DEFAULT_SEED
) -> Mids:
    """The reverse of ``complete(..., "long", include=True)``, as after deriving new columns from the completed sets.

    The column ``imp`` numbers the sets, with 0 for the data with its gaps; rows are matched by position. The column
    ``id``, if there is one, names the rows. Like R, this uses up the starting draws of a run from ``seed``.
    """
    if not isinstance(long, pd.DataFrame) or imp not in long:
        raise InputError(f"as_mids needs a DataFrame with the column {imp!r}, which numbers the imputations.")
    sets = dict(list(long.drop(columns=[imp, id], errors="ignore").groupby(long[imp].to_numpy())))
    are_numbered = len(sets) > 1 and list(sets) == list(range(len(sets)))
    are_of_one_size = len({len(one) for one in sets.values()}) == 1
    if not (are_numbered and are_of_one_size):
        raise InputError(f"{imp!r} must number sets of one size 0, 1, 2, ... Use complete(..., 'long', include=True).")
    data = sets.pop(0)
    data = data.set_axis(long[id][long[imp] == 0].to_numpy()) if id in long else data.reset_index(drop=True)
    table = MiceTable.read(data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DiffersFromRWarning)
        methods = {name: "" for name, column in data.items() if column.isna().all()}
        empty = mice(data, len(sets), methods, where=where, maxit=0, seed=seed, remove_collinear=False)
    values = np.array([table.encode(one, "long") for one in sets.values()])
    cells = empty.where.to_numpy()
    fills = [values[:, cells[:, j], j] if kind != TEXT else empty.call.resumed[j] for j, kind in enumerate(table.kinds)]
    tables = {name: table.fills(j, fills[j], cells[:, j]) for j, name in enumerate(data.columns)}
    return replace(empty, imp=tables, call=replace(empty.call, resumed=fills))


def _completed(imputed: Mids, numbers: list[int]) -> list[pd.DataFrame]:
    table, where = MiceTable.read(imputed.data), imputed.where.to_numpy()
    fills = [table.numbers(j, imputed.imp[name]) for j, name in enumerate(table.frame.columns)]
    sets = []
    for number in numbers:
        values = table.values.copy()
        for j, drawn in enumerate(column[number - 1] for column in fills if number):
            values[where[:, j], j] = np.where(np.isnan(drawn), values[where[:, j], j], drawn)
        sets.append(table.decode(values))
    for name, kind in zip(table.frame.columns, table.kinds, strict=True):
        if kind == LOGICAL and len({one[name].dtype for one in sets}) > 1:
            sets = [one.astype({name: np.float64}) for one in sets]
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
    shape = "stacked"
    numbers = list(range(1, data.m + 1))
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

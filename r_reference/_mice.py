"""The functions of the mice package, run by R. Columns travel as V1_, V2_, ..., unless a formula names them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.impute.pooling import RULES
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, Stream
from exprkit.r.shared import (
    EVENT_COLUMNS,
    MiceTable,
    Mids,
    Mipo,
    ModelFit,
    PooledScalar,
    default_methods,
    methods_by_column,
    predictor_flags,
    read_analyses,
)
from r_reference._session import call, call_raw, seeded
from r_reference._twin import dotted

_MICE = """function(data, options) {
  if (is.null(options$blocks) && !is.null(options$predictorMatrix))
    dimnames(options$predictorMatrix) <- list(names(data), names(data))
  for (option in intersect(c("blocks", "formulas"), names(options)))
    names(options[[option]]) <- sub("^unnamed .*", "", names(options[[option]]))
  if (!is.null(options$formulas)) options$formulas <- lapply(options$formulas, as.formula, env = globalenv())
  if (is.data.frame(options$predictorMatrix)) options$predictorMatrix <- as.matrix(options$predictorMatrix)
  do.call(mice::mice, c(list(data), options))
}"""

_FIELDS = """function(found) {
  columns <- names(found$data)
  block <- rep(seq_along(found$blocks), lengths(found$blocks))[match(columns, unlist(found$blocks))]
  predictors <- found$predictorMatrix[block, columns, drop = FALSE]
  predictors[is.na(predictors) | diag(length(columns)) == 1] <- 0
  fills <- function(name) as.numeric(unlist(lapply(found$imp[[name]], function(one)
    if (is.factor(found$data[[name]])) match(as.character(one), levels(found$data[[name]])) else one)))
  chain <- function(x) if (found$iteration) x[match(columns, rownames(x)), , , drop = FALSE] else x
  list(imp = lapply(columns, fills), where = found$where, m = found$m, iteration = found$iteration,
       method = ifelse(is.na(block) | !colSums(found$where), "", found$method[block]), predictorMatrix = predictors,
       visits = match(unlist(found$blocks[found$visitSequence]), columns), ignore = found$ignore,
       chainMean = chain(found$chainMean), chainVar = chain(found$chainVar), loggedEvents = found$loggedEvents,
       stream = as.numeric(found$lastSeedValue[-1]))
}"""

_COMPLETE = """function(data, where, imp, m, ...) {
  names(imp) <- names(data)
  found <- mice::complete(structure(list(data = data, where = where, imp = imp, m = m), class = "mids"), ...)
  if (is.data.frame(found)) found else unclass(found)
}"""

_WITH = """function(data, model, text, ...) {
  formula <- as.formula(text, env = if (model == "coxph") asNamespace("survival") else globalenv())
  fit <- do.call(model, list(formula, data = data, ...), envir = environment(formula))
  df <- mice::pool(list(fit, fit))$pooled$dfcom[1]
  list(terms = names(coef(fit)), params = unname(coef(fit)), bse = unname(sqrt(diag(vcov(fit)))), df = df)
}"""

_POOL = """function(estimates, variances, dfcom, ...) {
  table <- data.frame(term = factor(col(estimates)), estimate = c(estimates), std.error = sqrt(c(variances)))
  found <- mice::pool.table(table, type = "minimal", dfcom = dfcom, ...)
  as.list(found[c("estimate", "ubar", "b", "t", "dfcom", "df", "riv", "lambda", "fmi")])
}"""


def _named(text: str, names: pd.Index) -> str:
    return re.sub(r"\bV(\d+)_", lambda match: str(names[int(match[1]) - 1]), text)


def _for_r(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis([f"V{j + 1}_" for j in range(frame.shape[1])], axis=1).reset_index(drop=True)


def _mids(raw: Any, table: MiceTable) -> Mids:
    """R's result by column, with R's own object as its ``call``."""
    found, frame, names = call(_FIELDS, raw), table.frame, table.frame.columns
    m, iteration = int(found["m"][0]), int(found["iteration"][0])
    events = pd.DataFrame(found["loggedEvents"], columns=EVENT_COLUMNS).reset_index(drop=True)
    events = events.astype({"it": np.int64, "im": np.int64})
    for column in ("dep", "out"):
        events[column] = [_named(text, names) for text in events[column]]
    imp = {}
    for j, (fills, rows) in enumerate(zip(found["imp"], found["where"].T, strict=True)):
        imp[names[j]] = table.fills(j, fills.reshape(m, -1) if fills.size else np.full((m, rows.sum()), np.nan), rows)
    return Mids(
        data=frame,
        imp=imp,
        m=m,
        where=pd.DataFrame(found["where"], frame.index, names),
        nmis=frame.isna().sum(),
        method=pd.Series(found["method"].tolist(), names),
        predictorMatrix=pd.DataFrame(found["predictorMatrix"].astype(np.int8), names, names),
        visitSequence=names[found["visits"] - 1].tolist(),
        ignore=found["ignore"],
        iteration=iteration,
        chainMean=found["chainMean"].astype(np.float64),
        chainVar=found["chainVar"].astype(np.float64),
        loggedEvents=events,
        lastSeedValue=Stream(found["stream"].astype(np.int32).view(np.uint32)),
        call=raw,
    )


def _as_list(entries: Any) -> Any:
    """Blocks or formulas as a dict, which R takes as a list."""
    if entries is None or isinstance(entries, Mapping):
        return entries
    return {f"unnamed {n}": entry for n, entry in enumerate([entries] if isinstance(entries, str) else entries)}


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
    calltype: Any = None,
    blots: Any = None,
    post: Any = None,
    defaultMethod: Sequence[str] = ("pmm", "logreg", "polyreg", "polr"),
    maxit: int = 5,
    printFlag: bool = True,
    seed: Seed = DEFAULT_SEED,
    data_init: Any = None,
    **options: Any,
) -> Mids:
    """`exprkit.r.mice` by R, which evaluates formulas and passive methods as code."""
    table = MiceTable.read(data)
    names = table.frame.columns
    by_column = blocks is None and formulas is None
    if by_column and method is not None:
        method = methods_by_column(method, default_methods(table, defaultMethod), names)
    if by_column and predictorMatrix is not None:
        predictorMatrix = predictor_flags(predictorMatrix, names, names) * (1 - np.eye(len(names)))
    renamed = by_column and not any(name.startswith("~") for name in method or ())
    prepared = _for_r if renamed else lambda frame: frame.reset_index(drop=True)
    if renamed and visitSequence is not None and not isinstance(visitSequence, str):
        visitSequence = [f"V{names.get_loc(name) + 1}_" for name in visitSequence]
    options |= {"m": m, "maxit": maxit, "printFlag": printFlag, "defaultMethod": defaultMethod, "method": method}
    options |= {"visitSequence": visitSequence, "calltype": calltype, "blots": blots, "post": post}
    options |= {
        "blocks": _as_list(blocks),
        "formulas": _as_list(formulas),
        "predictorMatrix": predictorMatrix,
        "ignore": None if ignore is None else np.asarray(ignore, dtype=bool),
        "where": None if where is None else np.asarray(where, dtype=bool),
        "data_init": None if data_init is None else prepared(table.decode(table.encode(data_init, "data_init"))),
    }
    with seeded(seed):
        return _mids(call_raw(_MICE, prepared(table.frame), dotted(options)), table)


def mice_mids(obj: Mids, newdata: None = None, maxit: int = 1, printFlag: bool = True, **options: Any) -> Mids:
    """`exprkit.r.mice_mids` by R, for a result of R's."""
    with seeded(DEFAULT_SEED):
        raw = call_raw("mice::mice.mids", obj.call, newdata, maxit, printFlag, **dotted(options))
    return _mids(raw, MiceTable.read(obj.data))


def as_mids(
    long: pd.DataFrame, where: Any = None, imp: Any = ".imp", id: Any = ".id", seed: Seed = DEFAULT_SEED
) -> Mids:
    """`exprkit.r.as_mids`, by R."""
    columns = long.drop(columns=[imp, id], errors="ignore")
    original = (long[imp] == 0).to_numpy()
    data = columns[original].set_axis(long[id][original].to_numpy() if id in long else range(original.sum()))
    sets = _for_r(columns).assign(**{".imp": long[imp].to_numpy()})
    with seeded(seed):
        raw = call_raw("mice::as.mids", sets, None if where is None else np.asarray(where, dtype=bool))
    return _mids(raw, MiceTable.read(data))


def md_pattern(x: Any, plot: bool = False) -> pd.DataFrame:
    """`exprkit.r.md_pattern`, by R."""
    frame = MiceTable.read(x).frame
    source = "function(...) { found <- mice::md.pattern(...); list(found, rownames(found), colnames(found)) }"
    counts, rows, columns = call(source, _for_r(frame), plot)
    return pd.DataFrame(counts.astype(np.int64), list(rows), [_named(name, frame.columns) for name in columns])


def quickpred(
    data: Any, mincor: Any = 0.1, minpuc: Any = 0, include: Any = "", exclude: Any = "", method: str = "pearson"
) -> pd.DataFrame:
    """`exprkit.r.quickpred`, by R."""
    frame = MiceTable.read(data).frame
    found = call("mice::quickpred", frame.reset_index(drop=True), mincor, minpuc, include, exclude, method)
    return pd.DataFrame(found.astype(np.int8), frame.columns, frame.columns)


def _relabelled(table: pd.DataFrame, data: pd.DataFrame) -> pd.DataFrame:
    columns = {f"V{j + 1}_": name for j, name in enumerate(data.columns)}
    table.columns = [columns[name] if name in columns else _named(name, data.columns) for name in table.columns]
    if ".id" in table:
        table[".id"] = data.index[table[".id"] - 1]
        return table.reset_index(drop=True)
    return table.set_axis(data.index) if len(table) == len(data) else table.reset_index(drop=True)


def complete(data: Mids, action: Any = 1, include: bool = False, mild: bool = False, order: str = "last") -> Any:
    """`exprkit.r.complete`, by R."""
    imp = {str(j): _for_r(fills) for j, fills in enumerate(data.imp.values())}
    options = {"action": action, "include": include, "mild": mild, "order": order}
    found = call(_COMPLETE, _for_r(data.data), data.where.to_numpy(), imp, data.m, **options)
    if isinstance(found, dict):
        return {int(number): _relabelled(table, data.data) for number, table in found.items()}
    return _relabelled(found, data.data)


def _with(data: Mids, model: str, formula: str, **options: str) -> list[ModelFit]:
    fits = []
    for frame in complete(data, "all").values():
        found = call(_WITH, frame.reset_index(drop=True), model, formula, **options)
        terms = [term.replace("`", "") for term in found["terms"]]
        fits.append(ModelFit(pd.Series(found["params"], terms), pd.Series(found["bse"], terms), found["df"][0]))
    return fits


def with_lm(data: Mids, formula: str) -> list[ModelFit]:
    """`exprkit.r.with_lm` by R, which evaluates the formula as code."""
    return _with(data, "lm", formula)


def with_glm(data: Mids, formula: str, family: str = "gaussian") -> list[ModelFit]:
    """`exprkit.r.with_glm` by R, which evaluates the formula as code."""
    return _with(data, "glm", formula, family=family)


def with_coxph(data: Mids, formula: str, ties: str = "efron") -> list[ModelFit]:
    """`exprkit.r.with_coxph` by R, which evaluates the formula as code."""
    return _with(data, "coxph", formula, ties=ties)


def pool(object: Any, dfcom: float | None = None, rule: str | None = None, custom_t: str | None = None) -> Mipo:
    """`exprkit.r.pool`, by R."""
    terms, estimates, variances, dfcom = read_analyses(object, dfcom)
    found = call(_POOL, estimates, variances, dfcom, rule=rule or RULES[0], **{"custom.t": custom_t})
    return Mipo(len(estimates), pd.DataFrame({"term": terms, "m": len(estimates), **found}))


def pool_scalar(Q: Any, U: Any, n: float = np.inf, k: int = 1, rule: str = RULES[0]) -> PooledScalar:
    """`exprkit.r.pool_scalar`, by R."""
    found = call("mice::pool.scalar", np.asarray(Q, dtype=np.float64), np.asarray(U, dtype=np.float64), n, k, rule)
    return PooledScalar(**{name: value if name in ("qhat", "u") else value[0] for name, value in found.items()})

"""The functions of the mice package, run by R. Columns travel as V1_, V2_, ..., as mice writes them into formulas."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.impute.pooling import RULES
from exprkit.core.rng.stream import DEFAULT_SEED, Seed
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
from r_reference._session import call, seeded

_MICE = """function(data, options) {
  if (!is.null(options$predictorMatrix)) dimnames(options$predictorMatrix) <- list(names(data), names(data))
  found <- do.call(mice::mice, c(list(data), options))
  found$imp <- unname(Map(function(fills, column) as.numeric(unlist(lapply(fills, function(one)
    if (is.factor(column)) match(as.character(one), levels(column)) else one))), found$imp[names(data)], data))
  unclass(found)[c("imp", "where", "nmis", "method", "predictorMatrix", "visitSequence", "ignore", "chainMean",
                   "chainVar", "loggedEvents")]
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
    """`exprkit.r.mice`, by R."""
    table = MiceTable.read(data)
    frame, names = table.frame, table.frame.columns
    if visitSequence is not None and not isinstance(visitSequence, str):
        visitSequence = [f"V{names.get_loc(name) + 1}_" for name in visitSequence]
    options |= {"m": m, "maxit": maxit, "printFlag": printFlag, "defaultMethod": defaultMethod, "blocks": blocks}
    options |= {"visitSequence": visitSequence, "formulas": formulas, "calltype": calltype, "blots": blots}
    options |= {
        "post": post,
        "method": None if method is None else methods_by_column(method, default_methods(table, defaultMethod), names),
        "predictorMatrix": None if predictorMatrix is None else 1 * predictor_flags(predictorMatrix, names),
        "ignore": None if ignore is None else np.asarray(ignore, dtype=bool),
        "where": None if where is None else np.asarray(where, dtype=bool),
        "data_init": None if data_init is None else _for_r(table.decode(table.encode(data_init, "data_init"))),
    }
    with seeded(seed):
        found = call(_MICE, _for_r(frame), {key.replace("_", "."): v for key, v in options.items() if v is not None})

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
        nmis=pd.Series(found["nmis"], names),
        method=pd.Series(found["method"].tolist(), names),
        predictorMatrix=pd.DataFrame(found["predictorMatrix"].astype(np.int8), names, names),
        visitSequence=[names[int(name[1:-1]) - 1] for name in found["visitSequence"]],
        ignore=found["ignore"],
        iteration=maxit,
        chainMean=found["chainMean"].astype(np.float64),
        chainVar=found["chainVar"].astype(np.float64),
        loggedEvents=events,
    )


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

"""The functions of the randomForest package, run by R."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit import r
from exprkit.core.arrays import Floats
from exprkit.core.rng.stream import Stream, as_stream
from exprkit.r.shared import ForestData, RandomForest
from r_reference._session import call, call_raw, seeded
from r_reference._twin import dotted, twin_of

_FIELDS = """function(fit) list(
  mtry = fit$mtry, values = as.numeric(fit$predicted) - is.factor(fit$predicted), shares = fit$votes,
  times = fit$oob.times, errors = cbind(fit$err.rate, fit$mse), importance = fit$importance,
  measures = colnames(fit$importance), sd = if (!is.null(fit$importanceSD)) cbind(fit$importanceSD))"""

_PREDICT = """function(fit, x) {
  values <- predict(fit, x)
  shares <- if (is.factor(values)) predict(fit, x, "prob") else matrix(0, nrow(x), 0)
  list(as.numeric(values) - is.factor(values), shares)
}"""


@dataclass(frozen=True, eq=False, repr=False)
class _InR:
    fit: Any
    stream: Stream

    def predict(self, predictors: pd.DataFrame) -> tuple[Floats, Floats]:
        with seeded(self.stream):
            # R's predict does not read the seed, so another function must.
            call_raw("function() runif(0)")
            values, shares = call(_PREDICT, self.fit, predictors)
        return values, shares


@twin_of(r.randomForest)
def randomForest(arguments: dict[str, Any]) -> RandomForest:
    """`exprkit.r.randomForest`, by R. The rows and columns are chosen before R sees them."""
    data = ForestData.read(*(arguments.pop(name) for name in ("x", "y", "data", "subset", "na_action")))
    stream = as_stream(arguments.pop("seed"))
    others = arguments.pop("unsupported")
    for name, value in arguments.items():
        if isinstance(value, dict | pd.Series):
            arguments[name] = pd.Series(value).rename(index=str).reindex(data.classes)
    with seeded(stream):
        fit = call_raw("randomForest::randomForest", data.x, data.y, **dotted(arguments | others))
    found = call(_FIELDS, fit)
    names, measures = data.x.columns, list(found["measures"])
    return RandomForest(
        _InR(fit, stream),
        data,
        int(found["mtry"][0]),
        found["values"],
        found["shares"] if data.classes else np.empty((len(data.y), 0)),
        pd.Series(found["times"].astype(np.int64), data.x.index),
        found["errors"],
        pd.DataFrame(found["importance"], names, measures),
        None if found["sd"] is None else pd.DataFrame(found["sd"], names, measures[:-1]),
    )


@twin_of(r.importance)
def importance(arguments: dict[str, Any]) -> pd.DataFrame:
    """`exprkit.r.importance` by R itself, for a fit by R."""
    forest = arguments["x"]
    source = "function(...) { table <- randomForest::importance(...); list(table, colnames(table)) }"
    table, measures = call(source, **dotted(arguments | {"x": forest.engine.fit}))
    return pd.DataFrame(table, forest.data.x.columns, list(measures))

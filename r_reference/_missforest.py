"""The functions of the missForest package, run by R."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.rng.stream import DEFAULT_SEED, Seed
from exprkit.r.shared import MissForestResult
from r_reference._session import call, seeded

_MISS_FOREST = """function(xmis, options, lists) {
  for (name in names(lists)) options[[name]] <- unname(lists[[name]])
  log <- capture.output(found <- do.call(missForest::missForest, c(list(xmis), options)))
  list(ximp = found$ximp, oob = found$OOBerror, oob_names = names(found$OOBerror),
       error = found$error, error_names = names(found$error), log = log)
}"""


def _frame(x: Any) -> pd.DataFrame:
    """ranger needs column names, and ones that are R syntax."""
    frame = pd.DataFrame(x)
    return frame.set_axis([f"V{j}" for j in range(frame.shape[1])], axis=1).reset_index(drop=True)


def _like(frame: pd.DataFrame, original: Any) -> Any:
    """R's table with the original's labels. R may have dropped columns."""
    if not isinstance(original, pd.DataFrame):
        return frame.to_numpy(dtype=np.float64)
    kept = original.iloc[:, [int(name[1:]) for name in frame.columns]]
    for j, dtype in enumerate(kept.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):
            frame.isetitem(j, pd.Categorical.from_codes(frame.iloc[:, j].cat.codes, dtype=dtype))
    return frame.set_axis(kept.columns, axis=1).set_axis(kept.index)


def _r_list(entries: Any, xmis: Any) -> dict[int, Any]:
    names = xmis.columns if isinstance(xmis, pd.DataFrame) else range(1, np.shape(xmis)[1] + 1)
    return dict(enumerate([entries.get(name) for name in names] if isinstance(entries, Mapping) else entries))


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
    cutoff: Any = None,
    strata: Any = None,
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
    """`exprkit.r.missForest`, by R."""
    options: dict[str, Any] = {"maxiter": maxiter, "ntree": ntree, "variablewise": variablewise}
    options |= {"decreasing": decreasing, "verbose": verbose}
    options |= {"mtry": mtry, "replace": replace, "nodesize": nodesize, "maxnodes": maxnodes, "backend": backend}
    options |= {"parallelize": parallelize, "num.threads": num_threads}
    options["xtrue"] = None if xtrue is None else _frame(xtrue)
    lists = {"classwt": classwt, "cutoff": cutoff, "strata": strata, "sampsize": sampsize}
    with seeded(seed):
        found = call(
            _MISS_FOREST,
            _frame(xmis),
            {name: value for name, value in options.items() if value is not None},
            {name: _r_list(entries, xmis) for name, entries in lists.items() if entries is not None},
        )
    if verbose:
        print(*found["log"], sep="\n", file=sys.stderr)
    error = None if found["error"] is None else pd.Series(found["error"], index=found["error_names"])
    return MissForestResult(_like(found["ximp"], xmis), pd.Series(found["oob"], index=found["oob_names"]), error)


def prodNA(x: Any, noNA: float = 0.1, *, seed: Seed = DEFAULT_SEED) -> Any:
    """`exprkit.r.prodNA`, by R."""
    with seeded(seed):
        return _like(call("missForest::prodNA", _frame(x), noNA), x)


def mixError(ximp: Any, xmis: Any, xtrue: Any) -> pd.Series:
    """`exprkit.r.mixError`, by R."""
    errors = call("function(...) as.list(missForest::mixError(...))", *map(_frame, (ximp, xmis, xtrue)))
    return pd.Series({name: value[0] for name, value in errors.items()})


def nrmse(ximp: Any, xmis: Any, xtrue: Any) -> float:
    """`exprkit.r.nrmse`, by R."""
    return float(call("missForest::nrmse", *(np.asarray(x, dtype=np.float64) for x in (ximp, xmis, xtrue)))[0])

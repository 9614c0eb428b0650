"""randomForest, and mice on tables with factors."""

import numpy as np
import pandas as pd

import exprkit as ek
from benchmarks.job import Job, in_r

#: A tenth of randomForest's default, which takes R minutes on a large input.
_N_TREES = 50


def _forest(name, response):
    def fit(data):
        return ek.r.randomForest(*data, ntree=_N_TREES)

    source = f"function(x, y) randomForest::randomForest(x, y, ntree = {_N_TREES})"
    peer = in_r("randomForest", "randomForest", source, lambda data: data)
    return Job(f"randomForest, {name}", {"R-shaped": fit}, peer, prepare=lambda a: (a.X, response(a)))


def _mixed_table(adata):
    """A row for every other gene: five numeric columns, and a binary, an unordered and an ordered factor."""
    values = adata.X[:8, ::2].T
    noise = np.random.default_rng(0).normal(size=values.shape)
    table = pd.DataFrame(values + 2 * noise, columns=list("abcdefgh"))
    for name, levels, ordered in [("f", "xy", False), ("g", "wxyz", False), ("h", "xyz", True)]:
        table[name] = pd.qcut(table[name], len(levels), list(levels)).cat.set_categories(list(levels), ordered=ordered)
    return table


def _on_table(name, ours, source):
    peer = in_r("mice", "mice", f"function(table) {source}", lambda table: (table,))
    return Job(name, {"R-shaped": ours}, peer, needs_gaps=True, prepare=_mixed_table)


def _mice(name, method):
    return _on_table(
        f"mice, {name}",
        lambda table: ek.r.mice(table, m=1, maxit=1, method=method),
        f"mice::mice(table, m = 1, maxit = 1, method = {repr(method) if method else 'NULL'})",
    )


JOBS = [
    _forest("classes", lambda a: a.obs["group"]),
    _forest("a number", lambda a: a.X[:, :20].mean(axis=1)),
    _mice("factors", None),
    _mice("cart", "cart"),
    _mice("rf", "rf"),
    _on_table("quickpred", lambda table: ek.r.quickpred(table), "mice::quickpred(table)"),
    _on_table("md_pattern", lambda table: ek.r.md_pattern(table), "mice::md.pattern(table, plot = FALSE)"),
]

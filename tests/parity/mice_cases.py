"""Seeded tables with factors, and the figures of a run that the mice tests compare."""

import numpy as np
import pandas as pd

import exprkit as ek
import r_reference
from r_reference.crosscheck.mice import without_blas_products


def mixed_table(n_rows=80, seed=0, rate=0.12):
    """Two numeric columns, and factors whose levels are not in alphabetical order. ``age`` has no gaps."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 6))

    def cut(j, labels, ordered=False):
        return pd.Categorical.from_codes(pd.qcut(z[:, j], len(labels), labels=False), labels, ordered)

    table = pd.DataFrame(
        {
            "age": (50 + 10 * z[:, 0]).round(4),
            "sex": cut(1, ["m", "f"]),
            "bmi": (25 + 3 * z[:, 2]).round(4),
            "site": cut(3, ["west", "east", "north"]),
            "stage": cut(4, ["low", "mid", "high", "top"], ordered=True),
            "smokes": pd.array(z[:, 5] > 0.5, dtype="boolean"),
        }
    )
    return table.mask((rng.random(table.shape) < rate) & (table.columns != "age"))


def as_numbers(table):
    """Factors as the numbers of their levels, without text."""
    columns = [column.cat.codes if column.dtype == "category" else column for _, column in table.items()]
    return np.array([column.astype(float) for column in columns if pd.api.types.is_numeric_dtype(column)]).T


def figures(imp, stream):
    """All fills, the traces, the events, the methods, and where the stream stands."""
    return {
        "fills": np.vstack([as_numbers(fills) for fills in imp.imp.values() if len(fills)]),
        "means": imp.chainMean,
        "events": str(imp.loggedEvents.to_numpy().tolist()),
        "methods": str(imp.method.tolist()),
        "stream": stream.state[:3],
    }


def run(side, table, seed=3, **options):
    stream = ek.r.set_seed(seed)
    return figures(side.mice(table, seed=stream, **{"m": 2, "maxit": 2} | options), stream)


def in_r(table, seed=3, **options):
    with without_blas_products():
        return run(r_reference, table, seed, **options)


def assert_same(ours, theirs):
    for name in ("fills", "means"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-10, err_msg=name)
    for name in ("events", "methods", "stream"):
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)

"""``md.pattern`` and ``quickpred`` of R's mice package, which look at a table before it is imputed."""

from typing import Any

import numpy as np
import pandas as pd

from exprkit.errors import InputError, check_choice
from exprkit.r._factors import as_factor
from exprkit.r._mice_table import TEXT, MiceTable


def md_pattern(x: Any, plot: bool = False) -> pd.DataFrame:
    """A row for each pattern of gaps, with 1 for observed, labelled with the number of rows that have it.

    The columns go by rising number of gaps. The last column and row, both named "", count the gaps.
    ``plot`` is refused.
    """
    if plot:
        raise InputError("md_pattern does not support plot. Leave it out to get the table.")
    observed = (x if isinstance(x, pd.DataFrame) else MiceTable.read(x).frame).notna()
    observed = observed.iloc[:, (~observed).sum().to_numpy().argsort(kind="stable")]
    gaps, counts = np.unique(~observed.to_numpy(dtype=bool), axis=0, return_counts=True)
    totals = counts @ gaps
    body = np.vstack((np.column_stack((~gaps, gaps.sum(axis=1))), np.append(totals, totals.sum())))
    return pd.DataFrame(body, [*map(str, counts), ""], [*observed.columns, ""])


def _by_target(option: str, value: Any, n_columns: int) -> Any:
    bounds = np.asarray(value)
    if bounds.dtype.kind not in "iuf" or bounds.shape not in ((), (n_columns,), (n_columns, n_columns)):
        raise InputError(f"{option} must be a number, one for each of the {n_columns} columns, or a square matrix.")
    return bounds[:, None] if bounds.ndim == 1 else bounds


def quickpred(
    data: Any, mincor: Any = 0.1, minpuc: Any = 0, include: Any = "", exclude: Any = "", method: str = "pearson"
) -> pd.DataFrame:
    """A ``predictorMatrix`` for `mice`, in which a column predicts those that it correlates with, or with whose gaps.

    Parameters
    ----------
    data
        As for `mice`. Categories count as the numbers of their levels.
    mincor
        The size that a correlation must exceed: a number, one for each target, or a matrix.
    minpuc
        The least share of a target's gaps in whose rows the predictor is observed.
    include, exclude
        Columns that always, or never, predict. As in R, names that the data lack are passed over.
    method
        "pearson", "spearman" or "kendall".
    """
    check_choice("method", method, ("pearson", "spearman", "kendall"))
    table = MiceTable.read(data)
    names = table.frame.columns
    values = table.values.copy()
    gaps = np.isnan(table.values)
    for j in (j for j, kind in enumerate(table.kinds) if kind == TEXT):
        values[:, j] += as_factor(table.frame.iloc[:, j]).codes
    p = len(names)
    correlations = pd.DataFrame(np.hstack((values, gaps))).corr(method).abs().fillna(0).to_numpy()
    chosen = np.maximum(correlations[:p, :p], correlations[p:, :p]) > _by_target("mincor", mincor, p)
    usable = gaps.T @ (~gaps).astype(np.float64) / np.maximum(gaps.sum(axis=0), 1)[:, None]
    chosen &= usable >= _by_target("minpuc", minpuc, p)
    chosen = chosen & ~names.isin(np.ravel(exclude)) | names.isin(np.ravel(include))
    chosen &= (gaps.sum(axis=0) > 0)[:, None] & ~np.eye(p, dtype=bool)
    return pd.DataFrame(chosen.astype(np.int8), names, names)

"""limma's ``normalizeBetweenArrays`` with its methods, and ``avereps``."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.lowess import adaptive_span as span_for
from exprkit.core.normalise.cyclic_loess import cyclic_loess
from exprkit.core.normalise.quantile import normalise_quantiles
from exprkit.core.normalise.replicates import average_rows
from exprkit.core.normalise.scaling import scale_to_medians
from exprkit.errors import InputError, check_choice
from exprkit.r._limma_arguments import axes, number, refuse
from exprkit.r._limma_data import EList, log_values
from exprkit.r._matrix import check_order, labelled_like, numeric_matrix
from exprkit.r._notices import differs_from_r, with_notices

#: The adaptive span is 1 up to this many genes,
_FEW_GENES = 200
#: and then falls towards this.
_LEAST_SPAN = 0.6


def like(values: Floats, original: Any) -> Any:
    """New values in the original's container: an array, a DataFrame or an `EList`."""
    labelled = labelled_like(values, log_values(original))
    return replace(original, E=labelled) if isinstance(original, EList) else labelled


@with_notices
def normalizeQuantiles(A: Any, ties: bool = True, *, n_jobs: int | None = None) -> Any:
    """Give each column the mean distribution of all. Gaps stay gaps."""
    refuse("normalizeQuantiles", ties=not ties)
    values = numeric_matrix(log_values(A), "A")
    # Only a column with a gap in its first two rows can have fewer than two values.
    doubtful = values[:, np.isnan(values[:2]).any(axis=0)]
    if len(values) < 2 or (np.count_nonzero(~np.isnan(doubtful), axis=0) < 2).any():
        differs_from_r("quantiles_of_a_nearly_empty_sample", "Samples with fewer than two values do not stop the call")
    return like(normalise_quantiles(values, n_jobs), A)


def normalizeCyclicLoess(
    x: Any,
    weights: Any = None,
    span: float = 0.7,
    adaptive_span: bool = False,
    iterations: int = 3,
    method: str = "fast",
    *,
    n_jobs: int | None = None,
) -> Any:
    """Remove each column's smooth trend against the row means, ``iterations`` times over. Gaps stay gaps."""
    refuse("normalizeCyclicLoess", weights=weights is not None, method=method != "fast")
    values = numeric_matrix(log_values(x), "x")
    span = span_for(len(values), _FEW_GENES, _LEAST_SPAN) if adaptive_span else number("span", span, 0, 1)
    return like(cyclic_loess(values, span=span, iterations=check_count("iterations", iterations), n_jobs=n_jobs)[0], x)


@with_notices
def normalizeBetweenArrays(
    object: Any,
    method: str | None = None,
    targets: Any = None,
    cyclic_method: str = "fast",
    *,
    n_jobs: int | None = None,
    **options: Any,
) -> Any:
    """Make the columns of a matrix or `EList` comparable. No logarithm is taken, and gaps stay gaps.

    ``method`` is "quantile" (the default), "scale", "cyclicloess" or "none". Further options are those of
    `normalizeQuantiles` or `normalizeCyclicLoess`.
    """
    check_choice("method", method or "quantile", ("quantile", "scale", "cyclicloess", "none"))
    refuse("normalizeBetweenArrays", targets=targets is not None)
    if method == "cyclicloess":
        return normalizeCyclicLoess(object, method=cyclic_method, n_jobs=n_jobs, **options)
    if method in (None, "quantile"):
        return normalizeQuantiles(object, n_jobs=n_jobs, **options)
    refuse(f"The method {method!r}", **dict.fromkeys(options, True))
    values = numeric_matrix(log_values(object), "object")
    return like(scale_to_medians(values, n_jobs) if method == "scale" else values.copy(), object)


def row_ids(x: Any, ids: Any) -> pd.Index:
    """The IDs given for the rows, or else their names."""
    names = axes(log_values(x))[0]
    if ids is None and isinstance(names, pd.RangeIndex):
        raise InputError("The rows have no names, so ID is needed.")
    check_order(ids, "ID", names)
    if np.shape(found := names if ids is None else ids) != names.shape:
        raise InputError(f"ID needs one entry for each of the {len(names)} rows; got {np.shape(found)}.")
    return pd.Index(found)


def _codes(ids: pd.Index) -> Ints:
    """Numbers in order of first appearance. Each missing ID is a gene of its own."""
    codes = pd.factorize(ids)[0]
    if np.count_nonzero(codes < 0) > 1:
        differs_from_r("rows_without_an_id_stay_apart", "Rows without an ID are not averaged")
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


@with_notices
def avereps(x: Any, ID: Any = None) -> Any:
    """Average the observed values of rows with the same ID, by default their name.

    The result is a DataFrame, or an `EList` for one, in order of first appearance.
    """
    values = numeric_matrix(log_values(x), "x")
    ids = row_ids(x, ID)
    codes = _codes(ids)
    first = np.unique(codes, return_index=True)[1]

    def averaged(cells: Floats) -> pd.DataFrame:
        return pd.DataFrame(average_rows(cells, codes), ids[first], axes(log_values(x))[1], copy=False)

    if not isinstance(x, EList):
        return averaged(values)
    weights = None if x.weights is None else averaged(numeric_matrix(x.weights, "weights"))
    genes = None if x.genes is None else x.genes.iloc[first].set_axis(ids[first])
    return replace(x, E=averaged(values), weights=weights, genes=genes)

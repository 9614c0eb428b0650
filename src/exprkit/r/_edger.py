"""Preparing counts as edgeR does: ``filterByExpr``, ``calcNormFactors`` and ``cpm``."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats
from exprkit.core.normalise import counts, tmm
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.r._factors import sample_factor
from exprkit.r._limma_arguments import axes, number, positions, sample_columns
from exprkit.r._limma_data import DGEList, Libraries
from exprkit.r._matrix import labelled_like
from exprkit.r._notices import differs_from_r, with_notices


def along(values: np.ndarray, original: Any, axis: int) -> Any:
    """A Series with the labels of that axis if the original is a DataFrame, else the array."""
    return pd.Series(values, original.axes[axis]) if isinstance(original, pd.DataFrame) else values


def with_factors(y: Any, factors: Floats) -> Any:
    """A copy of a `DGEList` with these factors; for a matrix, the factors."""
    if not isinstance(y, DGEList):
        return along(factors, y, 1)
    result = copy(y)
    result.samples = y.samples.assign(**{"norm.factors": factors})
    return result


def calcNormFactors(
    object: Any,
    lib_size: Any = None,
    method: str = "TMM",
    refColumn: int | str | None = None,
    logratioTrim: float = 0.3,
    sumTrim: float = 0.05,
    doWeighting: bool = True,
    Acutoff: float = -1e10,
    p: float = 0.75,
    *,
    n_jobs: int | None = None,
) -> Any:
    """Factors, with a product of 1, by which the library sizes become comparable.

    ``method`` is "TMM", "RLE", "upperquartile" or "none". A `DGEList` is returned as a copy that holds the factors.
    """
    check_choice("method", method, ("TMM", "RLE", "upperquartile", "none"))
    data = Libraries.of(object, "object", lib_size, normalised=False)
    samples = axes(data.original)[1]
    if method == "TMM":
        column = None if refColumn is None else int(positions(refColumn, samples, "refColumn")[0])
        reference = replace(
            tmm.TmmReference.choose(data.counts, data.sizes, column, n_jobs),
            ratio_trim=number("logratioTrim", logratioTrim, 0, 0.5),
            level_trim=number("sumTrim", sumTrim, 0, 0.5),
            weighted=doWeighting,
            least_level=number("Acutoff", Acutoff),
        )
        ratios = reference.factors(data.counts, data.sizes, n_jobs=n_jobs)
    elif method == "upperquartile":
        ratios = tmm.upper_quantiles(data.counts, data.sizes, number("p", p, 0, 1), n_jobs)
        if not ratios.all():
            raise InputError(f"That quantile is 0 in {quote_some(samples[ratios == 0])}. Raise p, or use TMM.")
    else:
        ratios = tmm.median_ratios(data.counts, data.sizes) if method == "RLE" else np.ones(len(samples))
    return with_factors(object, ratios / tmm.geometric_mean(ratios))


#: The name of `calcNormFactors` from edgeR 4 on.
normLibSizes = calcNormFactors


def cpm(
    y: Any, lib_size: Any = None, *, normalized_lib_sizes: bool = True, log: bool = False, prior_count: float = 2
) -> Any:
    """Counts per million of a matrix or `DGEList`; with ``log``, their log2 after adding about ``prior_count``."""
    data = Libraries.of(y, "y", lib_size, normalized_lib_sizes)
    if log:
        return labelled_like(
            counts.log_cpm(data.counts, data.sizes, number("prior_count", prior_count, 0)), data.original
        )
    return labelled_like(counts.cpm(data.counts, data.sizes), data.original)


def _note_rounding(data: Libraries, keep: Bools, min_count: float, needed: float) -> None:
    """Tell of the genes that R would drop by rounding.

    R compares counts per million, whose rounding can put a count below itself.
    """
    middle = np.median(data.sizes)
    near = np.flatnonzero(keep & (data.counts == min_count * (data.sizes / middle)).any(axis=1))
    reached = counts.cpm(data.counts[near], data.sizes) >= min_count / middle * counts.MILLION
    if lost := np.count_nonzero(reached.sum(axis=1) < needed):
        differs_from_r("a_count_at_the_threshold", f"{lost:,} genes exactly at the threshold are kept")


@with_notices
def filterByExpr(
    y: Any,
    design: Any = None,
    group: Any = None,
    lib_size: Any = None,
    min_count: float = 10,
    min_total_count: float = 15,
    large_n: float = 10,
    min_prop: float = 0.7,
) -> Any:
    """Whether each gene has enough counts to be tested, in as many samples as the smallest group has.

    Without ``design`` or ``group``, a `DGEList` supplies its own groups.
    """
    data = Libraries.of(y, "y", lib_size)
    samples = axes(data.original)[1]
    if design is None and group is None and isinstance(y, DGEList):
        group = y.samples["group"]
    size = counts.smallest_group(
        len(samples),
        None if group is None else sample_factor(group, "group", samples).codes,
        None if design is None else sample_columns(design, "design", samples).to_numpy(),
    )
    keep = counts.expressed(
        data.counts,
        data.sizes,
        size,
        min_count=number("min_count", min_count, 0),
        min_total_count=number("min_total_count", min_total_count, 0),
        large_n=number("large_n", large_n, 0),
        min_prop=number("min_prop", min_prop, 0, 1),
    )
    _note_rounding(data, keep, min_count, counts.samples_needed(size, large_n, min_prop))
    return along(keep, data.original, 0)

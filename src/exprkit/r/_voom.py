"""limma's ``voom``."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.linear import voom as core
from exprkit.core.lowess import adaptive_span as span_for
from exprkit.errors import InputError
from exprkit.r._limma import read_blocks
from exprkit.r._limma_arguments import axes, design_matrix, number, read_weights
from exprkit.r._limma_data import DGEList, EList, Libraries
from exprkit.r._model_matrix import model_matrix
from exprkit.r._normalise import normalizeBetweenArrays
from exprkit.r._notices import differs_from_r, with_notices

_FEW_GENES = 50


def voom_design(counts: Any, design: Any, samples: pd.Index) -> pd.DataFrame:
    """The design given, or else that of a `DGEList`'s groups."""
    if design is None and isinstance(counts, DGEList) and counts.samples["group"].nunique() > 1:
        design = model_matrix("~ group", counts.samples)
    return design_matrix(design, samples)


def voom_result(counts: Any, sizes: np.ndarray, design: pd.DataFrame, logs: np.ndarray, weights: np.ndarray) -> EList:
    """The `EList`, with the labels and annotations of the counts."""
    listed = isinstance(counts, DGEList)
    genes, samples = axes(counts.counts if listed else counts)
    targets = (counts.samples if listed else pd.DataFrame(index=samples)).assign(**{"lib.size": sizes})
    values, precisions = (pd.DataFrame(cells, genes, samples, copy=False) for cells in (logs, weights))
    return EList(values, precisions, design, targets, counts.genes if listed else None)


def with_trend(result: EList, points: Any, line: Any, plot: bool, save_plot: bool) -> EList:
    """Draw or keep the mean-variance trend, whose points and line are each a pair of x and y."""
    if plot:
        from matplotlib import pyplot

        ax = pyplot.subplots()[1]
        ax.plot(*points, ".", color="black", markersize=2)
        ax.plot(*line, color="red")
        ax.set(
            xlabel="log2(count + 0.5)",
            ylabel="Square root of the standard deviation",
            title="voom: mean-variance trend",
        )
    if save_plot:
        result.voom_xy, result.voom_line = (pd.DataFrame({"x": x, "y": y}) for x, y in (points, line))
    return result


@with_notices
def voom(
    counts: Any,
    design: Any = None,
    lib_size: Any = None,
    normalize_method: str = "none",
    block: Any = None,
    correlation: float | None = None,
    weights: Any = None,
    span: float = 0.5,
    adaptive_span: bool = False,
    plot: bool = False,
    save_plot: bool = False,
    *,
    n_jobs: int | None = None,
) -> EList:
    """Turn a matrix of counts or a `DGEList` into log2 counts per million with precision weights, for `lmFit`.

    ``normalize_method`` is one of `normalizeBetweenArrays`. ``block``, ``correlation`` and ``weights`` are as in
    `lmFit`, and enter the fit behind the trend. ``plot`` draws the trend in a new figure.
    """
    data = Libraries.of(counts, "counts", lib_size)
    genes, samples = axes(data.original)
    if len(genes) < 2:
        raise InputError("voom needs at least two genes for its trend.")
    model = voom_design(counts, design, samples)
    blocks, within = read_blocks(block, correlation, samples)
    normalise = partial(normalizeBetweenArrays, method=normalize_method, n_jobs=n_jobs)
    found = core.voom(
        data.counts,
        model.to_numpy(),
        data.sizes,
        normalise=None if normalize_method == "none" else normalise,
        span=span_for(len(genes), _FEW_GENES) if adaptive_span else number("span", span, 0, 1),
        weights=read_weights(weights, genes, samples),
        blocks=blocks,
        correlation=within,
        n_jobs=n_jobs,
    )
    trend = found.trend
    if trend.n_exact:
        differs_from_r(
            "voom_leaves_out_constant_genes", f"{trend.n_exact:,} genes without variance stay out of the trend"
        )
    line = trend.points[0], np.interp(trend.points[0], trend.log_counts, trend.root_sd)
    return with_trend(
        voom_result(counts, data.sizes, model, found.log_cpm, found.weights), trend.points, line, plot, save_plot
    )

"""Recording preparation steps, and building from the record the pipeline that does them again."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from exprkit.core.arrays import Bools
from exprkit.core.scale import Scale
from exprkit.errors import InputError
from exprkit.estimators.imputers import DEFAULT_IMPUTER
from exprkit.estimators.steps import make_step
from exprkit.study.blocks import any_cell, rows_without_fills
from exprkit.study.lineage import Lineage, Step, record_lineage
from exprkit.study.record import check_layer_name, own_data, record, replace_x
from exprkit.study.view import ExpressionView

if TYPE_CHECKING:
    from exprkit.estimators.pipeline import ExpressionPipeline


def store_step(
    view: ExpressionView,
    step: Step,
    *,
    matrix: Any = None,
    keep: Bools | None = None,
    key_added: str | None = None,
    scale: Scale | None = None,
    params: Mapping[str, Any] | None = None,
    **results: Any,
) -> None:
    """Store what a step made, keep its input, and record it in ``uns["steps"]``, ``uns["scale"]`` and ``uns[name]``.

    Parameters
    ----------
    matrix
        The new values, laid out as the AnnData holds them; None if they are unchanged.
    keep
        The genes that stay in the AnnData; None for all.
    key_added
        The layer for the new values; by default they replace the old.
    scale
        The scale of the new values, if it is another.
    params
        For the record; by default the options of the step.
    """
    adata, before = view.adata, view.lineage
    target = replace(view, layer=view.layer if key_added is None else check_layer_name(key_added))
    if target.layer is not None and target.layer == before.start:
        raise InputError(f"The layer {before.start!r} holds the input of earlier steps. Choose another name.")
    given = json.loads(step.options) if params is None else params
    entry = record({**given, "layer": view.layer, "key_added": key_added}, note=step.note, **results)

    own_data(adata)
    start = before.start
    if target.layer != view.layer and matrix is None:
        matrix = view.stored.copy()
    if matrix is not None:
        if start is None:
            start = _keep_input(view, target, "unlogged" if before.scale.needs_logs else "unprepared")
        if target.layer is None:
            replace_x(adata, matrix)
        else:
            adata.layers[target.layer] = matrix
    if keep is not None and not keep.all():
        if adata.isbacked:
            replace_x(adata, _read_lazily(adata))
        (adata._inplace_subset_obs if view.genes_in_obs else adata._inplace_subset_var)(keep)
    adata.uns[step.name] = entry
    record_lineage(target, Lineage(scale or before.scale, (*before.steps, step), start))


def _read_lazily(adata: Any) -> Any:
    """The ``X`` of a backed AnnData as a Dask array, which outlives the AnnData's hold on the file."""
    from exprkit.study.lazy import as_dask_array

    return as_dask_array(adata.file["X"])


def _keep_input(view: ExpressionView, target: ExpressionView, name: str) -> str:
    """Keep the matrix as a layer that no later step replaces, and return the layer's name."""
    adata = view.adata
    name = name if target.layer is None else f"{target.layer}_{name}"
    if adata.isbacked and view.layer is None:
        adata.layers[name] = _read_lazily(adata)
    else:
        # With key_added the input stays where it is too, and the user may write to it there.
        adata.layers[name] = view.stored if target.layer == view.layer else view.stored.copy()
    record_lineage(replace(view, layer=name), Lineage(view.scale))
    return name


def preparation(
    view: ExpressionView, seed: int, n_jobs: int | None = None, batches: Mapping[str, Any] | None = None
) -> "ExpressionPipeline":
    """The unfitted pipeline from the measured values of `ExpressionView.unprepared` to a matrix without gaps.

    It holds the steps on record. If they leave gaps, the default imputer follows them. If they correct no
    batches, a correction with the options ``batches`` comes before the imputer.
    """
    from exprkit.estimators.pipeline import ExpressionPipeline, MeasuredGenes

    steps = [(step.name, json.loads(step.options)) for step in view.lineage.steps]
    if "impute" not in dict(steps) and any_cell(rows_without_fills(view), np.isnan):
        stored = view.imputation["params"] if view.imputation else {}
        steps.append(("impute", {"method": stored.get("method", DEFAULT_IMPUTER), **stored.get("options", {})}))
    if batches is not None and "correct_batches" not in (names := [name for name, _ in steps]):
        steps.insert(names.index("impute") if "impute" in names else len(names), ("correct_batches", batches))
    transformers: list[tuple[str, Any]] = []
    for name, options in steps:
        transformer = make_step(name, options)
        if name == "impute":
            transformers.append(("measured_genes", MeasuredGenes()))
            transformer = _for_any_samples(transformer, view)
            if "random_state" in transformer.get_params() and "random_state" not in options:
                transformer.set_params(random_state=seed)
        if "n_jobs" in transformer.get_params():
            transformer.set_params(n_jobs=n_jobs)
        transformers.append((name, transformer))
    return ExpressionPipeline([(f"{number}_{name}", step) for number, (name, step) in enumerate(transformers, 1)])


def _for_any_samples(imputer: Any, view: ExpressionView) -> Any:
    """The imputer, set to take any subset of the samples."""
    params = imputer.get_params()
    settings = {"colmax": 1.0, "scale": params.get("scale") or view.scale.name}
    return imputer.set_params(**{name: value for name, value in settings.items() if name in imputer.get_params()})

"""Putting unlogged data on a log2 scale."""

from dataclasses import replace

import numpy as np
from anndata import AnnData

from exprkit.core.logs import Log2
from exprkit.core.scale import Scale
from exprkit.core.two_ways import Converted
from exprkit.errors import InputError
from exprkit.study.blocks import any_cell, as_stored, filled_rows, finite_rows
from exprkit.study.lineage import Step, record_lineage
from exprkit.study.record import own_data, record
from exprkit.study.steps import store_step
from exprkit.study.view import GeneAxis, expression_view


def log2(
    adata: AnnData,
    *,
    force: bool = False,
    layer: str | None = None,
    key_added: str | None = None,
    gene_axis: GeneAxis = None,
) -> None:
    """Take log2 of counts, intensities or ratios. Other values, and those of a second call, stay as they are.

    What the values are is on record since `exprkit.read`, or is guessed now: see :doc:`/scale`. Counts get
    log2(x + 1). Among intensities, zeros become gaps if they mean "not detected", and are otherwise raised to half the
    least other value. With negative values it takes the generalized log, log2((x + sqrt(x^2 + c^2)) / 2), which keeps
    their order and meets log2 for large x; c is twice the median size of the negative values.

    Parameters
    ----------
    adata
        The data, in memory or not, and not yet imputed.
    force
        Take logs whatever the values are said to be, unless this function has taken them already.
    layer, key_added, gene_axis
        As in `exprkit.pp.impute`.

    Returns
    -------
    Nothing. It stores ``uns["log2"]``: ``applied``, a ``note`` in words and, if logs were taken, their ``kind`` and
    ``constant``. It then also stores the logs, which are sparse only if they are of sparse counts, and the input
    of the first step that changed the matrix as ``layers["unlogged"]``.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> adata.X = 2**adata.X
    >>> ek.pp.log2(adata)
    >>> adata.uns["scale"]["X"]["name"]
    'log2'
    """
    view = expression_view(adata, layer, gene_axis)
    scale = view.scale
    if scale.origin is not None and key_added is None:
        return
    if force and not scale.needs_logs and scale.origin is None:
        scale = replace(scale, name="intensities")
    step_options = {"scale": scale.name, "zeros_are_gaps": scale.zeros_are_gaps}
    if not scale.needs_logs:
        note = f"The values are taken as {scale.description}, so no logs were taken."
        if key_added is not None:
            step = Step.of("log2", step_options, note)
            return store_step(view, step, key_added=key_added, params={"force": force}, applied=False)
        own_data(adata)
        adata.uns["log2"] = record({"force": force, "layer": layer}, applied=False, note=note)
        return record_lineage(view, view.lineage)

    values, filled = finite_rows(view), filled_rows(view)
    if filled is not None and any_cell(filled, lambda marks: marks > 0) and not any_cell(values, np.isnan):
        raise InputError(f"The values are {scale.description}, but already imputed. Take logs first, then impute.")
    log = Log2.suited_to_rows(values, scale)
    store_step(
        view,
        Step.of("log2", step_options, f"The {scale.description} were transformed by {log.description}."),
        matrix=view.turn(as_stored(view, Converted(values, log), keeps_zeros=log.kind == "offset")),
        key_added=key_added,
        scale=Scale("log2", origin=scale.name, source="step", reason="logs were taken"),
        params={"force": force},
        applied=True,
        kind=log.kind,
        constant=log.constant,
    )

"""Making gaps again of those that another program filled with a low value."""

import numpy as np
from anndata import AnnData

from exprkit.core.blocks import DerivedRows, map_blocks
from exprkit.core.correction.floors import FloorKind, floor_kind
from exprkit.core.scale import sampled_rows
from exprkit.errors import InputError
from exprkit.estimators import FloorMasker
from exprkit.study.blocks import any_cell, as_stored, filled_rows, finite_rows
from exprkit.study.lineage import Step
from exprkit.study.record import own_data, record
from exprkit.study.scale_guess import some_rows
from exprkit.study.steps import store_step
from exprkit.study.view import ExpressionView, GeneAxis, expression_view


def mask_floors(
    adata: AnnData, kind: FloorKind | None = None, *, layer: str | None = None, gene_axis: GeneAxis = None
) -> None:
    """Make gaps of the low values that stand for "not detected". Call it before `normalize`. See :doc:`/scale`.

    Many programs fill gaps with a constant, or with each gene's minimum or a part of it. Such a floor does not follow
    the amount of a sample, so after normalisation it passes for a difference between samples.

    Parameters
    ----------
    adata
        The data, in memory or not, and not yet imputed by exprkit.
    kind
        "common" takes the least value of the matrix as a floor, and "per_gene" that of each gene, if it is repeated.
        By default the data decide, and only intensities, ratios and logs can have floors.
    layer, gene_axis
        As in `exprkit.pp.impute`.

    Returns
    -------
    Nothing. It stores ``uns["mask_floors"]``: ``applied``, a ``note`` in words and, if there are floors, their ``kind``
    and the number of their cells, ``n_masked``. It then also stores the new matrix, and its input as
    :doc:`/scale` describes.

    Examples
    --------
    >>> import numpy as np
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> adata.X = np.maximum(adata.X, np.quantile(adata.X, 0.1))
    >>> ek.pp.mask_floors(adata)
    >>> float(np.isnan(adata.X).mean())
    0.1
    """
    view = expression_view(adata, layer, gene_axis)
    if (filled := filled_rows(view)) is not None and any_cell(filled, lambda marks: marks > 0):
        raise InputError("The data are already imputed. Mask the floors first, then impute.")
    values = finite_rows(view)
    found = kind or _guessed_kind(view)
    masker = FloorMasker(found).fit_blocks(values, found)
    if np.isnan(masker.floors_).all():
        own_data(adata)
        adata.uns["mask_floors"] = record({"kind": kind, "layer": layer}, applied=False, note="No floor was found.")
        return

    def count_masked(block: np.ndarray, rows: slice) -> int:
        return int(np.count_nonzero(block == masker.floors_[rows, None]))

    n_masked = sum(map_blocks(count_masked, values, 1))
    floor = f"the least value, {masker.floors_[0]:.4g}" if found == "common" else "the least value of their gene"
    share = n_masked / (len(view.genes) * len(view.samples))
    note = f"{n_masked:,} values ({share:.1%}) repeat {floor}. They were taken as gaps that another program had filled."
    store_step(
        view,
        Step.of("mask_floors", masker.get_params(), note),
        matrix=view.turn(as_stored(view, DerivedRows(values, masker.masked))),
        params={"kind": kind},
        applied=True,
        kind=found,
        n_masked=n_masked,
    )


def _guessed_kind(view: ExpressionView) -> FloorKind | None:
    """The kind of floor in the values as they were read. One that `exprkit.pp.log2` has made of zeros is none."""
    given = view.unprepared()
    can_have_floors = given.scale.is_log or given.scale.name in ("intensities", "ratios")
    return floor_kind(sampled_rows(some_rows(given))) if can_have_floors else None

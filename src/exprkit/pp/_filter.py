"""Leaving out genes that cannot be tested."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from exprkit.errors import InputError, Option
from exprkit.estimators import GeneFilter
from exprkit.study.blocks import measured_rows
from exprkit.study.contrast import Groups
from exprkit.study.design import read_design
from exprkit.study.dropped import dropped_record
from exprkit.study.lineage import Step
from exprkit.study.step_options import covariate_names, pseudocount, scale_options
from exprkit.study.steps import store_step
from exprkit.study.view import GeneAxis, expression_view


def filter_genes(
    adata: AnnData,
    groupby: str | None = None,
    *,
    groups: Groups = None,
    reference: Any = None,
    covariates: str | Sequence[str] | None = None,
    batch: str | None = None,
    min_measured: int = 2,
    min_count: float = 10,
    keep_flagged: bool = False,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
) -> None:
    """Remove the genes that cannot be tested from the AnnData, in place. See :doc:`/methods/filtering`.

    They are decoys and contaminants (``var["decoy"]``, ``var["contaminant"]``), genes with too few measured values,
    constant genes, and among counts those that edgeR's ``filterByExpr`` would drop. A gene that is measured in one
    class only stays.

    Parameters
    ----------
    adata
        The data, on any scale. Fills count as gaps.
    groupby, groups, reference, covariates, batch
        The design, as in `exprkit.analyze`. Without classes, all samples are one.
    min_measured
        How many measured values a gene needs in at least one class.
    min_count
        For counts: what a gene must reach, at the median depth, in as many samples as the smallest class has.
        With 0 no gene is dropped for low counts.
    keep_flagged
        Keep decoys and contaminants.
    layer, gene_axis
        The matrix to judge by, as in `exprkit.pp.impute`. The genes leave every layer.

    Returns
    -------
    Nothing. ``uns["filter_genes"]`` holds a ``note`` in words and, of all genes left out so far, their annotations
    (``dropped``), ``reasons``, ``positions`` and ``values``. `exprkit.get.unprepared` puts them back.

    Examples
    --------
    >>> import numpy as np
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> adata.X[1:, :10] = np.nan  # ten genes with one value each
    >>> ek.pp.filter_genes(adata, "group")
    >>> adata.n_vars
    290
    """
    view = expression_view(adata, layer, gene_axis)
    design = read_design(view, groupby, groups=groups, reference=reference, covariates=covariates, batch=batch)
    gene_filter = GeneFilter(
        min_measured=min_measured,
        min_count=min_count,
        by_class=groupby is not None,
        covariates=covariate_names(view, design),
        batch=None if batch is None else str(view.column(batch).name),
        pseudocount=pseudocount(view),
        **scale_options(view),
    ).fit_blocks(measured_rows(view), view.scale, design.codes, view.samples)
    reasons = gene_filter.reasons_.astype(object)
    for kind in () if keep_flagged else ("contaminant", "decoy"):
        if kind in view.genes:
            reasons[view.genes[kind].isin([True]).to_numpy()] = kind
    drop = reasons != ""
    note = _note(reasons, min_measured, by_class=groupby is not None)
    if drop.all():
        lower = Option("min_count" if "low counts" in reasons else "min_measured")
        raise InputError(f"No gene would be left. {note} Check the data, or lower {lower}.")
    store_step(
        view,
        Step.of("filter_genes", gene_filter.get_params() | {"shallow": gene_filter.shallow_}, note),
        keep=~drop,
        params={
            **design.params,
            "min_measured": min_measured,
            "min_count": min_count,
            "keep_flagged": keep_flagged,
        },
        **dropped_record(view, drop, reasons),
    )


def _note(reasons: np.ndarray, min_measured: int, by_class: bool) -> str:
    """Say how many genes were left out, and why."""
    counts = Counter(reasons[reasons != ""])
    if not counts:
        return f"All {reasons.size:,} genes passed the filter."
    wording = {
        "decoy": "marked as decoy",
        "contaminant": "marked as contaminant",
        "too few values": f"with fewer than {min_measured} measured values" + " in every class" * by_class,
        "low counts": "with low counts",
        "constant": "with one value throughout",
    }
    (first, *others) = (reason for reason in wording if reason in counts)
    listed = ", ".join(f"{counts[reason]:,} {wording[reason]}" for reason in (first, *others))
    return f"{counts.total():,} of {reasons.size:,} genes were left out" + (
        f": {listed}." if others else f", {wording[first]}."
    )

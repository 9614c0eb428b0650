"""Removing batch effects."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from exprkit.core.correction.batches import confounded_classes
from exprkit.errors import InputError, quote_some
from exprkit.estimators import BatchCorrector
from exprkit.study.blocks import as_stored, filled_rows, finite_rows
from exprkit.study.contrast import Groups
from exprkit.study.design import read_design
from exprkit.study.lineage import Step
from exprkit.study.step_options import batch_options
from exprkit.study.steps import store_step
from exprkit.study.view import GeneAxis, expression_view


def correct_batches(
    adata: AnnData,
    batch: str,
    groupby: str | None = None,
    *,
    groups: Groups = None,
    reference: Any = None,
    outcome: str | None = None,
    time: str | None = None,
    covariates: str | Sequence[str] | None = None,
    method: str = "means",
    layer: str | None = None,
    key_added: str | None = None,
    gene_axis: GeneAxis = None,
) -> None:
    """Remove what each batch adds to each gene, and keep what the design explains. See :doc:`/methods/batches`.

    This serves plots, imputation and classifiers. A test of genes should still have the batch in its model.

    Parameters
    ----------
    adata
        The data, in memory or not, which stay on their scale. Gaps stay gaps.
    batch
        The sample column that names the batch.
    groupby, groups, reference, outcome, time, covariates
        What to protect, as in `exprkit.analyze`. Samples outside the design are corrected, but have no say.
    method
        "means" takes a constant from each gene in each batch. "combat" is sva's ComBat, which also evens out the
        variances.
    layer, key_added, gene_axis
        As in `exprkit.pp.impute`.

    Returns
    -------
    Nothing. It stores the corrected matrix, its input as :doc:`/scale` describes, and
    ``uns["correct_batches"]`` with the ``batches`` and a ``note`` in words.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> adata.obs["plate"] = ["a", "b"] * 10
    >>> adata.X[1::2] += 2
    >>> ek.pp.correct_batches(adata, "plate", "group")
    >>> print(f"{abs(adata.X[1::2].mean() - adata.X[::2].mean()):.1f}")
    0.0
    """
    view = expression_view(adata, layer, gene_axis)
    responses = {"groups": groups, "reference": reference, "outcome": outcome, "time": time}
    design = read_design(view, groupby, covariates=covariates, batch=batch, **responses)
    if (lost := confounded_classes(design.codes, view.groups(batch).codes)).size:
        raise InputError(
            f"The classes of {groupby!r} cannot be told apart from {batch!r}: no batch links "
            f"{quote_some(design.class_names[code] for code in lost)} to {design.class_names[0]!r}. Removing the "
            "batches would remove the difference between these classes, and keeping it would keep the batches."
        )
    corrector = BatchCorrector(method=method, **batch_options(view, design))
    corrected = corrector.fit_blocks(finite_rows(view), view.scale, design.codes, view.samples, filled_rows(view))
    store_step(
        view,
        Step.of("correct_batches", corrector.get_params(), _note(corrector, batch, groupby)),
        matrix=view.turn(as_stored(view, corrected)),
        key_added=key_added,
        params={**design.params, "method": method},
        batches=corrector.batches_,
    )


def _note(fitted: BatchCorrector, batch: str, groupby: str | None) -> str:
    if len(fitted.batches_) < 2:
        return f"All samples are of one batch in {batch!r}, so there was nothing to correct."
    kept = [name for name in (groupby, *fitted.covariates) if name is not None]
    return (
        f"The effects of the {len(fitted.batches_)} batches in {batch!r} were removed "
        + ("by ComBat" if fitted.method == "combat" else "from each gene's mean")
        + (f", keeping those of {quote_some(kept)}." if kept else ".")
    )

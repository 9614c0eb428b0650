"""Removing an instrument's drift."""

from typing import Any

import numpy as np
from anndata import AnnData

from exprkit.core.arrays import check_fraction
from exprkit.core.labels import class_name
from exprkit.errors import InputError, Option, quote_some
from exprkit.estimators import DriftCorrector
from exprkit.study.blocks import as_stored, filled_rows, finite_rows
from exprkit.study.design import ROLE_COLUMN, numbers, sample_roles
from exprkit.study.lineage import Step
from exprkit.study.step_options import scale_options
from exprkit.study.steps import store_step
from exprkit.study.view import ExpressionView, GeneAxis, expression_view


def correct_drift(
    adata: AnnData,
    order: str,
    *,
    batch: str | None = None,
    pools: tuple[str, Any] | None = None,
    max_cv: float = 0.3,
    layer: str | None = None,
    key_added: str | None = None,
    gene_axis: GeneAxis = None,
) -> None:
    """Remove each gene's drift over the run, as pooled quality controls show it. See :doc:`/methods/batches`.

    Parameters
    ----------
    adata
        The data, in memory or not, which stay on their scale. Gaps stay gaps.
    order
        The sample column with the order, or the time, of injection.
    batch
        The sample column that names the batch. Each gets its own curve, and all are brought to one level.
    pools
        A sample column and its value for the pools, such as ``("type", "QC")``. They are then marked "pool" in
        ``obs["sample_role"]``, so that no analysis takes them for samples. By default, those marked so already.
    max_cv
        A gene whose coefficient of variation among the corrected pools is greater has poor repeatability.
    layer, key_added, gene_axis
        As in `exprkit.pp.impute`.

    Returns
    -------
    Nothing. It stores the corrected matrix, its input as :doc:`/scale` describes,
    ``var["pool_cv"]``, ``var["poor_repeatability"]``, and ``uns["correct_drift"]`` with a ``note`` in words.

    Examples
    --------
    >>> import numpy as np
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(100, (15, 16))
    >>> adata.obs["injection"] = np.arange(31)
    >>> adata.obs["type"] = np.where(np.arange(31) % 5, "sample", "QC")
    >>> adata.X[::5] = adata.X.mean(axis=0) + np.random.default_rng(0).normal(0, 0.05, (7, 100))
    >>> adata.X -= np.linspace(0, 2, 31)[:, None]  # the signal fades
    >>> ek.pp.correct_drift(adata, "injection", pools=("type", "QC"))
    >>> print(f"{abs(adata.X[30].mean() - adata.X[0].mean()):.1f}")  # the last pool against the first
    0.0
    """
    view = expression_view(adata, layer, gene_axis)
    check_fraction(str(Option("max_cv")), max_cv)
    numbers(view, order)
    roles = _roles(view, pools)
    order = str(view.column(order).name)
    batch = None if batch is None else str(view.column(batch).name)
    corrector = DriftCorrector(order, batch=batch, role=ROLE_COLUMN, **scale_options(view))
    values, samples = finite_rows(view), view.samples.assign(**{ROLE_COLUMN: roles})
    corrected = corrector.fit_blocks(values, view.scale, None, samples, filled_rows(view)).transform_blocks(
        values, samples
    )

    is_poor = corrector.pool_cv_ > max_cv
    note = f"Drift along {order!r} was removed by {np.count_nonzero(roles == 'pool')} pools"
    if batch is not None:
        note += f", in each {batch!r}"
        if lacking := [name for name in view.groups(batch).categories if name.strip() not in corrector.batches_]:
            note += f" but {quote_some(lacking)}, without pools"
    note += f". {is_poor.sum():,} genes still vary by over {max_cv:.0%} among the pools, and are marked."
    store_step(
        view,
        Step.of("correct_drift", corrector.get_params(), note),
        matrix=view.turn(as_stored(view, corrected)),
        key_added=key_added,
        params={"order": order, "batch": batch, "max_cv": max_cv},
        outputs={"genes": ["pool_cv", "poor_repeatability"]},
    )
    view.genes["pool_cv"], view.genes["poor_repeatability"] = corrector.pool_cv_, is_poor
    if pools is not None:
        view.samples[ROLE_COLUMN] = roles


def _roles(view: ExpressionView, pools: tuple[str, Any] | None) -> np.ndarray:
    roles = sample_roles(view)
    example = Option("pools", ("type", "QC"))
    if pools is None:
        if "pool" not in roles:
            raise InputError(f"No sample is marked as a pool. Name a column and its value for them, as in {example}.")
        return roles
    if isinstance(pools, str) or len(pools) != 2:
        raise InputError(f"The pools are named by a column and its value for them, as in {example}; got {pools!r}.")
    kinds = view.groups(pools[0])
    if class_name(pools[1]) not in kinds.categories:
        raise InputError(f"The column {pools[0]!r} has no value {pools[1]!r}. It has {quote_some(kinds.categories)}.")
    return np.where(kinds == class_name(pools[1]), "pool", roles)

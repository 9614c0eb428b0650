"""Making one sample of its technical replicates."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core import gappy
from exprkit.core.arrays import Floats, Ints
from exprkit.core.normalise.replicates import average_rows
from exprkit.core.scale import Scale
from exprkit.errors import ExprkitWarning, InputError, quote_some
from exprkit.study.design import sample_roles
from exprkit.study.dropped import REPLICATES, dropped_values, storable_table
from exprkit.study.lineage import record_lineage
from exprkit.study.record import forget, record, result_keys, written_columns
from exprkit.study.view import ExpressionView, GeneAxis, expression_view


def average_replicates(adata: AnnData, by: str, *, gene_axis: GeneAxis = None) -> None:
    """Make one sample of those that share a value in the column ``by``, in place, in ``X`` and every layer.

    A value is the mean of the replicates' measured values: geometric for positive intensities and ratios, so that it
    is the same before and after logs. Counts are summed. Pools, blanks and samples without a value stay as they are.

    Parameters
    ----------
    adata
        The data in memory, not yet imputed.
    by
        The sample column that names the material, which becomes the sample's name. Another column keeps what the
        replicates agree on; where they differ it takes the mean of decimal numbers, and is otherwise missing.
    gene_axis
        As in `exprkit.pp.impute`.

    Returns
    -------
    Nothing. ``uns["average_replicates"]`` holds a ``note`` in words, the earlier sample table (``replicates``), and the
    sample that each of its rows went ``into``. The replicates' own values before any step are ``varm["replicates"]``.
    Results of earlier analyses are removed.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300, (4, 4))
    >>> adata.obs["specimen"] = list("aabbccdd")
    >>> ek.pp.average_replicates(adata, "specimen")
    >>> adata.n_obs
    4
    """
    view = expression_view(adata, None, gene_axis)
    views = [view, *(replace(view, layer=name) for name in adata.layers if name is not None)]
    if adata.isbacked or not all(each.in_memory for each in views):
        raise InputError("Replicates are averaged in memory. Call .to_memory() on the AnnData first.")
    if any(each.mask is not None for each in views):
        raise InputError("The data were imputed, and fills would be averaged with measurements. Average first.")
    codes, names = _materials(view, by)
    if len(names) == codes.size:
        warnings.warn(f"No two samples share a value in {by!r}, so nothing was averaged.", ExprkitWarning, stacklevel=2)
        return

    matrices = {each.layer: view.turn(_merged(each.values(), codes, each.scale)) for each in views}
    lineages = {each.layer: each.lineage for each in views}
    table, differing = _merged_table(view.samples, codes, names)
    given, uns = view.unprepared(), dict(adata.uns)
    note = f"The {codes.size} samples became {len(names)}: those with one {by!r} were "
    note += "summed." if view.scale.name == "counts" else "averaged."
    if differing := [name for name in differing if name not in written_columns(view)]:
        note += f" Where replicates differ in {quote_some(differing)}, that is now missing."
    new_names = names.to_numpy(dtype=object)
    origins = {"replicates": storable_table(view.samples), "into": new_names[codes]}
    # After an earlier averaging, the first replicates are the input that is kept.
    if REPLICATES in view.gene_arrays and (earlier := uns.get("average_replicates")):
        into = pd.Series(origins["into"], view.samples.index).reindex(earlier["into"]).fillna("")
        origins = {"replicates": earlier["replicates"], "into": into.to_numpy(dtype=object)}
    uns["average_replicates"] = record({"by": by}, note=note, **origins)
    if len(dropped := dropped_values(view)):
        merged = {"values": _merged(dropped, codes, given.scale), "samples": new_names}
        uns["filter_genes"] = {REPLICATES: dropped, **uns["filter_genes"], **merged}

    gene_arrays = {REPLICATES: given.values(), **view.gene_arrays}
    parts = {"obs": table, "var": view.genes.copy(), "varm": gene_arrays, "varp": dict(adata.varp)}
    if view.genes_in_obs:
        parts = {"var": table, "obs": view.genes.copy(), "obsm": gene_arrays, "obsp": dict(adata.obsp)}
    adata._init_as_actual(AnnData(matrices.pop(None), layers=matrices, uns=uns, **parts))
    for key in result_keys(adata):
        forget(view, key)
    for layer, lineage in lineages.items():
        record_lineage(replace(view, layer=layer), lineage)


def _materials(view: ExpressionView, by: str) -> tuple[Ints, pd.Index]:
    """Each sample's place among the new samples, which keep the order of first appearance, and their names."""
    materials = view.groups(by)
    is_single = (materials.codes < 0) | np.isin(sample_roles(view), ("pool", "blank"))
    codes = pd.factorize(np.where(is_single, -1 - np.arange(len(materials)), materials.codes))[0]
    first = np.unique(codes, return_index=True)[1]
    names = pd.Index(
        np.where(is_single, view.samples.index, materials.astype(object))[first], name=view.samples.index.name
    )
    if len(names) < codes.size and names.has_duplicates:
        repeated = quote_some(names[names.duplicated()])
        raise InputError(f"A value of {by!r} is also the name of a sample that is not averaged: {repeated}.")
    return codes, names


def _merged(x: Floats, codes: Ints, scale: Scale) -> Floats:
    if scale.zeros_are_gaps:
        x = np.where(x == 0, np.nan, x)
    means = average_rows(x.T, codes).T
    if scale.name == "counts":
        return means * np.bincount(codes)
    if not scale.needs_logs:
        return means
    geometric = np.exp2(average_rows(gappy.positive_logs(x).T, codes).T)
    is_plain = (average_rows((x <= 0).T.astype(np.float64), codes).T > 0) | (np.bincount(codes) == 1)
    return np.where(is_plain, means, geometric)


def _merged_table(samples: pd.DataFrame, codes: Ints, names: pd.Index) -> tuple[pd.DataFrame, list[str]]:
    """The new sample table, and the columns in which it lost something."""
    columns: dict[str, Any] = {}
    lost = []
    for name, column in samples.items():
        grouped = column.groupby(codes)
        columns[name] = grouped.first()
        agree = grouped.nunique() <= 1
        if agree.all():
            continue
        # Whole numbers may be codes, such as of batches, and have no mean.
        if column.dtype.kind == "f" and (column.dropna() % 1 != 0).any():
            columns[name] = grouped.mean()
        else:
            columns[name] = (columns[name].astype("boolean") if column.dtype.kind == "b" else columns[name]).where(
                agree
            )
            lost.append(name)
    return storable_table(pd.DataFrame(columns, range(len(names)))).set_axis(names), lost

"""Putting unlogged data on a log2 scale."""

import numpy as np
from anndata import AnnData

from exprkit.core.logscale import Log2, are_fractions, why_unlogged
from exprkit.errors import InputError
from exprkit.study.record import own_data, record
from exprkit.study.view import GeneAxis, expression_view


def log2(adata: AnnData, *, force: bool = False, gene_axis: GeneAxis = None) -> None:
    """Take log2 of ``X`` if it looks unlogged. A second call changes nothing.

    Data look unlogged if more than a thousandth of the values exceed 100, or are skewed counts or ratios.
    With zeros it takes log2(x + 1), unless 99% of the other values exceed 100: zeros then mean "not detected" and
    become gaps, if the file was not read with ``zeros_are_gaps=False``.
    With negative values it takes the generalized log, log2((x + sqrt(x^2 + c^2)) / 2), which keeps their order
    and meets log2 for large x; c is twice the median size of the negative values.

    Parameters
    ----------
    adata
        The data, not yet imputed.
    force
        Take logs whatever the data look like.
    gene_axis
        As in `exprkit.pp.impute`.

    Returns
    -------
    Nothing. It stores ``uns["log2"]``: ``applied``, a ``note`` in words and, if logs were taken, their ``kind`` and
    ``constant``. It then also stores the logs as a dense ``X`` and the input as ``layers["unlogged"]``.
    """
    view = expression_view(adata, None, gene_axis)
    values = view.values()
    sign = why_unlogged(values)
    if sign is None and adata.uns.get("log2", {}).get("applied"):
        return
    reason = "it was asked for" if force else sign
    if reason is None:
        own_data(adata)
        look = "The values are fractions" if are_fractions(values) else "The data look logged"
        adata.uns["log2"] = record({"force": force}, applied=False, note=f"{look}, so no logs were taken.")
        return
    if (filled := view.was_missing()) is not None and filled.any() and not np.isnan(values).any():
        raise InputError(f"The data are unlogged ({reason}) but already imputed. Take logs first, then impute.")
    if adata.isbacked:
        raise InputError("Logs cannot be stored in a backed AnnData. Call .to_memory() on it first.")
    log = Log2.suited_to(values, not adata.uns.get("read", {}).get("params", {}).get("zeros_are_gaps", True))
    logged = view.turn(log(values))
    own_data(adata)
    adata.layers["unlogged"] = adata.X
    adata.X = logged
    note = f"The data were taken as unlogged ({reason}) and transformed by {log.description}."
    adata.uns["log2"] = record({"force": force}, applied=True, note=note, kind=log.kind, constant=log.constant)

"""The data as they were before any step."""

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.study.dropped import REPLICATES, dropped_genes, dropped_values, storable_table
from exprkit.study.scale import record_scale
from exprkit.study.view import GeneAxis, expression_view


def unprepared(adata: AnnData, *, layer: str | None = None, gene_axis: GeneAxis = None) -> AnnData:
    """A new AnnData with the values that the preparation steps started from, in memory and in the same orientation.

    Fills are gaps again, the genes that `exprkit.pp.filter_genes` left out are back in their places, and averaged
    replicates are apart. Columns that the steps added to the two tables stay.

    Examples
    --------
    >>> import numpy as np
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300, missing=0.05)
    >>> ek.pp.impute(adata, "knn")
    >>> int(np.isnan(adata.X).sum()), int(np.isnan(ek.get.unprepared(adata).X).sum())
    (0, 295)
    """
    view = expression_view(adata, layer, gene_axis)
    given, samples = view.unprepared(), view.samples
    values, lost = given.measured_values(), dropped_values(view)
    if REPLICATES in view.gene_arrays and "average_replicates" in adata.uns:
        averaging = adata.uns["average_replicates"]
        present = np.isin(averaging["into"], samples.index)
        samples, values = averaging["replicates"][present], view.gene_arrays[REPLICATES][:, present]
        lost = adata.uns["filter_genes"][REPLICATES][:, present] if len(lost) else values[:0]
    genes = view.genes
    if len(lost):
        places = adata.uns["filter_genes"]["positions"]
        kept = np.setdiff1d(np.arange(len(genes) + places.size), places)[: len(genes)]
        order = np.argsort(np.concatenate([kept, places]))
        genes = storable_table(pd.concat([genes, dropped_genes(view)[0]])).iloc[order]
        values = np.vstack([values, lost])[order]
    obs, var = (genes, samples) if view.genes_in_obs else (samples, genes)
    restored = AnnData(np.array(view.turn(values), order="C"), obs.copy(), var.copy())
    record_scale(expression_view(restored, None, "obs" if view.genes_in_obs else "var"), given.scale)
    return restored

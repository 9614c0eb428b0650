"""The tables of a differential analysis."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.errors import InputError, Option
from exprkit.get.contrasts import analysis, evidence, overall_evidence, position
from exprkit.study.annotations import load_annotations
from exprkit.study.dropped import dropped_genes
from exprkit.study.record import result_keys
from exprkit.study.view import ExpressionView, expression_view


def differential(
    adata: AnnData, contrast: str | None = None, *, key: str = "differential", class_means: bool = True
) -> pd.DataFrame:
    """The result of `exprkit.tl.differential`: a row per contrast and gene, within a contrast in order of evidence.

    Parameters
    ----------
    adata
        The data, with the result.
    contrast
        One contrast, such as ``"B vs A"``; by default all.
    key
        The ``key_added`` of the analysis.
    class_means
        Whether to give the two columns of each class. With dozens of classes, they are most of the table.

    Returns
    -------
    ``contrast``, ``gene``
        Their names.
    ``log2fc``, ``ci_low``, ``ci_high``, ``se``
        The log2 fold change, its 95% interval and its standard error. Over time it is the largest fitted change from
        the first time. Standardised values have none; for them a column ``difference`` takes its place.
    ``statistic``, ``pval``, ``qvalue``, ``significant``
        The moderated t, or F over time; its p-value; the false discovery rate of the list down to this gene; and
        whether that is at most ``fdr``.
    ``tested``
        False for a gene that is constant, nearly empty, or has too few counts. Such genes come last, and those
        that `exprkit.pp.filter_genes` left out for such a reason are among them.
    ``mean_A``, ``n_A``, ...
        The mean and the number of each class's measured values. Means are of log2 values, except for fractions,
        percentages, and linear or standardised values.

    The genes' annotations follow.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.golub()
    >>> ek.tl.differential(adata, "group")
    >>> ek.get.differential(adata)[["gene", "log2fc", "significant"]].head(3).round(2)
            gene  log2fc  significant
    0  M27891_at    2.89         True
    1  D88422_at    1.95         True
    2  X95735_at    1.88         True
    """
    view = _view(adata, key)
    names = analysis(view, key)["contrasts"]["contrast"].tolist() if contrast is None else [contrast]
    genes = _genes(view, key)
    table = pd.concat([_of_all(evidence(view, name, key), len(genes)) for name in names])
    table.insert(0, "contrast", np.repeat(np.array(names, dtype=object), len(genes)))
    table.insert(1, "gene", genes.index[table.index])
    return _described(table, genes, _class_columns(view, key, len(genes)) if class_means else [])


def overall_test(adata: AnnData, *, key: str = "differential") -> pd.DataFrame:
    """The F test of any difference between three or more classes: a row per gene, in order of evidence.

    Its columns are those of `differential` that need no contrast.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300, (6, 6, 6))
    >>> ek.tl.differential(adata, "group")
    >>> ek.get.overall_test(adata)[["gene", "significant"]].head(3)
          gene  significant
    0   gene10         True
    1  gene287         True
    2   gene35         True
    """
    view = _view(adata, key)
    genes = _genes(view, key)
    table = _of_all(overall_evidence(view, key), len(genes))
    table.insert(0, "gene", genes.index[table.index])
    return _described(table, genes, _class_columns(view, key, len(genes)))


def gene_sets(adata: AnnData, contrast: str | None = None, *, key: str = "differential") -> pd.DataFrame:
    """The gene-set tests of `exprkit.tl.differential`: a row per contrast and set, the most significant first.

    Returns
    -------
    ``contrast`` and ``gene_set``; the number of its tested ``genes``; their ``direction`` against the other genes,
    "up" or "down"; the ``correlation`` of their residuals; ``pval``, ``qvalue`` and ``significant``.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> rising = adata.var_names[adata.X[10:].mean(axis=0) - adata.X[:10].mean(axis=0) > 1]
    >>> ek.tl.differential(adata, "group", gene_sets={"rising": rising, "first": adata.var_names[:50]})
    >>> ek.get.gene_sets(adata)[["gene_set", "direction", "significant"]]
      gene_set direction  significant
    0   rising        up         True
    1    first      down        False
    """
    result = analysis(_view(adata, key), key)
    if "gene_sets" not in result:
        raise InputError(f"No gene sets were tested. Run exprkit.tl.differential with {Option('gene_sets')}.")
    table = result["gene_sets"]
    if contrast is None:
        return table.copy()
    position(result, contrast)
    return table[table["contrast"] == contrast].reset_index(drop=True)


def _view(adata: AnnData, key: str) -> ExpressionView:
    """The view that the analysis had, or one of ``X`` if its layer is gone."""
    if isinstance(adata, AnnData):
        load_annotations(adata)
    result = getattr(adata, "uns", {}).get(key)
    params = result.get("params", {}) if isinstance(result, Mapping) else {}
    layer = params.get("layer")
    return expression_view(adata, layer if layer and layer in adata.layers else None, params.get("gene_axis"))


def _genes(view: ExpressionView, key: str) -> pd.DataFrame:
    """The annotations of the genes; then, unless they were subset since, of those that were filtered out."""
    dropped, reasons = dropped_genes(view)
    dropped = dropped[~np.isin(reasons, ("decoy", "contaminant"))]
    genes = view.genes
    if len(dropped) and len(genes) == analysis(view, key)["n_genes"]:
        genes = pd.concat([genes.astype(object), dropped.reindex(columns=genes.columns).astype(object)]).infer_objects()
    return genes.drop(columns=_made_here(view), errors="ignore")


def _of_all(table: pd.DataFrame, n_genes: int) -> pd.DataFrame:
    """The table, with untested rows for the genes that were filtered out."""
    if len(table) == n_genes:
        return table
    order = np.concatenate([table.index, np.arange(len(table), n_genes)])
    flags = {name: table[name].reindex(order, fill_value=False) for name in ("significant", "tested")}
    return table.reindex(order).assign(**flags)


def _class_columns(view: ExpressionView, key: str, n_genes: int) -> list[pd.DataFrame]:
    """The classes' means and their numbers of measured values, by gene position."""
    suffixes = [f"_{name}" for name in analysis(view, key)["classes"]] or [""]
    means = pd.DataFrame(np.asarray(view.gene_arrays[f"{key}_mean"]), columns=[f"mean{end}" for end in suffixes])
    counts = pd.DataFrame(np.asarray(view.gene_arrays[f"{key}_n"]), columns=[f"n{end}" for end in suffixes])
    # The genes that were filtered out have no count.
    return [means, counts.astype("Int64") if len(counts) < n_genes else counts]


def _described(table: pd.DataFrame, genes: pd.DataFrame, further: list[pd.DataFrame]) -> pd.DataFrame:
    """A table indexed by gene position, followed by the columns of further such tables and the genes' annotations."""
    parts = [table, *(part.reindex(table.index) for part in further)]
    taken = [column for part in parts for column in part.columns]
    parts.append(genes.iloc[table.index].rename(columns={name: f"annotation_{name}" for name in taken}))
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def _made_here(view: ExpressionView) -> list[str]:
    """The gene columns that are results of other analyses."""
    records = (view.adata.uns[key] for key in result_keys(view.adata))
    return ["never_measured", *(name for entry in records for name in entry.get("outputs", {}).get("genes", ()))]

"""Stored results as tables for people, best first. The command line writes them, and the report shows them."""

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.pl.shown.comparisons import Call, stored_comparison
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

_MOST_DESCRIPTIONS = 2
_TELLING_NAMES = "symbol|identifier|description|name|title"


def descriptions(view: ExpressionView) -> pd.DataFrame:
    """The gene columns that say what a gene is, beyond its id and its symbol; the wordiest first."""
    text = view.genes.select_dtypes(exclude=["number", "bool"])
    telling = text.loc[:, text.columns.astype(str).str.contains(_TELLING_NAMES, case=False)].astype(object).fillna("")
    known = [names for names in (view.genes.index.to_numpy(), view.symbols) if names is not None]
    new = [name for name in telling if not any(np.array_equal(telling[name], names) for names in known)]
    lengths = {name: telling[name].astype(str).str.count(" ").sum() for name in new}
    return telling[sorted(new, key=lambda name: -lengths[name])[:_MOST_DESCRIPTIONS]]


def _annotated(table: pd.DataFrame, view: ExpressionView) -> pd.DataFrame:
    """The table of all genes, with their symbols beside their ids and their descriptions last."""
    described = {str(name): cells.to_numpy() for name, cells in descriptions(view).items() if name not in table}
    table = table.assign(**described).rename_axis("gene")
    if view.symbols is not None:
        table.insert(0, "symbol", view.symbols)
    return table


def differential_genes(adata: AnnData, *, gene_axis: GeneAxis = None) -> pd.DataFrame:
    """SAM's table. With more than two classes it names those in which each gene is highest and lowest."""
    view = expression_view(adata, None, gene_axis)
    ranked = stored_comparison(view, "sam").table
    by_gene = ranked.sort_index()
    table = view.gene_arrays["sam"].drop(columns="expected")
    table["significant"] = table.pop("significant")
    table["tested"] = (by_gene["call"] != Call.UNTESTED).to_numpy()
    table[["pval", "qvalue"]] = table[["pval", "qvalue"]].where(table["tested"], axis=0)
    table = table.assign(**{f"{end}_in": by_gene[end].array for end in ("highest", "lowest") if end in by_gene})
    return _annotated(table, view).iloc[ranked.index]


def _stored_columns(frame: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame({short: frame[name] for short, name in names.items()})


def signature(adata: AnnData, *, gene_axis: GeneAxis = None) -> pd.DataFrame:
    """The selected genes with their scores."""
    view = expression_view(adata, None, gene_axis)
    table = _stored_columns(view.genes, adata.uns["select_genes"]["columns"])
    chosen = table.pop("selected").to_numpy(dtype=bool)
    first = [name for name in ("rank", "frequency") if name in table]
    table = table[[*first, *table.columns.drop(first)]]
    return _annotated(table, view)[chosen].astype({"rank": int}).sort_values("rank")


def labels(adata: AnnData, *, gene_axis: GeneAxis = None) -> pd.DataFrame:
    """Each sample's known and propagated label."""
    view, result = expression_view(adata, None, gene_axis), adata.uns["propagate_labels"]
    table = _stored_columns(view.samples, result["columns"]).rename(columns={"label": "propagated"})
    table.insert(0, "known", view.groups(result["params"]["known"]))
    return table.rename_axis("sample")

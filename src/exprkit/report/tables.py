"""Stored results as tables for people, best first. The command line writes them, and the report shows them."""

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.errors import InputError
from exprkit.study.view import ExpressionView, expression_view

_MOST_ANNOTATIONS = 2
_TELLING_NAMES = "symbol|gene.?name|identifier|description|name|title"


def _annotated(table: pd.DataFrame, view: ExpressionView) -> pd.DataFrame:
    """The table of all genes, followed by the gene columns that name or describe them."""
    names = view.genes.select_dtypes(exclude=["number", "bool"]).columns.astype(str).difference(table.columns, False)
    telling = names[names.str.contains(_TELLING_NAMES, case=False)][:_MOST_ANNOTATIONS]
    return table.assign(**{name: view.genes[name].to_numpy() for name in telling}).rename_axis("gene")


def differential_genes(adata: AnnData) -> pd.DataFrame:
    """SAM's table."""
    view = expression_view(adata)
    table = view.gene_arrays["sam"].drop(columns="expected")
    table["significant"] = table.pop("significant")
    table = _annotated(table, view)
    return table.iloc[np.lexsort([-table["score"].abs(), table["qvalue"], ~table["significant"]])]


def _stored_columns(frame: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame({short: frame[name] for short, name in names.items()})


def signature(adata: AnnData) -> pd.DataFrame:
    """The selected genes with their scores."""
    view = expression_view(adata)
    table = _stored_columns(view.genes, adata.uns["select_genes"]["columns"])
    chosen = table.pop("selected").to_numpy(dtype=bool)
    first = [name for name in ("rank", "frequency") if name in table]
    table = table[[*first, *table.columns.drop(first)]]
    return _annotated(table, view)[chosen].astype({"rank": int}).sort_values("rank")


def labels(adata: AnnData) -> pd.DataFrame:
    """Each sample's known and propagated label."""
    view, result = expression_view(adata), adata.uns["propagate_labels"]
    table = _stored_columns(view.samples, result["columns"]).rename(columns={"label": "propagated"})
    table.insert(0, "known", view.groups(result["params"]["known"]))
    return table.rename_axis("sample")


def time_course(adata: AnnData, time: str) -> pd.DataFrame:
    """How far and how smoothly each gene's measured values move over time, replicates averaged.

    ``smoothness`` is the correlation of neighbouring times; ``change`` is the SD over time that neighbours share,
    which a single outlying value does not raise.
    """
    view = expression_view(adata)
    if not pd.api.types.is_numeric_dtype(view.column(time)) or view.column(time).nunique() < 3:
        raise InputError(f"To serve as time, the sample column {time!r} must hold at least three different numbers.")
    times = view.column(time).to_numpy(dtype=float, na_value=np.nan)
    course = pd.DataFrame(view.measured_values().T, columns=view.genes.index).groupby(times).mean()
    centred = course - course.mean()
    shared = (centred * centred.shift()).sum() / (len(course) - 1)
    table = pd.DataFrame(
        {
            "change": np.sqrt(shared.clip(lower=0)),
            "smoothness": shared / course.var(),
            "lowest_at": course.fillna(np.inf).idxmin().where(course.count() > 0),
            "highest_at": course.fillna(-np.inf).idxmax().where(course.count() > 0),
            "range": course.max() - course.min(),
            "times_measured": course.count(),
        }
    )
    return _annotated(table, view).sort_values("change", ascending=False, kind="stable")

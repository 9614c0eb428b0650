"""The files that each result leaves in a results folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

import exprkit as ek
from exprkit.report import tables
from exprkit.study.view import expression_view
from exprkit.workflow.folder import Writers

#: The workbook holds the prepared values, and the sheets of the contrasts, up to this many cells each.
_MOST_CELLS = 5_000_000
#: With more classes, their means stand only in overall.tsv, and not again beside every pair of them.
_MOST_CLASSES = 10


def _table(table: pd.DataFrame) -> Callable[[Path], object]:
    return partial(ek.io.write_table, table)


def _model(adata: AnnData, key: str) -> Callable[[Path], object]:
    return partial(ek.estimators.save_model, adata, key=key)


def _differential(adata: AnnData) -> Writers:
    record = adata.uns["differential"]
    genes = ek.get.differential(adata, class_means="overall" not in record or len(record["classes"]) <= _MOST_CLASSES)
    files = {"genes.tsv": _table(genes), "results.xlsx": lambda path: ek.io.write_workbook(_sheets(adata, genes), path)}
    if "overall" in record:
        files["overall.tsv"] = _table(ek.get.overall_test(adata))
    if "gene_sets" in record:
        files["gene_sets.tsv"] = _table(ek.get.gene_sets(adata))
    return files


def _sheets(adata: AnnData, genes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A sheet for each contrast, the prepared values and the sample checks. One that is too large says where it is."""
    view, sheets = expression_view(adata), {}
    if len(distrust := adata.uns.get("analyze", {}).get("distrust", ())):
        sheets["Read this first"] = pd.DataFrame({"warning": distrust})
    if genes.size > _MOST_CELLS:
        sheets["About"] = pd.DataFrame({"note": ["The sheets hold only the significant genes. genes.tsv has all."]})
        genes = genes[genes["significant"]]
    for contrast, rows in genes.groupby("contrast", sort=False, observed=True):
        sheets[str(contrast)] = rows.drop(columns="contrast").reset_index(drop=True)
    if adata.n_obs * adata.n_vars > _MOST_CELLS or not view.is_loadable:
        values = pd.DataFrame({"note": ["The matrix is too large for a workbook. It is X of result.h5ad."]})
    else:
        values = pd.DataFrame(view.values(), view.genes.index.rename("gene"), view.samples.index)
        if view.symbols is not None:
            values.insert(0, "symbol", view.symbols, allow_duplicates=True)
    sheets["Prepared values"] = values
    if checks := adata.uns.get("check_samples"):
        sheets |= {"Sample checks": checks["findings"].reset_index(drop=True), "Samples": checks["samples"]}
    return sheets


def _select_genes(adata: AnnData) -> Writers:
    files = {"signature.tsv": _table(tables.signature(adata))}
    return files | ({"signature.json": _model(adata, "select_genes")} if "model" in adata.uns["select_genes"] else {})


def _multistep_tree(adata: AnnData) -> Writers:
    files: dict[str, Any] = {
        "tree.txt": lambda path: path.write_text(adata.uns["multistep_tree"]["tree"], encoding="utf-8"),
        "metagenes.tsv": _table(ek.tl.trace_metagenes(adata)),
        "model.json": _model(adata, "multistep_tree"),
    }
    if (enrichment := adata.uns.get("analyze", {}).get("enrichment")) is not None:
        files["enrichment.tsv"] = _table(enrichment)
    return files


#: For each record in ``uns``, its files. Of two with the same name the later counts.
_FILES: dict[str, Callable[[AnnData], Writers]] = {
    "differential": _differential,
    "sam": lambda adata: {"sam.tsv": _table(tables.differential_genes(adata))},
    "select_genes": _select_genes,
    "multistep_tree": _multistep_tree,
    "classify": lambda adata: {"model.json": _model(adata, "classify")},
    "propagate_labels": lambda adata: {"labels.tsv": _table(tables.labels(adata))},
}


def result_files(adata: AnnData, *, report: bool = False) -> Writers:
    """What writes each file of the results in this AnnData, by the file's name."""
    files: dict[str, Callable[[Path], object]] = {"report.html": partial(ek.report.write, adata)} if report else {}
    for key, files_of in _FILES.items():
        if key in adata.uns:
            files |= files_of(adata)
    return files | {"result.h5ad": partial(ek.write, adata)}

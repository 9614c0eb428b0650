"""AnnData to and from Bioconductor's ExpressionSet and SummarizedExperiment, with annotations, factors and NA."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.errors import InputError, check_choice, quote_some
from exprkit.io.assemble import assemble
from exprkit.io.reading import Columns, Matrix
from exprkit.study.record import record
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from r_reference._interface import interface
from r_reference._session import call, call_raw

_NAME_PARTS = """
  assays <- lapply(assays, `dimnames<-`, list(gene_names, sample_names))
  rownames(samples) <- sample_names
  rownames(genes) <- gene_names
"""

_TAKE_APART = """function(x) {
  if (methods::is(x, "eSet")) {
    assays <- as.list(Biobase::assayData(x))
    assays <- assays[order(names(assays) != "exprs", names(assays))]
    tables <- list(Biobase::pData(x), Biobase::fData(x))
    ids <- list(Biobase::sampleNames(x), Biobase::featureNames(x))
  } else if (methods::is(x, "SummarizedExperiment")) {
    assays <- as.list(SummarizedExperiment::assays(x))
    tables <- list(SummarizedExperiment::colData(x), SummarizedExperiment::rowData(x))
    ids <- list(colnames(x), rownames(x))
  } else return(NULL)
  plain <- function(column) {
    if (methods::is(column, "Rle")) column <- S4Vectors::decode(column)
    if (inherits(column, c("Date", "POSIXt"))) as.character(column)
    else if (is.atomic(column) && length(dim(column)) < 2) column
  }
  list(
    assay_names = as.character(names(assays)), assays = unname(lapply(assays, as.matrix)), ids = ids,
    column_kinds = lapply(tables, function(table) unname(vapply(as.list(table), typeof, ""))),
    column_names = lapply(tables, function(table) as.character(names(table))),
    columns = lapply(tables, function(table) unname(lapply(as.list(table), plain)))
  )
}"""


def _parts(adata: AnnData, layer: str | None, gene_axis: GeneAxis, first: str) -> dict[str, Any]:
    """The matrices, tables and names of an AnnData, in the forms that R is given."""
    view = expression_view(adata, layer, gene_axis)
    for table in (view.samples, view.genes):
        if not table.index.is_unique:
            raise InputError(
                f"R needs unique names, but these repeat: {quote_some(table.index[table.index.duplicated()])}."
            )
    others = [name for name in adata.layers if name not in (None, layer)]
    if first in others:
        raise InputError(
            f"The layer {first!r} has the name that the main assay gets. Rename it, or pass layer={first!r}."
        )
    assays = {first: view.source()[:]}
    for name in others:
        values = ExpressionView(adata, name, view.genes_in_obs).source()[:]
        assays[name] = values != 0 if adata.layers[name].dtype == bool else values
    return {
        "assays": assays,
        "samples": view.samples,
        "genes": view.genes,
        "sample_names": view.samples.index.to_numpy(dtype=object),
        "gene_names": view.genes.index.to_numpy(dtype=object),
    }


def to_expression_set(adata: AnnData, *, layer: str | None = None, gene_axis: GeneAxis = None) -> Any:
    """An ExpressionSet, as an rpy2 object: ``X`` or the layer is ``exprs``, and the other layers are further assays."""
    source = f"""function(assays, samples, genes, sample_names, gene_names) {{{_NAME_PARTS}
      Biobase::ExpressionSet(list2env(assays, parent = emptyenv()),
                             Biobase::AnnotatedDataFrame(samples), Biobase::AnnotatedDataFrame(genes))
    }}"""
    return call_raw(source, **_parts(adata, layer, gene_axis, "exprs"))


def to_summarized_experiment(adata: AnnData, *, layer: str | None = None, gene_axis: GeneAxis = None) -> Any:
    """A SummarizedExperiment, as an rpy2 object: the first assay is "X" or the layer, and the other layers follow."""
    source = f"""function(assays, samples, genes, sample_names, gene_names) {{{_NAME_PARTS}
      table <- function(frame) S4Vectors::DataFrame(frame, check.names = FALSE)
      SummarizedExperiment::SummarizedExperiment(assays, rowData = table(genes), colData = table(samples))
    }}"""
    return call_raw(source, **_parts(adata, layer, gene_axis, layer or "X"))


def to_anndata(x: Any, *, assay: str | None = None) -> AnnData:
    """An ExpressionSet or SummarizedExperiment, given as an rpy2 object, as `exprkit.read` would return it.

    Returns
    -------
    Samples x genes. ``X`` is the assay named, else ``exprs`` or the first; the other assays are layers.
    ``uns["read"]["notes"]`` names what had to be renamed or left out.
    """
    parts = call(_TAKE_APART, x) if isinstance(x, interface().Sexp) else None
    if parts is None or not parts["assays"]:
        raise InputError("Expected an ExpressionSet or a SummarizedExperiment with an assay, as an rpy2 object.")
    names = list(parts["assay_names"]) or [""] * len(parts["assays"])
    assays = {
        name or f"assay{n}": values.T.copy()
        for n, (name, values) in enumerate(zip(names, parts["assays"], strict=True), 1)
    }
    notes: list[str] = []
    if text := [name for name, values in assays.items() if values.dtype == object]:
        notes.append(f"Left out the assays {quote_some(text)}, which are not numeric matrices.")
    assays = {name: values for name, values in assays.items() if name not in text}
    assay = assay or next(iter(assays), "")
    check_choice("assay", assay, assays)
    values = assays.pop(assay).astype(np.float64)
    samples, genes = (
        [str(name) for name in (range(1, count + 1) if ids is None else ids)]
        for ids, count in zip(parts["ids"], values.shape, strict=True)
    )
    adata = assemble(
        Matrix(values, samples, genes, _columns(parts, 0, notes), _columns(parts, 1, notes), assays), notes
    )
    adata.uns["read"] = record({}, assay=assay, notes=np.array(notes, dtype=object))
    return adata


def _columns(parts: Mapping[str, Any], table: int, notes: list[str]) -> Columns:
    columns = list(zip(*(parts[key][table] for key in ("column_names", "columns", "column_kinds")), strict=True))
    if nested := [name for name, values, _ in columns if values is None]:
        notes.append(f"Left out the columns {quote_some(nested)}, which are not plain vectors.")
    return [(name, _typed(values, kind)) for name, values, kind in columns if values is not None]


def _typed(values: Any, kind: str) -> Any:
    """Text as categories; whole numbers and logicals, which an NA has turned into floats, as what they were."""
    if values.dtype == object:
        return pd.Categorical(values)
    if values.dtype == np.float64 and kind in ("integer", "logical"):
        return pd.array(values).astype("Int64" if kind == "integer" else "boolean")
    return values

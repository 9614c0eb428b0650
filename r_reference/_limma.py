"""limma's linear models, run by R, defects included. R uses one thread whatever ``n_jobs`` is."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit import r
from exprkit.core.arrays import Ints
from exprkit.errors import InputError
from exprkit.r import shared
from exprkit.r.shared import DuplicateCorrelation, EList, MArrayLM, SqueezedVariances, TestResults
from r_reference._limma_data import matrix, model_arguments
from r_reference._session import call, call_raw
from r_reference._twin import dotted, twin_of

# R leaves the columns that repeat others out of the covariance.
_FIELD = """function(fit, name) {
  if (name != "cov.coefficients") return(fit[[name]])
  all <- matrix(NA_real_, ncol(fit), ncol(fit))
  kept <- if (nrow(fit[[name]]) == ncol(fit)) seq_len(ncol(fit)) else fit$pivot[seq_len(nrow(fit[[name]]))]
  all[kept, kept] <- fit[[name]]
  all
}"""
_PART = """function(fit, i, j) {
  part <- fit[i, j]
  if (length(fit$s2.prior) > 1) part$s2.prior <- fit$s2.prior[i]
  part
}"""
_TABLE = """function(top, ...) {
  table <- getExportedValue("limma", top)(...)
  list(rows = as.integer(rownames(table)), columns = as.list(table))
}"""
_MODEL_MATRIX = """function(formula, data) {
  design <- model.matrix(as.formula(formula), data)
  list(values = design, names = colnames(design), rows = as.integer(rownames(design)))
}"""


@dataclass(frozen=True)
class _InR:
    """The statistics of R's own fit."""

    fit: Any

    def field(self, name: str) -> Any:
        return call(_FIELD, self.fit, name.replace("_", "."))

    def part(self, genes: Ints, columns: Ints) -> "_InR":
        return _InR(call_raw(_PART, self.fit, genes + 1, columns + 1))


def _in_r(fit: Any) -> Any:
    if not isinstance(fit, MArrayLM) or not isinstance(fit.statistics, _InR):
        raise InputError("A fit from r_reference.lmFit is needed.")
    return fit.statistics.fit


@twin_of(r.model_matrix)
def model_matrix(arguments: dict[str, Any]) -> pd.DataFrame:
    """`exprkit.r.model_matrix` by R itself, which evaluates the formula as code."""
    data = pd.DataFrame(arguments["data"])
    found = call(_MODEL_MATRIX, arguments["object"], data.reset_index(drop=True))
    return pd.DataFrame(found["values"], data.index[found["rows"] - 1], list(found["names"]))


@twin_of(r.lmFit)
def lmFit(arguments: dict[str, Any]) -> MArrayLM:
    """`exprkit.r.lmFit` by R itself."""
    x = arguments.pop("object")
    genes, samples = shared.axes(shared.log_values(x))
    own = x if isinstance(x, EList) else EList(x)
    design = shared.design_matrix(own.design if arguments["design"] is None else arguments["design"], samples)
    fit = call_raw("limma::lmFit", matrix(x), **dotted(arguments | model_arguments(x, arguments)))
    return MArrayLM(_InR(fit), (genes, design.columns), design, own.genes)


@twin_of(r.duplicateCorrelation)
def duplicateCorrelation(arguments: dict[str, Any]) -> DuplicateCorrelation:
    """`exprkit.r.duplicateCorrelation` by R itself."""
    x = arguments.pop("object")
    found = call("limma::duplicateCorrelation", matrix(x), **dotted(arguments | model_arguments(x, arguments)))
    consensus = float(found["consensus.correlation"][0])
    return DuplicateCorrelation(consensus, consensus, found["atanh.correlations"])


@twin_of(r.makeContrasts)
def makeContrasts(arguments: dict[str, Any]) -> pd.DataFrame:
    """`exprkit.r.makeContrasts` by R itself, which evaluates the contrasts as code."""
    levels = shared.level_names(arguments["levels"])
    pairs = shared.contrast_texts(arguments["expressions"], arguments["contrasts"], arguments["named"])
    names, texts = zip(*pairs, strict=True)
    values = call("limma::makeContrasts", contrasts=texts, levels=levels)
    return pd.DataFrame(values, pd.Index(levels, name="Levels"), pd.Index(names, name="Contrasts"))


@twin_of(r.contrasts_fit)
def contrasts_fit(arguments: dict[str, Any]) -> MArrayLM:
    """`exprkit.r.contrasts_fit` by R itself."""
    fit = arguments["fit"]
    inner, (genes, names) = _in_r(fit), fit.axes
    if arguments["contrasts"] is None:
        chosen = shared.positions(arguments["coefficients"], names, "coefficients")
        found = call_raw("limma::contrasts.fit", inner, coefficients=chosen + 1)
        return replace(fit, statistics=_InR(found), axes=(genes, names[chosen]))
    table = shared.contrast_table(arguments["contrasts"], len(names))
    found = call_raw("limma::contrasts.fit", inner, table.to_numpy())
    return replace(fit, statistics=_InR(found), axes=(genes, table.columns.rename(None)), contrasts=table)


def _moderated(function: str, arguments: dict[str, Any]) -> MArrayLM:
    fit = arguments.pop("fit")
    return replace(fit, statistics=_InR(call_raw(function, _in_r(fit), **dotted(arguments))))


@twin_of(r.eBayes)
def eBayes(arguments: dict[str, Any]) -> MArrayLM:
    """`exprkit.r.eBayes` by R itself."""
    return _moderated("limma::eBayes", arguments)


@twin_of(r.treat)
def treat(arguments: dict[str, Any]) -> MArrayLM:
    """`exprkit.r.treat` by R itself."""
    return _moderated("limma::treat", arguments)


@twin_of(r.squeezeVar)
def squeezeVar(arguments: dict[str, Any]) -> SqueezedVariances:
    """`exprkit.r.squeezeVar` by R itself."""
    found = call("limma::squeezeVar", **dotted(arguments))
    n_genes = np.size(arguments["var"])
    return SqueezedVariances(*(np.resize(found[name], n_genes) for name in ("var.post", "var.prior", "df.prior")))


def _table(function: str, arguments: dict[str, Any]) -> pd.DataFrame:
    fit, genelist = arguments.pop("fit"), arguments.pop("genelist", None)
    inner = _in_r(fit)
    chosen = shared.chosen_coefficients(fit, arguments.pop("coef"))
    found = call(_TABLE, function, inner, coef=chosen + 1, **dotted(arguments))
    table = pd.DataFrame(found["columns"])
    if len(chosen) > 1 and len(table):
        table.columns = [*fit.axes[1][chosen], *table.columns[len(chosen) :]]
    return shared.annotated(table, found["rows"] - 1, fit, genelist)


@twin_of(r.topTable)
def topTable(arguments: dict[str, Any]) -> pd.DataFrame:
    """`exprkit.r.topTable` by R itself."""
    return _table("topTable", arguments)


@twin_of(r.topTreat)
def topTreat(arguments: dict[str, Any]) -> pd.DataFrame:
    """`exprkit.r.topTreat` by R itself."""
    options = arguments.pop("options")
    return _table("topTreat", arguments | options)


@twin_of(r.decideTests)
def decideTests(arguments: dict[str, Any]) -> TestResults:
    """`exprkit.r.decideTests` by R itself."""
    fit = arguments.pop("object")
    signs = call("function(...) limma::decideTests(...)@.Data", _in_r(fit), **dotted(arguments))
    return shared.labelled_decisions(signs.astype(np.float64), fit)


@twin_of(r.p_adjust)
def p_adjust(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.p_adjust` by R itself."""
    p = arguments["p"]
    adjusted = call("stats::p.adjust", np.ravel(p).astype(np.float64), arguments["method"]).reshape(np.shape(p))
    return type(p)(adjusted, *p.axes) if isinstance(p, pd.Series | pd.DataFrame) else adjusted


@twin_of(r.ids2indices)
def ids2indices(arguments: dict[str, Any]) -> dict[Any, Ints]:
    """`exprkit.r.ids2indices` by R itself."""
    sets = shared.named_sets(arguments["gene_sets"])
    numbered = {str(number): list(genes) for number, genes in enumerate(sets.values())}
    found = call("limma::ids2indices", numbered, list(arguments["identifiers"]), arguments["remove_empty"])
    return {title: found[str(number)] for number, title in enumerate(sets) if str(number) in found}


def _set_tests(function: str, values: Any, genes: pd.Index, arguments: dict[str, Any]) -> pd.DataFrame:
    sets = shared.read_sets(arguments.pop("index"), genes)
    numbered = {f"set{number}": rows + 1 for number, rows in enumerate(sets.values())}
    table = call(function, values, numbered, **dotted(arguments))
    return table.rename(index=dict(zip(numbered, sets, strict=True)))


@twin_of(r.camera)
def camera(arguments: dict[str, Any]) -> pd.DataFrame:
    """`exprkit.r.camera` by R itself."""
    y, contrast = arguments.pop("y"), arguments["contrast"]
    if isinstance(contrast, str):
        design = y.design if arguments["design"] is None else arguments["design"]
        contrast = shared.positions(contrast, design.columns, "contrast") + 1
    arguments |= model_arguments(y, arguments) | {"contrast": None if contrast is None else np.ravel(contrast)}
    if arguments["inter_gene_cor"] is None:
        arguments["inter_gene_cor"] = np.nan
    return _set_tests("limma::camera", matrix(y), shared.axes(shared.log_values(y))[0], arguments)


@twin_of(r.cameraPR)
def cameraPR(arguments: dict[str, Any]) -> pd.DataFrame:
    """`exprkit.r.cameraPR` by R itself."""
    values, genes = shared.ranked_genes(arguments.pop("statistic"))
    return _set_tests("limma::cameraPR", values, genes, arguments)

"""The normalisations of limma, edgeR and sva, run by R, defects included. R uses one thread whatever ``n_jobs`` is."""

from dataclasses import replace
from typing import Any

import pandas as pd

from exprkit import r
from exprkit.r import shared
from exprkit.r.shared import EList
from r_reference._limma_data import counts, matrix, numbers
from r_reference._session import call
from r_reference._twin import dotted, twin_of

_FACTORS = """function(...) {
  found <- edgeR::calcNormFactors(...)
  if (is.list(found)) found$samples$norm.factors else found
}"""
_AVERAGES = """function(x, ID) list(values = limma::avereps(x, ID), first = which(!duplicated(ID)))"""


def _labels(y: Any) -> Any:
    return y.counts if isinstance(y, shared.DGEList) else shared.log_values(y)


@twin_of(r.DGEList)
def DGEList(arguments: dict[str, Any]) -> shared.DGEList:
    """`exprkit.r.DGEList`, with the library sizes and the levels of the groups as R sets them."""
    result = r.DGEList(**arguments)
    given = {name: arguments[name] for name in ("lib_size", "norm_factors", "group")}
    found = call("function(...) edgeR::DGEList(...)$samples", matrix(arguments["counts"]), **dotted(given))
    own = ["lib.size", "norm.factors"] + ["group"] * (arguments["group"] is not None)
    result.samples = result.samples.assign(**{name: found[name].array for name in own})
    return result


@twin_of(r.calcNormFactors)
def calcNormFactors(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.calcNormFactors` by R itself."""
    y = arguments.pop("object")
    if arguments["refColumn"] is not None:
        arguments["refColumn"] = shared.positions(arguments["refColumn"], shared.axes(_labels(y))[1], "refColumn") + 1
    return shared.with_factors(y, call(_FACTORS, counts(y), **dotted(arguments)))


normLibSizes = calcNormFactors


@twin_of(r.cpm)
def cpm(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.cpm` by R itself."""
    y = arguments.pop("y")
    return shared.labelled_like(call("edgeR::cpm", counts(y), **dotted(arguments)), _labels(y))


@twin_of(r.filterByExpr)
def filterByExpr(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.filterByExpr` by R itself."""
    y = arguments.pop("y")
    keep = call("edgeR::filterByExpr", counts(y), **dotted(arguments | {"design": numbers(arguments["design"])}))
    return shared.along(keep, _labels(y), 0)


@twin_of(r.voom)
def voom(arguments: dict[str, Any]) -> EList:
    """`exprkit.r.voom` by R itself."""
    y, plot, save_plot = (arguments.pop(name) for name in ("counts", "plot", "save_plot"))
    design = shared.voom_design(y, arguments["design"], shared.axes(_labels(y))[1])
    arguments |= {name: numbers(arguments[name]) for name in ("design", "weights")} | {"save_plot": plot or save_plot}
    found = call("function(...) unclass(limma::voom(...))", counts(y), **dotted(arguments))
    result = shared.voom_result(y, found["targets"]["lib.size"].to_numpy(), design, found["E"], found["weights"])
    if "voom.xy" not in found:
        return result
    points, line = ((found[name]["x"], found[name]["y"]) for name in ("voom.xy", "voom.line"))
    return shared.with_trend(result, points, line, plot, save_plot)


@twin_of(r.normalizeBetweenArrays)
def normalizeBetweenArrays(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.normalizeBetweenArrays` by R itself."""
    x, options = arguments.pop("object"), arguments.pop("options")
    return shared.like(call("limma::normalizeBetweenArrays", matrix(x), **dotted(arguments | options)), x)


@twin_of(r.normalizeQuantiles)
def normalizeQuantiles(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.normalizeQuantiles` by R itself."""
    x = arguments.pop("A")
    return shared.like(call("limma::normalizeQuantiles", matrix(x), **dotted(arguments)), x)


@twin_of(r.normalizeCyclicLoess)
def normalizeCyclicLoess(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.normalizeCyclicLoess` by R itself."""
    x = arguments.pop("x")
    return shared.like(call("limma::normalizeCyclicLoess", matrix(x), **dotted(arguments)), x)


@twin_of(r.avereps)
def avereps(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.avereps` by R itself."""
    x = arguments["x"]
    ids = shared.row_ids(x, arguments["ID"])
    found = call(_AVERAGES, matrix(x), ids.to_numpy(dtype=object))
    first = found["first"] - 1
    values = pd.DataFrame(found["values"], ids[first], shared.axes(_labels(x))[1])
    if not isinstance(x, EList):
        return values
    genes = None if x.genes is None else x.genes.iloc[first].set_axis(ids[first])
    return replace(x, E=values, weights=None if x.weights is None else avereps(x.weights, ids), genes=genes)


@twin_of(r.removeBatchEffect)
def removeBatchEffect(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.removeBatchEffect` by R itself."""
    x = arguments.pop("x")
    arguments |= {name: numbers(arguments[name]) for name in ("design", "covariates")}
    return shared.labelled_like(call("limma::removeBatchEffect", matrix(x), **dotted(arguments)), _labels(x))


@twin_of(r.ComBat)
def ComBat(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.ComBat` by R itself."""
    x = arguments.pop("dat")
    options = dotted(arguments | {"mod": numbers(arguments["mod"])})
    adjusted = call("function(...) sva::ComBat(..., BPPARAM = BiocParallel::SerialParam())", matrix(x), **options)
    return shared.labelled_like(adjusted, _labels(x))

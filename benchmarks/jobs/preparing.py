"""Filtering, normalisation, corrections, replicates and the sample checks."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA

import exprkit as ek
from benchmarks.job import Job, as_counts, codes, design, in_python, in_r, matrix_and_classes

_MODES = """function(x) {
  peak <- function(ratios) with(density(ratios), x[which.max(y)])
  sweep(x, 2, apply(x - rowMeans(x), 2, peak))
}"""
_QUOTIENTS = "function(x) sweep(x, 2, matrixStats::colMedians(x - matrixStats::rowMedians(x)))"
_TMM = "function(x) edgeR::cpm(x, colSums(x) * edgeR::calcNormFactors(x))"
_DRIFT = """function(x, pools) {
  order <- seq_len(ncol(x))
  drift <- function(gene) approx(lowess(order[pools], gene[pools]), xout = order, rule = 2)$y
  x - t(apply(x, 1, drift))
}"""


def _by_totals(adata):
    import scanpy

    return scanpy.pp.normalize_total(adata, inplace=False)


#: By method: the peer, and the R-shaped call if there is one.
_NORMALISATIONS = {
    "mode": (in_r("density", "stats", _MODES), None),
    "median": (in_python("NumPy", lambda a: a.X - np.nanmedian(a.X, axis=1, keepdims=True), "numpy"), None),
    "pqn": (in_r("matrixStats", "matrixStats", _QUOTIENTS), None),
    "quantile": (in_r("limma", "limma", "limma::normalizeQuantiles"), lambda a: ek.r.normalizeQuantiles(a.X.T)),
    "cyclic_loess": (in_r("limma", "limma", "limma::normalizeCyclicLoess"), lambda a: ek.r.normalizeCyclicLoess(a.X.T)),
    "tmm": (in_r("edgeR", "edgeR", _TMM), lambda a: ek.r.cpm(a.X.T, a.X.sum(axis=1) * ek.r.calcNormFactors(a.X.T))),
    "total": (in_python("scanpy", _by_totals, "scanpy"), None),
}


def _normalising(method):
    peer, r_shaped = _NORMALISATIONS[method]
    calls = {
        "AnnData": lambda a: ek.pp.normalize(a, method),
        "estimator": lambda a: ek.estimators.Normalizer(method=method).fit_transform(a.X),
    }
    if r_shaped:
        calls["R-shaped"] = r_shaped
    if method in ("tmm", "total"):
        return Job(f"normalize, {method}", calls, peer, prepare=as_counts)
    return Job(f"normalize, {method}", calls, peer)


def _in_batches(adata):
    adata.obs["batch"] = np.resize(["a", "b", "c"], adata.n_obs)
    return adata


def _correcting(method, package, function, design_argument):
    """Beside the R function of this name, which takes the design to protect as ``design_argument``."""
    calls = {
        "AnnData": lambda a: ek.pp.correct_batches(a, "batch", groupby="group", method=method),
        "estimator": lambda a: ek.estimators.BatchCorrector(batch="batch", method=method).fit_transform(
            a.X, codes(a), samples=a.obs
        ),
        "R-shaped": lambda a: getattr(ek.r, function)(a.X.T, a.obs["batch"], **{design_argument: design(a)}),
    }
    source = f"function(x, batch, design) {package}::{function}(x, batch, {design_argument} = design)"
    peer = in_r(function, package, source, lambda a: (a.X.T, a.obs["batch"], design(a)))
    return Job(f"correct batches, {method}", calls, peer, prepare=_in_batches)


def _with_pools(adata):
    """The study with pools among its samples, evenly spread over the run: a fifth of them, and at least six."""
    places = np.linspace(0, adata.n_obs - 1, max(6, adata.n_obs // 5)).round()
    adata.obs["sample_role"] = np.where(np.isin(np.arange(adata.n_obs), places), "pool", "study")
    return adata


def _in_duplicate(adata):
    adata.obs["specimen"] = [f"specimen {run // 2}" for run in range(adata.n_obs)]
    return adata


def _components_and_correlations(adata):
    return PCA(5).fit_transform(adata.X), np.corrcoef(adata.X)


def _with_fitted_steps(adata):
    steps = ek.estimators.Normalizer().fit(adata.X), ek.estimators.Normalizer(method="quantile").fit(adata.X)
    return steps, adata.X[:2]


JOBS = [
    Job(
        "filter counts",
        {
            "AnnData": lambda a: ek.pp.filter_genes(a, "group"),
            "estimator": lambda a: ek.estimators.GeneFilter().fit_transform(a.X, codes(a)),
            "R-shaped": lambda a: a.X.T[ek.r.filterByExpr(a.X.T, group=codes(a))],
        },
        in_r("edgeR", "edgeR", "function(x, y) x[edgeR::filterByExpr(x, group = y), ]", matrix_and_classes),
        prepare=as_counts,
    ),
    Job(
        "filter by gaps",
        {
            "AnnData": lambda a: ek.pp.filter_genes(a, "group"),
            "estimator": lambda a: ek.estimators.GeneFilter().fit_transform(a.X, codes(a)),
        },
        in_python(
            "pandas", lambda a: a[:, a.to_df().groupby(codes(a)).count().max().to_numpy() >= 2].copy(), "anndata"
        ),
        needs_gaps=True,
    ),
    *map(_normalising, _NORMALISATIONS),
    Job(
        "normalize two new samples",
        {"estimator": lambda data: [step.transform(data[1]) for step in data[0]]},
        prepare=_with_fitted_steps,
    ),
    _correcting("means", "limma", "removeBatchEffect", "design"),
    _correcting("combat", "sva", "ComBat", "mod"),
    Job(
        "correct drift",
        {
            "AnnData": partial(ek.pp.correct_drift, order="time"),
            "estimator": lambda a: ek.estimators.DriftCorrector(order="time").fit_transform(a.X, samples=a.obs),
        },
        in_r("lowess", "stats", _DRIFT, lambda a: (a.X.T, a.obs["sample_role"] == "pool")),
        prepare=_with_pools,
    ),
    Job(
        "average replicates",
        {"AnnData": lambda a: ek.pp.average_replicates(a, "specimen")},
        in_python("pandas", lambda a: a.to_df().groupby(a.obs["specimen"]).mean(), "pandas"),
        prepare=_in_duplicate,
    ),
    Job(
        "average probes",
        {"R-shaped": lambda data: ek.r.avereps(*data)},
        in_r("avereps", "limma", "limma::avereps", lambda data: data),
        prepare=lambda a: (a.X.T, a.var_names.to_numpy()[np.arange(a.n_vars) // 3]),
    ),
    Job(
        "check samples",
        {"AnnData": lambda a: ek.tl.check_samples(a, "group")},
        in_python("PCA, correlations", _components_and_correlations, "sklearn.decomposition"),
    ),
]

"""Every imputer, on the samples it was given and on new ones, and what follows on a multiple imputation."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.impute import KNNImputer, SimpleImputer

import exprkit as ek
from benchmarks.job import Job, Peer, in_python, in_r
from exprkit.estimators.imputers import IMPUTERS, make_imputer
from r_reference._session import call_raw

_FOREST = in_r("missForest", "missForest", "function(x) missForest::missForest(as.data.frame(x))")
_WEIGHTED = in_python("KNNImputer", lambda a: KNNImputer(n_neighbors=10, weights="distance").fit_transform(a.X.T))


def _mice(method):
    source = f"function(x) mice::mice(as.data.frame(x), method = '{method}')"
    return replace(in_r(f"mice {method}", "mice", source), slow_when_wide=True)


def _pca_methods(name, call):
    return in_r(name, "pcaMethods", f"function(x) pcaMethods::{call}")


PEERS = {
    "mixture": _FOREST,
    "knn": in_r("impute.knn", "impute", "function(x) impute::impute.knn(x, maxp = nrow(x))"),
    "pknn": _WEIGHTED,
    "wknn": _WEIGHTED,
    "seqknn": _WEIGHTED,
    "lls": _pca_methods("llsImpute", "llsImpute(t(x), k = 5, allVariables = TRUE, maxSteps = 2)"),
    "missforest": _FOREST,
    "mice": _mice("pmm"),
    "svd": _pca_methods("svdImpute", "pca(t(x), 'svdImpute', nPcs = max(1, round(min(dim(x)) / 5)))"),
    "bpca": _pca_methods("bpca", "pca(x, 'bpca', nPcs = min(dim(x)) - 1)"),
    "mcmc": _mice("norm"),
    "gene_mean": in_python("SimpleImputer", lambda a: SimpleImputer().fit_transform(a.X), "sklearn.impute"),
    "sample_mean": in_python("SimpleImputer", lambda a: SimpleImputer().fit_transform(a.X.T), "sklearn.impute"),
    "hotdeck": in_r("mice sample", "mice", "function(x) mice::mice(as.data.frame(x), 1, 'sample', maxit = 0)"),
}
_R_SHAPED = {
    "knn": lambda a: ek.r.impute_knn(a.X.T, maxp=a.n_vars),
    "mice": lambda a: ek.r.mice(a.X.T, seed=1),
    "missforest": lambda a: ek.r.missForest(a.X.T, seed=1),
}


def _imputing(method):
    options = {"time": "time"} if method == "pknn" else {}
    calls = {
        "AnnData": lambda a: ek.pp.impute(a, method, **options),
        "estimator": lambda a: make_imputer(method, {}).fit_transform(a.X),
    } | ({"R-shaped": _R_SHAPED[method]} if method in _R_SHAPED else {})
    command = f"impute --method {method} -o out.tsv" + " --time time" * bool(options)
    return Job(f"impute, {method}", calls, PEERS.get(method), command, needs_gaps=True)


def _held_out(method, adata):
    return make_imputer(method, {}).fit(adata.X[2:]), adata.X[2:], adata.X[:2]


def _new_samples(method, peer=None):
    transform = {"estimator": lambda data: data[0].transform(data[2])}
    return Job(f"fill two new samples, {method}", transform, peer, None, True, partial(_held_out, method))


def _chains(adata):
    """Five sets of the first ten samples, and R's."""
    frame = adata.to_df().T.iloc[:, :10].set_axis(list("abcdefghij"), axis=1)
    return ek.r.mice(frame, maxit=1, seed=1), call_raw("function(x) mice::mice(x, maxit = 1)", frame)


def _after_mice(name, ours, source):
    peer = in_r("mice", "mice", f"function(sets) {source}", lambda data: data[1:])
    return Job(name, {"R-shaped": lambda data: ours(data[0])}, peer, needs_gaps=True, prepare=_chains)


def _scored(name, ours):
    def matrices(adata):
        return adata.X.T + 0.1, ek.r.prodNA(adata.X.T, seed=1), adata.X.T

    peer = in_r("missForest", "missForest", f"missForest::{name}", lambda data: data)
    return Job(name, {"R-shaped": lambda data: ours(*data)}, peer, prepare=matrices)


JOBS = [
    *map(_imputing, IMPUTERS),
    _new_samples("mixture"),
    _new_samples("knn"),
    _new_samples("minprob"),
    _new_samples(
        "gene_mean", Peer("SimpleImputer", lambda data: partial(SimpleImputer().fit(data[1]).transform, data[2]))
    ),
    Job(
        "compare two imputers",
        {"AnnData": lambda a: ek.tl.compare_imputers(a, ["bpca", "gene_mean"], repeats=2)},
        command="compare-imputers --method bpca --method gene_mean --repeats 2",
        needs_gaps=True,
    ),
    _after_mice("complete", lambda sets: ek.r.complete(sets, "long"), "mice::complete(sets, 'long')"),
    _after_mice(
        "with_lm and pool",
        lambda sets: ek.r.pool(ek.r.with_lm(sets, "a ~ b + c")),
        "mice::pool(with(sets, lm(a ~ b + c)))",
    ),
    Job(
        "pool_scalar",
        {"R-shaped": lambda data: ek.r.pool_scalar(*data)},
        in_r("mice", "mice", "mice::pool.scalar", lambda data: data),
        prepare=lambda a: (a.X[:, 0].copy(), np.square(a.X[:, 1])),
    ),
    Job(
        "prodNA",
        {"R-shaped": lambda a: ek.r.prodNA(a.X.T, seed=ek.r.set_seed(1))},
        in_r("missForest", "missForest", "missForest::prodNA"),
    ),
    _scored("nrmse", ek.r.nrmse),
    _scored("mixError", ek.r.mixError),
]

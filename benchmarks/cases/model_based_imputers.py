"""Iterative SVD and Bayesian PCA beside pcaMethods, and MCMC beside mice's normal model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import exprkit as ek
from benchmarks.case import Case, Race, masked
from exprkit.core.arrays import Floats, as_floats
from exprkit.estimators import BPCAImputer, MCMCImputer, SVDImputer
from r_reference._data import all_leukemia
from r_reference._session import call

_PCA = "function(x, ...) pcaMethods::completeObs(pcaMethods::pca(x, ...))"
_MICE = """function(x) {
  sets <- mice::complete(mice::mice(as.data.frame(x), m = 5, method = "norm", seed = 1), "all")
  as.matrix(Reduce(`+`, sets) / 5)
}"""


def _leukemia(n_genes: int, n_samples: int) -> Floats:
    return as_floats(all_leukemia()[0][:n_genes, :n_samples])


def _small() -> Floats:
    return as_floats(ek.datasets.golub().X.T[:100, :8])


def _same_fills(ours: Floats, theirs: Floats) -> str:
    difference = np.abs(ours - theirs).max()
    assert difference < 1e-6
    return f"fills within {difference:.0e}"


def _bpca(load: Callable[[], Floats], rank: int, _: Path) -> Race:
    x = masked(load(), 0.1)
    peer = partial(call, _PCA, x, method="bpca", nPcs=rank)
    return Race(lambda: BPCAImputer(n_components=rank).impute(x).fills, lambda: peer()[np.isnan(x)], _same_fills)


def _svd(load: Callable[[], Floats], rank: int, _: Path) -> Race:
    x = masked(load(), 0.05)
    peer = partial(call, _PCA, x.T, method="svdImpute", nPcs=rank)
    return Race(lambda: SVDImputer(n_components=rank).impute(x).fills, lambda: peer().T[np.isnan(x)], _same_fills)


def _mcmc(load: Callable[[], Floats], _: Path) -> Race:
    gaps = np.isnan(x := masked(truth := load(), 0.1))

    def as_accurate(*fills: Floats) -> str:
        ours, theirs = (np.sqrt(np.mean((values - truth[gaps]) ** 2)) for values in fills)
        assert ours < 1.1 * theirs
        return f"RMSE {ours:.3f} against {theirs:.3f}"

    return Race(lambda: MCMCImputer().impute(x).fills, lambda: call(_MICE, x)[gaps], as_accurate)


_USUAL, _WIDE = partial(_leukemia, 6365, 15), partial(_leukemia, 1000, 128)

CASES = [
    Case("Bayesian PCA, 14 components", "ALL 6365 x 15, 10%", "pcaMethods", 20, partial(_bpca, _USUAL, 14)),
    Case("Bayesian PCA, 10 components", "ALL 1000 x 128, 10%", "pcaMethods", 20, partial(_bpca, _WIDE, 10)),
    Case("Bayesian PCA, 7 components", "golub 100 x 8, 10%", "pcaMethods", 20, partial(_bpca, _small, 7)),
    Case("Iterative SVD, 3 components", "ALL 6365 x 15, 5%", "pcaMethods", 1, partial(_svd, _USUAL, 3)),
    Case("Iterative SVD, 26 components", "ALL 1000 x 128, 5%", "pcaMethods", 1, partial(_svd, _WIDE, 26)),
    Case("Iterative SVD, 2 components", "golub 100 x 8, 5%", "pcaMethods", 1, partial(_svd, _small, 2)),
    Case("MCMC, m = 5", "ALL 6365 x 15, 10%", "mice norm", 1, partial(_mcmc, _USUAL)),
    Case("MCMC, m = 5", "golub 100 x 8, 10%", "mice norm", 1, partial(_mcmc, _small)),
]

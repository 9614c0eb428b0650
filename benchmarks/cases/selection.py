"""Gene selectors beside scipy, fast-select and scikit-learn."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.stats import ks_2samp
from sklearn.feature_selection import RFE
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import exprkit as ek
from benchmarks.case import Case, Race

Data = Callable[[Path], tuple[np.ndarray, np.ndarray]]


def prostate(n_genes: int, data: Path) -> tuple[np.ndarray, np.ndarray]:
    adata = ek.read(data / "singh2002_prostate.tsv.gz", samples=data / "singh2002_prostate.samples.tsv")
    return np.ascontiguousarray(adata.X[:, :n_genes]), (adata.obs["group"] == "tumour").to_numpy(dtype=int)


def simulated(n_genes: int, sizes: tuple[int, ...], data: Path) -> tuple[np.ndarray, np.ndarray]:
    adata = ek.datasets.simulate(n_genes, sizes, effect=0.5)
    return adata.X, adata.obs["group"].cat.codes.to_numpy(dtype=int)


def ks(load: Data, data: Path, *, through_anndata: bool = False) -> Race:
    X, y = load(data)
    adata = AnnData(X)
    adata.obs["group"] = y

    def ours() -> np.ndarray:
        if not through_anndata:
            return ek.estimators.KSSelector().fit(X, y).scores_
        ek.tl.select_genes(adata, "group", method="ks", n_folds=0)
        return adata.var["selected_ks_statistic"].to_numpy()

    def check(statistic: np.ndarray, peer: Any) -> str:
        np.testing.assert_allclose(statistic, peer.statistic, rtol=1e-12)
        return "same statistics"

    return Race(ours, lambda: ks_2samp(X[y == 0], X[y == 1]), check)


def relieff(load: Data, n_neighbors: int, data: Path) -> Race:
    from fast_select import ReliefF

    X, y = load(data)
    peer = ReliefF(10, discrete_limit=1, n_neighbors=n_neighbors, backend="cpu")
    peer.fit(X, y)

    def check(ours: Any, theirs: Any) -> str:
        difference = np.nanmax(np.abs(ours.scores_ - theirs.feature_importances_))
        assert difference < 1e-5, difference
        return f"weights within {difference:.0e}"

    return Race(lambda: ek.estimators.ReliefFSelector(n_neighbors=n_neighbors).fit(X, y), lambda: peer.fit(X, y), check)


def svm_rfe(load: Data, data: Path) -> Race:
    X, y = load(data)
    Z = scale(X)

    def check(ours: Any, theirs: Any) -> str:
        np.testing.assert_array_equal(ours.ranking_, theirs.ranking_)
        return "same ranks"

    peer = RFE(SVC(kernel="linear"), n_features_to_select=1)
    return Race(lambda: ek.estimators.SVMRFESelector().fit(X, y), lambda: peer.fit(Z, y), check)


PROSTATE = partial(prostate, 12_600)
SMALL = partial(simulated, 200, (10, 10))
LARGE = partial(simulated, 50_000, (150, 150))

CASES = [
    Case("K-S", "prostate 102 x 12600", "scipy", 10, partial(ks, PROSTATE)),
    Case("K-S, AnnData", "prostate 102 x 12600", "scipy", 10, partial(ks, PROSTATE, through_anndata=True)),
    Case("K-S", "simulated 20 x 200", "scipy", 1, partial(ks, SMALL)),
    Case("K-S", "simulated 300 x 50,000", "scipy", 1, partial(ks, LARGE)),
    Case("ReliefF, 3 neighbours", "prostate 102 x 12600", "fast-select", 2, partial(relieff, PROSTATE, 3)),
    Case("ReliefF, 10 neighbours", "prostate 102 x 12600", "fast-select", 2, partial(relieff, PROSTATE, 10)),
    Case("ReliefF, 3 neighbours", "simulated 20 x 200", "fast-select", 1, partial(relieff, SMALL, 3)),
    Case("ReliefF, 10 neighbours", "simulated 300 x 50,000", "fast-select", 1, partial(relieff, LARGE, 10)),
    Case("SVM-RFE", "prostate 102 x 2000", "scikit-learn", 5, partial(svm_rfe, partial(prostate, 2000))),
    Case("SVM-RFE", "simulated 20 x 200", "scikit-learn", 1, partial(svm_rfe, SMALL)),
    Case(
        "SVM-RFE",
        "simulated 180 x 600, three classes",
        "scikit-learn",
        1,
        partial(svm_rfe, partial(simulated, 600, (60, 60, 60))),
    ),
]

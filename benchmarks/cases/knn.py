"""The neighbour-based and simple imputers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData
from sklearn.impute import KNNImputer, SimpleImputer

import exprkit as ek
from benchmarks.case import Case, Race, masked
from exprkit.core.arrays import Floats, as_floats
from exprkit.estimators.imputers import make_imputer
from r_reference._convert import from_r, to_r
from r_reference._data import all_leukemia, khanmiss
from r_reference._session import call_raw
from r_reference.crosscheck.impute_knn import defects


def leukemia() -> Floats:
    return all_leukemia()[0]


def golub() -> Floats:
    return as_floats(ek.datasets.golub().X.T)


def methylation(probes: int, samples: int) -> Floats:
    """Simulated beta values: probes near 0, near 1 or between, with five shared factors."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 0.2, (probes, 5)) @ rng.normal(size=(5, samples))
    logits += rng.normal(rng.choice([-3, 0, 2], probes, p=[0.4, 0.2, 0.4]), 0.8)[:, None]
    logits += 0.3 * rng.standard_normal(logits.shape, np.float32)
    return 1 / (1 + np.exp(-logits))


def _through_anndata(x: Floats, maxp: int) -> Floats:
    adata = AnnData(x)
    ek.pp.impute(adata, "knn", maxp=maxp, rng=362436069, gene_axis="obs")
    return adata.X


def against_impute_knn(
    load: Callable[[], Floats], rate: float, maxp: int, ours: Callable[..., Floats], _: Path
) -> Race:
    x = as_floats(masked(load(), rate))
    in_r = to_r(x)

    def check(filled: Floats, answer: Any) -> str:
        theirs = from_r(answer)
        cells = np.argwhere(filled != theirs)
        assert None not in defects(x, theirs, cells, maxp=maxp)
        return f"same bits but for {len(cells)} cells that R gets wrong" if len(cells) else "same bits"

    source = "function(x, maxp) impute::impute.knn(x, maxp = maxp)$data"
    return Race(lambda: ours(x, maxp), lambda: call_raw(source, in_r, maxp), check)


def against_sklearn(method: str, peer: Any, load: Callable[[], Floats], rate: float, _: Path) -> Race:
    """scikit-learn picks neighbours for each cell and not for each gene, so the errors are compared."""
    truth = load()
    x = as_floats(masked(truth, rate))

    def check(ours: Floats, theirs: Floats) -> str:
        errors = [np.sqrt(np.mean((filled - truth)[np.isnan(x)] ** 2)) for filled in (ours.T, theirs)]
        assert errors[0] < 1.05 * errors[1]
        return "RMSE {:.3f} against {:.3f}".format(*errors)

    return Race(lambda: make_imputer(method, {}).fit_transform(x.T), lambda: peer.fit_transform(x), check)


def _check_close(ours: Floats, theirs: Floats) -> str:
    difference = np.abs(ours - theirs).max()
    assert difference < 1e-7
    return f"within {difference:.0e}"


def against_lls_impute(load: Callable[[], Floats], rate: float, k: int, _: Path) -> Race:
    X = masked(load(), rate).T
    in_r = to_r(X)
    source = "function(x, k) pcaMethods::completeObs(pcaMethods::llsImpute(x, k = k))"
    return Race(
        lambda: make_imputer("lls", {"k": k, "donors": "complete"}).fit_transform(X),
        lambda: call_raw(source, in_r, k),
        lambda ours, theirs: _check_close(ours, from_r(theirs)),
    )


def against_simple_imputer(_: Path) -> Race:
    X = as_floats(masked(leukemia(), 0.05).T)
    return Race(
        lambda: make_imputer("gene_mean", {}).fit_transform(X), lambda: SimpleImputer().fit_transform(X), _check_close
    )


def _knn(
    name: str, input: str, target: float, load: Callable[[], Floats], rate: float, maxp: int = 1500, ours: Any = None
) -> Case:
    ours = ours or (lambda x, maxp: ek.r.impute_knn(x, maxp=maxp).data)
    return Case(name, input, "impute.knn", target, partial(against_impute_knn, load, rate, maxp, ours))


ALL = "ALL 12625 x 128, 5% masked"
GOLUB = "golub 3051 x 38, {:.0%} masked"
WEIGHTED = KNNImputer(n_neighbors=10, weights="distance")

CASES = [
    _knn("kNN, R's split", ALL, 15, leukemia, 0.05),
    _knn("kNN, R's split, AnnData", ALL, 15, leukemia, 0.05, ours=_through_anndata),
    _knn("kNN, R's split", "simulated methylation 485,000 x 100, 1%", 15, partial(methylation, 485_000, 100), 0.01),
    _knn("kNN, no split", ALL, 25, leukemia, 0.05, maxp=12625),
    Case(
        "kNN, no split, estimator",
        ALL,
        "KNNImputer",
        25,
        partial(against_sklearn, "knn", KNNImputer(n_neighbors=10), leukemia, 0.05),
    ),
    _knn("kNN, R's split", "khanmiss 2308 x 63", 1, khanmiss, 0),
    _knn("kNN, small", "golub 100 x 10, 5% masked", 1, lambda: golub()[:100, :10], 0.05),
    _knn("kNN, many gaps", GOLUB.format(0.2), 1, golub, 0.2),
    _knn("kNN, wide", "simulated methylation 2,000 x 2,000, 1%", 1, partial(methylation, 2000, 2000), 0.01),
    *(
        Case(name, GOLUB.format(0.1), "KNNImputer", 1, partial(against_sklearn, method, WEIGHTED, golub, 0.1))
        for name, method in [("weighted KNN", "wknn"), ("pattern KNN", "pknn"), ("sequential KNN", "seqknn")]
    ),
    Case("LLS, k = 10", GOLUB.format(0.02), "llsImpute", 1, partial(against_lls_impute, golub, 0.02, 10)),
    Case("LLS, k = 300", GOLUB.format(0.02), "llsImpute", 1, partial(against_lls_impute, golub, 0.02, 300)),
    Case(
        "LLS, small",
        "golub 100 x 20, 2% masked",
        "llsImpute",
        1,
        partial(against_lls_impute, lambda: golub()[:100, :20], 0.02, 5),
    ),
    Case("gene mean", ALL, "SimpleImputer", 1, against_simple_imputer),
]

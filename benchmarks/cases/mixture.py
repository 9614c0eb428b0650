"""The default imputer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

import exprkit as ek
from benchmarks.case import Case, Race, masked
from benchmarks.cases.knn import golub, leukemia, methylation
from exprkit.core.arrays import Floats, as_floats
from exprkit.core.parallel import thread_map
from exprkit.estimators import MixtureImputer
from r_reference._convert import from_r, to_r
from r_reference._session import call_raw

PEERS = {
    "missForest": "function(x) missForest::missForest(as.data.frame(x))$ximp |> as.matrix()",
    "impute.knn": "function(x) impute::impute.knn(x)$data",
}


def _through_anndata(x: Floats) -> Floats:
    adata = AnnData(x)
    ek.pp.impute(adata, gene_axis="obs")
    return adata.X


def _race(load: Callable[[], Floats], rate: float, peer: str, _: Path) -> Race:
    truth = load()
    x = as_floats(masked(truth, rate))
    gaps, in_r = np.isnan(x), to_r(x)

    def check(filled: Floats, answer: Any) -> str:
        ours, theirs = (np.sqrt(np.mean((each[gaps] - truth[gaps]) ** 2)) for each in (filled, from_r(answer)))
        assert ours < theirs
        return f"error {ours / theirs:.2f} of the peer's"

    return Race(lambda: _through_anndata(x), lambda: call_raw(PEERS[peer], in_r), check)


def _with_folds(x: Floats) -> None:
    """What an analysis asks of the imputer: all samples, then five folds with their held-out samples."""
    _through_anndata(x)
    held_out = [np.arange(x.shape[1]) % 5 == fold for fold in range(5)]
    thread_map(lambda test: MixtureImputer().fit(x.T[~test]).transform(x.T[test]), held_out)


def _folds_race(_: Path) -> Race:
    x = as_floats(masked(ek.datasets.simulate(5500, [143, 142]).X.T, 0.05))
    in_r = to_r(x)
    return Race(lambda: _with_folds(x), lambda: call_raw(PEERS["impute.knn"], in_r), lambda *_: "timing only")


def _case(name: str, load: Callable[[], Floats], rate: float, peer: str, target: float) -> Case:
    return Case("Default imputation", f"{name}, {rate:.0%}", peer, target, partial(_race, load, rate, peer))


CASES = [
    _case("ALL 6365 x 15", lambda: leukemia()[:6365, :15], 0.1, "missForest", 20),
    _case("simulated methylation 485,000 x 100", partial(methylation, 485_000, 100), 0.01, "impute.knn", 1),
    _case("Golub 200 x 10", lambda: golub()[:200, :10], 0.1, "missForest", 1),
    _case("simulated methylation 20,000 x 2,000", partial(methylation, 20_000, 2000), 0.01, "impute.knn", 1),
    Case(
        "Default imputation, and again in 5 folds", "simulated 5,500 x 285, 5%", "impute.knn, once", 1 / 6, _folds_race
    ),
]

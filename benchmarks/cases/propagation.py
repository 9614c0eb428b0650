"""Label propagation beside scikit-learn's LabelSpreading.

``python -m benchmarks.cases.propagation`` measures the peak memory for 200,000 samples.
"""

import resource
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.semi_supervised import LabelSpreading

import exprkit as ek
from benchmarks.case import Case, Race


def clouds(n_samples: int, n_genes: int) -> tuple[AnnData, np.ndarray]:
    """Three overlapping normal clouds, with a hundredth of the samples known; and the true classes."""
    random = np.random.default_rng(0)
    truth = np.arange(n_samples) % 3
    adata = AnnData(random.normal(size=(n_samples, n_genes)) + random.normal(0, 0.7, (3, n_genes))[truth])
    known = np.where(np.arange(n_samples) < max(3, n_samples // 100), truth, -1)
    adata.obs["known"] = pd.Categorical.from_codes(known, ["a", "b", "c"])
    return adata, truth


def propagation(n_samples: int, n_genes: int, data: Path, *, through_anndata: bool = False) -> Race:
    adata, truth = clouds(n_samples, n_genes)
    known = adata.obs["known"].cat.codes.to_numpy()

    def ours() -> np.ndarray:
        if not through_anndata:
            return ek.estimators.GaussSeidelLabelPropagation().fit(adata.X, known).transduction_
        ek.tl.propagate_labels(adata, "known")
        return adata.obs["propagated"].cat.codes.to_numpy()

    def peer() -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            return LabelSpreading(kernel="knn", n_jobs=-1).fit(adata.X, known).transduction_

    def check(our_labels: np.ndarray, their_labels: np.ndarray) -> str:
        accuracy, theirs = np.mean(our_labels == truth), np.mean(their_labels == truth)
        assert accuracy >= theirs, (accuracy, theirs)
        return f"accuracy {accuracy:.3f} against {theirs:.3f}"

    return Race(ours, peer, check)


CASES = [
    Case("label propagation", "50,000 x 30", "LabelSpreading", 2, partial(propagation, 50_000, 30)),
    Case(
        "label propagation with flags and suggestions, AnnData",
        "50,000 x 30",
        "LabelSpreading",
        2,
        partial(propagation, 50_000, 30, through_anndata=True),
    ),
    Case("label propagation", "60 x 50", "LabelSpreading", 1, partial(propagation, 60, 50)),
    Case("label propagation", "100 x 12,000", "LabelSpreading", 1, partial(propagation, 100, 12_000)),
    Case("label propagation", "10,000 x 500", "LabelSpreading", 1, partial(propagation, 10_000, 500)),
]

if __name__ == "__main__":
    adata, truth = clouds(200_000, 30)
    start = time.perf_counter()
    ek.tl.propagate_labels(adata, "known")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    accuracy = np.mean(adata.obs["propagated"].cat.codes == truth)
    print(f"200,000 x 30: {time.perf_counter() - start:.1f} s, peak {peak:.2f} GB, accuracy {accuracy:.3f}")
    assert peak < 2

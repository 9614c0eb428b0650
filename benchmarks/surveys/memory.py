"""The peak memory of preparation, imputation and SAM on large matrices, each in a new process. Linux only."""

import subprocess
import sys

import numpy as np
from anndata import AnnData

import exprkit as ek
from benchmarks.measure import measure, print_heading, print_row

SHAPES = {"tall": (400_000, 100), "wide": (20_000, 2000)}
STEPS = {
    "normalisation": ek.pp.normalize,
    "checks of samples": lambda adata: ek.tl.check_samples(adata, "group"),
    "batch correction": lambda adata: ek.pp.correct_batches(adata, "plate", "group"),
    "default imputation": ek.pp.impute,
    "kNN imputation": lambda adata: ek.pp.impute(adata, "knn", maxp=1500),
    "SAM, 1,000 permutations": lambda adata: ek.tl.sam(adata, "group", nperms=1000),
    "SAMseq": lambda adata: ek.tl.sam(adata, "group", scale="counts"),
    "SAMseq, with an outcome": lambda adata: ek.tl.sam(adata, outcome="dose", scale="counts"),
}


def _study(step: str, n_genes: int, n_samples: int) -> AnnData:
    adata = ek.datasets.simulate(n_genes, [n_samples // 2] * 2, missing=0.01 * ("imputation" in step))
    adata.layers.pop("truth", None)
    adata.obs["plate"] = np.arange(n_samples) % 4
    adata.obs["dose"] = np.arange(n_samples)
    if step.startswith("SAMseq"):
        adata.X = np.floor(2 ** (adata.X / 2))
    return adata


def work(step: str, shape: str) -> None:
    STEPS[step](_study(step, 200, 20))
    adata = _study(step, *SHAPES[shape])
    matrix = adata.X.nbytes / 1e6
    run = measure(lambda: STEPS[step](adata), 0.1)
    peak, bound = matrix + run.megabytes, 3 * matrix + 500
    size = "{:,} x {:,}".format(*SHAPES[shape])
    print_row(
        step, size, run.seconds, f"{matrix:.0f}", f"{peak:,.0f}", f"{bound:,.0f}" + " **missed**" * (peak > bound)
    )


def run() -> None:
    print_heading("Job", "Genes x samples", "Seconds", "Matrix (MB)", "Peak with the matrix (MB)", "Bound (MB)")
    for step in STEPS:
        for shape in SHAPES:
            subprocess.run([sys.executable, "-m", __name__, step, shape], check=True)


if __name__ == "__main__":
    work(*sys.argv[1:])

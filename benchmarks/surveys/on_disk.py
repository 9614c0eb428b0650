"""A matrix of three times the memory cap, worked through on disk. Linux only; needs 14 GB of scratch space.

The cap is the kernel's limit on a process's data (RLIMIT_DATA), which counts all that it allocates, touched or not.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek
from benchmarks.measure import print_heading, print_row, resident_megabytes

PROBES, SAMPLES, CHANGED = 850_000, 2000, 1000
CAP = PROBES * SAMPLES * 8 // 3
STEPS = ("knn", "mixture", "sam", "ks")


def simulate(path: Path, gaps: float) -> None:
    """Methylation fractions as probes x samples. The first probes differ between the halves of the samples."""
    random = np.random.default_rng(0)
    second = np.arange(SAMPLES) >= SAMPLES // 2
    samples = pd.DataFrame({"group": np.where(second, "b", "a")}, pd.Index(map(str, range(SAMPLES)), name="sample"))
    ek.write(AnnData(obs=pd.DataFrame(index=pd.Index(map(str, range(PROBES)), name="gene")), var=samples), path)
    factors = random.standard_normal((5, SAMPLES), np.float32)
    with h5py.File(path, "r+") as file:
        matrix = file.create_dataset("X", (PROBES, SAMPLES), np.float64)
        matrix.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        for start in range(0, PROBES, 10_000):
            logits = 0.2 * random.standard_normal((10_000, 5), np.float32) @ factors
            logits += random.normal(random.choice([-3, 0, 2], 10_000), 0.8)[:, None]
            logits += random.random(logits.shape, np.float32) - 0.5
            logits[: CHANGED * (start == 0), second] += 1
            block = 1 / (1 + np.exp(-logits))
            block.flat[random.integers(block.size, size=int(gaps * block.size))] = np.nan
            matrix[start : start + 10_000] = block


def work(step: str, path: Path) -> None:
    adata, start = ek.read(path, backed=True), time.perf_counter()
    if step == "sam":
        ek.tl.sam(adata, "group", scale="linear")
        found = adata.obsm["sam"]["significant"].to_numpy()
    elif step == "ks":
        ek.tl.select_genes(adata, "group", method="ks", n_genes=CHANGED, n_folds=0)
        found = adata.obs["selected"].to_numpy()
    else:
        ek.pp.impute(adata, step)
        assert np.isfinite(adata.X[-5000:].compute()).all()
    outcome = f"{adata.uns['impute']['n_filled']:,} gaps filled" if "impute" in adata.uns else ""
    outcome = (
        outcome or f"{found[:CHANGED].sum():,} of the {CHANGED:,} changed probes, and {found[CHANGED:].sum()} others"
    )
    print_row(step, time.perf_counter() - start, f"{resident_megabytes('VmHWM'):.0f}", outcome)


def run() -> None:
    print_heading(
        f"{PROBES:,} x {SAMPLES}, {3 * CAP / 1e6:,.0f} MB, cap {CAP / 1e6:,.0f} MB", "Seconds", "Peak (MB)", "Result"
    )
    # Arrow's own allocator reserves a gigabyte that it never touches, which the cap would count.
    settings = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    with TemporaryDirectory() as folder:
        path = Path(folder) / "cohort.h5ad"
        for gaps, steps in ((0.002, STEPS[:2]), (0, STEPS[2:])):
            simulate(path, gaps)
            for step in steps:
                subprocess.run([sys.executable, "-m", __name__, step, str(path)], env=settings, check=True)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    work(sys.argv[1], Path(sys.argv[2]))

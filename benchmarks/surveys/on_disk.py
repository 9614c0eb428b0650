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
STEPS = ("knn", "mixture", "sam", "ks")
#: The whole analysis makes many passes, so it gets a smaller study, and a cap to match.
ANALYZED = 450_000, 1000


def cap(probes: int, samples: int) -> int:
    """A third of the matrix, in bytes."""
    return probes * samples * 8 // 3


def simulate(path: Path, probes: int, n_samples: int, gaps: float) -> None:
    """Methylation fractions as probes x samples. The first probes differ between the halves of the samples."""
    random = np.random.default_rng(0)
    second = np.arange(n_samples) >= n_samples // 2
    samples = pd.DataFrame({"group": np.where(second, "b", "a")}, pd.Index(map(str, range(n_samples)), name="sample"))
    ek.write(AnnData(obs=pd.DataFrame(index=pd.Index(map(str, range(probes)), name="gene")), var=samples), path)
    factors = random.standard_normal((5, n_samples), np.float32)
    with h5py.File(path, "r+") as file:
        matrix = file.create_dataset("X", (probes, n_samples), np.float64)
        matrix.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        for start in range(0, probes, 10_000):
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
    elif step == "analyze":
        adata = ek.analyze(adata, "group", out=path.with_name("results"), overwrite=True)
        found = ek.get.differential(adata).set_index("gene")["significant"].reindex(adata.obs_names).to_numpy()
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


def measure(probes: int, samples: int, gaps: float, steps: tuple[str, ...]) -> None:
    """Each step in a process of its own, under the cap."""
    limit = cap(probes, samples)
    title = f"{probes:,} x {samples}, {gaps:.1%} gaps, {3 * limit / 1e6:,.0f} MB, cap {limit / 1e6:,.0f} MB"
    print_heading(title, "Seconds", "Peak (MB)", "Result")
    # Arrow's own allocator reserves a gigabyte that it never touches, which the cap would count.
    settings = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    with TemporaryDirectory() as folder:
        path = Path(folder) / "cohort.h5ad"
        simulate(path, probes, samples, gaps)
        for step in steps:
            subprocess.run([sys.executable, "-m", __name__, step, str(path), str(limit)], env=settings, check=True)


def run_analyze() -> None:
    measure(*ANALYZED, 0, ("analyze",))


def run() -> None:
    measure(PROBES, SAMPLES, 0.002, STEPS[:2])
    measure(PROBES, SAMPLES, 0, STEPS[2:])
    run_analyze()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[3]),) * 2)
    work(sys.argv[1], Path(sys.argv[2]))

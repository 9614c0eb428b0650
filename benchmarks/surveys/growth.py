"""How each stage of `analyze` grows at ten times the genes, the samples or the classes. Linux only.

Each study runs in a new process, on one thread, after a small one that loads the libraries and the kernels.
"""

import ctypes
import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from anndata import AnnData

import exprkit as ek
from benchmarks.measure import print_heading, print_row, resident_megabytes
from exprkit.study.folds import Folds
from exprkit.workflow.files import result_files

#: Genes, samples and classes.
STUDIES = {
    "base": (4000, 120, 3),
    "10 x genes": (40_000, 120, 3),
    "10 x samples": (4000, 1200, 3),
    "10 x classes": (4000, 120, 30),
}
GAPS = 0.05


class Stages:
    """The CPU seconds of some functions, and how far each raised the resident memory above that at the start."""

    def __init__(self) -> None:
        self.figures: dict[str, tuple[float, float]] = {}
        self.at_start = resident_megabytes("VmRSS")
        self.is_running = False

    def timed(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function as a stage. Called by another stage, it counts towards that one."""

        @wraps(function)
        def stage(*arguments: Any, **options: Any) -> Any:
            if self.is_running:
                return function(*arguments, **options)
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")
            self.is_running = True
            start = time.process_time()
            try:
                return function(*arguments, **options)
            finally:
                self.is_running = False
                self.figures[name] = time.process_time() - start, resident_megabytes("VmHWM") - self.at_start

        return stage


def study(n_genes: int, n_samples: int, n_classes: int) -> AnnData:
    """Logs of intensities with gaps."""
    adata = ek.datasets.simulate(n_genes, [n_samples // n_classes] * n_classes, missing=GAPS)
    del adata.layers["truth"]
    return adata


def analyze_in_stages(adata: AnnData) -> dict[str, tuple[float, float]]:
    """The figures of each function that `analyze` calls, of each file that it writes, and of the whole."""
    stages = Stages()
    functions = [(package, name) for package in (ek.pp, ek.tl) for name in package.__all__]
    start = time.process_time()
    with ExitStack() as patches, TemporaryDirectory() as folder:
        for owner, name in [*functions, (Folds, "prepare_ahead")]:
            patches.enter_context(patch.object(owner, name, stages.timed(name, getattr(owner, name))))
        result = ek.analyze(adata, "group", n_jobs=1, verbose=False)
        for name, write in result_files(result, report=True).items():
            stages.timed(name, write)(Path(folder) / name)
    highest_peak = max(megabytes for _, megabytes in stages.figures.values())
    return stages.figures | {"all of it": (time.process_time() - start, highest_peak)}


def work(name: str) -> None:
    analyze_in_stages(study(200, 24, 3))
    print(json.dumps(analyze_in_stages(study(*STUDIES[name]))))


def run() -> None:
    figures = {name: json.loads(subprocess.check_output([sys.executable, "-m", __name__, name])) for name in STUDIES}
    print_heading("CPU seconds; peak above the input (MB)", *STUDIES)
    print_row("genes x samples, classes", *("{:,} x {:,}, {}".format(*shape) for shape in STUDIES.values()))
    print_row(
        "the matrix (MB)", *(f"{8 * n_genes * n_samples / 1e6:.0f}" for n_genes, n_samples, _ in STUDIES.values())
    )
    for stage in figures["base"]:
        print_row(stage, *("{:.2f}; {:.0f}".format(*each.get(stage, (np.nan, np.nan))) for each in figures.values()))


if __name__ == "__main__":
    work(sys.argv[1])

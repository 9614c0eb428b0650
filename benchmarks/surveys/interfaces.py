"""Each method through each interface, on one input. The command line's time includes start-up and files."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import exprkit as ek
from benchmarks.jobs import JOBS, study
from benchmarks.measure import measure, print_heading, print_row


def run() -> None:
    print_heading("Job, 2,000 x 20", "AnnData (s)", "Estimator (s)", "R-shaped (s)", "Command line (s)")
    for job in JOBS:
        adata, small = (study(genes, 20, 0.05 * job.needs_gaps) for genes in (2000, 100))
        times: list[float | str] = []
        for call in (job.anndata, job.estimator, job.r_shaped):
            if call is not None:
                call(small)
            times.append("" if call is None else measure(partial(call, adata), 0.3).seconds)
        times.append("")
        if job.command is not None:
            with TemporaryDirectory() as folder:
                ek.write(adata, Path(folder) / "data.h5ad")
                command = [sys.executable, "-m", "exprkit", *job.command.split(), "data.h5ad"]
                times[-1] = measure(
                    partial(subprocess.run, command, cwd=folder, capture_output=True, check=True), 0.1
                ).seconds
        print_row(job.name, *times)

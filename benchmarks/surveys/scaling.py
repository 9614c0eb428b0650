"""Each method on small, usual, tenfold, wide and gappy inputs. Imputers get 5% gaps unless the column says more."""

from functools import partial

from benchmarks.jobs import JOBS, study
from benchmarks.measure import measure, print_heading, print_row

INPUTS = {"100 x 10": (100, 10), "2,000 x 20": (2000, 20), "20,000 x 20": (20_000, 20), "100 x 200": (100, 200)}


def run() -> None:
    print_heading(
        "Job", *(f"{name} (s)" for name in INPUTS), "2,000 x 20, 30% gaps (s)", "Tenfold: time", "Memory (MB)"
    )
    for job in JOBS:
        call = job.anndata or job.estimator
        assert call is not None
        studies = [study(*shape, 0.05 * job.needs_gaps) for shape in INPUTS.values()]
        call(studies[0])
        runs = [measure(partial(call, adata), 0.3) for adata in studies]
        gappy = measure(partial(call, study(2000, 20, 0.3)), 0.3).seconds if job.needs_gaps else ""
        usual, tenfold = runs[1:3]
        growth, memory = f"{tenfold.seconds / usual.seconds:.1f}x", f"{usual.megabytes:.0f} to {tenfold.megabytes:.0f}"
        print_row(job.name, *(run.seconds for run in runs), gappy, growth, memory)

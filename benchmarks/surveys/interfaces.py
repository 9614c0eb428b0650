"""Every public function through each interface, on small, usual, tenfold, wide and gappy inputs, beside its peer."""

import subprocess
import sys
import warnings
from contextlib import chdir
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pkgutil import iter_modules
from tempfile import TemporaryDirectory
from typing import Any

from anndata import AnnData

import exprkit as ek
from benchmarks import jobs
from benchmarks.job import Call, Job, Peer, study
from benchmarks.measure import Measurement, measure, print_heading, print_row
from r_reference._session import RError

#: Genes, samples, and the share of gaps for the jobs that need any.
INPUTS = {
    "120 x 10": (120, 10, 0.05),
    "2,000 x 20": (2000, 20, 0.05),
    "20,000 x 20": (20_000, 20, 0.05),
    "80 x 120": (80, 120, 0.05),
    "2,000 x 20, 30% gaps": (2000, 20, 0.3),
}
SMALL, USUAL, TENFOLD, WIDE, GAPPY = INPUTS
#: A peer that takes longer than this on the usual input is spared the tenfold one.
_PATIENCE = 3.0
_BUDGET = 0.3
_FILES = ("data.tsv", "--samples", "samples.tsv", "--overwrite")


def _run(*command: str) -> None:
    subprocess.run(command, capture_output=True, check=True)


def _time_call(call: Call, data: Any) -> Measurement:
    return measure(call, _BUDGET, data.copy if isinstance(data, AnnData) else lambda: data)


def _time_command(words: str) -> Measurement:
    """The memory of another process is not measured."""
    command = partial(_run, sys.executable, "-m", "exprkit", *words.split(), *_FILES)
    return replace(measure(command, _BUDGET), megabytes=float("nan"))


@cache
def _start(command: tuple[str, ...], input_name: str) -> float:
    return measure(partial(_run, *command), 1.0).seconds


def _time_peer(peer: Peer, data: Any) -> float | None:
    """None if it stops with an error."""
    try:
        return measure(peer.prepare(data), _BUDGET).seconds
    except RError as error:
        print(f"{peer.name} stopped: {error}", file=sys.stderr)
        return None


def _cell(ours: float, peer: float | None) -> str:
    time = f"{ours * 1000:.3g} ms" if ours < 0.9995 else f"{ours:.3g} s"
    if peer is None:
        return time
    ratio = peer / ours
    return f"{time}, {ratio:.{1 if ratio < 10 else 0}f}x" if ratio >= 1 else f"{time}, **{ratio:.2f}x**"


def _survey(job: Job, commands: bool) -> None:
    runs: dict[str, dict[str, Measurement]] = {}
    peer: dict[str, float | None] = {}
    cells: dict[str, dict[str, str]] = {}
    for name in [SMALL, *INPUTS]:  # The first turn only warms up.
        n_genes, n_samples, gaps = INPUTS[name]
        if name == GAPPY and not job.needs_gaps:
            continue
        adata = study(n_genes, n_samples, gaps * job.needs_gaps)
        data = job.prepare(adata.copy())
        spared = {TENFOLD: (peer.get(USUAL) or 0) > _PATIENCE, WIDE: job.peer and job.peer.slow_when_wide}
        if job.peer and not spared.get(name):
            peer[name] = _time_peer(job.peer, data)
        found = {interface: (_time_call(call, data), peer.get(name)) for interface, call in job.calls.items()}
        if job.command and commands:
            ek.write(adata, "data.tsv")
            ek.io.write_table(adata.obs, "samples.tsv")
            theirs = job.peer and peer.get(name) and peer[name] + _start(job.peer.start, name)
            found["command"] = _time_command(job.command), theirs
        for interface, (run, theirs) in found.items():
            runs.setdefault(interface, {})[name] = run
            cells.setdefault(interface, {})[name] = _cell(run.seconds, theirs)
    for interface, own in runs.items():
        usual, tenfold = own[USUAL], own[TENFOLD]
        memory = "" if interface == "command" else f"{usual.megabytes:.0f} to {tenfold.megabytes:.0f}"
        timings = (cells[interface].get(name, "") for name in INPUTS)
        growth = f"{tenfold.seconds / usual.seconds:.1f}x"
        print_row(job.name, interface, job.peer.name if job.peer else "", *timings, growth, memory)


def run(only: str, commands: bool) -> None:
    for module in iter_modules(jobs.__path__):
        chosen = [
            job for job in import_module(f"{jobs.__name__}.{module.name}").JOBS if only in f"{module.name} {job.name}"
        ]
        if chosen:
            print_heading(module.name.capitalize(), "Interface", "Peer", *INPUTS, "Tenfold", "Memory (MB)")
        for job in chosen:
            with TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
                _survey(job, commands)

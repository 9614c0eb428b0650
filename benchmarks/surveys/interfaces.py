"""Every public function through each interface, on inputs of several sizes, beside its peer."""

import subprocess
import sys
import warnings
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from pkgutil import iter_modules
from tempfile import TemporaryDirectory
from typing import Any, Self

from anndata import AnnData

import exprkit as ek
from benchmarks import jobs
from benchmarks.job import Call, Job, Peer, study
from benchmarks.measure import Measurement, measure, print_heading, print_row
from r_reference._session import RError


@dataclass(frozen=True)
class Size:
    """The shape of a simulated study."""

    n_genes: int
    n_samples: int
    #: The share of gaps, for the jobs that need any.
    gaps: float = 0.05

    @classmethod
    def parse(cls, text: str) -> Self:
        """The size written as genes x samples, such as "2000x20"."""
        n_genes, n_samples = text.split("x")
        return cls(int(n_genes), int(n_samples))

    def __str__(self) -> str:
        shape = f"{self.n_genes:,} x {self.n_samples:,}"
        return shape if self.gaps == Size.gaps else f"{shape}, {self.gaps:.0%} gaps"


SMALL = Size(120, 10)
USUAL = Size(2000, 20)
TENFOLD = Size(20_000, 20)
WIDE = Size(80, 120)
GAPPY = Size(2000, 20, 0.3)
SIZES = (SMALL, USUAL, TENFOLD, WIDE, GAPPY)
#: A peer that takes more seconds than this on the usual input is spared the tenfold one.
_PATIENCE = 3.0
#: The seconds for which a call is repeated.
_BUDGET = 0.3
_FILES = ("data.tsv", "--samples", "samples.tsv", "--overwrite")


@dataclass(frozen=True)
class Timing:
    """One cell of the table."""

    ours: Measurement
    #: None without a peer, and if the peer was spared or stopped.
    peer_seconds: float | None

    def __str__(self) -> str:
        seconds = self.ours.seconds
        time = f"{seconds * 1000:.3g} ms" if round(seconds, 3) < 1 else f"{seconds:.3g} s"
        if self.peer_seconds is None:
            return time
        ratio = self.peer_seconds / seconds
        if ratio < 1:
            return f"{time}, **{ratio:.2f}x**"
        return f"{time}, {ratio:.1f}x" if ratio < 10 else f"{time}, {ratio:.0f}x"


def _run(*command: str) -> None:
    subprocess.run(command, capture_output=True, check=True)


def _time_call(call: Call, data: Any) -> Measurement:
    return measure(call, _BUDGET, data.copy if isinstance(data, AnnData) else lambda: data)


def _time_command(words: str, adata: AnnData) -> Measurement:
    """Write the study to files, and time a command on them. The memory of that process is not measured."""
    ek.write(AnnData(adata.X, adata.obs[[]], adata.var[[]]), "data.tsv")
    ek.io.write_table(adata.obs, "samples.tsv")
    command = partial(_run, sys.executable, "-m", "exprkit", *words.split(), *_FILES)
    return replace(measure(command, _BUDGET), megabytes=float("nan"))


@cache
def _time_start(command: tuple[str, ...], size: Size) -> float:
    """The seconds in which a peer's process starts and reads the files. They are measured once for each size."""
    return measure(partial(_run, *command), 1.0).seconds


def _time_peer(peer: Peer, data: Any) -> float | None:
    """The peer's seconds, or None if it stops with an error."""
    try:
        return measure(peer.prepare(data), _BUDGET).seconds
    except RError as error:
        print(f"{peer.name} stopped: {error}", file=sys.stderr)
        return None


def _time_job(job: Job, size: Size, commands: bool) -> dict[str, Timing]:
    """The timing of each interface on one input."""
    adata = study(size.n_genes, size.n_samples, size.gaps if job.needs_gaps else 0)
    data = job.prepare(adata.copy())
    peer_seconds = _time_peer(job.peer, data) if job.peer else None
    timings = {interface: Timing(_time_call(call, data), peer_seconds) for interface, call in job.calls.items()}
    if job.command and commands:
        ours = _time_command(job.command, data if isinstance(data, AnnData) else adata)
        if job.peer and peer_seconds is not None:
            peer_seconds += _time_start(job.peer.start, size)
        timings["command"] = Timing(ours, peer_seconds)
    return timings


def _spares_peer(job: Job, size: Size, earlier: dict[Size, dict[str, Timing]]) -> bool:
    """Whether the peer would take minutes on this input."""
    if size == TENFOLD:
        return any((timing.peer_seconds or 0) > _PATIENCE for timing in earlier.get(USUAL, {}).values())
    return size == WIDE and job.peer is not None and job.peer.slow_when_wide


def _survey(job: Job, sizes: Sequence[Size], commands: bool) -> None:
    """Print a row for each interface of the job."""
    # The calls compile what the command needs too, so the command is only warmed up where there are none.
    _time_job(job, SMALL, commands and not job.calls)
    timings: dict[Size, dict[str, Timing]] = {}
    for size in sizes:
        if size != GAPPY or job.needs_gaps:
            timed = replace(job, peer=None) if _spares_peer(job, size, timings) else job
            timings[size] = _time_job(timed, size, commands)
    largest = max(timings, key=lambda size: size.n_genes * size.n_samples)
    for interface, timing in timings[largest].items():
        cells = [timings[size][interface] if size in timings else "" for size in sizes]
        memory = "" if interface == "command" else f"{timing.ours.megabytes:.0f}"
        print_row(job.name, interface, job.peer.name if job.peer else "", *cells, memory)


def run(only: Sequence[str], sizes: Sequence[Size], commands: bool) -> None:
    """Print a table for each module of jobs, with those whose module or name contains one of the texts ``only``."""
    for module in iter_modules(jobs.__path__):
        listed = import_module(f"{jobs.__name__}.{module.name}").JOBS
        chosen = [job for job in listed if any(text in f"{module.name} {job.name}" for text in only)]
        if chosen:
            title = module.name.replace("_", " ").capitalize()
            print_heading(title, "Interface", "Peer", *map(str, sizes), "Memory on the largest (MB)")
        for job in chosen:
            with TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
                _survey(job, sizes, commands)

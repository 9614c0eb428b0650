"""What the survey of all functions times. Each module in ``benchmarks/jobs`` lists its own in ``JOBS``."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

import exprkit as ek
from r_reference._convert import to_r
from r_reference._session import call_raw

Call = Callable[[Any], Any]


@dataclass(frozen=True)
class Peer:
    """The same work in another package."""

    name: str
    #: Takes the job's input, does what is not to be timed, and returns the call that is.
    prepare: Callable[[Any], Callable[[], Any]]
    #: A new process that loads the package and reads data.tsv. The command line is compared with this plus the call.
    start: tuple[str, ...] = ()
    #: Whether it takes minutes where samples outnumber genes, and is spared that input.
    slow_when_wide: bool = False


def in_python(name: str, call: Call, module: str = "sklearn.base") -> Peer:
    script = f"import pandas, {module}; pandas.read_table('data.tsv')"
    return Peer(name, lambda data: partial(call, data), (sys.executable, "-c", script))


def in_r(
    name: str, package: str, source: str, arguments: Callable[[Any], tuple[Any, ...]] = lambda a: (a.X.T,)
) -> Peer:
    """An R function, given the genes x samples matrix unless ``arguments`` says otherwise. Conversion is not timed."""
    start = ("Rscript", "-e", f"library({package}); x <- read.delim('data.tsv')")
    return Peer(name, lambda data: partial(call_raw, source, *map(to_r, arguments(data))), start)


@dataclass(frozen=True)
class Job:
    """One piece of work, through each interface that offers it. Files go to the current folder."""

    name: str
    #: By interface. Each takes the input, of which it gets a new copy if that is an AnnData.
    calls: dict[str, Call]
    peer: Peer | None = None
    #: The words of a command, but for the name of its input file.
    command: str | None = None
    needs_gaps: bool = False
    #: Makes the input from a `study`.
    prepare: Callable[[AnnData], Any] = lambda adata: adata


def study(n_genes: int, n_samples: int, missing: float) -> AnnData:
    """Two classes, of which a fifth is also in ``known``, and a time."""
    adata = ek.datasets.simulate(n_genes, [n_samples // 2] * 2, changed=0.1, missing=missing, rng=2028)
    adata.layers.pop("truth", None)
    adata.obs["known"] = adata.obs["group"].where(np.arange(n_samples) % 5 == 0)
    adata.obs["time"] = np.arange(n_samples)
    return adata


def codes(adata: AnnData, column: str = "group") -> np.ndarray:
    """The classes as numbers from 0; -1 for none."""
    return adata.obs[column].array.codes.astype(int)


def matrix_and_classes(adata: AnnData) -> tuple[np.ndarray, np.ndarray]:
    """Genes x samples and the classes as numbers from 1, as R's functions take them."""
    return adata.X.T, codes(adata) + 1.0


def design(adata: AnnData) -> np.ndarray:
    """The model matrix of an intercept and the class."""
    return np.column_stack([np.ones(adata.n_obs), codes(adata)])


def as_counts(adata: AnnData) -> AnnData:
    """The study with Poisson counts in place of its logs."""
    counts = np.random.default_rng(0).poisson(2**adata.X).astype(float)
    return AnnData(counts, adata.obs, adata.var)

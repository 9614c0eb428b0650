"""From the options to a matrix that is ready for analysis."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np
from anndata import AnnData
from typer import BadParameter

import exprkit as ek
from exprkit.access.record import record
from exprkit.access.view import expression_view
from exprkit.cli._console import note, say
from exprkit.cli._options import Preparation, Running, Source
from exprkit.estimators.imputers import imputer_class


def load(source: Source, columns: Iterable[str | None] = (), *, backed: bool = False) -> AnnData:
    """Read the data, and check that the sample columns exist before any slow step."""
    if source.example == (source.file is not None):
        raise BadParameter("Give either a FILE or --example.")
    options = {name: value for name, value in asdict(source).items() if name not in ("file", "example")}
    if source.file is None:
        if backed or any(options.values()):
            raise BadParameter("--example takes no options about reading a file.")
        say("Loading the example")
        adata = ek.datasets.golub()
        origin = "The example has 3,051 genes in 38 leukemia samples, from Golub et al. (1999), Science 286:531."
        adata.uns["read"] = record({}, file="the leukemia example", notes=[origin])
    else:
        say(f"Reading {source.file}")
        if source.annotations:
            options["annotations"] = [name for name in source.annotations if name]
        adata = ek.read(source.file, backed=backed, **options)
    for sentence in adata.uns["read"]["notes"]:
        note(sentence)
    view = expression_view(adata)
    for column in filter(None, columns):
        if view.samples.columns.empty:
            raise ek.InputError(
                f"There is no sample column {column!r}: the file has none. Give a sheet with --samples."
            )
        view.column(column)
    return adata


def take_logs(adata: AnnData, log: bool | None) -> None:
    if log is False or (log is None and not expression_view(adata).in_memory):
        note("The values were used as they are, and taken to be on a log2 scale.")
    else:
        ek.pp.log2(adata, force=bool(log))
        note(adata.uns["log2"]["note"])
        if log is None:
            say("  --log or --no-log overrides this.")


def fill_gaps(adata: AnnData, method: str, running: Running, **options: Any) -> None:
    say(f"Filling gaps ({method})")
    ek.pp.impute(adata, method, **running.options, **options)
    view = expression_view(adata)
    filled, empty = adata.uns["impute"]["n_filled"], view.never_measured().sum()
    say(f"  Filled {filled:,} values, {filled / (adata.n_obs * adata.n_vars):.1%} of the matrix.")
    if empty:
        note(f"{empty:,} genes have no measured value. They were filled and marked, and take no part in any test.")


def prepare(adata: AnnData, preparation: Preparation, running: Running, time: str | None = None) -> None:
    """Take logs and fill gaps, where needed."""
    takes_time = "time" in imputer_class(preparation.impute).per_sample_options
    take_logs(adata, preparation.log)
    view = expression_view(adata)
    if not view.in_memory or np.isnan(view.values()).any():
        options = {"time": time} if takes_time and time is not None else {}
        fill_gaps(adata, preparation.impute, running, colmax=preparation.colmax, **options)

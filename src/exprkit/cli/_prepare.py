"""From the options to a matrix that is ready for analysis."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np
from anndata import AnnData
from typer import BadParameter

import exprkit as ek
from exprkit.cli._console import note, say
from exprkit.cli._options import Preparation, Running, Source
from exprkit.core.logscale import why_unlogged
from exprkit.core.scale import gap_code
from exprkit.errors import quote_some
from exprkit.estimators.imputers import DEFAULT_IMPUTER, imputer_class
from exprkit.study.record import record
from exprkit.study.view import expression_view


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
        adata.uns["read"] = record({}, file=source.title, notes=[origin])
    else:
        say(f"Reading {source.file}")
        if source.annotations:
            options["annotations"] = [name for name in source.annotations if name]
        adata = ek.read(source.file, backed=backed, **options)
    view, first_read = expression_view(adata), adata.uns["read"]
    is_stored = source.file is not None and first_read.get("file") != source.file.name
    if is_stored:
        note(f"Read {len(view.genes):,} genes and {len(view.samples):,} samples from {source.title}.")
    for sentence in first_read["notes"]:
        note("On record: " * is_stored + sentence)
    for column in filter(None, columns):
        if view.samples.columns.empty and column not in view.genes:
            raise ek.InputError(
                f"There is no sample column {column!r}: the file has none. Give a sheet with --samples."
            )
        view.column(column)
    return adata


def take_logs(adata: AnnData, log: bool | None) -> None:
    if log is False or (log is None and not expression_view(adata).in_memory):
        note("The values were used as they are.")
    else:
        zeros_settled = "zeros_are_gaps" in adata.uns["read"]["params"]
        code = None if log else gap_code(expression_view(adata).values())
        if code is not None and (code or not zeros_settled):
            raise ek.InputError(
                f"Several cells hold {code:g}, far from all other values. If it marks a gap, add "
                f"{f'--missing {code:g}' if code else '--zeros-are-gaps'}; if it is a measurement, add --no-log."
            )
        ek.pp.log2(adata, force=bool(log))
        note(adata.uns["log2"]["note"])
        if log is None:
            say("  --log or --no-log overrides this.")


def fill_gaps(adata: AnnData, method: str, running: Running, **options: Any) -> None:
    say(f"Filling gaps ({method})")
    ek.pp.impute(adata, method, **running.options, **options)
    filled = adata.uns.get("impute", {}).get("n_filled", 0)
    say(f"  Filled {filled:,} values, {filled / (adata.n_obs * adata.n_vars):.1%} of the matrix.")
    if empty := expression_view(adata).never_measured().sum():
        note(f"{empty:,} genes have no measured value. They were filled, but exprkit never tests or selects them.")


def narrowed(adata: AnnData, preparation: Preparation) -> AnnData:
    """Without the samples that the user drops, and without MaxQuant's decoys."""
    view, dropped = expression_view(adata), preparation.drop_sample or []
    if unknown := [name for name in dropped if name not in view.samples.index]:
        raise ek.InputError(f"There is no sample {quote_some(unknown)}. They are {quote_some(view.samples.index)}.")
    if dropped:
        note(f"These samples were left out: {quote_some(dropped, 50)}.")
    flagged = np.zeros(len(view.genes), dtype=bool)
    if adata.uns["read"].get("format") == "maxquant" and not preparation.keep_flagged:
        flagged = view.genes.filter(regex="(?i)^reverse$|contaminant").eq(True).any(axis=1).to_numpy()
    if flagged.any():
        note(f"{flagged.sum():,} reverse hits and contaminants were left out; --keep-flagged keeps them.")
    elif not dropped:
        return adata
    if adata.isbacked:
        raise ek.InputError("Samples and genes cannot be left out of an h5ad file on disk. Convert it to zarr first.")
    kept = (~flagged, ~view.samples.index.isin(dropped))
    return adata[kept if view.genes_in_obs else kept[::-1]].copy()


def prepare(adata: AnnData, preparation: Preparation, running: Running, time: str | None = None) -> None:
    """Take logs and fill gaps, where needed. Stored fills stay, unless a method is named or logs are still due."""
    method, view = preparation.impute or DEFAULT_IMPUTER, expression_view(adata)
    takes_time = "time" in imputer_class(method).per_sample_options
    if view.in_memory and (filled := view.was_missing()) is not None and not np.isnan(view.values()[filled]).all():
        logs_due = why_unlogged(view.values()) is not None if preparation.log is None else preparation.log
        if preparation.impute or logs_due:
            note("The file's filled values were taken out again, to be filled anew.")
            adata.X = view.turn(view.measured_values())
    take_logs(adata, preparation.log)
    if view.in_memory:
        needs_filling = bool(np.isnan(view.values()).any())
    else:
        # Looking for gaps on disk would take a pass of its own.
        needs_filling = view.mask is None or bool(preparation.impute)
    if needs_filling:
        options = {"time": time} if takes_time and time is not None else {}
        fill_gaps(adata, method, running, colmax=preparation.colmax, **options)

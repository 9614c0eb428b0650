"""From the options to data, and from a finished run to its folder and the screen."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from typer import BadParameter

import exprkit as ek
from exprkit.cli._options import Results, Running, Source
from exprkit.workflow.folder import ResultsFolder
from exprkit.workflow.log import Log

if TYPE_CHECKING:
    from anndata import AnnData

    from exprkit.workflow.run import Run


def load(source: Source, log: Log, *, backed: bool = False) -> "AnnData":
    """Read the data, and say what was read and assumed."""
    if source.example == (source.file is not None):
        raise BadParameter("Give either a FILE or --example.")
    from exprkit.core.scale import Scale
    from exprkit.study.record import record
    from exprkit.study.scale import record_scale
    from exprkit.study.view import expression_view

    options = {name: value for name, value in asdict(source).items() if name not in ("file", "example")}
    if source.file is None:
        if backed or any(value for name, value in options.items() if name != "scale"):
            raise BadParameter("--example takes no options about reading a file.")
        log.say("Loading the example")
        adata = ek.datasets.golub()
        origin = "The example has 3,051 genes in 38 leukemia samples, from Golub et al. (1999), Science 286:531."
        adata.uns["read"] = record({}, file=source.title, notes=[origin])
        if source.scale is not None:
            record_scale(expression_view(adata), Scale.named(source.scale))
    else:
        log.say(f"Reading {source.file}")
        if source.annotations:
            options["annotations"] = [name for name in source.annotations if name]
        adata = ek.read(source.file, backed=backed, **options)
    view, first_read = expression_view(adata), adata.uns["read"]
    is_stored = source.file is not None and first_read.get("file") != source.file.name
    if is_stored:
        log.note(f"Read {len(view.genes):,} genes and {len(view.samples):,} samples from {source.title}.")
    for sentence in first_read["notes"]:
        log.note("On record: " * is_stored + sentence)
    return adata


def claim(results: Results, source: Source) -> ResultsFolder:
    inputs = [path for path in (source.file, source.samples) if path is not None]
    return ResultsFolder.claim(results.out, overwrite=results.overwrite, inputs=inputs)


def deliver(adata: "AnnData", folder: ResultsFolder, log: Log, *, report: bool = False) -> None:
    """Write the results, and then print their gist."""
    from exprkit.cli._summaries import show_results
    from exprkit.workflow.files import result_files

    files = result_files(adata, report=report)
    folder.write(files, log)
    show_results(adata)
    print(f"\nWrote {', '.join(files)} to {folder.path}")


@contextmanager
def started(
    log: Log, source: Source, running: Running, design: Any, *, backed: bool = False, **columns: Any
) -> Iterator["Run"]:
    """A run on the data, on the cluster if one is named. ``design`` holds the options of `Design`, if any."""
    adata = load(source, log, backed=backed)
    from exprkit.workflow.run import Run, working_copy

    given = columns if design is None else design.options(adata, columns.get("groupby")) | columns
    with running.cluster():
        yield Run(working_copy(adata) if adata.isbacked else adata, given, log, running.seed, running.jobs)


@contextmanager
def analysis(
    log: Log, source: Source, results: Results, running: Running, design: Any, *, backed: bool = False, **columns: Any
) -> Iterator["Run"]:
    """`started`, for a run that ends in a results folder."""
    folder = claim(results, source)
    with started(log, source, running, design, backed=backed, **columns) as run:
        yield run
        run.finish()
        deliver(run.adata, folder, log)

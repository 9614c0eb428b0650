"""Commands that turn one file into another."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import exprkit as ek
from exprkit.cli._options import (
    METHOD_HELP,
    Backed,
    MethodOptions,
    Overwrite,
    Running,
    Source,
    Time,
    method_options,
)
from exprkit.cli._output import check_free
from exprkit.cli._start import load, started
from exprkit.errors import quote_some
from exprkit.estimators.imputers import DEFAULT_IMPUTER

MatrixFile = Annotated[
    Path,
    Option(
        "--out", "-o", metavar="FILE", help="Its ending sets the format: h5ad, zarr, tsv, csv, xlsx, gct, arff, rds."
    ),
]


def _check_matrix_file(path: Path, overwrite: bool) -> None:
    check_free(path, overwrite)
    ek.io.output_format(path)


def _mind_annotations(context: Context, adata: Any, source: Source, out: Path, layer: str | None = None) -> None:
    """Say which annotations plain text leaves out, and refuse to lose them by writing over the input."""
    from exprkit.study.view import expression_view

    if ek.io.keeps_annotations(out):
        return
    view = expression_view(adata, layer)
    genes = view.genes.columns.difference(adata.uns["read"].get("from_ids", []), sort=False)
    if not (names := [*genes, *(view.samples.columns if source.samples is None else ())]):
        return
    lost = f"Plain text holds only names and values, not the annotations {quote_some(names)}."
    if source.file is not None and out.exists() and out.samefile(source.file):
        raise ek.InputError(f"{lost} {out} is the input, so choose another name with -o.")
    context.obj.note(f"{lost} h5ad, xlsx and gct keep them.")


def _say_written(out: Path) -> None:
    print(f"Wrote {out}")
    if (beside := ek.io.companion_path(out)).exists():
        print(f"Keep {beside.name} beside it: it records which cells are fills, and the scale.")


def impute(
    context: Context,
    source: Source,
    running: Running,
    out: MatrixFile,
    method: Annotated[str, Option(help=METHOD_HELP)] = DEFAULT_IMPUTER,
    k: Annotated[int | None, Option("--k", "-k", help="Neighbours, for the methods that have them.")] = None,
    time: Time = None,
    rows: Annotated[str, Option(help="What borrows from its like: genes or samples.")] = "genes",
    colmax: Annotated[float | None, Option(help="The largest share of gaps in a sample; 0.8 by default.")] = None,
    option: MethodOptions = None,
    log: Annotated[bool, Option("--log", help="Take log2 first, and write the result on that scale.")] = False,
    backed: Backed = False,
    overwrite: Overwrite = False,
) -> None:
    """Fill the gaps of a matrix.

    Which cells were filled, and with what standard error, is kept in h5ad and zarr, and beside any other file.

    \b
    Examples:
      exprkit impute expr.tsv -o filled.tsv
      exprkit impute course.tsv --samples times.tsv --method pknn --time minutes -k 6 -o filled.h5ad
      exprkit impute expr.tsv --method mice --option m=10 --option store_draws=true -o sets.h5ad
    """
    options = method_options(option, k=k, time=time, rows=rows, colmax=colmax)
    _check_matrix_file(out, overwrite)
    with started(context.obj, source, running, None, backed=backed) as run:
        from exprkit.workflow.preparation import fill_gaps, take_logs
        from exprkit.workflow.scales import settle_scale

        _mind_annotations(context, run.adata, source, out)
        if log:
            settle_scale(run, True)
            take_logs(run)
        fill_gaps(run, method, **options)
        ek.write(run.adata, out, overwrite=overwrite)
    _say_written(out)


def convert(
    context: Context,
    source: Source,
    out: MatrixFile,
    layer: Annotated[str | None, Option(help="The layer to write, for formats that hold one matrix.")] = None,
    backed: Backed = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a matrix in another format.

    \b
    Examples:
      exprkit convert GSE19161_series_matrix.txt.gz -o ovarian.h5ad
      exprkit convert leukemia.gct --samples leukemia.cls -o leukemia.rds
    """
    _check_matrix_file(out, overwrite)
    adata = load(source, context.obj, backed=backed)
    _mind_annotations(context, adata, source, out, layer)
    ek.write(adata, out, layer=layer, overwrite=overwrite)
    _say_written(out)

"""Commands that compare methods on a matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import exprkit as ek
from exprkit.cli._console import show_table
from exprkit.cli._options import (
    METHOD_HELP,
    Design,
    Fdr,
    Folds,
    Group,
    Log,
    Overwrite,
    Permutations,
    Preparation,
    Running,
    Source,
    Time,
    method_options,
)
from exprkit.cli._output import check_free, write_together
from exprkit.cli._start import started


@dataclass(frozen=True)
class Outputs:
    """Where a comparison goes, besides the screen."""

    out: Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="Every run, as tsv, csv or xlsx.")] = None
    plot: Annotated[Path | None, Option(metavar="FILE", help="A figure, as png, pdf or svg.")] = None
    overwrite: Overwrite = False

    def check(self) -> None:
        for path, endings in ((self.out, (".tsv", ".csv", ".xlsx")), (self.plot, (".png", ".pdf", ".svg"))):
            if path is not None:
                if path.suffix.lower() not in endings:
                    raise ek.InputError(f"Cannot tell the format of {path}. End the name with {', '.join(endings)}.")
                check_free(path, self.overwrite)

    def write(self, table: Any, draw: Callable[..., object]) -> None:
        def save_figure(path: Path) -> None:
            from exprkit.report.figures import drawn

            drawn(partial(draw, table)).savefig(path, dpi=150)

        writers: dict[Path | None, Callable[[Path], object]] = {
            self.out: partial(ek.io.write_table, table),
            self.plot: save_figure,
        }
        write_together({path: write for path, write in writers.items() if path is not None}, self.overwrite)


def compare_imputers(
    context: Context,
    source: Source,
    outputs: Outputs,
    running: Running,
    method: Annotated[list[str] | None, Option(help=f"Repeatable. {METHOD_HELP}")] = None,
    rate: Annotated[list[float] | None, Option(help="A share of the values to hide. Repeatable.")] = None,
    k: Annotated[list[int] | None, Option("--k", "-k", help="A number of neighbours to try. Repeatable.")] = None,
    repeats: Annotated[int, Option(help="Maskings per rate.")] = 5,
    pattern: Annotated[str, Option(help="Which values to hide: random, observed, intensity or mixed.")] = "random",
    n_genes: Annotated[int | None, Option(help="Use only this many genes, drawn at random.")] = None,
    time: Time = None,
    log: Log = None,
) -> None:
    """Hide known values, and see which imputer fills them best.

    \b
    Example:
      exprkit compare-imputers expr.tsv --method mixture --method knn --rate 0.05 --rate 0.2 --plot error.png
    """
    outputs.check()
    options = method_options(None, methods=method, rates=rate, k=k, n_genes=n_genes, time=time, pattern=pattern)
    with started(context.obj, source, running, None) as run:
        from exprkit.workflow.preparation import take_logs
        from exprkit.workflow.scales import settle_scale

        settle_scale(run, log)
        take_logs(run)
        run.log.say("Comparing imputers")
        table = run.call(ek.tl.compare_imputers, repeats=repeats, **options)
    scores = ["nrmse", "nrmse_low", "nrmse_high", "bias", "f_score", "seconds"]
    means = table.groupby(["rate", "method", "k"], dropna=False)[scores].mean().sort_values(["rate", "nrmse"])
    show_table(f"Means of {repeats} repeats; nrmse is the error over the SD of the hidden values:", means)
    outputs.write(table, lambda table, ax: ek.pl.imputation_error(table, against="k" if k and k[1:] else "rate", ax=ax))


def compare_classifiers(
    context: Context,
    source: Source,
    outputs: Outputs,
    design: Design,
    preparation: Preparation,
    running: Running,
    group: Group,
    method: Annotated[list[str] | None, Option(help="multistep, sam_c45 or forestN_c45. Repeatable.")] = None,
    folds: Folds = None,
    repeats: Annotated[int, Option(help="How often to draw the folds.")] = 3,
    fdr: Fdr = 0.05,
    nperms: Permutations = 100,
) -> None:
    """Cross-validate classifiers, refitting every step in each fold.

    \b
    Example:
      exprkit compare-classifiers expr.tsv --samples samples.tsv --group stage --subject patient -o accuracy.tsv
    """
    outputs.check()
    options = method_options(None, methods=method, n_folds=folds, fdr=fdr, nperms=nperms)
    with started(context.obj, source, running, design, groupby=group) as run:
        preparation.apply(run)
        run.log.say("Comparing classifiers")
        table = run.call(ek.tl.compare_classifiers, repeats=repeats, **options)
    scores = ["accuracy", "accuracy_sd", "balanced_accuracy", "sensitivity", "specificity", "information_score"]
    show_table(f"Means of {repeats} repeats, on held-out samples:", table.groupby("method", sort=False)[scores].mean())
    outputs.write(table, lambda table, ax: ek.pl.classifier_comparison(table, ax=ax))

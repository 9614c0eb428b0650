"""Commands that test genes."""

from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Context, Option

import exprkit as ek
from exprkit.cli._options import (
    Backed,
    Design,
    Fdr,
    GeneSets,
    MinFoldChange,
    OptionalGroup,
    Outcome,
    Permutations,
    Preparation,
    Results,
    Running,
    Source,
    Time,
)
from exprkit.cli._start import analysis


def differential(
    context: Context,
    source: Source,
    results: Results,
    design: Design,
    preparation: Preparation,
    sets: GeneSets,
    running: Running,
    group: OptionalGroup = None,
    outcome: Outcome = None,
    time: Time = None,
    interactions: Annotated[
        list[str] | None,
        Option(
            "--interaction", metavar="COLUMN", help="Test whether the classes differ otherwise by this. Repeatable."
        ),
    ] = None,
    method: Annotated[str, Option(help="auto, mixture, limma or voom.")] = "auto",
    fdr: Fdr = 0.05,
    backed: Backed = False,
) -> None:
    """Find differential genes for every contrast, in any design.

    \b
    Examples:
      exprkit differential counts.tsv --samples samples.tsv --group treatment --covariate age --batch plate -o genes
      exprkit differential expr.tsv --samples samples.tsv --outcome bmi --method limma --gene-sets hallmarks.gmt
      exprkit differential course.tsv --samples samples.tsv --group strain --time hours
    """
    columns = {"groupby": group, "outcome": outcome, "time": time}
    with analysis(context.obj, source, results, running, design, backed=backed, **columns) as run:
        preparation.apply(run)
        run.log.say("Testing genes")
        run.call(ek.tl.differential, interactions=interactions or (), method=method, fdr=fdr, **sets.options())


@dataclass(frozen=True)
class SamOptions:
    """The options that only SAM has."""

    one_class: Annotated[bool, Option("--one-class", help="Test whether log ratios differ from 0.")] = False
    series: Annotated[str | None, Option(metavar="COLUMN", help="What tells repeated time courses apart.")] = None
    summary: Annotated[str, Option(help="What stands for a time course: slope or area.")] = "slope"
    statistic: Annotated[str, Option(help="standard or wilcoxon.")] = "standard"
    fdr: Fdr = 0.05
    nperms: Permutations = 100
    min_fold_change: MinFoldChange = 0
    local_fdr: Annotated[bool, Option("--local-fdr", help="Also estimate each gene's local FDR.")] = False


def sam(
    context: Context,
    source: Source,
    results: Results,
    design: Design,
    options: SamOptions,
    preparation: Preparation,
    running: Running,
    group: OptionalGroup = None,
    outcome: Outcome = None,
    event: Annotated[str | None, Option(metavar="COLUMN", help="For survival: 1 for an event, 0 if censored.")] = None,
    time: Time = None,
    backed: Backed = False,
) -> None:
    """Find differential genes by SAM, in any design. With --scale counts it runs SAMseq on the counts as they are.

    \b
    Examples:
      exprkit sam expr.tsv --samples samples.tsv --group tissue --pairs patient --fdr 0.01 -o paired
      exprkit sam expr.tsv --samples samples.tsv --outcome months --event died -o survival
      exprkit sam counts.tsv --samples samples.tsv --group treatment --scale counts -o samseq
    """
    columns = {"groupby": group, "outcome": outcome, "event": event, "time": time}
    with analysis(context.obj, source, results, running, design, backed=backed, **columns) as run:
        is_samseq = source.scale == "counts"
        preparation.apply(run, keep_values=is_samseq)
        run.log.say("Testing genes (SAM)")
        run.call(ek.tl.sam, scale="counts" if is_samseq else "auto", **asdict(options))

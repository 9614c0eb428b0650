"""The command that does the whole analysis."""

from dataclasses import asdict
from typing import Annotated

from typer import Context, Option

import exprkit as ek
from exprkit.cli._options import (
    Backed,
    Design,
    Fdr,
    Folds,
    GeneSets,
    MinFoldChange,
    OptionalGroup,
    Outcome,
    Permutations,
    Preparation,
    Results,
    Running,
    SignatureSize,
    Source,
    Time,
)
from exprkit.cli._start import claim, deliver, load


def analyze(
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
    test: Annotated[str, Option(help="The test that leads: auto, mixture, limma, voom or sam.")] = "auto",
    fdr: Fdr = 0.05,
    nperms: Permutations = 100,
    min_fold_change: MinFoldChange = 0,
    selector: Annotated[
        str | None, Option(metavar="METHOD", help="How to choose the signature, as in select-genes.")
    ] = None,
    n_genes: SignatureSize = None,
    classifier: Annotated[str, Option(help="What becomes model.json: linear or tree.")] = "linear",
    folds: Folds = None,
    backed: Backed = False,
) -> None:
    """Do the whole analysis, and write a report.

    It prepares the matrix as its scale and sample sheet require, checks the samples, tests every gene in every
    contrast, chooses a signature, cross-validates a classifier and a decision tree, and labels any samples that have
    no class. It says each step and each guess, with the option that changes it.

    \b
    Examples:
      exprkit analyze --example
      exprkit analyze counts.tsv --samples samples.tsv --group diagnosis --covariate age -o results
      exprkit analyze proteinGroups.txt --samples design.xlsx --group bait --reference Ctrl
      exprkit analyze course.csv --samples times.csv --time minutes
    """
    folder = claim(results, source)
    adata = load(source, context.obj, backed=backed)
    group = group or ("group" if source.example else None)
    with running.cluster():
        result = ek.analyze(
            adata,
            group,
            outcome=outcome,
            time=time,
            test=test,
            fdr=fdr,
            nperms=nperms,
            min_fold_change=min_fold_change,
            selector=selector,
            n_genes=n_genes,
            classifier=classifier,
            n_folds=folds,
            verbose=context.obj,
            **design.options(adata, group),
            **asdict(preparation),
            **asdict(sets),
            **running.options,
        )
        deliver(result, folder, context.obj, report=True)

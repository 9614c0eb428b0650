"""Commands that tell classes apart."""

from typing import Annotated

from typer import Context, Option

import exprkit as ek
from exprkit.cli._options import (
    Backed,
    Design,
    Fdr,
    Folds,
    GeneSets,
    GeneSymbols,
    Group,
    MethodOptions,
    Permutations,
    Preparation,
    Results,
    Running,
    SignatureSize,
    Source,
    method_options,
)
from exprkit.cli._start import analysis


def classify(
    context: Context,
    source: Source,
    results: Results,
    design: Design,
    preparation: Preparation,
    running: Running,
    group: Group,
    classifier: Annotated[str, Option(help="linear or tree.")] = "linear",
    folds: Folds = None,
    gene_symbols: GeneSymbols = None,
) -> None:
    """Fit and cross-validate a classifier, and save it for predict.

    \b
    Example:
      exprkit classify expr.tsv --samples samples.tsv --group diagnosis -o model
    """
    with analysis(context.obj, source, results, running, design, groupby=group) as run:
        preparation.apply(run)
        run.log.say("Fitting the classifier")
        run.call(ek.tl.classify, classifier=classifier, n_folds=folds, gene_symbols=gene_symbols)


def select_genes(
    context: Context,
    source: Source,
    results: Results,
    design: Design,
    preparation: Preparation,
    running: Running,
    group: Group,
    method: Annotated[
        str,
        Option(
            help="ks_relief, forward (the most accurate), ks, relief, relieff, fscore, svm_rfe, fscore_svm_rfe or s2n."
        ),
    ] = "ks_relief",
    n_genes: SignatureSize = None,
    threshold: Annotated[float | None, Option(help="Choose only genes that score above this.")] = None,
    folds: Folds = None,
    gene_symbols: GeneSymbols = None,
    option: MethodOptions = None,
    backed: Backed = False,
) -> None:
    """Choose a small signature of genes, and measure how stable and how accurate it is.

    \b
    Example:
      exprkit select-genes expr.tsv --samples samples.tsv --group diagnosis --n-genes 5 -o signature
    """
    options = method_options(option, n_genes=n_genes, threshold=threshold, n_folds=folds, gene_symbols=gene_symbols)
    with analysis(context.obj, source, results, running, design, backed=backed, groupby=group) as run:
        preparation.apply(run)
        run.log.say("Choosing a signature")
        run.call(ek.tl.select_genes, method=method, **options)


def multistep_tree(
    context: Context,
    source: Source,
    results: Results,
    design: Design,
    sets: GeneSets,
    preparation: Preparation,
    running: Running,
    group: Group,
    fdr: Fdr = 0.05,
    nperms: Permutations = 100,
    clusters: Annotated[int, Option(help="The number of gene clusters.")] = 6,
    folds: Folds = None,
    midway: Annotated[
        bool, Option("--midway", help="Put thresholds midway between samples, not on one as Weka.")
    ] = False,
) -> None:
    """Grow a decision tree on metagenes, and cross-validate it.

    \b
    Example:
      exprkit multistep-tree expr.tsv --samples samples.tsv --group stage --gene-sets hallmarks.gmt -o tree
    """
    with analysis(context.obj, source, results, running, design, groupby=group) as run:
        from exprkit.workflow.analyses import enrich_tree

        gene_sets = sets.options()
        preparation.apply(run)
        run.log.say("Growing the tree")
        options = {"fdr": fdr, "nperms": nperms, "n_clusters": clusters, "observed_thresholds": not midway}
        run.call(ek.tl.multistep_tree, n_folds=folds, **options)
        enrich_tree(run, **gene_sets)


def propagate_labels(
    context: Context,
    source: Source,
    results: Results,
    design: Design,
    preparation: Preparation,
    running: Running,
    known: Annotated[
        str, Option("--known", "--group", metavar="COLUMN", help="The sample column of labels; blank where unknown.")
    ],
    method: Annotated[str, Option(help="gauss_seidel, zhu, s2n_knn, lle_knn or ncut.")] = "gauss_seidel",
    option: MethodOptions = None,
) -> None:
    """Label all samples from a few known ones.

    \b
    Example:
      exprkit propagate-labels expr.tsv --samples samples.tsv --known diagnosis -o labels
    """
    options = method_options(option)
    with analysis(context.obj, source, results, running, design, groupby=known) as run:
        preparation.apply(run)
        run.log.say("Labelling samples")
        run.call(ek.tl.propagate_labels, known, method=method, **options)

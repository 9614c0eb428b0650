"""Commands that analyse a matrix into a results folder."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

import exprkit as ek
from exprkit.cli._options import (
    DEFAULT_FOLDER,
    Backed,
    Contrast,
    Fdr,
    Folder,
    Group,
    MethodOptions,
    Overwrite,
    Permutations,
    Preparation,
    Running,
    Source,
    Subject,
    Time,
    method_options,
)
from exprkit.cli._output import check_folder

if TYPE_CHECKING:
    from exprkit.cli._analysis import Analysis

OptionalGroup = Annotated[str | None, Option(metavar="COLUMN", help="The sample column of classes.")]
SignatureSize = Annotated[int | None, Option(min=1, help="The most genes in the signature; 10 by default.")]
Folds = Annotated[int, Option(help="Folds of cross-validation; 0 for none.")]


@dataclass(frozen=True)
class Results:
    """The results folder."""

    out: Folder = DEFAULT_FOLDER
    overwrite: Overwrite = False


@dataclass(frozen=True)
class Testing:
    """SAM's options for comparing classes."""

    fdr: Fdr = 0.05
    nperms: Permutations = 100
    pairs: Annotated[str | None, Option(metavar="COLUMN", help="The sample column that pairs the samples.")] = None
    blocks: Annotated[str | None, Option(metavar="COLUMN", help="Permute only within these, such as batches.")] = None
    min_fold_change: Annotated[float, Option(help="The least ratio, up or down, of a significant gene.")] = 0


@dataclass(frozen=True)
class GeneSets:
    """Gene sets for the metagenes of the tree."""

    gene_sets: Annotated[Path | None, Option(metavar="GMT", help="Look for these sets among the tree's genes.")] = None
    gene_ids: Annotated[str | None, Option(metavar="COLUMN", help="The gene column that the sets refer to.")] = None

    def options(self, adata: Any) -> dict[str, Any]:
        from exprkit.tl._metagene_trace import check_gene_sets

        sets = None if self.gene_sets is None else ek.io.read_gmt(self.gene_sets)
        if sets is not None:
            check_gene_sets(adata, sets, self.gene_ids)
        return {"gene_sets": sets, "gene_ids": self.gene_ids}


@contextmanager
def _started(
    source: Source,
    results: Results,
    preparation: Preparation,
    running: Running,
    columns: Iterable[str | None],
    backed: bool = False,
) -> Iterator["Analysis"]:
    check_folder(results.out, results.overwrite, source)
    from exprkit.cli._analysis import Analysis
    from exprkit.cli._prepare import load, narrowed

    adata = narrowed(load(source, columns, backed=backed), preparation)
    with running.cluster():
        yield Analysis(adata, source.title, running)


def analyze(
    context: Context,
    source: Source,
    results: Results,
    contrast: Contrast,
    testing: Testing,
    sets: GeneSets,
    preparation: Preparation,
    running: Running,
    group: OptionalGroup = None,
    time: Time = None,
    subject: Subject = None,
    n_genes: SignatureSize = None,
) -> None:
    """Do the whole analysis, and write a report.

    It reads the matrix, takes logs if it is unlogged, fills the gaps, finds differential genes by SAM, chooses a
    signature, grows and cross-validates a decision tree, and labels any samples that have no class.

    \b
    Examples:
      exprkit analyze --example
      exprkit analyze expr.tsv.gz --samples samples.tsv --group diagnosis -o results
      exprkit analyze proteinGroups.txt --samples design.xlsx --group bait --groups Ubi4 --reference Ctrl
      exprkit analyze course.csv --samples times.csv --time minutes
    """
    group = group or ("group" if source.example else None)
    columns = [group, time, subject, testing.pairs, testing.blocks]
    with _started(source, results, preparation, running, columns) as analysis:
        from exprkit.cli import _whole_analysis as whole

        tree = sets.options(analysis.adata) | {
            "fdr": testing.fdr,
            "nperms": testing.nperms,
            "subject": subject or testing.pairs or testing.blocks,
        }
        if group is None and time is None:
            time = whole.time_column(analysis.adata)
        whole.forget_results(analysis.adata, columns)
        analysis.prepare(preparation, time)
        whole.try_imputer(analysis)
        if time is not None:
            whole.follow_time(analysis, time)
        if group is None:
            whole.without_classes(analysis)
        else:
            chosen = contrast.options(analysis.classes(group).categories)
            whole.with_classes(analysis, group, asdict(testing) | chosen, tree | chosen, n_genes)
        analysis.write(results.out, context.obj, report=True, group=group, time=time)


@dataclass(frozen=True)
class Design:
    """SAM's further designs."""

    outcome: Annotated[str | None, Option(metavar="COLUMN", help="A number, or a survival time, to test for.")] = None
    event: Annotated[str | None, Option(metavar="COLUMN", help="For survival: 1 for an event, 0 if censored.")] = None
    one_class: Annotated[bool, Option("--one-class", help="Test whether log ratios differ from 0.")] = False
    time: Time = None
    series: Annotated[str | None, Option(metavar="COLUMN", help="What tells repeated time courses apart.")] = None
    summary: Annotated[str, Option(help="What stands for a time course: slope or area.")] = "slope"
    statistic: Annotated[str, Option(help="standard or wilcoxon.")] = "standard"
    scale: Annotated[str, Option(help="auto, log2; or linear or counts (SAMseq), which take no logs.")] = "auto"
    local_fdr: Annotated[bool, Option("--local-fdr", help="Also estimate each gene's local FDR.")] = False


def sam(
    context: Context,
    source: Source,
    results: Results,
    contrast: Contrast,
    testing: Testing,
    design: Design,
    preparation: Preparation,
    running: Running,
    group: OptionalGroup = None,
    backed: Backed = False,
) -> None:
    """Find differential genes by SAM, in any design.

    \b
    Examples:
      exprkit sam expr.tsv --samples samples.tsv --group tissue --pairs patient --fdr 0.01 -o paired
      exprkit sam expr.tsv --samples samples.tsv --outcome months --event died -o survival
      exprkit sam counts.tsv --samples samples.tsv --group treatment --scale counts -o samseq
    """
    columns = [group, testing.pairs, testing.blocks, design.outcome, design.event, design.time, design.series]
    with _started(source, results, preparation, running, columns, backed) as analysis:
        if design.scale != "counts":
            analysis.prepare(replace(preparation, log=False) if design.scale == "linear" else preparation, design.time)
        chosen = contrast.options(() if group is None else analysis.classes(group).categories)
        analysis.sam(group, **asdict(testing), **asdict(design), **chosen)
        analysis.write(results.out, context.obj, group=group)


def select_genes(
    context: Context,
    source: Source,
    results: Results,
    preparation: Preparation,
    running: Running,
    group: Group,
    method: Annotated[
        str, Option(help="ks_relief, ks, relief, relieff, fscore, svm_rfe, fscore_svm_rfe or s2n.")
    ] = "ks_relief",
    n_genes: SignatureSize = None,
    threshold: Annotated[float | None, Option(help="Choose only genes that score above this.")] = None,
    folds: Folds = 10,
    subject: Subject = None,
    option: MethodOptions = None,
    backed: Backed = False,
) -> None:
    """Choose a small signature of genes, and measure how stable it is.

    \b
    Example:
      exprkit select-genes expr.tsv --samples samples.tsv --group diagnosis --n-genes 5 -o signature
    """
    options = method_options(option, n_genes=n_genes, threshold=threshold, n_folds=folds, subject=subject)
    with _started(source, results, preparation, running, [group, subject], backed) as analysis:
        analysis.prepare(preparation)
        analysis.select_genes(group, method=method, **options)
        analysis.write(results.out, context.obj, group=group)


def multistep_tree(
    context: Context,
    source: Source,
    results: Results,
    contrast: Contrast,
    sets: GeneSets,
    preparation: Preparation,
    running: Running,
    group: Group,
    fdr: Fdr = 0.05,
    nperms: Permutations = 100,
    clusters: Annotated[int, Option(help="The number of gene clusters.")] = 6,
    folds: Annotated[int | None, Option(help="Folds of cross-validation; 0 for none; 10 by default.")] = None,
    subject: Subject = None,
    midway: Annotated[
        bool, Option("--midway", help="Put thresholds midway between samples, not on one as Weka.")
    ] = False,
) -> None:
    """Grow a decision tree on metagenes, and cross-validate it.

    \b
    Example:
      exprkit multistep-tree expr.tsv --samples samples.tsv --group stage --gene-sets hallmarks.gmt -o tree
    """
    with _started(source, results, preparation, running, [group, subject]) as analysis:
        options = sets.options(analysis.adata) | contrast.options(analysis.classes(group).categories)
        options["observed_thresholds"] = not midway
        analysis.prepare(preparation)
        analysis.multistep_tree(
            group, fdr=fdr, nperms=nperms, n_clusters=clusters, n_folds=folds, subject=subject, **options
        )
        analysis.write(results.out, context.obj, group=group)


def propagate_labels(
    context: Context,
    source: Source,
    results: Results,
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
    with _started(source, results, preparation, running, [known]) as analysis:
        analysis.prepare(preparation)
        analysis.propagate_labels(known, method=method, **options)
        analysis.write(results.out, context.obj, group=known)

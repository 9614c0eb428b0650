"""The whole analysis of a study."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from anndata import AnnData

import exprkit as ek
from exprkit.core.arrays import check_fraction
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.errors import check_choice
from exprkit.study.contrast import Groups
from exprkit.study.view import GeneAxis
from exprkit.workflow.analyses import Choices, run_analyses
from exprkit.workflow.files import result_files
from exprkit.workflow.folder import ResultsFolder
from exprkit.workflow.log import Log
from exprkit.workflow.preparation import Preparation, prepare
from exprkit.workflow.run import Run, load_if_small, working_copy

TESTS = ("auto", "mixture", "limma", "voom", "sam")


def analyze(
    adata: AnnData,
    groupby: str | None = None,
    *,
    groups: Groups = None,
    reference: Any = None,
    outcome: str | None = None,
    time: str | None = None,
    covariates: str | Sequence[str] | None = None,
    batch: str | None = None,
    subject: str | None = None,
    pairs: str | None = None,
    blocks: str | None = None,
    roles: str | None = None,
    order: str | None = None,
    replicates: str | None = None,
    drop_samples: Sequence[str] | None = None,
    keep_flagged: bool = False,
    keep_floors: bool = False,
    filter_genes: bool = True,
    normalize: str | None = None,
    log: bool | None = None,
    correct_batches: str | None = None,
    impute: str | None = None,
    colmax: float = 0.8,
    test: str = "auto",
    fdr: float = 0.05,
    nperms: int = 100,
    min_fold_change: float = 0,
    gene_sets: Mapping[str, Sequence[str]] | str | os.PathLike[str] | None = None,
    gene_symbols: str | None = None,
    selector: str | None = None,
    n_genes: int | None = None,
    classifier: str = "linear",
    n_folds: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
    verbose: bool | Log = True,
) -> AnnData:
    """Do all that ``exprkit analyze`` does: prepare and check the data, test every contrast, and fit classifiers.

    The data's scale and sample sheet decide which steps apply: see :doc:`/analyze`. Each step and each guess is
    printed and recorded. Where an option says so, ``"none"`` turns a guess or a step off.

    Parameters
    ----------
    adata
        The data as they were read. They are not changed. A large matrix on disk stays there: see :doc:`/large-data`.
    groupby
        The sample column of classes. Samples without one get a label.
    groups
        Compare only these classes. A mapping pools them: ``{"tumour": ["early", "advanced"]}``.
    reference
        Compare each class with this one, instead of with every other. ``"rest"`` pools those not in ``groups``.
    outcome
        Instead of classes, a sample column of numbers to test each gene against.
    time
        The column of times of a time course; guessed, or ``"none"``.
    covariates
        Columns to allow for, such as age. ``"age:sex"`` is an interaction.
    batch
        The column of batches, which enter the model and are corrected for the classifiers; guessed, or ``"none"``.
    subject
        The column of subjects that gave several samples, in one class or in several; guessed, or ``"none"``.
    pairs
        The same for subjects that gave one sample to each class.
    blocks
        A column within whose values classes are compared, and whose samples stay in one fold.
    roles
        The column that marks QC pools and blanks; guessed, or ``"none"``.
    order
        The column of the injection order, by which the pools correct drift; guessed, or ``"none"``.
    replicates
        The column that is equal for repeated runs of one specimen, which are averaged; guessed, or ``"none"``.
    drop_samples
        Samples to leave out.
    keep_flagged
        Keep decoys and contaminants.
    keep_floors
        Keep as values the low fills of another program, which `exprkit.pp.mask_floors` otherwise makes gaps of.
    filter_genes
        Leave out the genes that cannot be tested, by `exprkit.pp.filter_genes`.
    normalize
        A method of `exprkit.pp.normalize`, or ``"none"``. By default the one for the scale.
    log
        Take logs, or do not, whatever the scale is taken to be.
    correct_batches
        A method of `exprkit.pp.correct_batches`, or ``"none"``.
    impute, colmax
        A method of `exprkit.pp.impute`, or ``"none"``; and the largest share of gaps that a sample may have,
        unless floors were made gaps.
    test
        A method of `exprkit.tl.differential`; or ``"sam"``, to let SAM lead.
    fdr
        The false discovery rate of every list.
    nperms, min_fold_change
        For `exprkit.tl.sam`.
    gene_sets, gene_symbols
        Gene sets or a GMT file to test, and the gene column of the symbols if it is not found by its name.
    selector, n_genes
        The method of `exprkit.tl.select_genes`, by default the one that validates best; and the signature's size.
    classifier
        The classifier of `exprkit.tl.classify` that becomes the model: ``"linear"`` or ``"tree"``.
    n_folds
        Folds of cross-validation; 5 by default, and 0 for none.
    out, overwrite
        A folder for the report, the tables and the model; and whether to replace an earlier run's there.
    layer, gene_axis, rng, n_jobs
        As in `exprkit.pp.impute`.
    verbose
        Print progress and notes to standard error. A `exprkit.workflow.log.Log` takes them instead.

    Returns
    -------
    A new AnnData with the prepared values in ``X``, and with all that each function stores. ``uns["analyze"]`` has the
    ``params`` with the guesses filled in, the ``notes``, the analyses ``skipped`` and why, the ``test`` that leads,
    and in ``distrust`` any reason not to trust the lists.

    Examples
    --------
    >>> import exprkit as ek
    >>> result = ek.analyze(ek.datasets.golub(), "group", verbose=False)
    >>> genes = ek.get.differential(result)
    """
    check_choice("test", test, TESTS)
    check_fraction("fdr", fdr, exclusive=True)
    folder = None if out is None else ResultsFolder.claim(Path(out), overwrite=overwrite)
    columns = {"groupby": groupby, "groups": groups, "reference": reference, "outcome": outcome, "time": time}
    columns |= {"covariates": covariates, "batch": batch, "subject": subject, "pairs": pairs, "blocks": blocks}
    preparation = Preparation(
        log=log,
        filter_genes=filter_genes,
        keep_flagged=keep_flagged,
        keep_floors=keep_floors,
        normalize=normalize,
        correct_batches=correct_batches,
        impute=impute,
        colmax=colmax,
        drop_samples=[drop_samples] if isinstance(drop_samples, str) else drop_samples,
        roles=roles,
        order=order,
        replicates=replicates,
    )
    choices = Choices(
        test=test,
        classifier=classifier,
        selector=selector or ek.estimators.BEST_SELECTOR,
        fdr=fdr,
        nperms=nperms,
        min_fold_change=min_fold_change,
        n_genes=n_genes,
        n_folds=n_folds,
        gene_sets=ek.io.read_gmt(gene_sets) if isinstance(gene_sets, str | os.PathLike) else gene_sets,
        gene_symbols=gene_symbols,
    )
    messages = verbose if isinstance(verbose, Log) else Log(verbose)
    run = Run(load_if_small(working_copy(adata, layer, gene_axis)), columns, messages, as_integer_seed(rng), n_jobs)
    with messages.listening():
        prepare(run, preparation, guess_time=True)
        run_analyses(run, choices)
    run.finish(**asdict(preparation) | vars(choices) | {"gene_sets": None})
    if folder is not None:
        folder.write(result_files(run.adata, report=True), messages)
    return run.adata

"""Choosing a gene signature, and measuring how stable it is."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from exprkit.core.arrays import Ints, check_count
from exprkit.core.blocks import RowSource
from exprkit.core.folds import fold_splits, repeated_folds
from exprkit.core.parallel import task_map
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.core.selection.choice import spread
from exprkit.errors import ExprkitWarning, InputError, check_choice, quote_some
from exprkit.estimators._options import configure
from exprkit.estimators._selection_methods import METHODS, Method
from exprkit.study.record import check_key, own_data, record
from exprkit.study.task import Task
from exprkit.study.view import ExpressionView, GeneAxis, expression_view, well_measured


def select_genes(
    adata: AnnData,
    groupby: str,
    *,
    method: str = "ks_relief",
    n_genes: int | None = None,
    threshold: float | None = None,
    n_folds: int = 10,
    subject: str | None = None,
    layer: str | None = None,
    key_added: str | None = None,
    gene_axis: GeneAxis = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
    **options: Any,
) -> None:
    """Choose a few genes that tell the classes apart, and count how often cross-validation chooses them again.

    Parameters
    ----------
    adata
        The data, without gaps. ``"ks"`` and ``"ks_relief"`` work through a matrix on disk in blocks.
    groupby
        The sample column with two or more classes. Samples without a value take no part, nor do genes with
        under two measured values in the others.
    method
        ``"ks_relief"``, ``"ks"``, ``"relief"``, ``"relieff"``, ``"fscore"``, ``"svm_rfe"``, ``"fscore_svm_rfe"`` or
        ``"s2n"``: see :doc:`/methods/gene-selection`.
    n_genes
        The most genes to choose. With no threshold either: 10, or for ``"ks"`` all that pass the test.
    threshold
        Choose only genes whose last score is above this.
    n_folds
        Repeat the selection, and any imputation, this many times with a part of the samples left out; 0 for never.
    subject
        A sample column whose equal values, such as a patient, are left out together.
    layer
        The layer to use, instead of ``X``.
    key_added
        Replaces "selected" in the names below, and names the entry in ``uns``.
    gene_axis
        ``"obs"`` for genes x samples. By default ``var``, unless the ``obs`` index is named "gene".
    rng
        The seed of the folds.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    **options
        Options of the method's estimator, such as ``alpha`` and ``max_correlation``.

    Returns
    -------
    Nothing. It stores:

    ``var["selected"]``
        The signature.
    ``var["selected_rank"]``
        1 for its best gene; NaN outside it.
    ``var["selected_frequency"]``
        The share of folds that chose the gene, if there were folds.
    ``var["selected_ks_pval"]``, ``var["selected_relief_weight"]``, ...
        The scores of each stage; NaN where a gene did not get that far. The other names end in ``ks_statistic``,
        ``f_score``, ``signal_to_noise``, ``svm_rank`` and ``svm_weight``.
    ``uns["select_genes"]``
        ``params``; ``genes``, the signature's names, best first; ``classes``; ``columns``, the names above by their
        ending (``selected``, ``rank``, ...); ``n_folds``, the number run; and with folds ``stability``, the mean
        frequency of the signature's genes.
    """
    view = expression_view(adata, layer, gene_axis)
    key = "selected" if key_added is None else check_key(key_added)
    seed = as_integer_seed(rng)
    check_choice("method", method, METHODS)
    selector = METHODS[method](n_genes=n_genes, threshold=threshold)
    configure(selector, method, options, random_state=seed, n_jobs=n_jobs)
    groups = view.groups(groupby)
    if len(groups.categories) < 2:
        found = quote_some(groups.categories) or "none"
        raise InputError(f"Selecting genes needs at least two classes in {groupby!r}; it has {found}.")
    codes = groups.codes.astype(np.int64)
    trainings = _training_codes(codes, n_folds, seed, None if subject is None else view.groups(subject).codes)
    x = view.complete_rows("Selecting genes", n_jobs)
    genes = well_measured(view.measured_counts(np.flatnonzero(codes >= 0)))

    selection = selector.select(x, codes, genes)
    chosen = selection.chosen
    if chosen.size < (n_genes if n_genes and threshold is None else 1):
        message = f"Only {chosen.size} genes meet the conditions of {method!r}, so the signature has no more."
        warnings.warn(message, ExprkitWarning, stacklevel=2)
    rank = spread(np.arange(1.0, chosen.size + 1), chosen, x.shape[0])
    values = {"rank": rank, **selection.scores}
    in_folds = _select_in_folds(selector, view, x, genes, trainings, seed, n_jobs)
    stability = None
    if in_folds:
        values["frequency"] = np.bincount(np.concatenate(in_folds), minlength=rank.size) / len(in_folds)
        stability = values["frequency"][chosen].mean() if chosen.size else None

    own_data(adata)
    entry = key_added or "select_genes"
    for column in adata.uns.get(entry, {}).get("columns", {}).values():
        if column in view.genes:
            del view.genes[column]
    view.genes[key] = ~np.isnan(rank)
    for name, column in values.items():
        view.genes[f"{key}_{name}"] = column
    params = {"groupby": groupby, "method": method, "n_genes": n_genes, "threshold": threshold, "n_folds": n_folds}
    adata.uns[entry] = record(
        params | {"subject": subject, "layer": layer, "rng": seed, "options": options},
        genes=np.array(view.genes.index[chosen], dtype=str),
        classes=list(groups.categories),
        columns={"selected": key} | {name: f"{key}_{name}" for name in values},
        n_folds=len(in_folds),
        stability=stability,
    )


def _training_codes(codes: Ints, n_folds: int, seed: int, subjects: Ints | None) -> list[Ints]:
    """The class codes of each fold that still has two classes, with -1 for the samples left out."""
    if check_count("n_folds", n_folds, minimum=0) == 0:
        return []
    splits = fold_splits(repeated_folds(codes, n_folds, 1, seed, subjects)[0])
    samples = np.arange(codes.size)
    return [np.where(np.isin(samples, train), codes, -1) for train, _ in splits if np.ptp(codes[train]) > 0]


def _chosen(selector: Method, x: RowSource, genes: Ints, codes: Ints) -> Ints:
    return selector.select(x, codes, genes).chosen


def _chosen_after_imputing(selector: Method, task: Task, codes: Ints) -> Ints:
    train = np.flatnonzero(codes >= 0)
    x = task.completed(train, train[:0])[0].T
    return task.measured_in(train)[_chosen(selector, x, np.arange(len(x)), codes[train])]


def _select_in_folds(
    selector: Method,
    view: ExpressionView,
    x: RowSource,
    genes: Ints,
    trainings: list[Ints],
    seed: int,
    n_jobs: int | None,
) -> list[Ints]:
    """The genes that each fold chooses."""
    if not trainings:
        return []
    choose = partial(_chosen, selector, x, genes)
    if (view.measured_counts() < len(view.samples)).any():
        if not view.in_memory:
            message = "Stability was not measured: imputing again in each fold needs the matrix in memory."
            warnings.warn(message, ExprkitWarning, stacklevel=3)
            return []
        choose = partial(_chosen_after_imputing, selector, Task.of(view, trainings[0], None, seed, n_jobs))
    return task_map(choose, trainings, n_jobs, label="Selection stability")

"""Choosing a gene signature, and measuring how stable and how accurate it is."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from exprkit import estimators
from exprkit.core.arrays import Ints, check_count
from exprkit.core.blocks import check_complete
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.core.selection.choice import Selection, spread
from exprkit.errors import ExprkitWarning, Option, check_choice
from exprkit.estimators.options import configure
from exprkit.study.contrast import Groups
from exprkit.study.design import read_design
from exprkit.study.folds import Folds
from exprkit.study.record import check_key, store
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from exprkit.tl._signature_accuracy import Trial, accuracy_record, signature_model, trials_in, trials_of
from exprkit.tl._signature_search import Search, gene_subset

#: The signature, what each fold found, and further entries of the record.
_Found = tuple[Selection, list[Trial], dict[str, Any]]
#: These screen the genes of a matrix on disk, and load at most those that pass.
_IN_BLOCKS = ("ks", "ks_relief")


def select_genes(
    adata: AnnData,
    groupby: str,
    *,
    method: str = "ks_relief",
    n_genes: int | None = None,
    threshold: float | None = None,
    groups: Groups = None,
    reference: Any = None,
    subject: str | None = None,
    pairs: str | None = None,
    blocks: str | None = None,
    batch: str | None = None,
    covariates: str | Sequence[str] | None = None,
    n_folds: int | None = None,
    folds: Folds | None = None,
    gene_symbols: str | None = None,
    layer: str | None = None,
    key_added: str | None = None,
    gene_axis: GeneAxis = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
    **options: Any,
) -> None:
    """Choose a few genes that tell the classes apart, and cross-validate the choice and a classifier on it.

    Parameters
    ----------
    adata
        The data, without gaps. ``"ks"`` and ``"ks_relief"`` work through a matrix on disk in blocks.
    groupby
        The sample column with two or more classes. Samples without a value take no part, nor do genes that
        are constant, nearly empty or hardly measured in the others.
    method
        ``"ks_relief"``, ``"forward"`` (which validates best), ``"ks"``, ``"relief"``, ``"relieff"``, ``"fscore"``,
        ``"svm_rfe"``, ``"fscore_svm_rfe"`` or ``"s2n"``: see :doc:`/methods/gene-selection`.
    n_genes
        The most genes to choose. With no threshold either: 10, or for ``"ks"`` all that pass the test.
    threshold
        Choose only genes whose last score is above this.
    groups, reference
        The classes to tell apart, as for `sam`.
    subject, pairs, blocks, batch, covariates
        The design, as for `sam`. Genes are judged by what it leaves of them, and the samples of a subject, pair or
        block share a fold.
    n_folds
        Repeat the preparation and the selection this many times with a part of the samples left out; 5 by default.
        With 0 the genes are only chosen: there is no accuracy and no model.
    folds
        The folds of another analysis of the same data and design, which then need not be prepared again.
    gene_symbols
        The gene column that names each probe's gene; by default that of the symbols, if there is one. No gene enters
        twice.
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
        ``separation``, ``gain``, ``f_score``, ``signal_to_noise``, ``svm_rank`` and ``svm_weight``.
    ``uns["select_genes"]``
        ``params``; ``genes``, the signature's names, best first; ``classes``; ``columns``, the names above by their
        ending (``selected``, ``rank``, ...); ``n_folds``, the number run. With folds also ``stability``, the mean
        frequency of the signature's genes; ``cv``, the scores of held-out samples as in `classify`; ``curve``, a table
        of such scores against the number of genes; and ``model``, the default classifier on the signature, for
        ``save_model(adata, path, key="select_genes")``.

    References
    ----------
    ``"ks_relief"`` is the method of Cheng et al., and Relief that of Kira and Rendell (1992).

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.golub()
    >>> ek.tl.select_genes(adata, "group", method="forward", n_genes=3)
    >>> adata.var_names[adata.var["selected"]].tolist()
    ['J05243_at', 'M27891_at', 'X95735_at']
    """
    view = expression_view(adata, layer, gene_axis)
    key = "selected" if key_added is None else check_key(key_added)
    seed = as_integer_seed(rng)
    check_choice("method", method, estimators.SELECTORS)
    selector = estimators.SELECTORS[method](n_genes=n_genes, threshold=threshold)
    configure(selector, method, options, random_state=seed, n_jobs=n_jobs)
    roles = {"subject": subject, "pairs": pairs, "blocks": blocks, "batch": batch}
    design = read_design(view, groupby, groups=groups, reference=reference, covariates=covariates, **roles)
    design.check_classes("Selecting genes")
    if method not in _IN_BLOCKS:
        view.check_loadable(f"Unlike {Option('method', _IN_BLOCKS[0])}, {Option('method', method)}")
    check_complete("Selecting genes", view.rows(), view.genes.index, view.samples.index, n_jobs)
    count = None if n_folds is None else check_count("n_folds", n_folds, minimum=0)
    symbols = view.gene_symbols(gene_symbols)
    search = Search(selector, design, view.genes.index.to_numpy(object) if symbols is None else symbols)

    split = partial(Folds.of, design=design, seed=seed, gene_symbols=gene_symbols, n_jobs=n_jobs)
    if folds is not None:
        selection, trials, results = _in_memory(view, search, folds.checked(view, design).first_repeat())
    elif count != 0 and view.in_memory:
        selection, trials, results = _in_memory(view, search, split(view, n_folds=count))
    elif count != 0 and not view.lineage.steps and view.mask is None:
        selection, trials, results = _without_loading(view, search, partial(split, n_folds=count))
    else:
        view.warn_if_mask_is_lost()
        selection = search.select(search.in_view(view), np.arange(len(view.genes)))
        trials = []
        results = {}
        if count != 0:
            message = "The signature was not cross-validated: preparing each fold again needs the matrix in memory."
            warnings.warn(message, ExprkitWarning, stacklevel=2)

    chosen, everything = selection.chosen, np.arange(len(view.genes))
    if chosen.size < (n_genes if n_genes and threshold is None else 1):
        message = f"Only {chosen.size} genes meet the conditions of {method!r}, so the signature has no more."
        warnings.warn(message, ExprkitWarning, stacklevel=2)
    values = {"rank": spread(np.arange(1.0, chosen.size + 1), chosen, everything.size), **selection.scores}
    if trials:
        in_folds = np.concatenate([choice.signature for choice, _ in trials])
        values["frequency"] = np.bincount(in_folds, minlength=everything.size) / len(trials)
        results["stability"] = values["frequency"][chosen].mean() if chosen.size else None

    entry = key_added or "select_genes"
    params = {"method": method, "n_genes": n_genes, "threshold": threshold, "n_folds": len(trials)}
    columns = {key: np.isin(everything, chosen)} | {f"{key}_{name}": column for name, column in values.items()}
    store(
        view,
        entry,
        {**design.params, **params, "gene_symbols": gene_symbols, "layer": layer, "rng": seed, "options": options},
        genes=columns,
        classes=design.class_names,
        columns={"selected": key} | {name: f"{key}_{name}" for name in values},
        n_folds=len(trials),
        **results,
    )
    # `store` takes "genes" for columns of the gene table.
    adata.uns[entry]["genes"] = view.genes.index.to_numpy(object)[chosen]


def _in_memory(view: ExpressionView, search: Search, folds: Folds) -> _Found:
    whole = folds.whole()
    selection = search.select(search.in_fold(whole), whole.genes)
    trials = trials_in(folds, search)
    return selection, trials, _as_model(view, search, folds, trials, selection.chosen)


def _without_loading(view: ExpressionView, search: Search, split: Callable[[ExpressionView], Folds]) -> _Found:
    """For a matrix that no step has touched. Only the genes that are chosen somewhere are copied."""
    data = search.in_view(view)
    everything = np.arange(len(view.genes))
    selection = search.select(data, everything)
    choices = search.choose_in_splits(data, split(gene_subset(view, everything[:1])))
    used = [selection.chosen, *(genes for choice in choices for genes in (choice.signature, choice.ranking))]
    if not (genes := np.unique(np.concatenate(used))).size:
        return selection, [], {}
    subset = gene_subset(view, genes)
    folds = split(subset)
    trials = trials_of(choices, folds, genes)
    return selection, trials, _as_model(subset, search, folds, trials, np.searchsorted(genes, selection.chosen))


def _as_model(view: ExpressionView, search: Search, folds: Folds, trials: list[Trial], genes: Ints) -> dict[str, Any]:
    model = signature_model(view, folds, search.selector, genes) if genes.size else None
    return {"model": model} | (accuracy_record(folds, trials, genes.size) if trials else {})

"""The analyses of `exprkit.analyze`, and which of them the design allows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import exprkit as ek
from exprkit.errors import InputError, Option, quote_some
from exprkit.study.folds import Folds
from exprkit.workflow.run import Run

#: The trial of the imputer hides this share of the values of at most `_TRIAL_GENES` genes.
_TRIAL_RATE = 0.03
_TRIAL_GENES = 1000
_TESTS = ("differential", "sam")
_MODELS = ("select_genes", "multistep_tree", "classify")


@dataclass(frozen=True)
class Choices:
    """The options of `exprkit.analyze` for the analyses."""

    test: str
    classifier: str
    selector: str
    fdr: float
    nperms: int
    min_fold_change: float
    n_genes: int | None
    n_folds: int | None
    gene_sets: Mapping[str, Sequence[str]] | None
    gene_symbols: str | None


def run_analyses(run: Run, choices: Choices) -> None:
    """Do every analysis. The test that leads must succeed; any other may be left out, with a reason."""
    _try_imputer(run)
    run.extras["test"] = "sam" if choices.test == "sam" else "differential"
    if obstacle := _obstacle_to_tests(run):
        run.log.say(obstacle)
        run.skipped |= dict.fromkeys([*_TESTS, *_MODELS], obstacle)
    else:
        _tests(run, choices)
        if "groupby" not in run.columns:
            run.skipped |= dict.fromkeys(_MODELS, _no_classes(run))
        elif run.attempt("classify", partial(run.view.check_loadable, "Fitting a signature, a tree or a classifier")):
            _models(run, choices)
        else:
            run.skipped |= dict.fromkeys(_MODELS, run.skipped["classify"])
    _label_samples(run)


def _tests(run: Run, choices: Choices) -> None:
    """The leading test and then the other. scanpy's plots get the list of the first."""
    tests = {"differential": _differential, "sam": _sam}
    tests.pop(run.extras["test"])(run, choices)
    export = run.adata.uns.get("rank_genes_groups")
    for key, test in tests.items():
        run.attempt(key, partial(test, run, choices))
    if export is not None:
        run.adata.uns["rank_genes_groups"] = export


def _no_classes(run: Run) -> str:
    samples = run.view.samples
    usable = [name for name in samples if len(sizes := samples[name].value_counts()) > 1 and sizes.min() > 1]
    if not usable:
        return f"No classes were given. Add a sheet with {Option('samples')}, and its classes with {Option('groupby')}."
    return (
        f"No classes were given. {Option('groupby')} could name one of these sample columns: {quote_some(usable, 12)}."
    )


def _obstacle_to_tests(run: Run) -> str | None:
    """Why no gene can be tested, if labelling samples or looking at them is all that the design can be meant for."""
    if not run.columns.keys() & {"groupby", "outcome", "time"}:
        return _no_classes(run)
    design = run.design
    if design.classes is None:
        return None
    design.check_classes("The analysis")
    sizes = design.classes.value_counts().reindex(design.class_names)
    if not (lone := list(sizes.index[sizes < 2])):
        return None
    groupby = run.columns["groupby"]
    problem = f"A class needs at least 2 samples to be tested, but {quote_some(lone)} of {groupby!r} have only one."
    if _unlabelled(run).any():
        return problem
    raise InputError(
        f"{problem} Name the classes to compare with {Option('groups')}. For a column of numbers, "
        f"use {Option('outcome')}."
    )


def _unlabelled(run: Run) -> Any:
    unlabelled = run.view.groups(run.columns["groupby"]).isna()
    unlabelled[run.design.pools] = False
    return unlabelled


def _differential(run: Run, choices: Choices) -> None:
    run.log.say("Testing genes")
    method = "auto" if choices.test == "sam" else choices.test
    sets = {"gene_sets": choices.gene_sets, "gene_symbols": choices.gene_symbols}
    run.call(ek.tl.differential, method=method, fdr=choices.fdr, **sets)


def _sam(run: Run, choices: Choices) -> None:
    run.log.say("Testing genes (SAM)")
    if not run.columns.keys() & {"groupby", "outcome"}:
        raise InputError(_no_classes(run))
    # SAM's own time courses are a design of their own, of whole series.
    run.call(ek.tl.sam, time=None, fdr=choices.fdr, nperms=choices.nperms, min_fold_change=choices.min_fold_change)


def _models(run: Run, choices: Choices) -> None:
    """The signature, the tree and the classifier. They share the folds, so each fold is prepared once."""
    # Batches are corrected already, unless that was turned off.
    folds = Folds.of(
        run.view,
        run.design,
        choices.n_folds,
        correct_batches=False,
        seed=run.rng,
        gene_symbols=choices.gene_symbols,
        n_jobs=run.n_jobs,
    )
    with suppress(InputError):
        # Each analysis below meets the same error, and records it as its reason.
        folds.prepare_ahead()
    run.log.say("Choosing a signature")
    signature = {"method": choices.selector, "n_genes": choices.n_genes, "gene_symbols": choices.gene_symbols}
    run.attempt("select_genes", lambda: run.call(ek.tl.select_genes, folds=folds, **signature))
    run.log.say("Growing the tree")
    tree = {"fdr": choices.fdr, "nperms": choices.nperms}
    if run.attempt("multistep_tree", lambda: run.call(ek.tl.multistep_tree, folds=folds, **tree)):
        run.attempt("enrichment", partial(enrich_tree, run, choices.gene_sets, choices.gene_symbols))
    if choices.classifier != "tree":
        run.log.say("Fitting the classifier")
        classifier = {"classifier": choices.classifier, "gene_symbols": choices.gene_symbols}
        run.attempt("classify", lambda: run.call(ek.tl.classify, folds=folds, **classifier))


def enrich_tree(run: Run, gene_sets: Mapping[str, Sequence[str]] | None, gene_symbols: str | None) -> None:
    """Look for the gene sets among the tree's genes."""
    if gene_sets is not None:
        run.extras["enrichment"] = ek.tl.enrich_metagenes(run.adata, gene_sets, gene_symbols=gene_symbols)


def _label_samples(run: Run) -> None:
    if "groupby" not in run.columns:
        run.skipped["propagate_labels"] = _no_classes(run)
    elif not np.any(_unlabelled(run)):
        run.skipped["propagate_labels"] = "Every sample has a label already."
    else:
        run.log.say("Labelling samples")
        run.attempt("propagate_labels", lambda: run.call(ek.tl.propagate_labels, run.columns["groupby"]))


def _try_imputer(run: Run) -> None:
    """Measure the imputer on hidden values, beside the gene mean."""
    view = run.view
    if (stored := view.imputation) is None or not stored["n_filled"]:
        return
    method, options = stored["params"]["method"], dict(stored["params"]["options"])

    def trial() -> None:
        view.check_loadable("Trying the imputer")
        run.extras["imputation_trial"] = ek.tl.compare_imputers(
            run.adata,
            [method, "gene_mean"],
            rates=[_TRIAL_RATE],
            repeats=1,
            pattern="intensity" if stored["info"].get("intensity_dependent") else "random",
            n_genes=_TRIAL_GENES,
            n_clusters=None,
            options={method: options | {"colmax": 1.0}},
            rng=run.rng,
            n_jobs=run.n_jobs,
        )[["method", "rmse", "nrmse", "bias"]]

    run.log.say("Trying the imputer on hidden values")
    run.attempt("imputation_trial", trial)

"""Which steps of ``exprkit analyze`` apply to the data at hand."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek
from exprkit.cli._analysis import Analysis
from exprkit.cli._console import note, say, show_table
from exprkit.errors import quote_some
from exprkit.report import tables
from exprkit.study.contrast import contrast_classes
from exprkit.study.view import expression_view

_TIME_NAME = re.compile(r"(time|time.?point|minutes?|hours?|days?|weeks?)([ _(].*)?", re.IGNORECASE)
#: The trial of the imputer takes at most this many genes.
_TRIAL_GENES = 5000
_CLASS_STEPS = ("sam", "select_genes", "multistep_tree", "propagate_labels")


def forget_results(adata: AnnData, in_use: list[str | None]) -> None:
    """Drop an earlier analysis, which the report and the new file would otherwise show as part of this one."""
    view = expression_view(adata)
    places = {
        "sam": [view.gene_arrays],
        "select_genes": [view.genes],
        "multistep_tree": [view.genes, view.samples, view.gene_arrays, view.sample_arrays],
        "propagate_labels": [view.samples, view.sample_arrays, view.sample_pairs],
    }
    for step in places.keys() & adata.uns.keys():
        stored = adata.uns.pop(step)
        names = {*stored.get("columns", {}).values(), *stored.get("keys", {}).values()}
        names |= (
            {"sam", "sam_contrasts", "sam_log2fc"} if step == "sam" else {stored.get("scores"), stored.get("graph")}
        )
        for place in places[step]:
            for name in (names & set(place)) - set(in_use):
                del place[name]
    if adata.uns.get("rank_genes_groups", {}).get("params", {}).get("method") == "sam":
        del adata.uns["rank_genes_groups"]


def time_column(adata: AnnData) -> str | None:
    """The one numeric sample column that is named like a time."""
    samples = expression_view(adata).samples.select_dtypes("number")
    found = [name for name in samples if _TIME_NAME.fullmatch(str(name)) and samples[name].nunique() > 2]
    if len(found) != 1:
        return None
    note(f"The sample column {found[0]!r} was taken as time; --time names another.")
    return found[0]


def _attempt(analysis: Analysis, step: str, run: Callable[[], None]) -> None:
    """Run a step that these data may be too small for."""
    try:
        run()
    except ek.InputError as error:
        say(f"  Left out: {error}")
        analysis.skip(step, str(error))


def try_imputer(analysis: Analysis) -> None:
    """Measure the imputer on hidden values, beside the gene mean."""
    stored = expression_view(analysis.adata).imputation
    if stored is None or not stored["n_filled"]:
        return
    method, options = stored["params"]["method"], dict(stored["params"]["options"])

    def run() -> None:
        analysis.extras["imputation_trial"] = ek.tl.compare_imputers(
            analysis.adata,
            [method, "gene_mean"],
            rates=[0.03],
            repeats=1,
            pattern="intensity" if stored["info"].get("intensity_dependent") else "random",
            n_genes=_TRIAL_GENES,
            n_clusters=None,
            options={method: options | {"colmax": 1.0}},
            **analysis.running.options,
        )[["method", "rmse", "nrmse", "bias"]]

    say("Trying the imputer on hidden values")
    _attempt(analysis, "imputation_trial", run)


def follow_time(analysis: Analysis, time: str) -> None:
    table = analysis.add_table("time_course.tsv", tables.time_course(analysis.adata, time))
    show_table("The genes that change most over time:", table.head(10))


def without_classes(analysis: Analysis) -> None:
    samples = expression_view(analysis.adata).samples
    usable = [name for name in samples if len(sizes := samples[name].value_counts()) > 1 and sizes.min() > 1]
    hint = f"--group could name one of these sample columns: {quote_some(usable, 12)}."
    hint = hint if usable else "--samples and --group name a sample sheet and its column of classes."
    say(f"No classes were given, so no genes are tested. {hint}")
    for step in _CLASS_STEPS:
        analysis.skip(step, f"No classes were given. {hint}")


def with_classes(
    analysis: Analysis, group: str, sam: dict[str, Any], tree: dict[str, Any], n_genes: int | None
) -> None:
    """SAM, and then the steps that the classes allow. ``sam`` and ``tree`` are the options of those two."""
    classes = analysis.classes(group)
    sizes = classes.value_counts().reindex(classes.categories)
    if sam["groups"] is None and (lone := list(sizes.index[sizes < 2])):
        problem = f"A class needs at least 2 samples to be tested, but {quote_some(lone)} of {group!r} have only one."
        if not np.any(classes.isna()):
            raise ek.InputError(
                f"{problem} Name the classes to compare with --groups. For a column of numbers, "
                "see exprkit sam --outcome."
            )
        note(problem)
        for step in _CLASS_STEPS[:3]:
            analysis.skip(step, problem)
        analysis.propagate_labels(group)
        return
    analysis.sam(group, **sam)
    compared = group
    if sam["groups"] is not None:
        compared = "compared_class"
        contrast = contrast_classes(classes, group, sam["groups"], sam["reference"])
        expression_view(analysis.adata).samples[compared] = pd.Categorical(contrast)
    subject = tree["subject"]
    if design := sam["pairs"] or sam["blocks"]:
        note(f"Only SAM's list allows for {design!r}. The signature and the tree choose their genes without it.")
    _attempt(analysis, "select_genes", lambda: analysis.select_genes(compared, n_genes=n_genes, subject=subject))
    _attempt(analysis, "multistep_tree", lambda: analysis.multistep_tree(group, **tree))
    if np.any(classes.isna()):
        _attempt(analysis, "propagate_labels", lambda: analysis.propagate_labels(group))
    else:
        analysis.skip("propagate_labels", "Every sample has a label already.")

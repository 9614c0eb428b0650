"""Differential genes by SAM."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from exprkit.core.arrays import check_fraction
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.core.sam.delta import DeltaTable, significant
from exprkit.core.sam.global_test import any_gene_changes
from exprkit.errors import InputError
from exprkit.study.record import check_key, own_data, record
from exprkit.study.view import ExpressionView, GeneAxis, class_name, expression_view
from exprkit.tl._sam_export import export_key, scanpy_export
from exprkit.tl._sam_run import Outcome, resolve_scale, run_sam


def sam(
    adata: AnnData,
    groupby: str | None = None,
    *,
    reference: Any = None,
    groups: Sequence[Any] | None = None,
    pairs: str | None = None,
    blocks: str | None = None,
    outcome: str | None = None,
    event: str | None = None,
    one_class: bool = False,
    time: str | None = None,
    series: str | None = None,
    summary: Literal["slope", "area"] = "slope",
    statistic: Literal["standard", "wilcoxon", "ranks"] = "standard",
    scale: Literal["auto", "log2", "linear", "counts"] = "auto",
    fdr: float = 0.05,
    min_fold_change: float = 0,
    local_fdr: bool = False,
    s0: float | None = None,
    nperms: int = 100,
    rng: Seed = DEFAULT_SEED,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    key_added: str = "sam",
    n_jobs: int | None = None,
) -> None:
    """Find the genes that differ between classes or follow an outcome, by significance analysis of microarrays.

    The design is given by naming columns of the sample table. Samples with a missing value in one are left out.

    Parameters
    ----------
    adata
        The data, without gaps: see `exprkit.pp.impute`.
    groupby
        The column of classes. Two classes give the second minus the first; more give a multiclass analysis.
    reference
        Of two classes, the one to subtract. With one class in ``groups``, ``"rest"`` stands for all others.
    groups
        Use only these classes, in this order.
    pairs
        The column, such as the patient, that pairs a sample of one class with one of the other.
    blocks
        The column, such as the batch, within whose values the classes are permuted.
    outcome
        Instead of classes, a column of numbers to regress each gene on; with ``event``, the survival time.
    event
        The column that is 1, True, "event", "dead" or "yes" for an event, and 0, False, "censored", "alive" or "no"
        for a censored time.
    one_class
        Instead of classes, test whether each gene's mean differs from 0, as for log ratios.
    time
        The column of times, to compare time courses of one class or two.
    series
        The column that tells repeated time courses apart.
    summary
        What stands for a time course: its slope or its signed area.
    statistic
        ``"wilcoxon"``, or by another name ``"ranks"``: the rank sum, signed ranks or regression on ranks.
    scale
        ``"log2"`` and ``"linear"`` change only the fold changes, and ``"auto"`` chooses as `exprkit.pp.log2`
        does. ``"counts"`` runs SAMseq, for raw read counts.
    fdr
        The false discovery rate of the list. `sam_threshold` changes it later.
    min_fold_change
        For two classes, the least ratio, up or down, that a gene needs to be called, such as 2.
    local_fdr
        Also estimate each gene's local FDR.
    s0
        The constant in the score's denominator; by default SAM chooses it.
    nperms
        The number of permutations.
    rng
        The seed, as in R's ``set.seed``.
    layer
        The layer to use, instead of ``X``.
    gene_axis
        ``"obs"`` for genes x samples. By default ``var``, unless the ``obs`` index is named "gene".
    key_added
        The name of the result.
    n_jobs
        Threads; all cores by default. The result does not depend on it.

    Returns
    -------
    Nothing. It stores:

    ``varm["sam"]``
        A table of ``score``, ``log2fc``, ``pval``, ``qvalue`` (samr's, as a fraction), ``significant``, ``expected``
        (the mean null score of the same rank) and, if asked for, ``local_fdr``. After `exprkit.pp.impute`, a gene
        must also pass in ``qvalue_blinded``, from a run in which the fills cannot tell the classes apart; and a gene
        with under two measured values is not tested: it has score 0, p and q 1, and no fold change.
        ``n_filled`` counts its imputed values among the samples of the design. On ranks, a gene must also pass in
        ``qvalue_ties``.
    ``varm["sam_contrasts"]``, ``varm["sam_log2fc"]``
        For a multiclass design, genes x classes: each class against the others.
    ``uns["sam"]``
        ``params``, ``design``, ``classes``, ``n_samples``, ``n_permutations``, ``n_relabellings`` (how many distinct
        ones exist), ``s0``, ``pi0``, ``global_pval`` (of the hypothesis that no gene changes), ``delta_table`` and
        ``delta``, the band of the SAM plot.
    ``uns["rank_genes_groups"]``
        An export for scanpy. With ``key_added=K`` it is ``uns["rank_genes_groups_K"]``.
    """
    view = expression_view(adata, layer, gene_axis)
    if groups is not None:
        groups = [class_name(group) for group in np.atleast_1d(np.asarray(groups, dtype=object))]
    given = {
        "groupby": groupby,
        "reference": None if reference is None else class_name(reference),
        "groups": groups,
        "pairs": pairs,
        "blocks": blocks,
        "outcome": outcome,
        "event": event,
        "one_class": bool(one_class) or None,
        "time": time,
        "series": series,
        "summary": summary,
        "statistic": statistic,
        "scale": resolve_scale(view, scale, between_classes=not (outcome or time or pairs or one_class)),
        "fdr": _check_fdr(fdr),
        "min_fold_change": 0 if min_fold_change is None else min_fold_change,
        "local_fdr": bool(local_fdr) or None,
        "s0": s0,
        "nperms": nperms,
        "rng": as_integer_seed(rng),
        "layer": layer,
    }
    params = {name: value for name, value in given.items() if value is not None}
    _store(view, check_key(key_added), params, run_sam(view, params, n_jobs))


def sam_threshold(
    adata: AnnData,
    *,
    fdr: float | None = None,
    min_fold_change: float | None = None,
    key: str = "sam",
    gene_axis: GeneAxis = None,
    n_jobs: int | None = None,
) -> None:
    """Call genes again from a stored result of `sam`, with no new permutations.

    Parameters
    ----------
    adata
        The AnnData that holds the result, also after a round trip through h5ad.
    fdr
        The new false discovery rate. It needs only the stored table.
    min_fold_change
        The new fold-change cut, or 0 for none. It changes the q-values, so the same permutations are scored again,
        and the matrix must be as it was.
    key
        The ``key_added`` of the result.
    gene_axis, n_jobs
        As for `sam`.

    Returns
    -------
    Nothing. It updates what `sam` stored, as if that had been called with these values.
    """
    view, stored = stored_result(adata, key, gene_axis)
    params, genes = dict(stored["params"]), view.gene_arrays[key]
    if fdr is not None:
        params["fdr"] = _check_fdr(fdr)
    if min_fold_change is None or min_fold_change == params["min_fold_change"]:
        endings = ("contrasts", "log2fc") if stored["design"] == "multiclass" else ()
        results = {name: stored[name] for name in stored.keys() - {"params", "delta", "version", "format_version"}}
        outcome = Outcome(genes, {ending: view.gene_arrays[f"{key}_{ending}"] for ending in endings}, results)
    else:
        params["min_fold_change"] = min_fold_change
        outcome = run_sam(
            expression_view(adata, params.get("layer"), "obs" if view.genes_in_obs else "var"), params, n_jobs
        )
        same_null = np.allclose(outcome.genes["expected"], genes["expected"], rtol=1e-9, atol=0, equal_nan=True)
        if not (same_null and np.allclose(outcome.genes["score"], genes["score"], rtol=1e-9, atol=0)):
            raise InputError("The matrix or the sample table has changed since this result. Run exprkit.tl.sam again.")
    _store(view, key, params, outcome)


def stored_result(adata: AnnData, key: str, gene_axis: GeneAxis) -> tuple[ExpressionView, dict[str, Any]]:
    """The record of `sam`, and the view in which its table is found."""
    params = adata.uns.get(key, {}).get("params", {}) if isinstance(adata, AnnData) else {}
    view = expression_view(adata, params.get("layer") if params and adata.X is None else None, gene_axis)
    stored = view.result(key, "tl.sam")
    if key not in view.gene_arrays and gene_axis is None:
        view = replace(view, genes_in_obs=not view.genes_in_obs)
    if key not in view.gene_arrays or "delta_table" not in stored:
        raise InputError(f"There is no SAM table {key!r} on the gene axis. Check gene_axis, or run exprkit.tl.sam.")
    return view, stored


def _check_fdr(fdr: float) -> float:
    if check_fraction("fdr", fdr) == 1:
        raise InputError("fdr is a fraction and must be below 1, at which every gene would pass. For 1% give 0.01.")
    return float(fdr)


def _store(view: ExpressionView, key: str, params: dict[str, Any], outcome: Outcome) -> None:
    genes, results, fdr = outcome.genes, outcome.results, params["fdr"]
    table = DeltaTable(**results["delta_table"])
    q = genes.filter(["qvalue", "qvalue_ties", "qvalue_blinded"]).to_numpy().max(axis=1)
    called = significant(genes["score"].to_numpy(), q, table, results["global_pval"], fdr)
    within = table.rows_within(fdr)
    delta = table.delta[within[0]] if within.size and any_gene_changes(results["global_pval"], fdr) else np.nan
    if "qvalue_ties" in genes and not called.any():
        delta = np.nan

    own_data(view.adata)
    view.gene_arrays[key] = genes.assign(significant=called)
    for ending in ("contrasts", "log2fc"):
        view.gene_arrays.pop(f"{key}_{ending}", None)
    view.gene_arrays.update({f"{key}_{ending}": values for ending, values in outcome.per_class.items()})
    view.adata.uns[key] = record(params, **results, delta=delta)
    view.adata.uns[export_key(key)] = scanpy_export(view, key)

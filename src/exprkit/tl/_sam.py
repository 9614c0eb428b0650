"""Differential genes by SAM."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core.arrays import check_fraction
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.core.sam.analysis import passing
from exprkit.core.sam.delta import DeltaTable
from exprkit.core.scale import SCALES, Scale
from exprkit.errors import InputError, Option, check_choice
from exprkit.study.contrast import Groups, recorded_groups
from exprkit.study.matrix import class_name
from exprkit.study.record import check_key, store
from exprkit.study.scanpy_export import export_key, rank_genes_groups
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from exprkit.tl._sam_run import Outcome, run_sam

#: The entries of a record that `_store` makes itself.
_REWRITTEN = {"params", "delta", "outputs", "version", "format_version"}


def sam(
    adata: AnnData,
    groupby: str | None = None,
    *,
    reference: Any = None,
    groups: Groups = None,
    pairs: str | None = None,
    blocks: str | None = None,
    subject: str | None = None,
    batch: str | None = None,
    covariates: str | Sequence[str] | None = None,
    outcome: str | None = None,
    event: str | None = None,
    one_class: bool = False,
    time: str | None = None,
    series: str | None = None,
    summary: Literal["slope", "area"] = "slope",
    statistic: Literal["standard", "wilcoxon", "ranks"] = "standard",
    scale: str = "auto",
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
        The class that comes first: of two, the one to subtract. ``"rest"`` stands for all that are not in ``groups``.
    groups
        Use only these classes, in this order. A mapping pools classes under new names.
    pairs
        The column, such as the patient, that pairs a sample of one class with one of the other.
    blocks
        The column, such as the batch, within whose values the classes are permuted.
    subject
        The column, such as the patient, whose samples are not independent. Subjects may have one class or several,
        and any number of samples.
    batch
        The column of batches. They are terms of the model, and the classes are permuted within them.
    covariates
        Further columns to allow for, of numbers or categories.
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
        The column that tells repeated time courses apart; by default ``subject``.
    summary
        What stands for a time course: its slope or its signed area.
    statistic
        ``"wilcoxon"``, or by another name ``"ranks"``: the rank sum, signed ranks or regression on ranks.
    scale
        What the numbers are, by any name that `exprkit.read` takes; ``"auto"`` is the scale on record.
        Counts on record are brought to one depth and logged, while ``"counts"`` here runs SAMseq. The other names
        change only the fold changes.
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
        must also pass in ``qvalue_blinded``, from a run in which the fills cannot tell the classes apart;
        ``n_filled`` counts its imputed values among the samples of the design. Where many scores tie, as on ranks,
        it must also pass in ``qvalue_ties``. A gene that is constant, nearly empty or has under two measured values
        is not tested: it has score 0, p and q 1, and neither a fold change nor an expected score.
    ``varm["sam_contrasts"]``, ``varm["sam_log2fc"]``
        For a multiclass design, genes x classes: each class against the others.
    ``uns["sam"]``
        ``params``, ``design``, ``classes``, ``n_samples``, ``n_tested``, ``n_permutations``, ``n_relabellings`` (how
        many distinct ones exist), ``s0``, ``pi0``, ``global_pval`` (of the hypothesis that no gene changes),
        ``delta_table`` and ``delta``, the band of the SAM plot.
    ``uns["rank_genes_groups"]``
        An export for scanpy. With ``key_added=K`` it is ``uns["rank_genes_groups_K"]``.

    References
    ----------
    Tusher, Tibshirani and Chu (2001), PNAS 98:5116.
    SAMseq is that of Li and Tibshirani (2013).

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.golub()
    >>> ek.tl.sam(adata, "group", fdr=0.05)
    >>> int(adata.varm["sam"]["significant"].sum())
    994
    """
    view = expression_view(adata, layer, gene_axis)
    terms = [covariates] if isinstance(covariates, str) else list(() if covariates is None else covariates)
    given = {
        "groupby": groupby,
        "reference": None if reference is None else class_name(reference),
        "groups": recorded_groups(groups),
        "pairs": pairs,
        "blocks": blocks,
        "subject": subject,
        "batch": batch,
        "covariates": terms or None,
        "outcome": outcome,
        "event": event,
        "one_class": bool(one_class) or None,
        "time": time,
        "series": series,
        "summary": summary,
        "statistic": statistic,
        "scale": _scale_name(view, scale),
        "log_counts": (scale == "auto" and view.scale.name == "counts") or None,
        "fdr": _check_fdr(fdr),
        "min_fold_change": 0 if min_fold_change is None else min_fold_change,
        "local_fdr": bool(local_fdr) or None,
        "s0": s0,
        "nperms": nperms,
        "rng": as_integer_seed(rng),
        "layer": layer,
    }
    params = {name: value for name, value in given.items() if value is not None}
    _store(view, check_key(key_added), params, run_sam(view, params, n_jobs), with_export=True)


def _scale_name(view: ExpressionView, stated: str) -> str:
    """The scale on record, or the one stated unless the matrix is known to be on another."""
    check_choice("scale", stated, ("auto", *SCALES))
    recorded = view.scale
    if stated == "auto":
        return recorded.name
    if recorded.is_log and recorded.origin and not Scale.named(stated).is_log and stated != "standardised":
        raise InputError(
            f"{Option('scale', stated)} is for unlogged values, but logs were taken. The layer "
            f"{view.lineage.start!r} has the input."
        )
    return stated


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

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.golub()
    >>> ek.tl.sam(adata, "group")
    >>> ek.tl.sam_threshold(adata, fdr=0.01, min_fold_change=2)
    >>> int(adata.varm["sam"]["significant"].sum())
    133
    """
    view, stored = stored_result(adata, key, gene_axis)
    params, genes = dict(stored["params"]), view.gene_arrays[key]
    if fdr is not None:
        params["fdr"] = _check_fdr(fdr)
    if min_fold_change is None or min_fold_change == params["min_fold_change"]:
        endings = ("contrasts", "log2fc") if stored["design"] == "multiclass" else ()
        results = {name: stored[name] for name in stored.keys() - _REWRITTEN}
        outcome = Outcome(genes, {ending: view.gene_arrays[f"{key}_{ending}"] for ending in endings}, results)
    else:
        params["min_fold_change"] = min_fold_change
        outcome = run_sam(
            expression_view(adata, params.get("layer"), "obs" if view.genes_in_obs else "var"), params, n_jobs
        )
        same_null = np.allclose(outcome.genes["expected"], genes["expected"], rtol=1e-9, atol=0, equal_nan=True)
        if not (same_null and np.allclose(outcome.genes["score"], genes["score"], rtol=1e-9, atol=0)):
            raise InputError("The matrix or the sample table has changed since this result. Run exprkit.tl.sam again.")
    export = adata.uns.get(export_key(key, "sam"))
    _store(view, key, params, outcome, with_export=export is None or export["params"]["method"] == "sam")


def stored_result(adata: AnnData, key: str, gene_axis: GeneAxis) -> tuple[ExpressionView, dict[str, Any]]:
    """The record of `sam`, and the view in which its table is found."""
    params = adata.uns.get(key, {}).get("params", {}) if isinstance(adata, AnnData) else {}
    view = expression_view(adata, params.get("layer") if params and adata.X is None else None, gene_axis)
    stored = view.result(key, "tl.sam")
    if key not in view.gene_arrays and gene_axis is None:
        view = replace(view, genes_in_obs=not view.genes_in_obs)
    if key not in view.gene_arrays or "delta_table" not in stored:
        raise InputError(
            f"There is no SAM table {key!r} on the gene axis. Check {Option('gene_axis')}, or run exprkit.tl.sam."
        )
    return view, stored


def _check_fdr(fdr: float) -> float:
    if check_fraction("fdr", fdr) == 1:
        raise InputError(f"The FDR must be below 1, at which every gene would pass. For 1% give {Option('fdr', 0.01)}.")
    return float(fdr)


def _store(view: ExpressionView, key: str, params: dict[str, Any], outcome: Outcome, with_export: bool) -> None:
    genes, results, fdr = outcome.genes, outcome.results, params["fdr"]
    table = DeltaTable(**results["delta_table"])
    q_values = genes.filter(like="qvalue").to_numpy().T
    genes = genes.assign(significant=passing(genes["score"].to_numpy(), q_values, table, results["global_pval"], fdr))
    within = table.rows_within(fdr)
    delta = table.delta[within[0]] if within.size and genes["significant"].any() else np.nan
    arrays = {key: genes} | {f"{key}_{ending}": values for ending, values in outcome.per_class.items()}
    export = {export_key(key, "sam"): _export(view, params, genes, outcome)} if with_export else {}
    store(view, key, params, gene_arrays=arrays, uns=export, **results, delta=delta)


def _export(view: ExpressionView, params: Mapping[str, Any], genes: pd.DataFrame, outcome: Outcome) -> dict[str, Any]:
    """The result as scanpy's ``rank_genes_groups``."""
    names = list(outcome.results["classes"]) or [params.get("outcome", "all")]
    if outcome.per_class:
        scores, changes = outcome.per_class["contrasts"], outcome.per_class["log2fc"]
    else:
        directions = [-1, 1][-len(names) :]
        scores = np.outer(genes["score"], directions)
        changes = np.outer(genes["log2fc"], directions)
    # scanpy's users filter on this column, so a low q-value that was not trusted must not pass there either.
    adjusted = np.where((genes["qvalue"] <= params["fdr"]) & ~genes["significant"], 1, genes["qvalue"])
    return rank_genes_groups(
        replace(view, layer=params.get("layer")),
        names,
        scores=scores,
        log2fc=changes,
        pvals=genes[["pval"]].to_numpy(),
        qvalues=adjusted[:, None],
        groupby=params.get("groupby", names[0]),
        reference=names[0] if len(names) == 2 else "rest",
        method="sam",
        corr_method="sam",
    )

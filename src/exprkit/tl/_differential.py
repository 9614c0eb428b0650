"""Differential genes for any design."""

import json
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core.arrays import Floats, check_fraction
from exprkit.core.differential.evidence import Evidence
from exprkit.core.differential.model import Hypothesis, strata
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.errors import InputError, Option, check_choice, quote_some
from exprkit.study.contrast import Groups
from exprkit.study.design import Design, covariate_columns, read_design
from exprkit.study.record import check_key, store
from exprkit.study.scanpy_export import export_key, rank_genes_groups
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from exprkit.tl._differential_model import build_model
from exprkit.tl._differential_run import Method, Run
from exprkit.tl._differential_sets import set_tables, tested_sets
from exprkit.tl._differential_values import Values, read_shallow_values, read_values, shallow_counts
from exprkit.tl._gene_sets import GeneSets

#: Hypotheses that are tested beside the contrasts.
_NO_CONTRASTS = ("overall", "rest")


@single_threaded_blas()
def differential(
    adata: AnnData,
    groupby: str | None = None,
    *,
    groups: Groups = None,
    reference: Any = None,
    outcome: str | None = None,
    time: str | None = None,
    covariates: str | Sequence[str] | None = None,
    interactions: str | Sequence[str] | None = None,
    batch: str | None = None,
    subject: str | None = None,
    pairs: str | None = None,
    blocks: str | None = None,
    method: Method = "auto",
    fdr: float = 0.05,
    trend: bool = False,
    robust: bool = False,
    gene_sets: GeneSets | None = None,
    gene_symbols: str | None = None,
    layer: str | None = None,
    key_added: str = "differential",
    gene_axis: GeneAxis = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> None:
    """Test each gene for a difference between classes, a trend with a number, or a change over time.

    The matrix may have gaps, or be imputed. Counts are filtered and normalised here; other data should be normalised
    first. See :doc:`/methods/differential`.

    Parameters
    ----------
    adata
        The data. The test and the fold changes follow their scale.
    groupby
        The sample column with the classes. Each pair of classes is a contrast, named "B vs A", and is B minus A.
    groups, reference
        The classes to use; and the one that all others are compared with.
    outcome
        A numeric sample column, instead of classes. Its fold change is per unit.
    time
        A numeric sample column. Tests whether each class changes over time, and whether their courses differ.
    covariates, batch, blocks
        Sample columns to allow for. Without ``batch``, that of `exprkit.pp.correct_batches` serves, if it was run.
    interactions
        Sample columns on which the contrasts may depend. Each adds the contrast at each of its levels, and the
        differences between those. The covariate ``"group:sex"`` means the same as ``interactions="sex"``.
    subject, pairs
        The sample column that says which samples come from one individual.
    method
        ``"mixture"`` is exprkit's own test, which uses the fills of gaps with their standard errors. ``"limma"`` and,
        for counts, ``"voom"`` give the numbers of R's limma. ``"auto"`` is voom for counts, unless they are as
        shallow as those of single cells, and otherwise the mixture.
    fdr
        The false discovery rate of each contrast's list.
    trend, robust
        The options of limma's ``eBayes``, for ``"limma"`` and ``"voom"``.
    gene_sets
        A GMT file, or the genes of each set by its name. Each set is tested in each contrast.
    gene_symbols
        The gene column with the identifiers that the sets use. By default the symbols or the names.
    layer, gene_axis, n_jobs
        As in `exprkit.pp.impute`.
    key_added
        The name of the result.
    rng
        The seed of the imputer, if the test has to fill gaps.

    Returns
    -------
    Nothing. Read the result with `exprkit.get.differential`, `exprkit.get.overall_test` and `exprkit.get.gene_sets`.

    ``uns["differential"]``
        The parameters; ``contrasts``, a table with the numbers of genes tested, up and down; a ``description`` of
        the analysis; and ``notes``.
    ``varm["differential_effect"]``, ``varm["differential_qvalue"]``, ...
        Genes x contrasts.
    ``uns["rank_genes_groups"]``
        An export for scanpy: each class against ``reference``, or without one against the rest. With
        ``key_added=K`` it is ``uns["rank_genes_groups_K"]``.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.golub()
    >>> ek.tl.differential(adata, "group")
    >>> adata.uns["differential"]["contrasts"]["contrast"].tolist()
    ['AML vs ALL']
    >>> genes = ek.get.differential(adata).query("significant")
    """
    view, key = expression_view(adata, layer, gene_axis), check_key(key_added)
    fdr, seed = check_fraction("fdr", fdr, exclusive=True), as_integer_seed(rng)
    check_choice("method", method, ("auto", "mixture", "limma", "voom"))
    shallow = shallow_counts(view) if method in ("auto", "mixture") else None
    method, tested_view = _resolve(view, method if shallow is None else "mixture", trend or robust)
    steps = {step.name: json.loads(step.options) for step in view.lineage.steps}
    if batch is None and (corrected := steps.get("correct_batches", {}).get("batch")) in view.samples.columns:
        batch = corrected
    adjusting, interacting = _split_terms(view, groupby or outcome, _listed(covariates), _listed(interactions))
    roles = {"outcome": outcome, "time": time, "batch": batch, "subject": subject, "pairs": pairs, "blocks": blocks}
    design = read_design(view, groupby, groups=groups, reference=reference, covariates=adjusting + interacting, **roles)
    design = _checked(design, adjusting)

    model = build_model(design, interacting)
    plan = strata(model, None if design.units is None else design.units[design.samples])
    if shallow is None:
        values = read_values(tested_view, design, model.matrix, "filter_genes" in steps, n_jobs)
    else:
        values = read_shallow_values(view, shallow, design, n_jobs)
    sets = None if gene_sets is None else tested_sets(values, gene_sets, gene_symbols)
    run = Run(values, method, trend, robust, n_jobs)
    run.describe(model)
    run.fill(seed)
    found: dict[int, Evidence] = {}
    tables: dict[int, pd.DataFrame] = {}
    for stratum in plan:
        found |= run.test(stratum)
        if sets is not None:
            own = {place: found[place] for place, one in stratum.hypotheses.items() if one.kind not in _NO_CONTRASTS}
            tables |= set_tables(values, sets, stratum, own, n_jobs)
    if untested := [
        one.name for place, one in enumerate(model.hypotheses) if place not in found and one.kind != "rest"
    ]:
        run.notes.append(f"{quote_some(untested)} cannot be tested: it would take several subjects on each side.")

    if all(np.isnan(one.qvalue).all() for one in found.values()):
        raise InputError("No gene can be tested: none has measured values on both sides of a contrast.")

    asked = [model.hypotheses[place] for place in sorted(found)]
    evidence = [found[place] for place in sorted(found)]
    results = _results(values, key, asked, evidence, run.as_fold_changes(asked, evidence), fdr, method)
    if tables:
        table = pd.concat([tables[place] for place in sorted(tables)], ignore_index=True)
        results["gene_sets"] = table.assign(significant=table["qvalue"] <= fdr)
    options = {"method": method, "fdr": fdr, "trend": trend, "robust": robust, "gene_symbols": gene_symbols}
    params = {**design.params, "interactions": interacting or None, **options, "layer": layer, "rng": seed}
    params["gene_axis"] = "obs" if view.genes_in_obs else "var"
    store(view, key, params, description=" ".join(run.sentences), notes=np.array(run.notes, dtype=object), **results)


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def _resolve(view: ExpressionView, method: Method, has_limma_options: bool) -> tuple[Method, ExpressionView]:
    """The method, and the matrix that it tests: voom goes back to the counts as they were before any step."""
    start = view.unprepared()
    has_counts = start.scale.name == "counts"
    if method == "auto":
        method = "voom" if has_counts else "mixture"
    if method == "voom" and not has_counts:
        raise InputError(
            f"{Option('method', 'voom')} needs counts, but the values are taken as {view.scale.description}. If they "
            f"are counts, read them with {Option('scale', 'counts')}."
        )
    if method == "mixture" and has_limma_options:
        raise InputError(f"{Option('trend')} and {Option('robust')} are options of {Option('method', 'limma')}.")
    return method, start if method == "voom" else view


def _split_terms(
    view: ExpressionView, response: str | None, covariates: list[str], interactions: list[str]
) -> tuple[list[str], list[str]]:
    """The terms that are only allowed for, and the columns that interact with the response."""
    adjusting, interacting = [], list(interactions)
    for term in covariates:
        columns = covariate_columns(term, view.samples)
        if len(columns) == 1 or response not in columns:
            adjusting.append(term)
        elif len(columns) == 2:
            interacting += [name for name in columns if name != response]
        else:
            raise InputError(f"{response!r} can interact with one column at a time, but {term!r} names more.")
    for name in interacting:
        view.column(name)
    return [term for term in adjusting if term not in interacting], list(dict.fromkeys(interacting))


def _checked(design: Design, covariates: list[str]) -> Design:
    """The design, if it says what to test, with only these as its covariates."""
    given = design.params
    if "groupby" in given and "outcome" in given:
        raise InputError(
            f"Give {Option('groupby')} or {Option('outcome')}, and the other column among {Option('covariates')}."
        )
    if not given.keys() & {"groupby", "outcome", "time"}:
        raise InputError(f"Say what to test, with {Option('groupby')}, {Option('outcome')} or {Option('time')}.")
    if "groupby" in given and "time" not in given:
        design.check_classes("A differential analysis")
    params = {name: value for name, value in given.items() if name != "covariates"}
    return replace(design, params=params | ({"covariates": covariates} if covariates else {}))


def _results(
    values: Values,
    key: str,
    asked: list[Hypothesis],
    differences: list[Evidence],
    found: list[Evidence],
    fdr: float,
    method: str,
) -> dict[str, Any]:
    """What is stored, with a row for every gene."""
    view = values.view
    arrays = {
        field.name: _for_all_genes(values, [getattr(one, field.name) for one in found]) for field in fields(Evidence)
    }
    signs = _for_all_genes(values, [np.sign(one.effect) for one in differences])
    called = arrays["qvalue"] <= fdr
    table = pd.DataFrame(
        {name: [getattr(one, name) for one in asked] for name in ("name", "kind", "group", "reference")}
    )
    table = table.rename(columns={"name": "contrast"}).assign(
        tested=np.isfinite(arrays["qvalue"]).sum(axis=0),
        significant=called.sum(axis=0),
        up=(called & (signs > 0)).sum(axis=0),
        down=(called & (signs < 0)).sum(axis=0),
    )
    is_contrast = ~table["kind"].isin(_NO_CONTRASTS).to_numpy()
    stored = {name: array[:, is_contrast] for name, array in arrays.items()} | {
        "mean": values.means,
        "n": values.counts,
    }
    results = {
        "contrasts": table[is_contrast].reset_index(drop=True),
        "n_genes": len(view.genes),
        "classes": np.array(values.design.class_names, dtype=object),
        "effect": "difference" if view.scale.name == "standardised" else "log2fc",
    }
    for place in np.flatnonzero(table["kind"] == "overall"):
        results["overall"] = table.loc[place, ["tested", "significant"]].astype(int).to_dict()
        stored["overall"] = np.column_stack([arrays[name][:, place] for name in ("statistic", "pval", "qvalue")])
    if (export := _export(values, table, arrays, method)) is not None:
        results["uns"] = {export_key(key, "differential"): export}
    return results | {"gene_arrays": {f"{key}_{name}": array for name, array in stored.items()}}


def _for_all_genes(values: Values, columns: list[Floats]) -> Floats:
    array = np.full((len(values.view.genes), len(columns)), np.nan)
    array[values.genes] = np.column_stack(columns)
    return array


def _export(values: Values, table: pd.DataFrame, arrays: dict[str, Floats], method: str) -> dict[str, Any] | None:
    """What scanpy's own test would store for the same ``reference``. An untested gene has score 0 and p-value 1."""
    params, names = values.design.params, values.design.class_names
    is_mirrored = len(names) == 2 and "reference" not in params
    places = np.flatnonzero(table["kind"] == ("classes" if is_mirrored or "reference" in params else "rest"))
    if not places.size:
        return None
    signs = np.array([-1, 1]) if is_mirrored else 1
    has_fold_changes = values.view.scale.name != "standardised"
    return rank_genes_groups(
        values.view,
        names if is_mirrored else table["group"].iloc[places].tolist(),
        scores=np.nan_to_num(arrays["statistic"][:, places]) * signs,
        log2fc=arrays["effect"][:, places] * (signs if has_fold_changes else np.nan),
        pvals=np.nan_to_num(arrays["pval"][:, places], nan=1),
        qvalues=np.nan_to_num(arrays["qvalue"][:, places], nan=1),
        groupby=params["groupby"],
        reference=params.get("reference", "rest"),
        method=method,
        corr_method="local-fdr" if method == "mixture" else "benjamini-hochberg",
    )

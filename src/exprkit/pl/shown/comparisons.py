"""The results of `exprkit.tl.differential` and `exprkit.tl.sam` in one form, a comparison at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.errors import InputError, check_choice
from exprkit.get import contrasts as stored_contrasts
from exprkit.study.view import ExpressionView

OVERALL = "Any difference between the classes"
FOLD_CHANGE = "log2 fold change"
_LEAST_PVAL = 1e-300


class Call(IntEnum):
    """What a test says of a gene."""

    UNTESTED = 0
    UNCHANGED = 1
    HIGHER = 2
    LOWER = 3
    #: Significant in a test that has no direction.
    DIFFERENT = 4


@dataclass(frozen=True)
class Comparison:
    """One test of all genes."""

    name: str
    #: The name, or plainer words for it.
    title: str
    #: ``call``, ``effect``, ``evidence``, ``pval`` and ``qvalue``, in order of evidence, indexed by the gene's
    #: position. A test of many classes also has the class in which the gene is ``highest`` and ``lowest``.
    table: pd.DataFrame
    #: How many genes have each `Call`.
    totals: Ints
    #: The classes that are compared, the reference first; none if all samples take part.
    classes: tuple[str, ...]
    #: What `Call.HIGHER` and `Call.LOWER` mean here.
    directions: tuple[str, str]
    effect_name: str
    effect_title: str
    evidence_title: str

    @property
    def words(self) -> tuple[str, ...]:
        """Each `Call` in words."""
        return "not tested", "not significant", *self.directions, "significant"

    @property
    def n_significant(self) -> int:
        return int(self.totals[Call.HIGHER :].sum())

    @property
    def n_tested(self) -> int:
        return int(self.totals[Call.UNCHANGED :].sum())


@dataclass(frozen=True)
class _Wording:
    """How to speak of a comparison's effect."""

    classes: tuple[str, ...]
    #: Empty for a test without a direction.
    directions: tuple[str, str]
    effect_name: str
    #: What follows the name of the effect on an axis.
    detail: str
    #: Words for the comparison, if its name does not do.
    title: str = ""


def _of_two(group: str, reference: str, effect: str) -> _Wording:
    return _Wording(
        (reference, group), (f"higher in {group}", f"lower in {group}"), effect, f", {group} vs {reference}"
    )


def _of_many(classes: Any, effect: str) -> _Wording:
    return _Wording(tuple(classes), ("", ""), effect, ", highest class vs lowest")


def _of_outcome(outcome: str, effect: str) -> _Wording:
    return _Wording(
        (),
        (f"rising with {outcome}", f"falling with {outcome}"),
        effect,
        f" per unit of {outcome}",
        f"Trend with {outcome}",
    )


def _comparison(name: str, genes: pd.DataFrame, wording: _Wording, evidence_title: str) -> Comparison:
    """Make the comparison of these genes.

    ``genes`` has the columns of `Comparison.table`, with ``tested``, ``significant`` and ``sign`` for ``call``.
    """
    tested, significant = genes["tested"].to_numpy(), genes["significant"].to_numpy()
    directed = (
        np.where(genes["sign"].to_numpy() > 0, Call.HIGHER, Call.LOWER) if any(wording.directions) else Call.DIFFERENT
    )
    calls = np.select([~tested, ~significant], [Call.UNTESTED, Call.UNCHANGED], directed)
    columns = {name: np.where(tested, genes[name], np.nan) for name in ("effect", "evidence", "pval", "qvalue")}
    extremes = {end: genes[end].array for end in ("highest", "lowest") if end in genes}
    table = pd.DataFrame({**columns, "call": calls, **extremes}, genes.index)
    totals = np.bincount(calls, minlength=len(Call))
    return Comparison(
        name=name,
        title=wording.title or name,
        table=table,
        totals=totals,
        classes=wording.classes,
        directions=wording.directions,
        effect_name=wording.effect_name,
        effect_title=wording.effect_name + wording.detail,
        evidence_title=evidence_title,
    )


def _extremes(effects: Floats, classes: Any) -> pd.DataFrame:
    """From genes x classes, the class in which each gene is highest and lowest."""
    unknown = np.isnan(effects)
    codes = {
        "highest": np.where(unknown, -np.inf, effects).argmax(1),
        "lowest": np.where(unknown, np.inf, effects).argmin(1),
    }
    is_flat = codes["highest"] == codes["lowest"]
    return pd.DataFrame(
        {end: pd.Categorical.from_codes(np.where(is_flat, -1, code), list(classes)) for end, code in codes.items()}
    )


def _is_sam(record: Mapping[str, Any]) -> bool:
    return "delta_table" in record


def comparison_names(record: Mapping[str, Any]) -> list[str]:
    """The comparisons that the record of a test holds."""
    if not _is_sam(record):
        return [*record["contrasts"]["contrast"], *[OVERALL] * ("overall" in record)]
    classes = record["classes"]
    if len(classes) > 2:
        return [OVERALL]
    return [f"{classes[1]} vs {classes[0]}" if len(classes) == 2 else record["params"].get("outcome", "Change from 0")]


def stored_comparison(view: ExpressionView, key: str, name: str | None = None) -> Comparison:
    """The comparison of this name under ``uns[key]``; by default the first."""
    record = view.adata.uns.get(key, {})
    if not (_is_sam(record) or "contrasts" in record):
        raise InputError(f"There is no test {key!r} in this AnnData. Run exprkit.tl.differential or exprkit.tl.sam.")
    names = comparison_names(record)
    name = names[0] if name is None else name
    check_choice("contrast", name, names)
    return _from_sam(view, key, name) if _is_sam(record) else _from_model(view, key, name)


def _from_model(view: ExpressionView, key: str, name: str) -> Comparison:
    """One contrast of `exprkit.tl.differential`, or its overall test."""
    record = view.adata.uns[key]
    contrasts, column = record["contrasts"], record["effect"]
    effect = FOLD_CHANGE if column == "log2fc" else "difference"
    if name == OVERALL:
        classes = record["classes"]
        against_first = contrasts.query("kind == 'classes'")["contrast"][: len(classes) - 1]
        shifts = [stored_contrasts.evidence(view, each, key)[column].sort_index() for each in against_first]
        levels = np.column_stack([np.zeros(len(view.genes)), *shifts])
        ranges = _extremes(levels, classes).assign(effect=np.nanmax(levels, axis=1) - np.nanmin(levels, axis=1))
        genes = stored_contrasts.overall_evidence(view, key).join(ranges)
        wording = _of_many(classes, effect)
    else:
        genes = stored_contrasts.evidence(view, name, key)
        genes["effect"] = genes[column]
        wording = _model_wording(contrasts[contrasts["contrast"] == name].iloc[0], record["params"], effect)
    genes = genes.assign(sign=genes["effect"], evidence=-np.log10(np.maximum(genes["pval"].to_numpy(), _LEAST_PVAL)))
    return _comparison(name, genes, wording, "-log10 p-value")


def _model_wording(contrast: pd.Series, params: Mapping[str, Any], effect: str) -> _Wording:
    """The words for a contrast's sides and directions, by its kind."""
    group, reference = contrast["group"], contrast["reference"]
    if contrast["kind"] == "classes":
        return _of_two(group, reference, effect)
    if contrast["kind"] == "outcome":
        return _of_outcome(params["outcome"], effect)
    classes = tuple(filter(None, (reference, group)))
    if contrast["kind"] == "interaction":
        is_at_one_level = contrast["contrast"].startswith(f"{group} vs {reference} in ")
        directions = _of_two(group, reference, effect).directions if is_at_one_level else ("positive", "negative")
        return _Wording(classes, directions, effect, f", {contrast['contrast']}")
    title = f"Change over {contrast['contrast']}"
    if reference:
        directions = (f"gaining in {group}", f"losing in {group}")
        return _Wording(classes, directions, effect, f" from the first time, {group} vs {reference}", title)
    directions = ("rising above the start", "falling below the start")
    return _Wording(classes, directions, effect, ", the largest from the first time", title)


def _from_sam(view: ExpressionView, key: str, name: str) -> Comparison:
    """The comparison that `exprkit.tl.sam` made."""
    record = view.adata.uns[key]
    stored = view.gene_arrays[key].reset_index(drop=True)
    genes = stored[["pval", "significant"]].assign(
        effect=stored["log2fc"],
        sign=stored["score"],
        evidence=stored["score"].abs(),
        # A gene must pass in each of its q-values.
        qvalue=stored.filter(["qvalue", "qvalue_ties", "qvalue_blinded"]).max(axis=1),
        tested=stored["expected"].notna(),
    )
    if record["design"] == "multiclass":
        genes = genes.join(_extremes(np.asarray(view.gene_arrays[f"{key}_log2fc"]), record["classes"]))
    order = np.lexsort([-genes["evidence"], stored["qvalue"], ~genes["significant"], ~genes["tested"]])
    return _comparison(name, genes.iloc[order], _sam_wording(record), "Absolute SAM score")


def _sam_wording(record: Mapping[str, Any]) -> _Wording:
    params, classes = record["params"], record["classes"]
    if record["design"] == "multiclass":
        return _of_many(classes, FOLD_CHANGE)
    if record["design"] == "survival":
        return _Wording((), ("with higher risk", "with lower risk"), FOLD_CHANGE, "", "Survival")
    if record["design"] == "quantitative":
        return _of_outcome(params["outcome"], FOLD_CHANGE)
    if len(classes) == 2:
        return _of_two(
            classes[1], classes[0], f"difference in {params['summary']}" if "time" in params else FOLD_CHANGE
        )
    return _Wording((), ("above 0", "below 0"), f"mean {params['summary'] if 'time' in params else 'log2 value'}", "")

"""The gist of each result, for the terminal."""

from collections.abc import Callable, Mapping
from typing import Any

from anndata import AnnData

import exprkit as ek
from exprkit.cli._console import show_table
from exprkit.report import tables

_SHOWN = 10
#: With more contrasts than this, only their counts are shown.
_MOST_CONTRASTS = 3


def _differential(adata: AnnData, record: Mapping[str, Any]) -> None:
    contrasts, fdr = record["contrasts"], record["params"]["fdr"]
    if len(contrasts) > _MOST_CONTRASTS:
        counts = contrasts[["contrast", "tested", "significant", "up", "down"]].nlargest(3 * _SHOWN, "significant")
        return show_table(
            f"Significant genes at an FDR of {fdr:g}, in {len(counts)} of {len(contrasts)} contrasts:", counts
        )
    for row in contrasts.itertuples():
        genes = ek.get.differential(adata, row.contrast).head(_SHOWN)
        title = (
            f"{row.contrast}: {row.significant:,} of {row.tested:,} tested genes are significant at an FDR of {fdr:g} "
            f"({row.up:,} up, {row.down:,} down). The top genes:"
        )
        show_table(title, genes.filter(["gene", "symbol", record["effect"], "se", "qvalue", "significant"]))


def _sam(adata: AnnData, record: Mapping[str, Any]) -> None:
    table, fdr = tables.differential_genes(adata), record["params"]["fdr"]
    count = table["significant"].sum()
    title = f"SAM: {count:,} of {len(table):,} genes are significant at an FDR of {fdr:g}."
    if adata.uns["analyze"].get("test", "sam") != "sam":
        return print(f"\n{title}")
    show_table(f"{title} The top genes:", table.head(_SHOWN))
    if not count and (chance := record["global_pval"]) > fdr:
        print(f"No gene is called, whatever its q-value: shuffled labels often differ as much (p = {chance:.2g}).")


def _accuracy(record: Mapping[str, Any]) -> None:
    if cv := record.get("cv"):
        print(
            f"Accuracy on held-out samples, over {cv['n_folds']} folds: {cv['accuracy']:.1%} (balanced "
            f"{cv['balanced_accuracy']:.1%}; always naming the largest class gives {cv['majority_share']:.1%})"
        )


def _select_genes(adata: AnnData, record: Mapping[str, Any]) -> None:
    table = tables.signature(adata)
    show_table(f"A signature of {len(table):,} genes:", table.head(_SHOWN).filter(["symbol", "rank", "frequency"]))
    _accuracy(record)


def _multistep_tree(adata: AnnData, record: Mapping[str, Any]) -> None:
    print(f"\n{record['tree'].strip()}")
    _accuracy(record)


def _classify(adata: AnnData, record: Mapping[str, Any]) -> None:
    print(f"\nThe classifier: {record['cv']['verdict'] if 'cv' in record else 'not cross-validated.'}")


def _propagate_labels(adata: AnnData, record: Mapping[str, Any]) -> None:
    table = tables.labels(adata)
    new = table[table["known"].isna() & table["confidence"].notna()]
    title = f"Labels for {len(new):,} unlabelled samples" + f"; the first {_SHOWN}" * (len(new) > _SHOWN)
    show_table(f"{title}:", new.head(_SHOWN)[["propagated", "confidence"]])
    if len(flagged := record.get("flagged", ())):
        print(f"The other samples contradict the known labels of: {', '.join(flagged)}")


_SUMMARIES: dict[str, Callable[[AnnData, Mapping[str, Any]], None]] = {
    "differential": _differential,
    "sam": _sam,
    "select_genes": _select_genes,
    "multistep_tree": _multistep_tree,
    "classify": _classify,
    "propagate_labels": _propagate_labels,
}


def show_results(adata: AnnData) -> None:
    """Print the results. If they cannot be trusted, print why in their place."""
    if len(distrust := adata.uns["analyze"]["distrust"]):
        print("DO NOT TRUST THESE RESULTS.", *distrust, sep="\n")
        return
    for key, show in _SUMMARIES.items():
        if key in adata.uns:
            show(adata, adata.uns[key])

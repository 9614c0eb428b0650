"""The steps of an analysis: each runs a function, says so, and prints the gist of its result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

import exprkit as ek
from exprkit.cli._console import notes, say, show_table, with_flags
from exprkit.cli._options import Preparation, Running
from exprkit.cli._output import write_folder
from exprkit.cli._prepare import prepare
from exprkit.report import tables
from exprkit.study.record import record
from exprkit.study.view import expression_view

_SHOWN = 10


@dataclass
class Analysis:
    """An AnnData on its way to a results folder."""

    adata: AnnData
    #: What the report calls the data.
    title: str
    running: Running
    #: The reason for each step that was left out.
    skipped: dict[str, str] = field(default_factory=dict)
    #: Results for the report that no function stores by itself.
    extras: dict[str, Any] = field(default_factory=dict)
    _writers: dict[str, Callable[[Path], object]] = field(default_factory=dict)

    def add_table(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        self._writers[name] = partial(ek.io.write_table, table)
        return table

    def skip(self, step: str, reason: str) -> None:
        self.skipped[step] = with_flags(reason)

    def prepare(self, preparation: Preparation, time: str | None = None) -> None:
        prepare(self.adata, preparation, self.running, time)

    def sam(self, group: str | None, **options: Any) -> None:
        say("Testing genes (SAM)")
        ek.tl.sam(self.adata, group, **options, **self.running.options)
        table = self.add_table("sam.tsv", tables.differential_genes(self.adata))
        count, fdr = table["significant"].sum(), options["fdr"]
        title = f"{count:,} of {len(table):,} genes are significant at an FDR of {fdr:g}. The top genes:"
        show_table(title, table.head(_SHOWN))
        if not count and (chance := self.adata.uns["sam"]["global_pval"]) > fdr:
            print(f"No gene is called, whatever its q-value: shuffled labels often differ as much (p = {chance:.2g}).")

    def select_genes(self, group: str, **options: Any) -> None:
        say("Choosing a signature")
        ek.tl.select_genes(self.adata, group, **options, **self.running.options)
        table = self.add_table("signature.tsv", tables.signature(self.adata))
        show_table(f"A signature of {len(table):,} genes:", table.head(_SHOWN).filter(["rank", "frequency"]))

    def multistep_tree(self, group: str, gene_sets: Any, gene_ids: str | None, **options: Any) -> None:
        say("Growing and cross-validating the tree")
        ek.tl.multistep_tree(self.adata, group, **options, **self.running.options)
        result = self.adata.uns["multistep_tree"]
        self._writers["tree.txt"] = lambda path: path.write_text(result["tree"], encoding="utf-8")
        self._writers["model.json"] = partial(ek.estimators.save_model, self.adata)
        self.add_table("metagenes.tsv", ek.tl.trace_metagenes(self.adata))
        print(f"\n{result['tree'].strip()}")
        if cv := result.get("cv"):
            print(
                f"Accuracy on held-out samples, over {cv['n_folds']} folds: {cv['accuracy']:.1%} (balanced "
                f"{cv['balanced_accuracy']:.1%}; always naming the largest class gives {cv['majority_share']:.1%})",
                flush=True,
            )
        if gene_sets is not None:
            table = self.add_table("enrichment.tsv", ek.tl.enrich_metagenes(self.adata, gene_sets, gene_ids=gene_ids))
            if len(found := table[table["overlap"] > 0]):
                self.extras["enrichment"] = (
                    found.groupby("metagene").head(5).drop(columns="genes").reset_index(drop=True)
                )

    def propagate_labels(self, known: str, **options: Any) -> None:
        say("Labelling samples")
        ek.tl.propagate_labels(self.adata, known, **options, n_jobs=self.running.jobs)
        table = self.add_table("labels.tsv", tables.labels(self.adata))
        new = table[table["known"].isna()]
        title = f"Labels for {len(new):,} unlabelled samples" + f"; the first {_SHOWN}" * (len(new) > _SHOWN)
        show_table(f"{title}:", new.head(_SHOWN)[["propagated", "confidence"]])
        if len(flagged := self.adata.uns["propagate_labels"].get("flagged", ())):
            print(f"The other samples contradict the known labels of: {', '.join(flagged)}")

    def classes(self, group: str) -> pd.Categorical:
        return expression_view(self.adata).groups(group)

    def write(self, folder: Path, command: str, *, report: bool = False, **params: Any) -> None:
        self.adata.uns["analyze"] = record(
            params | {"rng": self.running.seed},
            source=self.title,
            command=command,
            notes=notes,
            skipped=self.skipped,
            **self.extras,
        )
        first: dict[str, Callable[[Path], object]] = {"result.h5ad": partial(ek.write, self.adata)}
        if report:
            first = {"report.html": partial(ek.report.write, self.adata)} | first
        write_folder(folder, first | self._writers)

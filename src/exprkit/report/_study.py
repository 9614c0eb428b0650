"""What all sections know of the study."""

import inspect
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exprkit.core.arrays import Ints
from exprkit.errors import ExprkitWarning, InputError
from exprkit.pl.shown.comparisons import Comparison, comparison_names, stored_comparison
from exprkit.pl.shown.values import Values, gene_names
from exprkit.report._tallies import Tallies
from exprkit.study.design import Design, read_design, sample_roles
from exprkit.study.view import ExpressionView

#: The page holds at most this many results of a gene in a comparison. Beyond it, each keeps its strongest genes.
MOST_RESULTS = 300_000
_OVERVIEW_CELLS = 2**22
_DESIGN_OPTIONS = list(inspect.signature(read_design).parameters)[1:]


@dataclass(frozen=True)
class Study:
    """An AnnData on its way to the page."""

    view: ExpressionView
    #: The records that have a section, by key, in the order of the page.
    records: Mapping[str, Mapping[str, Any]]
    #: The keys of those among them that test genes, the leading one first.
    tests: tuple[str, ...]

    @property
    def run(self) -> Mapping[str, Any]:
        """The record of `exprkit.analyze`; empty if the steps were called one by one."""
        return self.view.adata.uns.get("analyze", {})

    @property
    def is_batch_corrected(self) -> bool:
        return any(step.name == "correct_batches" for step in self.view.lineage.steps)

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies.of(self.view, self.design)

    @cached_property
    def overview(self) -> Values:
        """The values that pictures of the whole study show: all, or evenly spaced genes of a large matrix on disk."""
        if self.view.is_loadable:
            return Values.of(self.view)
        n_genes = len(self.view.genes)
        step = math.ceil(n_genes * len(self.view.samples) / _OVERVIEW_CELLS)
        return Values.of_genes(self.view, np.arange(0, n_genes, max(step, 2)))

    @property
    def n_overview_genes(self) -> int | None:
        """How many genes `overview` has, if not all."""
        return None if self.view.is_loadable else len(self.overview.x)

    @cached_property
    def gene_names(self) -> NDArray[np.object_]:
        return gene_names(self.view)

    def positions(self, genes: Any) -> Ints:
        """Where these genes are, all of which must be there; for an id that repeats, its first row."""
        ids = self.view.genes.index
        first = np.flatnonzero(~ids.duplicated())
        return first[ids[first].get_indexer(genes)]

    @cached_property
    def design(self) -> Design:
        """The design of the leading test, or else of the first result that has one."""
        for record in (*(self.records[key] for key in self.tests), *self.records.values(), self.run):
            params = record.get("params", {})
            given = {"groupby": params.get("known")} | {
                name: params[name] for name in _DESIGN_OPTIONS if name in params
            }
            if any(given.get(name) is not None for name in ("groupby", "outcome", "time")):
                try:
                    with warnings.catch_warnings(action="ignore", category=ExprkitWarning):
                        return read_design(self.view, **given)
                except InputError:
                    continue  # The sample table has changed since.
        return read_design(self.view)

    @cached_property
    def labels(self) -> pd.Categorical | None:
        """Each sample's class, the compared classes first. A sample outside them keeps its own class, or its role."""
        if (classes := self.design.classes) is None:
            return None
        own = pd.Series(self.view.groups(self.design.params["groupby"]), dtype=object)
        roles = pd.Series(sample_roles(self.view))
        labels = pd.Series(classes, dtype=object).combine_first(
            own.where(roles == "study", roles.replace({"pool": "QC pool"}))
        )
        return pd.Categorical(labels, list(dict.fromkeys([*classes.categories, *labels.dropna()])))

    @cached_property
    def comparisons(self) -> dict[tuple[str, str], Comparison]:
        """Every comparison by the key of its test and its name, each cut to its share of `MOST_RESULTS`."""
        names = [(key, name) for key in self.tests for name in comparison_names(self.records[key])]
        whole = ((place, stored_comparison(self.view, *place)) for place in names)
        return {place: replace(each, table=each.table.head(MOST_RESULTS // len(names)).copy()) for place, each in whole}

    @cached_property
    def alarms(self) -> list[str]:
        """Why no list of this study can be trusted, if there is such a reason."""
        if len(said := self.run.get("distrust", ())) or "check_samples" not in self.records:
            return list(said)
        findings = self.records["check_samples"]["findings"]
        return list(dict.fromkeys(findings["message"][findings["severity"] == "critical"]))

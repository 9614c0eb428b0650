"""Finding a model's genes among those of new data, by their names or their symbols."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource, row_blocks
from exprkit.errors import InputError, Option
from exprkit.estimators.model import Model
from exprkit.study.view import ExpressionView


@dataclass(frozen=True)
class Matching:
    """For each gene of a model, the genes of the new data that stand for it."""

    rows: list[list[int]]
    #: What was matched with what, for a note; None if names with names.
    basis: str | None = None

    @classmethod
    def of(cls, wanted: Any, found: Any, basis: str | None = None) -> "Matching":
        """Match by name. One that both sides repeat equally often is matched in order; otherwise rows are averaged."""
        places, asked = _places(found), _places(wanted)
        rows: list[list[int]] = [[] for _ in wanted]
        for name, genes in asked.items():
            for rank, gene in enumerate(genes):
                rows[gene] = [places[name][rank]] if len(places[name]) == len(genes) else places[name]
        return cls(rows, basis)

    @cached_property
    def absent(self) -> Bools:
        """Which of the model's genes the new data lack."""
        return np.array([not rows for rows in self.rows])

    def values(self, x: Floats) -> Floats:
        """Samples x the model's genes, from the new genes x samples, with NaN for absent genes."""
        X = np.full((len(self.rows), x.shape[1]), np.nan)
        X[~self.absent] = x[[rows[0] for rows in self.rows if rows]]
        for gene, rows in enumerate(self.rows):
            if len(rows) > 1:
                X[gene] = gappy.mean(x[rows], axis=0)
        return np.ascontiguousarray(X.T)

    def compacted(self) -> tuple[Ints, "Matching"]:
        """The rows that stand for any gene, and the matching for data that have only those."""
        used = sorted({row for rows in self.rows for row in rows})
        place = {row: number for number, row in enumerate(used)}
        renumbered = [[place[row] for row in rows] for rows in self.rows]
        return np.array(used, dtype=np.int64), Matching(renumbered, self.basis)

    def notes(self) -> Iterator[str]:
        if self.basis is not None:
            yield f"Genes were matched by {self.basis}."
        if several := sum(len(rows) > 1 for rows in self.rows):
            yield f"{several:,} of the model's genes match several rows, whose mean was taken."


@dataclass(frozen=True)
class MatchedSamples:
    """The `RowSource` of samples x a model's genes, from one of samples x the new genes."""

    source: RowSource
    matching: Matching

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape[0], len(self.matching.rows)

    def __getitem__(self, samples: slice, /) -> Floats:
        start, stop, _ = samples.indices(self.shape[0])
        values = np.empty((stop - start, self.shape[1]))
        # The source may be far wider than the result.
        for run in row_blocks((stop - start, self.source.shape[1])):
            values[run] = self.matching.values(self.source[start + run.start : start + run.stop].T)
        return values


def _places(names: Any) -> defaultdict[str, list[int]]:
    places = defaultdict(list)
    for position, name in enumerate(np.asarray(names, dtype=object).tolist()):
        if name:
            places[name].append(position)
    return places


def match_genes(model: Model, view: ExpressionView, gene_symbols: str | None) -> Matching:
    """The way of matching that finds most of the genes that the model uses; with a column named, only by that."""
    if model.genes is None:
        if gene_symbols is not None or len(view.genes) != model.n_genes:
            raise InputError(
                f"The model has no gene names, so the {model.n_genes:,} genes of the training data are needed in "
                f"their order, and without {Option('gene_symbols')}; got {len(view.genes):,}."
            )
        return Matching([[row] for row in range(model.n_genes)])
    ours = {"names": model.genes, "symbols": model.symbols}
    theirs = {"names": view.genes.index.astype(str), "symbols": view.symbols}
    if gene_symbols is not None:
        theirs = {f"column {gene_symbols!r}": view.gene_symbols(gene_symbols)}
    ways = [
        Matching.of(wanted, found, None if own == other == "names" else f"the model's {own} and the data's {other}")
        for own, wanted in ours.items()
        for other, found in theirs.items()
        if wanted is not None and found is not None
    ]
    needed = model.needed
    shares = np.array([np.mean(~way.absent[needed]) if needed.any() else 1.0 for way in ways])
    # Names identify a probe and symbols only its gene, so an earlier way yields only to one that finds far more.
    return ways[int(np.argmax(shares >= shares.max() / 2))]

"""What every reader is given and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exprkit.core.arrays import Bools, Floats
from exprkit.core.scale import Scale
from exprkit.io.declaration import Tool

#: Annotation columns by name. Names may repeat until the AnnData is made.
Columns = list[tuple[str, Any]]
#: The column that keeps names as the file has them, if any was changed.
ORIGINAL = "original_name"
#: The sheets of a workbook that exprkit writes.
OUR_SHEETS = ["expression", "samples", "genes"]


def _lists_nothing(names: Sequence[str]) -> Bools:
    return np.zeros(len(names), dtype=bool)


@dataclass
class Reading:
    """One call's options, and what it finds out and assumes on the way."""

    #: The options of `exprkit.read` that were given.
    given: dict[str, Any] = field(default_factory=dict)
    #: Which of some names the sample sheet lists.
    listed: Callable[[Sequence[str]], Bools] = _lists_nothing
    #: The options that a reader asked for. Any other that was given does not apply to the file.
    used: set[str] = field(default_factory=set)
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: The tool that wrote the table, and the scale that the file's layout implies.
    tool: Tool | None = None
    scale: Scale | None = None
    #: Whether the table was found to have a row per sample.
    turned: bool = False

    def option(self, name: str) -> Any:
        """The value of an option, or None. Asking for it says that it applies."""
        self.used.add(name)
        return self.given.get(name)


@dataclass
class Matrix:
    """A file's content, with names as the file has them."""

    #: Samples x genes.
    values: Floats
    samples: list[str]
    genes: list[str]
    sample_columns: Columns = field(default_factory=list)
    gene_columns: Columns = field(default_factory=list)
    layers: dict[str, NDArray[Any]] = field(default_factory=dict)

    def transposed(self) -> "Matrix":
        layers = {name: layer.T.copy() for name, layer in self.layers.items()}
        return Matrix(self.values.T.copy(), self.genes, self.samples, self.gene_columns, self.sample_columns, layers)

    def with_samples(self, kept: Bools) -> "Matrix":
        if kept.all():
            return self
        return replace(
            self,
            values=self.values[kept],
            samples=list(compress(self.samples, kept)),
            sample_columns=[(name, cells[kept]) for name, cells in self.sample_columns],
            layers={name: layer[kept] for name, layer in self.layers.items()},
        )

    def with_genes(self, kept: Bools) -> "Matrix":
        return self if kept.all() else self.transposed().with_samples(kept).transposed()

    def with_annotations(self, moved: Bools) -> "Matrix":
        """The matrix in which these columns are no samples, but describe the genes."""
        columns = [(self.samples[at], _whole_if_possible(self.values[at])) for at in np.flatnonzero(moved)]
        return replace(self.with_samples(~moved), gene_columns=[*self.gene_columns, *columns])


def _whole_if_possible(values: Floats) -> NDArray[Any]:
    is_whole = (np.abs(values) < 2**53).all() and (values == np.round(values)).all()
    return values.astype(np.int64 if is_whole else np.float64)

"""What every reader is given and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from exprkit.core.arrays import Floats

#: Annotation columns by name. Names may repeat until the AnnData is made.
Columns = list[tuple[str, Any]]
#: The sheets of a workbook that exprkit writes.
OUR_SHEETS = ["expression", "samples", "genes"]


@dataclass(frozen=True)
class Options:
    """The options of `exprkit.read` that readers see."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    id_column: str | None = None
    annotations: Sequence[str] | None = None
    missing: Sequence[str] | None = None
    sheet: str | None = None
    name: str | None = None
    assay: str | None = None


@dataclass
class Reading:
    """One call's options, and what it finds out and assumes on the way."""

    options: Options = field(default_factory=Options)
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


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

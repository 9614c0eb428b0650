"""A matrix that is read in blocks of genes or of samples, whichever a computation needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from exprkit.core.arrays import Floats, as_floats
from exprkit.core.blocks import RowSource, map_blocks


@dataclass(frozen=True)
class Converted:
    """The rows of an array, a sparse matrix or a `RowSource`, made dense and converted as they are read."""

    matrix: Any
    convert: Callable[[Floats], Floats] = as_floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    def __getitem__(self, rows: slice, /) -> Floats:
        block = self.matrix[rows]
        return self.convert(block.toarray() if hasattr(block, "toarray") else block)


def _on_columns(function: Callable[[Floats], Floats], block: Floats, samples: slice) -> Floats:
    return function(block.T)


@dataclass(frozen=True)
class TwoWays:
    """One matrix, as genes x samples and as samples x genes."""

    by_gene: RowSource
    by_sample: RowSource

    @classmethod
    def of(cls, x: Any) -> Self:
        """Both views of genes x samples in memory. A sparse matrix is made dense only block by block."""
        if hasattr(x, "tocsr"):
            return cls(Converted(x.tocsr()), Converted(x.T.tocsr()))
        return cls(Converted(x), Converted(x.T))

    def converted(self, convert: Callable[[Floats], Floats]) -> "TwoWays":
        """The matrix after a function of each value."""
        return TwoWays(Converted(self.by_gene, convert), Converted(self.by_sample, convert))

    def map_columns(self, function: Callable[[Floats], Floats]) -> list[Floats]:
        """The function of genes x some samples, for each block of samples."""
        return map_blocks(partial(_on_columns, function), self.by_sample, 1)

    def per_sample(self, function: Callable[[Floats], Floats]) -> Floats:
        """`map_columns` for a function that returns something for each sample, joined along the last axis."""
        return np.concatenate(self.map_columns(function), axis=-1)

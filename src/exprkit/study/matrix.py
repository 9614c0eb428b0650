"""A matrix of an AnnData and its two tables, whichever way round they lie."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from exprkit.core.arrays import Floats, Ints, as_floats, check_no_infinity
from exprkit.core.blocks import BLOCK_CELLS, RowSource, check_complete
from exprkit.core.labels import class_name
from exprkit.core.two_ways import Converted
from exprkit.errors import InputError, Option, quote_some

#: No more values than this are loaded at once from a matrix on disk. A method needs several copies of them.
MOST_LOADED = 20_000_000


def may_load(cells: int) -> bool:
    """Whether so many values of a matrix on disk may be held in memory."""
    return cells <= MOST_LOADED


@dataclass(frozen=True)
class MatrixView:
    """An AnnData seen as genes and samples, wherever they lie."""

    adata: AnnData
    layer: str | None
    genes_in_obs: bool

    @property
    def genes(self) -> pd.DataFrame:
        """The gene table: ``var``, or ``obs`` for genes x samples."""
        return self.adata.obs if self.genes_in_obs else self.adata.var

    @property
    def samples(self) -> pd.DataFrame:
        return self.adata.var if self.genes_in_obs else self.adata.obs

    @property
    def gene_arrays(self) -> Any:
        """``varm``, or its mirror."""
        return self.adata.obsm if self.genes_in_obs else self.adata.varm

    @property
    def sample_arrays(self) -> Any:
        """``obsm``, or its mirror."""
        return self.adata.varm if self.genes_in_obs else self.adata.obsm

    @property
    def sample_pairs(self) -> Any:
        """``obsp``, or its mirror."""
        return self.adata.varp if self.genes_in_obs else self.adata.obsp

    @property
    def stored(self) -> Any:
        """The matrix as the AnnData holds it."""
        return self.adata.X if self.layer is None else self.adata.layers[self.layer]

    @property
    def in_memory(self) -> bool:
        return isinstance(self.stored, np.ndarray) or sparse.issparse(self.stored)

    @property
    def is_loadable(self) -> bool:
        """Whether the matrix is in memory, or small enough to be brought there."""
        return self.in_memory or may_load(self.adata.n_obs * self.adata.n_vars)

    def check_loadable(self, purpose: str = "This") -> None:
        """Refuse to load a large matrix that was left on disk."""
        if not self.is_loadable:
            raise InputError(
                f"{purpose} needs the matrix in memory, but it is on disk and has more than the {MOST_LOADED:,} values "
                "that are loaded. Use fewer genes or samples; or, with enough memory, read the data without "
                f"{Option('backed', True)}."
            )

    def turn(self, matrix: Any) -> Any:
        """Turn a matrix from the AnnData's orientation to genes x samples, or back."""
        return matrix if self.genes_in_obs else matrix.T

    def source(self) -> RowSource:
        """Genes x samples, not yet checked for infinities; read block by block if the matrix is not in memory."""
        if self.in_memory:
            matrix = self.turn(self.stored)
            return as_floats(matrix.toarray() if sparse.issparse(matrix) else matrix)
        from exprkit.study.lazy import LazyRows

        return LazyRows(self.stored, self.genes_in_obs)

    def blocks(self) -> RowSource:
        """`source`, except that a sparse matrix of several blocks is made dense only block by block."""
        if sparse.issparse(self.stored) and self.adata.n_obs * self.adata.n_vars > BLOCK_CELLS:
            return Converted(self.turn(self.stored).tocsr())
        return self.source()

    def rows(self) -> RowSource:
        """`blocks`, except that a dense matrix of floats or truth values is neither copied nor converted."""
        as_it_is = type(self.stored) is np.ndarray and self.stored.dtype.kind in "fb"
        return self.turn(self.stored) if as_it_is else self.blocks()

    def complete_rows(self, purpose: str, n_jobs: int | None = None) -> RowSource:
        """`source` for a method that cannot work with gaps. A dense float64 matrix is not copied, so may lie turned."""
        as_it_is = type(self.stored) is np.ndarray and self.stored.dtype == np.float64
        rows = self.rows() if as_it_is else self.source()
        check_complete(purpose, rows, self.genes.index, self.samples.index, n_jobs)
        return rows

    def values(self) -> Floats:
        """Genes x samples in memory, with NaN for gaps. It may be the user's own array: never write to it."""
        self.check_loadable()
        values = self.source()[:]
        check_no_infinity(values, self.genes.index, self.samples.index)
        return values

    def cells(self, genes: Ints, samples: Ints) -> Floats:
        """Some genes x some samples of a matrix in memory."""
        stored = self.stored.tocsr() if getattr(self.stored, "format", None) == "coo" else self.stored
        part = self.turn(stored)[genes][:, samples]
        return as_floats(part.toarray() if sparse.issparse(part) else part)

    def column(self, name: str) -> pd.Series:
        """A column of the sample table. Readers turn a slash in its name into an underscore, and so does this."""
        for spelling in (name, name.replace("/", "_")) if isinstance(name, str) else ():
            if spelling in self.samples.columns:
                return self.samples[spelling]
        if self.samples.columns.empty and str(name) not in self.genes.columns:
            raise InputError(
                f"There is no sample column {name!r}: there are none. Give a sheet with {Option('samples')}."
            )
        known = f"Its columns are: {quote_some(self.samples.columns, 20) or 'none'}."
        turned = (
            f" The gene table has it: is the matrix turned? See {Option('gene_axis')}."
            if str(name) in self.genes.columns
            else ""
        )
        raise InputError(f"The sample table has no column {name!r}. {known}{turned}")

    def groups(self, name: str) -> pd.Categorical:
        """A sample column as classes named by text, in the column's category order (else sorted), none unused.

        A missing or blank value has code -1.
        """
        groups = pd.Categorical(self.column(name))
        names = [class_name(label) for label in groups.categories.tolist()]
        kept = [code for code in np.unique(groups.codes) if code >= 0 and names[code].strip()]
        codes = np.full(len(names) + 1, -1)
        codes[kept] = range(len(kept))
        return pd.Categorical.from_codes(codes[groups.codes], [names[code] for code in kept], groups.ordered)

    def result(self, key: str, made_by: str) -> dict[str, Any]:
        """The record that a function left in ``uns``."""
        if key not in self.adata.uns:
            raise InputError(f"There is no result {key!r} in this AnnData. Run exprkit.{made_by} first.")
        return self.adata.uns[key]

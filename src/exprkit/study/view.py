"""The one place that resolves orientation and layer."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from exprkit.core.arrays import Bools, Floats, Ints, as_floats, check_no_infinity
from exprkit.core.blocks import RowSource, check_complete, map_blocks
from exprkit.errors import ExprkitWarning, InputError, check_choice, quote_some
from exprkit.study.annotations import load_annotations

GeneAxis = Literal["var", "obs"] | None


def class_name(label: Any) -> str:
    """A label as text. A column of whole numbers turns to floats when it has a gap, so 1.0 is "1"."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def well_measured(counts: Ints) -> Ints:
    """The genes that may be tested or chosen, given their numbers of measured values.

    With fewer than two, fills would make any difference between classes.
    """
    return np.flatnonzero(counts > 1)


def _count_unmarked(samples: Ints, mask: Floats, rows: slice) -> Ints:
    return samples.size - np.count_nonzero(mask[:, samples] > 0, axis=1)


@dataclass(frozen=True)
class ExpressionView:
    """An AnnData seen as genes and samples, wherever they lie. Make one with `expression_view`."""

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

    def turn(self, matrix: Any) -> Any:
        """From the AnnData's orientation to genes x samples, or back."""
        return matrix if self.genes_in_obs else matrix.T

    def source(self) -> RowSource:
        """Genes x samples, not yet checked for infinities; read block by block if the matrix is not in memory."""
        if self.in_memory:
            matrix = self.turn(self.stored)
            return as_floats(matrix.toarray() if sparse.issparse(matrix) else matrix)
        from exprkit.study.lazy import LazyRows

        return LazyRows(self.stored, self.genes_in_obs)

    def rows(self) -> RowSource:
        """`source`, except that a dense matrix of floats or truth values is neither copied nor converted."""
        as_it_is = type(self.stored) is np.ndarray and self.stored.dtype.kind in "fb"
        return self.turn(self.stored) if as_it_is else self.source()

    def complete_rows(self, purpose: str, n_jobs: int | None = None) -> RowSource:
        """`source` for a method that cannot work with gaps. A dense float64 matrix is not copied, so may lie turned."""
        as_it_is = type(self.stored) is np.ndarray and self.stored.dtype == np.float64
        rows = self.rows() if as_it_is else self.source()
        check_complete(purpose, rows, self.genes.index, self.samples.index, n_jobs)
        return rows

    def values(self) -> Floats:
        """Genes x samples in memory, with NaN for gaps. It may be the user's own array: never write to it."""
        values = self.source()[:]
        check_no_infinity(values, self.genes.index, self.samples.index)
        return values

    @property
    def imputation(self) -> Mapping[str, Any] | None:
        """The record of `exprkit.pp.impute` for this matrix, if it was imputed."""
        record = self.adata.uns.get(imputation_key(self.layer))
        return record if isinstance(record, Mapping) and record.get("mask", "") in self.adata.layers else None

    @property
    def mask(self) -> "ExpressionView | None":
        """The view of the layer that marks this matrix's filled cells, if it may have any.

        Without a record, as after ``anndata.concat`` or for a layer made from a filled one, ``was_missing`` still
        counts; but not for a matrix that was already there, without those gaps, when another was imputed. Only
        values above 0 mark a cell: an outer join pads the layer with NaN.
        """
        if self.imputation is not None:
            return replace(self, layer=self.imputation["mask"])
        records = (replace(self, layer=name).imputation or {} for name in (None, *self.adata.layers))
        if any((self.layer or "X") in list(record.get("unfilled", ())) for record in records):
            return None
        return replace(self, layer="was_missing") if "was_missing" in self.adata.layers else None

    def warn_if_mask_is_lost(self) -> None:
        """For a step that treats fills differently, and has a matrix without gaps."""
        record = self.adata.uns.get(imputation_key(self.layer))
        if self.mask is None and isinstance(record, Mapping) and record.get("n_filled"):
            warnings.warn(
                f"The matrix was imputed, but its layer {record.get('mask')!r} is gone, as it is after raw.to_adata(). "
                "The fills pass for measurements, so gene lists and accuracies will look better than they are. Put "
                f"the layer back, or delete uns[{imputation_key(self.layer)!r}] if the matrix holds no fills.",
                ExprkitWarning,
                stacklevel=4,
            )

    def was_missing(self) -> Bools | None:
        """Genes x samples: the cells that imputation filled, or None if this matrix was not imputed."""
        return None if (mask := self.mask) is None else mask.rows()[:] > 0

    def measured_values(self) -> Floats:
        """`values` with the imputed cells as gaps again."""
        values, filled = self.values(), self.was_missing()
        return values if filled is None else np.where(filled, np.nan, values)

    def measured_counts(self, samples: Ints | None = None) -> Ints:
        """How many of each gene's values, in these samples or in all, were not imputed."""
        chosen = np.arange(len(self.samples)) if samples is None else samples
        if (mask := self.mask) is None:
            self.warn_if_mask_is_lost()
            return np.full(len(self.genes), chosen.size)
        return np.concatenate(map_blocks(partial(_count_unmarked, chosen), mask.rows(), 1))

    def never_measured(self) -> Bools:
        """Genes whose every value was imputed. They are never significant or selected."""
        return self.measured_counts() == 0

    def column(self, name: str) -> pd.Series:
        """A column of the sample table. Readers turn a slash in its name into an underscore, and so does this."""
        for spelling in (name, name.replace("/", "_")) if isinstance(name, str) else ():
            if spelling in self.samples.columns:
                return self.samples[spelling]
        known = f"Its columns are: {quote_some(self.samples.columns, 20) or 'none'}."
        turned = " The gene table has it: is gene_axis right?" if str(name) in self.genes.columns else ""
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


def imputation_key(layer: str | None) -> str:
    """Where in ``uns`` the imputation of a layer is recorded."""
    return "impute" if layer is None else f"impute_{layer}"


def expression_view(adata: AnnData, layer: str | None = None, gene_axis: GeneAxis = None) -> ExpressionView:
    """Resolve where the genes and the values are. Without ``gene_axis``, an ``obs`` index named "gene" turns it."""
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData, got {type(adata).__name__}. exprkit.read makes one from a file.")
    check_choice("gene_axis", gene_axis, ("var", "obs", None))
    if layer is not None and layer not in adata.layers:
        layers = [name for name in adata.layers if name is not None]
        raise InputError(f"There is no layer {layer!r}. The layers are: {quote_some(layers) or 'none'}.")
    if 0 in adata.shape:
        raise InputError(f"The AnnData is empty: its shape is {adata.shape}.")
    if layer is None and adata.X is None:
        raise InputError("The AnnData has no X. Name a layer with layer=.")
    load_annotations(adata)
    named_so = adata.obs_names.name == "gene" or adata.var_names.name == "sample"
    return ExpressionView(adata, layer, gene_axis == "obs" if gene_axis else named_so)

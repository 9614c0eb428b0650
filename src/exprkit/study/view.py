"""The one place that resolves orientation and layer, and says what is known of the matrix there."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import map_blocks
from exprkit.core.scale import Scale
from exprkit.errors import ExprkitWarning, InputError, Option, check_choice, quote_some
from exprkit.study.annotations import load_annotations
from exprkit.study.lineage import Lineage, lineage_of
from exprkit.study.matrix import MatrixView, class_name
from exprkit.study.packed_mask import unpacked_mask

GeneAxis = Literal["var", "obs"] | None

_SYMBOL_COLUMN = re.compile(r"((gene|hgnc|mgi)[ ._]?)?symbols?|gene[ ._]?names?", re.IGNORECASE)


def _count_unmarked(samples: Ints, mask: Floats, rows: slice) -> Ints:
    return samples.size - np.count_nonzero(mask[:, samples] > 0, axis=1)


@dataclass(frozen=True)
class ExpressionView(MatrixView):
    """A matrix with what is known of it: its scale, its steps and its fills. Make one with `expression_view`."""

    @cached_property
    def lineage(self) -> Lineage:
        """What the numbers are and how they came about, as it was when first asked."""
        return lineage_of(self)

    @property
    def scale(self) -> Scale:
        return self.lineage.scale

    def unprepared(self) -> "ExpressionView":
        """The view of the values that the steps of this matrix started from."""
        return self if self.lineage.start is None else replace(self, layer=self.lineage.start)

    @property
    def symbols(self) -> NDArray[np.object_] | None:
        """Each gene's symbol, if the file had them; "" where it has none."""
        return self.gene_symbols(None)

    def gene_symbols(self, column: str | None) -> NDArray[np.object_] | None:
        """The text of a gene column; by default of the one that holds the symbols, if any does."""
        if column is None:
            named = (name for name in self.genes.columns if _SYMBOL_COLUMN.fullmatch(str(name)))
            if (column := "symbol" if "symbol" in self.genes else next(named, None)) is None:
                return None
        if column not in self.genes:
            known = quote_some(self.genes.columns, 20) or "none"
            raise InputError(f"The gene table has no column {column!r}. Its columns are: {known}.")
        return np.array(["" if pd.isna(cell) else class_name(cell) for cell in self.genes[column]], dtype=object)

    @property
    def imputation(self) -> Mapping[str, Any] | None:
        """The record of `exprkit.pp.impute` for this matrix, if it was imputed."""
        record = self.adata.uns.get(imputation_key(self.layer))
        return record if isinstance(record, Mapping) and "mask" in record else None

    @property
    def mask(self) -> "ExpressionView | None":
        """The view of the layer that marks this matrix's filled cells, if it may have any.

        Without a record, as after ``anndata.concat`` or for a layer made from a filled one, ``was_missing`` still
        counts; but not for a matrix that was already there, without those gaps, when another was imputed. Only
        values above 0 mark a cell: an outer join pads the layer with NaN. If the layer is gone, as it is after
        ``raw.to_adata()``, the copy in the record serves.
        """
        records = [
            record
            for key, record in self.adata.uns.items()
            if key.split("_")[0] == "impute" and isinstance(record, Mapping) and "mask" in record
        ]
        own = self.imputation
        if own is None and any((self.layer or "X") in list(record.get("unfilled", ())) for record in records):
            return None
        name = "was_missing" if own is None else own["mask"]
        if name in self.adata.layers:
            return replace(self, layer=name)
        packed = next((record["cells"] for record in records if record["mask"] == name and "cells" in record), None)
        filled = None if packed is None else unpacked_mask(packed, self)
        return None if filled is None else ExpressionView(AnnData(self.turn(filled)), None, self.genes_in_obs)

    def warn_if_mask_is_lost(self) -> None:
        """For a step that treats fills differently, and has a matrix without gaps."""
        if self.mask is None and (record := self.imputation) is not None and record.get("n_filled"):
            warnings.warn(
                f"The matrix was imputed, but its layer {record['mask']!r} is gone, and its genes or samples are no "
                "longer those on record. The fills pass for measurements, so gene lists and accuracies will look "
                f"better than they are. Put the layer back, or delete uns[{imputation_key(self.layer)!r}] if the "
                "matrix holds no fills.",
                ExprkitWarning,
                stacklevel=4,
            )

    def was_missing(self) -> Bools | None:
        """Genes x samples: the cells that imputation filled, or None if this matrix was not imputed."""
        if (mask := self.mask) is None:
            return None
        mask.check_loadable()
        return mask.rows()[:] > 0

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
        raise InputError(f"The AnnData has no X. Name a layer with {Option('layer')}.")
    load_annotations(adata)
    named_so = adata.obs_names.name == "gene" or adata.var_names.name == "sample"
    return ExpressionView(adata, layer, gene_axis == "obs" if gene_axis else named_so)

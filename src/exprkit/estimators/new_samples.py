"""Finding a model's genes in an AnnData, a DataFrame or an array."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from exprkit.core.arrays import Bools, Ints
from exprkit.errors import InputError, Option, quote_some


def is_anndata(data: Any) -> bool:
    return hasattr(data, "obs_names")


def as_frame(data: Any, layer: str | None = None) -> pd.DataFrame:
    """The values with their names, in the orientation that they have."""
    if is_anndata(data):
        if layer is not None and layer not in data.layers:
            raise InputError(f"There is no layer {layer!r}.")
        if (matrix := data.X if layer is None else data.layers[layer]) is None:
            raise InputError(f"The AnnData has no X. Name a layer with {Option('layer')}.")
        return as_frame(matrix[:]).set_axis(data.obs_names).set_axis(data.var_names, axis=1)
    if layer is not None:
        raise InputError(f"{Option('layer')} applies only to an AnnData.")
    if isinstance(data, pd.DataFrame):
        return data
    matrix = data.toarray() if sparse.issparse(data) else np.asarray(data)
    if matrix.ndim != 2:
        raise InputError("Expected an AnnData, a DataFrame or a two-dimensional array of samples x genes.")
    return pd.DataFrame(matrix, copy=False)


def has_genes_in_rows(frame: pd.DataFrame, genes: Any) -> bool:
    """Whether more of the genes name a row than a column."""
    across, down = (pd.Index(genes).isin(names.astype(str)).sum() for names in (frame.columns, frame.index))
    return down > across or (down == across and (frame.index.name == "gene" or frame.columns.name == "sample"))


def columns_by_name(names: pd.Index, genes: Any, needed: Bools) -> Ints:
    """The position of each gene among the names, or -1. A gene without a name is never found."""
    wanted, found = pd.Index(genes), names.astype(str)
    is_named = wanted != ""
    if found.size == wanted.size and (found == wanted)[is_named].all():
        return np.where(is_named, np.arange(found.size), -1)
    repeats = wanted.isin(found[found.duplicated()]) | wanted.duplicated(keep=False)
    if (ambiguous := repeats & needed & is_named).any():
        raise InputError(
            f"These genes cannot be matched, because their names repeat: {quote_some(wanted[ambiguous].unique())}. "
            "Make the names unique, or give the genes in the order of the training data."
        )
    columns = pd.Series(np.arange(found.size), found)[~found.duplicated()].reindex(wanted, fill_value=-1)
    return np.where(repeats | ~is_named, -1, columns)


def preparation_mark(data: Any, layer: str | None) -> int | None:
    """A number that a matrix prepared by exprkit's steps shares with its own subsets, and with no other matrix."""
    records = data.uns.get("scale") if is_anndata(data) else None
    record = records.get("X" if layer is None else f"layer_{layer}", {}) if isinstance(records, Mapping) else {}
    if "steps" not in record or "fingerprint" not in record:
        return None
    return zlib.crc32(np.ascontiguousarray(record["fingerprint"]["values"], dtype="<f8").tobytes())

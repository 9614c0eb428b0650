"""Writing h5ad and zarr so that every supported anndata reads them, without changing or loading the AnnData."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
import zarr
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset
from anndata.io import sparse_dataset, write_elem

from exprkit.core.blocks import row_blocks
from exprkit.errors import InputError
from exprkit.study.annotations import load_annotations
from exprkit.study.view import GeneAxis


def write_store(adata: AnnData, path: Path, kind: str, gene_axis: GeneAxis) -> None:
    load_annotations(adata)
    # pandas 3 would have text stored as nullable strings, which anndata 0.12 reads but then refuses to write.
    with anndata.settings.override(allow_write_nullable_strings=False), warnings.catch_warnings():
        if kind == "h5ad":
            with h5py.File(path, "w") as file:
                _write_anndata(file["/"], adata, gene_axis)
        else:
            warnings.filterwarnings("ignore", "zarr v3 autosharding")
            _write_anndata(zarr.open_group(path, mode="w", zarr_format=2), adata, gene_axis)


def _write_anndata(group: Any, adata: AnnData, gene_axis: GeneAxis) -> None:
    group.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    for axis in ("obs", "var"):
        frame, arrays = getattr(adata, axis), dict(getattr(adata, f"{axis}m"))
        if gene_axis is not None:
            # The names of the indexes are how the file remembers its orientation.
            name = "gene" if axis == gene_axis else "sample"
            frame = frame.rename_axis(name)
            arrays = {k: v.rename_axis(name) if isinstance(v, pd.DataFrame) else v for k, v in arrays.items()}
        _write(group, axis, frame)
        _write(group, f"{axis}m", arrays)
        _write(group, f"{axis}p", getattr(adata, f"{axis}p"))
    _write(group, "uns", adata.uns)
    _write(group, "layers", {})
    for name in _checked_keys([name for name in adata.layers if name is not None], "layers"):
        _write_matrix(group["layers"], name, adata.layers[name])
    _write_matrix(group, "X", adata.X)
    if adata.raw is not None:
        _write(group, "raw", {"var": adata.raw.var, "varm": adata.raw.varm})
        group["raw"].attrs["encoding-type"] = "raw"
        _write_matrix(group["raw"], "X", adata.raw.X)


def _write(group: Any, key: str, value: Any) -> None:
    portable = _portable(value, key)
    try:
        write_elem(group, key, portable)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # anndata, h5py and zarr have no common class for a value that they cannot hold.
        detail = " ".join([str(error), *getattr(error, "__notes__", [])])
        raise InputError(f"Something in {key} cannot be saved: {detail}. Remove or convert it.") from error


def _checked_keys(keys: Any, where: str) -> Any:
    for key in keys:
        if not isinstance(key, str) or "/" in key or key in ("", ".", ".."):
            raise InputError(
                f"The name {key!r} in {where} cannot be saved: it must be text without a slash. Rename it."
            )
    return keys


def _portable(value: Any, where: str) -> Any:
    """The value with its tables' text in the forms that every anndata can write."""
    if isinstance(value, Mapping):
        return {key: _portable(value[key], f"{where}[{key!r}]") for key in _checked_keys(value, where)}
    if not isinstance(value, pd.DataFrame):
        return value
    if not value.columns.is_unique:
        raise InputError(f"{where} has two columns of one name, so it cannot be saved. Rename one.")
    frame = value.set_axis(_plain_text(value.index))
    for key in _checked_keys(value.columns, where):
        column = frame[key]
        if pd.api.types.is_string_dtype(column.dtype) and column.isna().any():
            column = column.astype("category")
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.rename_categories(_plain_text(column.cat.categories))
        frame[key] = _plain_text(column)
    return frame


def _plain_text(values: Any) -> Any:
    return values.astype(object) if isinstance(values.dtype, pd.StringDtype) else values


def _write_matrix(group: Any, key: str, matrix: Any) -> None:
    """Copy a matrix on disk block by block. anndata does that itself for a Dask array."""
    if isinstance(matrix, h5py.Dataset | zarr.Array):
        create = group.create_dataset if isinstance(group, h5py.Group) else group.create_array
        target = create(key, shape=matrix.shape, dtype=matrix.dtype)
        target.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        for rows in row_blocks(matrix.shape):
            target[rows] = matrix[rows]
    elif isinstance(matrix, CSRDataset | CSCDataset):
        by_rows = matrix.format == "csr"
        for run in row_blocks(matrix.shape if by_rows else matrix.shape[::-1]):
            block = matrix[run] if by_rows else matrix[:, run]
            if run.start == 0:
                write_elem(group, key, block, dataset_kwargs={"indptr_dtype": np.int64})
            else:
                sparse_dataset(group[key]).append(block)
    elif isinstance(group, zarr.Group) and isinstance(getattr(matrix, "_meta", None), np.ndarray):
        # Unless it is given chunks, anndata 0.14 asks for shards for a dense Dask array, and zarr format 2 has none.
        write_elem(group, key, matrix, dataset_kwargs={"chunks": matrix.chunksize})
    elif matrix is not None:
        write_elem(group, key, matrix)

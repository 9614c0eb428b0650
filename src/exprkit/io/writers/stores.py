"""Writing h5ad and zarr so that every supported anndata reads them, without changing or loading the AnnData."""

import io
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
from exprkit.io.readers.zarr_chunks import ALL_CHUNKS
from exprkit.study.annotations import load_annotations
from exprkit.study.view import GeneAxis


def write_store(adata: AnnData, path: Path, kind: str, gene_axis: GeneAxis) -> None:
    load_annotations(adata)
    # pandas 3 would have text stored as nullable strings, which anndata 0.12 reads but then refuses to write.
    with anndata.settings.override(allow_write_nullable_strings=False), warnings.catch_warnings():
        (_write_h5ad if kind == "h5ad" else _write_zarr)(adata, path, gene_axis)


class _PatientFile(io.FileIO):
    """A file that keeps the first failure to itself, since HDF5 crashes when it cannot flush and close."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        while rest and self.failure is None:
            try:
                rest = rest[super().write(rest) :]
            except OSError as error:
                self.failure = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0


def _write_h5ad(adata: AnnData, path: Path, gene_axis: GeneAxis) -> None:
    with _PatientFile(path, "w+") as stream:
        try:
            with h5py.File(stream, "w") as file:
                _write_anndata(file["/"], adata, gene_axis)
        finally:
            # Whatever else went wrong after it is only its consequence.
            if stream.failure is not None:
                raise stream.failure


def _write_zarr(adata: AnnData, path: Path, gene_axis: GeneAxis) -> None:
    """Write a zarr store with every chunk, so that a reader can tell a lost one from one of zeros."""
    warnings.filterwarnings("ignore", "zarr v3 autosharding")
    group = zarr.open_group(path, mode="w", zarr_format=2)
    with zarr.config.set({"array.write_empty_chunks": True}):
        _write_anndata(group, adata, gene_axis)
    for _, member in group.members(max_depth=None):
        if isinstance(member, zarr.Array):
            member.attrs[ALL_CHUNKS] = True


def _write_anndata(group: Any, adata: AnnData, gene_axis: GeneAxis) -> None:
    """Write every part of an AnnData to an HDF5 or zarr group."""
    group.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    for axis in ("obs", "var"):
        frame = getattr(adata, axis)
        arrays = dict(getattr(adata, f"{axis}m"))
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

"""Reading AnnData's own formats, h5ad and zarr."""

import math
import warnings
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any

import anndata
import h5py
import zarr
from anndata import AnnData
from anndata.experimental import read_dispatched

from exprkit.errors import InputError, Option
from exprkit.io.limits import check_unpacked_size
from exprkit.io.readers.zarr_chunks import check_whole
from exprkit.study.lazy import as_dask_array
from exprkit.study.record import FORMAT_VERSION

_ON_DISK = ("X", "layers", "raw")


def read_store(path: Path, kind: str, *, backed: bool) -> AnnData:
    """The AnnData as it was stored."""
    # A backed matrix is read later, and perhaps from another working folder.
    path = path.resolve()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(Observation|Variable) names are not unique")
            warnings.filterwarnings("ignore", "Object at .* is not recognized as a component")
            adata = _read_h5ad(path, backed) if kind == "h5ad" else _read_zarr(path, backed)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # HDF5, zarr and anndata have no common class for a file that they cannot read.
        raise InputError(f"It is damaged, cut off or not an AnnData {kind} file ({error}).") from error
    for key, entry in adata.uns.items():
        ours = isinstance(entry, Mapping) and "params" in entry and "version" in entry
        if ours and isinstance(found := entry.get("format_version"), Real) and float(found) > FORMAT_VERSION:
            raise InputError(
                f"Its result {key!r} was stored by exprkit {entry['version']} in format {found}, and this exprkit "
                f"reads formats up to {FORMAT_VERSION}. Upgrade exprkit."
            )
    return adata


def _check_declared_size(arrays: Mapping[str, Any], stored: int, lazy: tuple[str, ...]) -> None:
    loaded = [array for name, array in arrays.items() if name.split("/")[0] not in lazy]
    check_unpacked_size(sum(math.prod(array.shape or ()) * array.dtype.itemsize for array in loaded), stored)


def _read_h5ad(path: Path, backed: bool) -> AnnData:
    """Check the file's links and arrays, and then read or open it."""
    with h5py.File(path, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        arrays = {}
        for name, link in links.items():
            item = None if isinstance(link, h5py.ExternalLink) else file[name]
            if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
                raise InputError(f"Its entry {name!r} points into another file, which exprkit does not follow.")
            if isinstance(item, h5py.Dataset):
                arrays[name] = item
        _check_declared_size(arrays, path.stat().st_size, _ON_DISK if backed else ())
        # anndata's backed mode loads the layers, each of which is as large as X.
        if backed and any(name.startswith("layers/") for name in arrays):
            return _read_lazily(file["/"])
    return anndata.read_h5ad(path, backed="r" if backed else None)


def _zarr_arrays(group: zarr.Group) -> Iterator[tuple[str, zarr.Array]]:
    for name, member in group.members(max_depth=None):
        if isinstance(member, zarr.Array):
            layout = member.metadata.to_dict()
            if "pickle" in str([layout.get(key) for key in ("filters", "compressor", "codecs")]).lower():
                raise InputError(f"Its entry {name!r} is pickled. Reading it could run code, so exprkit refuses it.")
            yield name, member


def _read_zarr(path: Path, backed: bool) -> AnnData:
    group = zarr.open_group(path, mode="r", use_consolidated=False)
    stored = sum(file.stat().st_size for file in path.rglob("*"))
    arrays = dict(_zarr_arrays(group))
    _check_declared_size(arrays, stored, _ON_DISK if backed else ())
    check_whole(path, group, arrays)
    return _read_lazily(group) if backed else anndata.read_zarr(group)


def _read_lazily(group: h5py.Group | zarr.Group) -> AnnData:
    """Read a store, with X and the layers as Dask arrays."""
    if find_spec("dask") is None:
        raise InputError(f"{Option('backed', True)} needs Dask for this file. Install exprkit with its extra 'dask'.")

    def read_entry(read: Any, name: str, entry: Any, iospec: Any) -> Any:
        if iospec.encoding_type == "anndata":
            return AnnData(**{key: read_dispatched(entry[key], read_entry) for key in entry})
        is_matrix = name.strip("/") in ("X", "raw/X") or name.lstrip("/").startswith("layers/")
        return as_dask_array(entry) if is_matrix and iospec.encoding_type != "null" else read(entry)

    return read_dispatched(group, read_entry)

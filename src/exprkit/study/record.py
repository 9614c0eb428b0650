"""Storing results so that they survive h5ad."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from exprkit._version import __version__
from exprkit.errors import InputError

#: The layout of stored results. Raise it only together with a migration and a new fixture.
FORMAT_VERSION = 1


def storable(value: Any) -> Any:
    """The value as h5ad can hold it: sequences become arrays, and entries that are None are left out."""
    if isinstance(value, Mapping):
        return {str(key): storable(entry) for key, entry in value.items() if entry is not None}
    if isinstance(value, list | tuple | range | np.ndarray):
        array = np.asarray(value)
        return array.astype(object) if array.dtype.kind == "U" else array
    return value.item() if isinstance(value, np.generic) else value


def record(params: Mapping[str, Any], **results: Any) -> dict[str, Any]:
    """The ``uns`` entry of a function: its parameters (the seed as ``rng``), its results and the versions.

    Users' text, such as a group name, belongs in values: h5ad refuses a slash in a key or a column name.
    """
    return storable({"params": params, **results, "version": __version__, "format_version": FORMAT_VERSION})


def check_layer_name(key: str) -> str:
    """Refuse a ``key_added`` that h5ad could not save."""
    if not isinstance(key, str) or not key or "/" in key:
        raise InputError(f"key_added must be text without a slash; got {key!r}.")
    return key


def check_key(key: str) -> str:
    """`check_layer_name` for a result in ``uns``, which must not replace the record of how the data were prepared."""
    if check_layer_name(key) in ("read", "log2", "impute", "analyze") or key.startswith("impute_"):
        raise InputError(f"key_added={key!r} is the name of a record that exprkit keeps itself. Choose another.")
    return key


def own_data(adata: AnnData) -> None:
    """Turn a view into an AnnData of its own, as scanpy does before it stores. Call it once nothing can fail."""
    if adata.is_view:
        if adata.isbacked:
            raise InputError("Results cannot be stored in a view of a backed AnnData. Call .to_memory() on it first.")
        adata._init_as_actual(adata.copy())


def replace_x(adata: AnnData, matrix: Any) -> None:
    """Set ``X``. A backed AnnData lets go of its file, which stays as it is."""
    if not adata.isbacked:
        adata.X = matrix
        return
    from exprkit.study.lazy import as_dask_array

    if (raw := adata.raw) is not None:
        raw = AnnData(as_dask_array(adata.file["raw/X"]), var=raw.var, varm=dict(raw.varm))
    adata.file.close()
    adata.file.filename = None
    adata.X, adata.raw = matrix, raw

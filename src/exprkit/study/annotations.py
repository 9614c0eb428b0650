"""An AnnData from anndata's ``read_lazy``, in which even the tables and ``uns`` are on disk."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData


def _loaded(value: Any) -> Any:
    if hasattr(value, "to_memory"):
        return value.to_memory()
    if isinstance(value, Mapping):
        return {key: _loaded(entry) for key, entry in value.items()}
    if not hasattr(value, "compute"):
        return value
    array = np.asarray(value)
    # From h5ad, text comes as bytes.
    as_text = np.frompyfunc(lambda cell: cell.decode() if isinstance(cell, bytes) else cell, 1, 1)
    return as_text(array.astype(object)) if array.dtype.kind in "OT" else array


def load_annotations(adata: AnnData) -> None:
    """Bring all but the matrices into memory, if they are not."""
    if isinstance(adata.obs, pd.DataFrame) and isinstance(adata.var, pd.DataFrame):
        return
    adata.obs = _loaded(adata.obs)
    adata.var = _loaded(adata.var)
    adata.uns = _loaded(adata.uns)
    if (raw := adata.raw) is not None:
        adata.raw = AnnData(raw.X, var=_loaded(raw.var), varm=_loaded(raw.varm))
    for arrays in (adata.obsm, adata.varm):
        arrays.update({name: entry.to_memory() for name, entry in arrays.items() if hasattr(entry, "to_memory")})

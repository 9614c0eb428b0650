"""Storing results so that they survive h5ad."""

from collections.abc import Collection, Mapping
from typing import Any, TypeGuard

import numpy as np
from anndata import AnnData

from exprkit._version import FORMAT_VERSION, __version__
from exprkit.errors import InputError
from exprkit.estimators.steps import STEPS
from exprkit.study.lineage import record_lineage
from exprkit.study.view import ExpressionView

_PLACES = ("genes", "samples", "gene_arrays", "sample_arrays", "sample_pairs")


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


def _describes_data(key: str) -> bool:
    """Whether the entry of ``uns`` says how the data were read or prepared."""
    return key in ("read", "scale", "steps", "average_replicates", *STEPS) or key.startswith("impute_")


def check_key(key: str) -> str:
    """`check_layer_name` for a result in ``uns``, which must not replace the record of how the data were prepared."""
    if _describes_data(check_layer_name(key)) or key == "analyze":
        raise InputError(f"key_added={key!r} is the name of a record that exprkit keeps itself. Choose another.")
    return key


def own_data(adata: AnnData) -> None:
    """Turn a view into an AnnData of its own, as scanpy does before it stores. Call it once nothing can fail."""
    if adata.is_view:
        if adata.isbacked:
            raise InputError("Results cannot be stored in a view of a backed AnnData. Call .to_memory() on it first.")
        adata._init_as_actual(adata.copy())


def _places(view: ExpressionView) -> dict[str, Any]:
    """Where outputs can lie, by the names that `store` and its records use."""
    return {name: getattr(view, name) for name in _PLACES} | {"uns": view.adata.uns}


def store(view: ExpressionView, key: str, params: Mapping[str, Any], **results: Any) -> None:
    """Store a function's record as ``uns[key]``, in place of an earlier one and its outputs. Call it last.

    The results ``genes`` and ``samples`` (columns), ``gene_arrays``, ``sample_arrays``, ``sample_pairs`` and ``uns``
    (further entries), if they are mappings, are outputs: they are put in those places, and the record lists them.
    """
    lineage = view.lineage
    outputs = {place: results.pop(place) for place in _places(view) if isinstance(results.get(place), Mapping)}
    entry = record(params, **results, outputs={place: list(named) for place, named in outputs.items() if named})
    own_data(view.adata)
    forget(view, key, keep=_named_columns(params))
    for place, named in outputs.items():
        for name, value in named.items():
            _places(view)[place][name] = value
    view.adata.uns[key] = entry
    record_lineage(view, lineage)


def _named_columns(params: Mapping[str, Any]) -> list[str]:
    return [value for value in params.values() if isinstance(value, str)]


def forget(view: ExpressionView, key: str, keep: Collection[str] = ()) -> None:
    """Remove a record and the outputs that it lists, except those named in ``keep`` or listed by another record."""
    uns = view.adata.uns
    listed = _outputs(uns.pop(key, None))
    for place, name in listed.difference(*map(_outputs, uns.values())):
        if name in (container := _places(view)[place]) and name not in keep:
            del container[name]


def _outputs(entry: object) -> set[tuple[str, str]]:
    if not is_record(entry):
        return set()
    listed = _outputs_of_format_1(entry) if entry["format_version"] == 1 else entry.get("outputs", {})
    return {(place, name) for place, names in listed.items() for name in names}


def _outputs_of_format_1(entry: Mapping[str, Any]) -> dict[str, list[str]]:
    """Format 1 names its outputs here and there, and not their places."""
    named = (entry.get(key) for key in ("columns", "keys"))
    names = [name for each in named if isinstance(each, Mapping) for name in each.values()]
    names += [entry.get("scores"), entry.get("graph")]
    return {place: [name for name in names if isinstance(name, str)] for place in _PLACES}


def written_columns(view: ExpressionView) -> set[str]:
    """The columns of the sample table that exprkit wrote, and that are therefore no part of the sheet."""
    return {name for entry in view.adata.uns.values() for place, name in _outputs(entry) if place == "samples"}


def is_record(entry: object) -> TypeGuard[Mapping[str, Any]]:
    """Whether an entry of ``uns`` was made by `record`."""
    return isinstance(entry, Mapping) and "format_version" in entry and "params" in entry


def result_keys(adata: AnnData) -> list[str]:
    """The entries of ``uns`` that hold the result of an analysis."""
    return [key for key, entry in adata.uns.items() if is_record(entry) and not _describes_data(key)]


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

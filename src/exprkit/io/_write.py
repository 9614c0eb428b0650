"""`write`: choosing the writer."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from anndata import AnnData

from exprkit.atomic import atomic_path
from exprkit.errors import InputError, check_choice
from exprkit.io.writers.delimited import SEPARATORS
from exprkit.io.writers.stores import write_store
from exprkit.io.writers.text import ending, is_compressed
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

#: The module and function for each ending. They are imported when needed, since some are slow to load.
_TEXT_WRITERS = {
    **dict.fromkeys(SEPARATORS, ("writers.delimited", "write_delimited")),
    ".gct": ("writers.gct", "write_gct"),
    ".arff": ("writers.arff", "write_arff"),
}
_WRITERS = {**_TEXT_WRITERS, ".xlsx": ("writers.xlsx", "write_xlsx"), ".rds": ("writers.rds", "write_rds")}
_STORES = (".h5ad", ".zarr")


def output_format(path: Path) -> str:
    """The ending that names the format, which must be one that can be written."""
    kind = ending(path)
    if kind not in (_TEXT_WRITERS if is_compressed(path) else (*_STORES, *_WRITERS)):
        raise InputError(
            f"Cannot tell the format of {path.name}. End the name with one of {', '.join([*_STORES, *_WRITERS])}; text "
            "formats may add .gz."
        )
    return kind


def keeps_annotations(path: Path) -> bool:
    """Whether the format that a name's ending says holds more of the samples and genes than their names."""
    return output_format(path) not in SEPARATORS


def write(
    adata: AnnData,
    path: str | os.PathLike[str],
    *,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    overwrite: bool = True,
) -> None:
    """Write an AnnData, whole or not at all, in the format that the name's ending says.

    Parameters
    ----------
    adata
        It is left unchanged. A backed or Dask matrix is written block by block, except to ARFF and rds.
    path
        ``.h5ad`` and ``.zarr`` keep everything. ``.xlsx``, ``.gct`` and ``.rds`` keep one matrix with the sample and
        gene tables, ``.arff`` with the sample table, and ``.tsv``, ``.txt`` and ``.csv`` with the names alone. Text
        formats may end in ``.gz``, ``.bz2`` or ``.xz`` as well.
    layer
        The matrix to write instead of ``X``, for formats that hold only one.
    gene_axis
        "obs" if the AnnData is genes x samples and its indexes are not named so.
    overwrite
        Whether to replace a file that exists.
    """
    path = Path(path)
    kind = output_format(path)
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData and then a path, got {type(adata).__name__} first.")
    if kind in _STORES:
        check_choice("gene_axis", gene_axis, ("var", "obs", None))
        if layer is not None:
            raise InputError(f"A {kind} file holds every layer, so leave out layer=.")
        with atomic_path(path, overwrite=overwrite) as temporary:
            write_store(adata, temporary, kind[1:], gene_axis)
        return
    view = expression_view(adata, layer, gene_axis)
    module, function = _WRITERS[kind]
    writer: Callable[[ExpressionView, Path], None] = getattr(import_module(f"exprkit.io.{module}"), function)
    with atomic_path(path, overwrite=overwrite) as temporary:
        writer(view, temporary)

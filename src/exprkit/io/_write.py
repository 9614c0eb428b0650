"""`write`: choosing the writer."""

import os
from contextlib import ExitStack
from pathlib import Path

from anndata import AnnData

from exprkit.atomic import atomic_path
from exprkit.errors import InputError, Option, check_choice
from exprkit.io.companion import Companion, companion_path
from exprkit.io.declaration import Format, resolve
from exprkit.io.registry import FORMATS
from exprkit.io.writers.stores import write_store
from exprkit.io.writers.text import ending, is_compressed
from exprkit.study.view import GeneAxis, expression_view


def _format_of(path: Path) -> Format:
    for kind in FORMATS:
        if ending(path) in kind.endings and (kind.is_text or not is_compressed(path)):
            return kind
    endings = ", ".join(each for kind in FORMATS for each in kind.endings)
    raise InputError(
        f"Cannot tell the format of {path.name}. End the name with one of {endings}; text formats may add .gz."
    )


def output_format(path: Path) -> str:
    """The ending that names the format, which must be one that can be written."""
    _format_of(path)
    return ending(path)


def keeps_annotations(path: Path) -> bool:
    """Whether the format that a name's ending says holds more of the samples and genes than their names."""
    return _format_of(path).keeps_annotations


def write(
    adata: AnnData,
    path: str | os.PathLike[str],
    *,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    overwrite: bool = True,
) -> None:
    """Write an AnnData, whole or not at all, in the format that the name's ending says.

    Only h5ad and zarr hold which cells are fills, and a scale that the values do not tell. For other formats these go
    to ``NAME.exprkit.npz`` beside the file, where `exprkit.read` finds them.

    Parameters
    ----------
    adata
        It is left unchanged. A backed or Dask matrix is written block by block, except to xlsx, ARFF and rds.
    path
        ``.h5ad`` and ``.zarr`` keep everything. ``.xlsx``, ``.gct`` and ``.rds`` keep one matrix with the sample and
        gene tables, ``.arff`` with the sample table, and ``.tsv``, ``.txt``, ``.csv`` and ``.parquet`` with the names
        alone. Text formats may end in ``.gz``, ``.bz2`` or ``.xz`` as well.
    layer
        The matrix to write instead of ``X``, for formats that hold only one.
    gene_axis
        "obs" if the AnnData is genes x samples and its indexes are not named so.
    overwrite
        Whether to replace a file that exists.
    """
    path = Path(path)
    kind = _format_of(path)
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData and then a path, got {type(adata).__name__} first.")
    if kind.writer is None:
        check_choice("gene_axis", gene_axis, ("var", "obs", None))
        if layer is not None:
            raise InputError(f"The format of {path.name} holds every layer, so leave out {Option('layer')}.")
        with atomic_path(path, overwrite=overwrite) as temporary:
            write_store(adata, temporary, kind.name, gene_axis)
        return
    view = expression_view(adata, layer, gene_axis)
    companion = Companion.of(view)
    beside = companion_path(path.expanduser())
    with ExitStack() as stack:
        resolve(kind.writer)(view, stack.enter_context(atomic_path(path, overwrite=overwrite)))
        if companion is not None:
            companion.write(view, stack.enter_context(atomic_path(beside)))
    if companion is None and beside.is_file():
        beside.unlink()

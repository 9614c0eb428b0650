"""The file beside a matrix that holds what its format cannot: which cells are fills, their errors, and the scale."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.core.blocks import RowSource, row_blocks
from exprkit.core.scale import SCALES, Scale
from exprkit.io.reading import Matrix, Reading
from exprkit.study.scale_guess import some_rows
from exprkit.study.view import ExpressionView

_VERSION = 1
_MASK = "was_missing"
_ERRORS = "standard_error"


def companion_path(path: Path) -> Path:
    """Where `exprkit.write` keeps the fills and the scale of a matrix, if the format at ``path`` cannot."""
    return path.with_name(f"{path.name}.exprkit.npz")


def _digest(source: RowSource) -> str:
    """Of the values of genes x samples, so that it outlasts a change of line ends but not of a number."""
    digest = hashlib.sha256(str(tuple(source.shape)).encode())
    for rows in row_blocks(source.shape):
        block = np.asarray(source[rows], dtype="<f8")
        # There are many NaNs, and two zeros.
        digest.update(np.where(np.isnan(block), np.nan, block + 0.0).tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Companion:
    """What a format would lose of a matrix."""

    scale: Scale
    #: Genes x samples, at one bit a cell along the samples.
    mask: np.ndarray | None
    #: One for each fill.
    errors: Floats | None

    @classmethod
    def of(cls, view: ExpressionView) -> "Companion | None":
        """The companion of a matrix; None if there are no fills, and the values tell their scale."""
        scale, guess = view.scale, Scale.guess(some_rows(view))
        mask, errors = _fills(view)
        is_told = (scale.name, scale.zeros_are_gaps, scale.origin) == (guess.name, guess.zeros_are_gaps, None)
        return None if mask is None and (is_told or scale.source == "guess") else cls(scale, mask, errors)

    def write(self, view: ExpressionView, path: Path) -> None:
        about = {"version": _VERSION, "digest": _digest(view.source()), "scale": asdict(self.scale)}
        arrays: dict[str, Any] = {_MASK: self.mask, _ERRORS: self.errors, "about": json.dumps(about)}
        with path.open("wb") as file:
            np.savez_compressed(file, **{name: array for name, array in arrays.items() if array is not None})


def _fills(view: ExpressionView) -> tuple[np.ndarray | None, Floats | None]:
    """The packed mask and the standard errors, read a block at a time."""
    if view.mask is None:
        return None, None
    layer = (view.mask.layer or "").replace(_MASK, _ERRORS)
    marks = view.mask.rows()
    errors = replace(view, layer=layer).rows() if layer in view.adata.layers else None
    bits, per_fill = [], []
    for rows in row_blocks(marks.shape):
        filled = marks[rows] > 0
        bits.append(np.packbits(filled, axis=1))
        if errors is not None:
            per_fill.append(errors[rows][filled])
    if not any(block.any() for block in bits):
        return None, None
    return np.concatenate(bits), np.concatenate(per_fill) if per_fill else None


def restore(matrix: Matrix, path: Path, reading: Reading) -> None:
    """Give a matrix the fills and the scale that were written beside it, unless it has changed since."""
    beside = companion_path(path)
    if not beside.is_file():
        return
    try:
        with beside.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            about = json.loads(str(stored["about"]))
            scale = Scale(**about["scale"])
            is_known = about["version"] == _VERSION and scale.name in SCALES
            is_current = is_known and about["digest"] == _digest(matrix.values.T)
            layers = _layers(stored, matrix.values.shape) if is_current else {}
    except (OSError, ValueError, LookupError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        is_known = False
    if not (is_known and is_current):
        cause = "the matrix is no longer as it was written" if is_known else "it cannot be read"
        reading.notes.append(f"{beside.name} was ignored, since {cause}. Any fills now pass for measurements.")
        return
    matrix.layers |= layers
    reading.scale = scale
    if layers:
        reading.notes.append(f"{layers[_MASK].sum():,} of the values are fills, as {beside.name} records.")


def _layers(stored: Any, shape: tuple[int, ...]) -> dict[str, Any]:
    """Samples x genes."""
    if _MASK not in stored:
        return {}
    samples, genes = shape
    filled: Bools = np.unpackbits(stored[_MASK], axis=1, count=samples).astype(bool).reshape(genes, samples)
    layers: dict[str, Any] = {_MASK: filled.T.copy()}
    if _ERRORS in stored:
        layers[_ERRORS] = np.zeros(shape)
        layers[_ERRORS].T[filled] = stored[_ERRORS]
    return layers

"""Telling whether a zarr store is whole. zarr itself reads a lost chunk as zeros, and Blosc reads past a cut."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import zarr

from exprkit.errors import InputError

#: The attribute of an array whose every chunk was stored, even one of nothing but zeros.
ALL_CHUNKS = "all-chunks-stored"
_ARRAY_FILES = {".zarray", ".zattrs", "zarr.json"}
#: Where the header of a Blosc chunk gives the chunk's length.
_BLOSC_LENGTH = slice(12, 16)
#: With fewer zeros than this in its other chunks, an array has no chunk of nothing else.
_FEW_ZEROS = 0.01


def check_whole(root: Path, group: zarr.Group, arrays: Mapping[str, zarr.Array]) -> None:
    """Refuse a store in which a chunk or the description of an entry is lost or cut short."""
    fault = next(_faults(root, group, arrays), None)
    if fault is not None:
        raise InputError(f"It is damaged: {fault}. Copy or write it again.")


def _faults(root: Path, group: zarr.Group, arrays: Mapping[str, zarr.Array]) -> Iterator[str]:
    """Describe each entry of the store that is damaged or incomplete."""
    members = dict(group.members(max_depth=None))
    for folder in [root, *(root / name for name in members if name not in arrays)]:
        for entry in folder.iterdir():
            name = entry.relative_to(root).as_posix()
            if entry.is_dir() and name not in members and not entry.name.startswith("."):
                yield f"the entry {name!r} has lost its description"
    for name, array in arrays.items():
        files = [file for file in (root / name).rglob("*") if _is_chunk(file)]
        for file in files:
            if _is_cut(file, array):
                yield f"the chunk {file.relative_to(root).as_posix()!r} is cut short"
        expected = math.prod(
            -(-size // max(step, 1)) for size, step in zip(array.shape, _file_shape(array), strict=True)
        )
        if len(files) < expected and not _may_lack_chunks(name, array, files):
            yield f"the entry {name!r} has {len(files):,} of its {expected:,} chunks"


def _file_shape(array: zarr.Array) -> tuple[int, ...]:
    return array.shards or array.chunks


def _is_chunk(file: Path) -> bool:
    return file.is_file() and file.name.removeprefix("c").replace(".", "0").strip("0123456789") == ""


def _is_cut(file: Path, array: zarr.Array) -> bool:
    """Other codecs notice a cut themselves."""
    size = file.stat().st_size
    if array.shards or not array.compressors or "blosc" not in type(array.compressors[-1]).__name__.lower():
        return size == 0
    with file.open("rb") as chunk:
        header = chunk.read(_BLOSC_LENGTH.stop)
    return size < _BLOSC_LENGTH.stop or int.from_bytes(header[_BLOSC_LENGTH], "little") != size


def _may_lack_chunks(name: str, array: zarr.Array, files: list[Path]) -> bool:
    """Other writers leave out a chunk of zeros. That is believed unless the entry is a matrix that has none."""
    if array.attrs.get(ALL_CHUNKS):
        return False
    parts = name.removeprefix("raw/").split("/")
    if parts[0] not in ("X", "layers"):
        return True
    if array.ndim == 1:  # A part of a sparse matrix.
        return parts[-1] != "data" and array.size <= math.prod(_file_shape(array))
    if parts[0] == "layers":  # Such as a mask, which may be empty.
        return True
    return bool(files) and _share_of_zeros(array, files[0]) >= _FEW_ZEROS


def _share_of_zeros(array: zarr.Array, chunk: Path) -> float:
    """Of the cells in a chunk that is there. An array may have another value than zero for those it does not store."""
    place = chunk.as_posix().replace(".", "/").split("/")[-array.ndim :]
    starts = (int(index) * step for index, step in zip(place, _file_shape(array), strict=True))
    block = array[tuple(slice(start, start + step) for start, step in zip(starts, array.chunks, strict=True))]
    return float(np.mean(np.isclose(block, array.fill_value or 0, rtol=0, atol=0, equal_nan=True)))

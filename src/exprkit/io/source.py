"""From a path to bytes and text."""

import bz2
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib

from exprkit.errors import InputError, Option
from exprkit.io.limits import check_unpacked_size

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": igzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
}


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of each error, and word those of the system and the decoder."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error.__cause__
    except UnicodeError as error:
        raise InputError(
            f"{path.name}: It is not {getattr(error, 'encoding', 'valid').upper()} text. Save it as UTF-8, or name its "
            f"encoding, such as {Option('encoding', 'cp1252')} or {Option('encoding', 'utf-16')}."
        ) from error
    except MemoryError as error:
        raise InputError(
            f"{path.name}: It does not fit in memory. h5ad and zarr open with {Option('backed', True)}."
        ) from error
    except OSError as error:
        raise InputError(f"{path.name}: It cannot be opened: {error.strerror or error}.") from error


def load(path: Path) -> pa.Buffer:
    """The file's bytes, unpacked if they are gzip, bzip2, xz or zstd."""
    if not path.is_file():
        raise InputError("It is not an ordinary file." if path.exists() else f"There is no such file in {path.parent}.")
    with pa.memory_map(str(path)) as file:
        data = file.read_buffer()
    for magic, decompressor in _DECOMPRESSORS.items():
        if re.match(magic, start_of(data)):
            data = _unpack(decompressor(pa.BufferReader(data)), data.size)
            break
    if not data.size:
        raise InputError("The file is empty.")
    return data


def _unpack(stream: Any, stored: int) -> pa.Buffer:
    """Decompress the whole stream, within the limit on its size."""
    pieces, size = [], 0
    try:
        while piece := stream.read(2**22):
            size += len(piece)
            check_unpacked_size(size, stored)
            pieces.append(piece)
    except EOFError as error:
        raise InputError("The compressed file is cut off. Download or copy it again.") from error
    except (OSError, isal_zlib.error, lzma.LZMAError) as error:  # type: ignore[misc]
        raise InputError(f"The compressed file is damaged ({error}). Download or copy it again.") from error
    data = pa.allocate_buffer(size)
    writer = pa.FixedSizeBufferWriter(data)
    pieces.reverse()
    while pieces:
        writer.write(pieces.pop())
    return data


def start_of(data: pa.Buffer, size: int = 16) -> bytes:
    return data[:size].to_pybytes()


def as_utf8(data: pa.Buffer, encoding: str | None) -> pa.Buffer:
    """Text in the one encoding that the readers work with."""
    if encoding is None:
        return data
    try:
        return pa.array([str(data, encoding)], pa.large_string())[0].as_buffer()
    except LookupError as error:
        raise InputError(f"There is no text encoding called {encoding!r}.") from error


def lines(data: pa.Buffer) -> Iterator[str]:
    """The lines of UTF-8 text, with their ends."""
    return io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8-sig", newline="")

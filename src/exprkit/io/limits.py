"""How much a file may ask of the machine. docs/files.md states these limits."""

from exprkit.errors import InputError, Option

#: Any file may unpack to this many bytes,
FREE_BYTES = 2**28
#: a larger one to this multiple of its size on disk,
MAX_EXPANSION = 250
#: and none to more than this.
MAX_BYTES = 2**35
MAX_COLUMNS = 2_000_000
MAX_CELL_LENGTH = 2**24
MAX_SHEET_CELLS = 50_000_000
MAX_R_DEPTH = 200
#: R stores a sequence such as 1:n by its ends. This is the total length of those in one file.
MAX_R_SEQUENCES = 10_000_000


def check_unpacked_size(size: int, stored: int) -> None:
    """Refuse to make ``size`` bytes in memory from ``stored`` bytes of a file."""
    limit = min(MAX_BYTES, max(FREE_BYTES, MAX_EXPANSION * stored))
    if size > limit:
        raise InputError(
            f"It unpacks to more than {limit >> 20:,} MiB, the limit for a file of its size. If it is sound, store it "
            f"uncompressed; a large h5ad or zarr file opens with {Option('backed', True)}."
        )

"""Parquet files, which are read like any table."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

import pyarrow as pa
from pyarrow import parquet

from exprkit.errors import InputError
from exprkit.io.limits import check_unpacked_size
from exprkit.io.reading import Matrix, Reading
from exprkit.io.tables.dispatch import read_rows
from exprkit.io.tables.frames import FrameRows

_UNNAMED_INDEX = "__index_level_0__"


class ParquetRows(FrameRows):
    """The columns of a parquet file, with the index that pandas stores last put first."""

    def __init__(self, data: pa.Buffer, reading: Reading) -> None:
        self.file = parquet.ParquetFile(pa.BufferReader(data))
        self.size = data.size
        schema = self.file.schema_arrow
        if len(set(schema.names)) < len(schema.names):
            raise InputError("It has two columns of one name. Rename one.")
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.stored = sorted(schema.names, key=lambda name: name not in index)
        super().__init__(["" if name == _UNNAMED_INDEX else name.strip() for name in self.stored], reading)

    def columns(self, wanted: Collection[int], count: int | None = None) -> list[pa.Array]:
        names = [self.stored[position] for position in wanted]
        if count is None or not self.file.metadata.num_rows:
            check_unpacked_size(8 * len(names) * self.file.metadata.num_rows, self.size)
            table = self.file.read(names)
        else:
            first_batch = islice(self.file.iter_batches(count, columns=names), 1)
            table = pa.Table.from_batches(list(first_batch))
        return [table[name].combine_chunks() for name in names]


@contextmanager
def parquet_rows(data: pa.Buffer, reading: Reading) -> Iterator[ParquetRows]:
    """The rows of the file. They are read when asked for, so a fault can show anywhere in the block."""
    try:
        yield ParquetRows(data, reading)
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError) as error:
        raise InputError(f"It is damaged, cut off or not a parquet table ({error}).") from error


def read_parquet(data: pa.Buffer, reading: Reading) -> Matrix:
    with parquet_rows(data, reading) as rows:
        return read_rows(rows)

"""GEO's series matrices and GDS files."""

import re
from collections import defaultdict

import pandas as pd
import pyarrow as pa

from exprkit.errors import InputError, Option
from exprkit.io.readers.delimited import TextRows
from exprkit.io.reading import Columns, Matrix, Reading
from exprkit.io.tables.cells import annotation
from exprkit.io.tables.matrix import matrix_of
from exprkit.io.tables.rows import Row, Table

#: The fields of a sample that tell it from others. The rest are addresses and protocols.
_SAMPLE_FIELDS = re.compile("geo_accession|title|description|platform_id|(source_name|organism)_ch[12]")
#: With two channels, the dye tells which sample is which, as in a dye swap.
_DYES = ("label_ch1", "label_ch2")
#: A line about the series, a protocol or a contact. Its text is often badly quoted or not UTF-8.
_PROSE = re.compile(rb'(?im)^"?!(series_(?!matrix_table)|sample_(\w*protocol|data_processing|contact))[^\r\n]*')


def geo_rows(data: pa.Buffer, reading: Reading, separator: str | None = None) -> TextRows:
    """The rows of a GEO file. Above the table, prose is blanked and bytes that are not UTF-8 are read as Latin-1."""
    content = memoryview(data).cast("B")
    table = re.search(rb"(?i)!\w+_table_begin", content)
    end = table.start() if table else len(content)
    above = _PROSE.sub(b"", content[:end]).splitlines(keepends=True)
    return TextRows(pa.py_buffer(b"".join([*map(_mended, above), content[end:]])), reading, separator)


def _mended(line: bytes) -> bytes:
    """A line as UTF-8, in which quotes that GEO left inside a cell no longer end it."""
    try:
        text = line.decode()
    except UnicodeDecodeError:
        text = line.decode("latin-1")
    content = text.rstrip("\r\n")
    if "\t" not in content and " = " not in content:  # A spreadsheet saved it with another separator.
        return text.encode()
    cells = [cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell for cell in content.split("\t")]
    quoted = ('"' + re.sub('""?', '""', cell) + '"' for cell in cells)
    return ("\t".join(quoted) + text[len(content) :]).encode()


def _preamble(rows: TextRows, kind: str) -> tuple[list[Row], Row | None]:
    """The rows before the table, and its header."""
    before: list[Row] = []
    remaining = iter(rows)
    for row in remaining:
        if row.cells[0].lower() == f"!{kind}_table_begin":
            header = next(remaining, None)
            return before, header and Row(header.line, header.cells[: header.extent])
        before.append(row)
    return before, None


def _table(rows: TextRows, header: Row | None, kind: str, keep_text: set[int]) -> Table:
    end = re.search(f"!{kind}_table_end".encode(), memoryview(rows.data).cast("B"))
    if header is None or end is None:
        raise InputError(f"The file is cut off: its table does not end with !{kind}_table_end. Download it again.")
    body = rows.data[: end.start() - (rows.data[end.start() - 1] == ord('"'))]
    return TextRows(body, rows.reading, rows.separator).table(header, keep_text)


def series_samples(rows: TextRows) -> Columns:
    """The samples of a series matrix, accessions first. Characteristics are placed by their keys, not their rows."""
    fields = [
        (row.cells[0].lower().removeprefix("!sample_"), row)
        for row in _preamble(rows, "series_matrix")[0]
        if row.cells[0].lower().startswith("!sample_")
    ]
    count = next((row.extent - 1 for field, row in fields if field == "geo_accession"), 0)
    if not count:
        raise InputError("The series matrix has no line !Sample_geo_accession, so it is cut off or was edited.")
    two_channels = any(field.endswith("_ch2") for field, _ in fields)
    suffixed = any(field == "characteristics_ch2" for field, _ in fields)
    found: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list), geo_accession=defaultdict(list))
    for field, row in fields:
        is_characteristic = field.startswith("characteristics")
        if not (is_characteristic or _SAMPLE_FIELDS.fullmatch(field) or (two_channels and field in _DYES)):
            continue
        if len(row.cells) <= count or row.extent > count + 1:
            raise InputError(f"Line {row.line} has {len(row.cells) - 1} values for {count} samples.")
        for sample, cell in enumerate(row.cells[1 : count + 1]):
            key, colon, value = (part.strip() for part in cell.partition(":"))
            if is_characteristic and key and colon:
                key += field.removeprefix("characteristics") * suffixed
                found[f"{key}_ch1" if _SAMPLE_FIELDS.fullmatch(key) else key][sample].append(value)
            elif cell:
                found[field][sample].append(cell)
    if len(found) * count > 10 * rows.data.size:
        raise InputError(f"Its {count:,} samples have {len(found):,} different characteristics, beyond the limit.")
    texts = {name: ["; ".join(cells.get(sample, ())) for sample in range(count)] for name, cells in found.items()}
    return [(name, cells if name == "geo_accession" else annotation(cells)) for name, cells in texts.items()]


def read_series_matrix(data: pa.Buffer, reading: Reading) -> Matrix:
    """Read the table of values, with the samples' characteristics as their columns."""
    rows = geo_rows(data, reading)
    table = _table(rows, _preamble(rows, "series_matrix")[1], "series_matrix", {0})
    (_, accessions), *columns = series_samples(rows)
    if not len(table):
        raise InputError(
            f"This series matrix describes {len(accessions)} samples but holds no values, as is usual for sequencing. "
            f"Read the series' supplementary table from GEO, and pass this one as {Option('samples')}."
        )
    matrix = matrix_of(table, 0, range(1, len(table.names)), [], rows.reading)
    position = {accession: sample for sample, accession in enumerate(accessions)}
    if unknown := [name for name in matrix.samples if name not in position]:
        raise InputError(f"The table has a column {unknown[0]!r} that the line !Sample_geo_accession lacks.")
    order = [position[name] for name in matrix.samples]
    matrix.sample_columns = [(name, values[order]) for name, values in columns]
    if platforms := [str(values[0]) for name, values in columns if name == "platform_id"]:
        rows.reading.facts["platform"] = platforms[0]
    return matrix


def read_soft(data: pa.Buffer, reading: Reading) -> Matrix:
    """A GDS file. Each type of subset becomes a sample column."""
    rows = geo_rows(data, reading, "\t")
    before, header = _preamble(rows, "dataset")
    entries = [[part.strip() for part in " ".join(row.cells).partition("=")[::2]] for row in before]
    if not any(key.upper() == "^DATASET" for key, _ in entries):
        raise InputError("It is a SOFT file of a series, platform or sample. Download the series matrix file instead.")
    described = {key[1:]: value for key, value in entries if key.startswith("#")}
    names = header.cells if header else []
    samples = [column for column, name in enumerate(names) if column and re.fullmatch("GSM[0-9]+", name, re.I)]
    table = _table(rows, header, "dataset", set(range(len(names))) - set(samples))
    others = sorted(set(range(1, len(names))) - set(samples))
    matrix = matrix_of(table, 0, samples, others, rows.reading)

    subsets: list[dict[str, str]] = []
    for key, value in entries:
        if key.upper() == "^SUBSET":
            subsets.append({})
        elif subsets and key.startswith("!subset_"):
            subsets[-1][key.removeprefix("!subset_")] = value
        elif key == "!dataset_platform":
            rows.reading.facts["platform"] = value
    by_type: dict[str, dict[str, str]] = defaultdict(dict)
    for subset in subsets:
        for sample in subset.get("sample_id", "").split(","):
            by_type[subset.get("type", "subset")][sample.strip()] = subset.get("description", "")
    by_type["description"] = described
    matrix.sample_columns = [
        (name, pd.Categorical([found.get(sample) for sample in matrix.samples])) for name, found in by_type.items()
    ]
    return matrix

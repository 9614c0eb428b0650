"""mzTab 1.0 and mzTab-M: metadata, and sections of rows that each start with their section's code."""

import re

import pyarrow as pa

from exprkit.errors import InputError
from exprkit.io.readers.delimited import TextRows
from exprkit.io.reading import Columns, Matrix, Reading
from exprkit.io.registry import MZTAB_SECTIONS
from exprkit.io.tables.cells import annotation
from exprkit.io.tables.frames import ListedRows
from exprkit.io.tables.rows import Row
from exprkit.io.tables.wide import read_wide

#: The code of the rows under each header.
_BODIES = {"PRH": "PRT", "SMH": "SML", "PEH": "PEP"}
_ASSAY = re.compile(r"assay\[\d+\]")


def read_mztab(data: pa.Buffer, reading: Reading) -> Matrix:
    """The first section that has abundances: those of the assays, or else those of the study variables."""
    codes = {"MTD", *_BODIES, *_BODIES.values()}
    text = TextRows(data, reading)
    rows = [row for row in text if row.cells[0] in codes]
    headers = {row.cells[0]: row.trimmed() for row in rows if row.cells[0] in _BODIES}
    for code, tool in MZTAB_SECTIONS.items():
        names = headers[code].cells if code in headers else []
        if any("abundance_assay" in name for name in names):
            names = ["" if "study_variable" in name else name for name in names]
        elif not any("abundance_study_variable" in name for name in names):
            continue
        section = [Row(row.line, row.cells[1:]) for row in rows if row.cells[0] == _BODIES[code]]
        body = ListedRows([row for row in section if row.filled], reading)
        body.separator = text.separator
        reading.tool = tool
        matrix = read_wide(tool, body, Row(headers[code].line, names[1:]))
        metadata = {row.cell(1): row.cell(2) for row in rows if row.cells[0] == "MTD"}
        matrix.sample_columns += _described(matrix.samples, metadata)
        return matrix
    raise InputError("It holds identifications, but no abundances of proteins, peptides or small molecules.")


def _described(samples: list[str], metadata: dict[str, str]) -> Columns:
    """The name, the file and the study variable of each assay."""
    groups: dict[str, str] = {}
    for key, assays in metadata.items():
        variable, _, field = key.partition("-")
        if variable.startswith("study_variable") and field in ("assay_refs", "description", ""):
            name = metadata.get(variable) or metadata.get(f"{variable}-description") or variable
            groups |= dict.fromkeys([variable, *(_ASSAY.findall(assays) if field == "assay_refs" else ())], name)
    runs = (metadata.get(f"{sample}-ms_run_ref") for sample in samples)
    columns = {
        "name": [metadata.get(sample, "") for sample in samples],
        "file": [metadata.get(f"{run}-location", "") for run in runs],
        "group": [groups.get(sample, "") for sample in samples],
    }
    return [(name, annotation(cells)) for name, cells in columns.items() if any(cells)]

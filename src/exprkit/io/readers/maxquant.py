"""MaxQuant's tables. With labels, totals over labels and over experiments stand among the samples."""

import re
from collections import Counter

from exprkit.io.declaration import Tool
from exprkit.io.reading import Matrix
from exprkit.io.tables.cells import annotation
from exprkit.io.tables.header import accept_header
from exprkit.io.tables.quantities import Family
from exprkit.io.tables.rows import Row, Rows
from exprkit.io.tables.wide import read_wide

#: A SILAC label or a reporter channel, and the experiment.
_LABELLED = re.compile(r"([LMH]|\d+)[ ._](.+)")
_REPORTER = re.compile(r"(?i)Reporter.intensity.(?:corrected.)?\d+.(.+)")


def read_maxquant(tool: Tool, rows: Rows, header: Row) -> Matrix:
    matrix = read_wide(tool, rows, accept_header(rows, header), narrow=_without_totals)
    plexes = [found[1] for name in matrix.samples if (found := _REPORTER.fullmatch(name))]
    if len(plexes) == len(matrix.samples):
        matrix.sample_columns.append(("experiment", annotation(plexes)))
    return matrix


def _without_totals(family: Family) -> Family:
    """The columns without totals: not "L" and "Exp1", if there are "L Exp1" and "H Exp1"."""
    pairs = [found.groups() for name in family.values() if (found := _LABELLED.fullmatch(name))]
    labels_per_experiment = Counter(experiment for _, experiment in pairs)
    totals = {part for pair in pairs if labels_per_experiment[pair[1]] > 1 for part in pair}
    labels = {label for label, _ in pairs}
    # Label-free experiments may be called "1 ctrl" and "2 ctrl", but then there are no totals by label.
    if not labels <= set(family.values()) and not labels <= {"L", "M", "H"}:
        return family
    return {column: name for column, name in family.items() if name not in totals}

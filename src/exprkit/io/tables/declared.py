"""What a tool's declaration says about a table's columns, whatever the table's shape."""

from collections.abc import Sequence

import pyarrow.compute as pc

from exprkit.core.scale import Scale
from exprkit.io.declaration import Tool
from exprkit.io.reading import Reading
from exprkit.io.registry import PLAIN
from exprkit.io.tables.cells import MISSING, NUMBER_LIKE, TEXT, is_among, matches
from exprkit.io.tables.matrix import position
from exprkit.io.tables.names import named
from exprkit.io.tables.rows import Table

#: Ids may repeat now and then.
_MOSTLY = 0.9


def id_candidates(tool: Tool, names: Sequence[str], reading: Reading) -> list[int]:
    """The column that the user names for the ids, or else those that the tool declares."""
    stated = reading.option("id_column")
    return named(names, tool.ids) if stated is None else [position(names, stated)]


def id_column(tool: Tool, table: Table, reading: Reading) -> int | None:
    """The candidate that best tells the rows apart. Words beat numbers, and the earlier beats the later."""
    candidates = id_candidates(tool, table.names, reading)
    if len(candidates) < 2:
        return candidates[0] if candidates else None

    def merit(column: int) -> tuple[bool, bool, bool]:
        cells = table.columns[column].cast(TEXT).fill_null("")
        names = cells.filter(~is_among(cells, MISSING))
        if tool.sample_column:  # In a long table they all repeat.
            return False, False, 2 * len(names) > len(table)
        count = len(pc.unique(names))
        are_words = not matches(names, NUMBER_LIKE).all()
        are_distinct = count > _MOSTLY * len(table)
        return are_words and are_distinct, are_distinct, 2 * count > len(table)

    return max(candidates, key=merit)


def kept_columns(tool: Tool, names: Sequence[str]) -> list[int]:
    """The columns that may become annotations."""
    if tool.kept is None:
        kept = {column for column, name in enumerate(names) if name}
    else:
        standard = [(*each.symbols, *each.peptides, *each.decoy, *each.contaminant) for each in (tool, PLAIN)]
        kept = {
            column for declared in (tool.kept, *standard, *tool.roles.values()) for column in named(names, declared)
        }
    return sorted(kept.difference(named(names, tool.ignored)))


def state_scale(tool: Tool, name: str | None, reading: Reading) -> None:
    """Say what the values are, if the tool's layout implies it."""
    if name is not None:
        zeros_are_gaps = tool.zeros_are_gaps and name in ("intensities", "ratios")
        reading.scale = Scale(name, zeros_are_gaps, source="format", reason=f"it is {tool.description}")

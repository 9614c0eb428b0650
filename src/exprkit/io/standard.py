"""The columns that mean the same whichever tool wrote the file: symbols, flags, classes and batches."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools
from exprkit.io.declaration import Names, Tool
from exprkit.io.reading import Columns, Matrix
from exprkit.io.registry import PLAIN
from exprkit.io.tables.names import named

#: How search engines start the ids of reversed sequences and of common contaminants.
_FLAGGED_IDS = {
    "decoy": re.compile(r"REV__|(?i:rev_(sp|tr)\||decoy_)|XXX_"),
    "contaminant": re.compile(r"CON__|contam_|(sp\|)?Cont_[A-Z][0-9]|cRAP[-_]"),
}
_PLURALS = {"decoy": "decoys", "contaminant": "contaminants"}
_YES, _NO = {"+", "true", "1", "1.0", "yes"}, {"-", "false", "0", "0.0", "no"}
_NO_SYMBOL = re.compile("(?i)null|unknown")
#: Case tells the genotypes AA, Aa and aa apart.
_GENOTYPE = re.compile(r"[a-z]|(([a-z])/?\2[ ;,]*)+")


def add_standard_columns(matrix: Matrix, tool: Tool | None, notes: list[str]) -> None:
    """Add each that the file gives grounds for and lacks. The file's own columns stay."""
    tool = tool or PLAIN
    genes = matrix.gene_columns
    for at, (name, cells) in enumerate(genes):
        if _is_marked_by_plus(name, cells):
            genes[at] = name, np.asarray(cells == "+")
    symbols = _first(genes, (*tool.symbols, *PLAIN.symbols), numeric=False)
    if symbols is not None:
        symbols = symbols.remove_categories([name for name in symbols.categories if _NO_SYMBOL.fullmatch(str(name))])
    _add(genes, "symbol", symbols)
    _add(genes, "peptides", _first(genes, (*tool.peptides, *PLAIN.peptides), numeric=True))
    for flag, prefix in _FLAGGED_IDS.items():
        by_id = np.array([prefix.match(gene) is not None for gene in matrix.genes], dtype=bool)
        columns = named([name for name, _ in genes], (*getattr(tool, flag), *getattr(PLAIN, flag)))
        stated = [flags for at in columns if (flags := _flags(genes[at][1])) is not None]
        if stated or by_id.any():
            flags = np.logical_or.reduce([by_id, *stated])
            genes[:] = [*(column for column in genes if column[0] != flag), (flag, flags)]
            if flags.any():
                notes.append(f"{flags.sum():,} {_PLURALS[flag]} are marked in the column {flag!r}.")
    for role, declared in tool.roles.items():
        for at in named([name for name, _ in matrix.sample_columns], declared)[:1]:
            if pd.Series(cells := matrix.sample_columns[at][1]).nunique() > 1:
                _add(matrix.sample_columns, role, cells)


def _is_marked_by_plus(name: str, cells: Any) -> bool:
    """MaxQuant's flags are a plus or nothing."""
    is_flag = named([name], (*PLAIN.decoy, *PLAIN.contaminant, "Only identified by site"))
    return bool(is_flag) and isinstance(cells, pd.Categorical) and set(cells.categories) <= {"+"}


def _first(columns: Columns, declared: Names, *, numeric: bool) -> Any:
    """The first declared column that has values of the right kind."""
    found = (columns[at][1] for at in named([name for name, _ in columns], declared))
    return next(
        (cells for cells in found if isinstance(cells, pd.Categorical) != numeric and not pd.isna(cells).all()), None
    )


def _add(columns: Columns, name: str, cells: Any) -> None:
    if cells is not None and name not in dict(columns):
        columns.append((name, cells.copy()))


def _flags(cells: Any) -> Bools | None:
    """A column as truth values, or None if it holds something else."""
    texts = pd.Series(cells).astype(str).str.lower().where(~pd.isna(cells), "-")
    return texts.isin(_YES).to_numpy() if texts.isin(_YES | _NO).all() else None


def one_spelling(name: str, cells: Any) -> tuple[Any, str | None]:
    """Classes that differ only in case or spacing as one, under the commonest spelling; and a sentence if any did."""
    if not isinstance(cells, pd.Categorical):
        return cells, None
    counts = Counter(cells.dropna())
    spellings: dict[str, list[str]] = {}
    for label, _ in counts.most_common():
        key = " ".join(str(label).casefold().split())
        if not _GENOTYPE.fullmatch(key):
            spellings.setdefault(key, []).append(label)
    alike = [labels for labels in spellings.values() if len(labels) > 1]
    if not alike:
        return cells, None
    usual = {label: labels[0] for labels in alike for label in labels[1:]}
    categories = [label for label in cells.categories if label not in usual]
    merged = pd.Categorical([usual.get(label, label) for label in cells], categories, cells.ordered)
    listed = "; ".join(", ".join(map(repr, labels)) for labels in alike[:4])
    return merged, (
        f"In column {name!r}, {listed} differ only in case or spacing, and were taken as one class. If they are not, "
        "give them distinct names."
    )

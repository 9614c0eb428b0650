"""The columns that mean the same whichever tool wrote the file: symbols, flags, classes and batches."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from exprkit.core.arrays import Bools
from exprkit.io.declaration import Names, Tool
from exprkit.io.reading import Columns, Matrix, Reading
from exprkit.io.registry import PLAIN
from exprkit.io.tables.cells import TEXT, matches
from exprkit.io.tables.names import named

#: How search engines start the ids of reversed sequences and of common contaminants.
_FLAGGED_IDS = {
    "decoy": r"^(REV__|(?i:rev_(sp|tr)\||decoy_)|XXX_)",
    "contaminant": r"^(CON__|contam_|(sp\|)?Cont_[A-Z][0-9]|cRAP[-_])",
}
_YES = {"+", "true", "1", "1.0", "yes"}
_NO = {"-", "false", "0", "0.0", "no"}
_NO_SYMBOL = re.compile("(?i)null|unknown")
#: The columns that may hold UniProt's FASTA headers, and the symbol in one.
_FASTA_HEADERS = ("Fasta headers", "Description")
_FASTA_GENE = r"\bGN=([^\s;]+)"
#: Case tells the genotypes AA, Aa and aa apart.
_GENOTYPE = re.compile(r"[a-z]|(([a-z])/?\2[ ;,]*)+")


def add_standard_columns(matrix: Matrix, reading: Reading) -> None:
    """Add each that the file gives grounds for and lacks. The file's own columns stay."""
    tool = reading.tool or PLAIN
    genes = matrix.gene_columns
    genes[:] = [(name, np.asarray(cells == "+") if _is_marked_by_plus(name, cells) else cells) for name, cells in genes]
    _add(genes, "symbol", _symbols(genes, tool))
    _add(genes, "peptides", _first(genes, (*tool.peptides, *PLAIN.peptides), numeric=True))
    _add_flags(matrix, "decoy", (*tool.decoy, *PLAIN.decoy), reading)
    _add_flags(matrix, "contaminant", (*tool.contaminant, *PLAIN.contaminant), reading)
    for role, declared in tool.roles.items():
        sources = _declared(matrix.sample_columns, declared)
        if sources and pd.Series(sources[0]).nunique() > 1:
            _add(matrix.sample_columns, role, sources[0])


def _declared(columns: Columns, declared: Names) -> list[Any]:
    """The cells of the columns that have these names, in their order."""
    return [columns[at][1] for at in named([name for name, _ in columns], declared)]


def _symbols(genes: Columns, tool: Tool) -> pd.Categorical | None:
    symbols = _first(genes, (*tool.symbols, *PLAIN.symbols), numeric=False)
    if symbols is not None:
        return symbols.remove_categories([name for name in symbols.categories if _NO_SYMBOL.fullmatch(str(name))])
    headers = _first(genes, _FASTA_HEADERS, numeric=False)
    if headers is None:
        return None
    found = pd.Series(headers).astype(str).str.extract(_FASTA_GENE, expand=False)
    return pd.Categorical(found) if found.notna().any() else None


def _add_flags(matrix: Matrix, flag: str, declared: Names, reading: Reading) -> None:
    """Mark the genes that the file's own columns mark, or their ids."""
    by_id = matches(pa.array(matrix.genes, TEXT), _FLAGGED_IDS[flag])
    stated = [flags for flags in map(_flags, _declared(matrix.gene_columns, declared)) if flags is not None]
    if not stated and not by_id.any():
        return
    if not stated:
        reading.facts.setdefault("from_ids", []).append(flag)
    flags = np.logical_or.reduce([by_id, *stated])
    matrix.gene_columns = [*(column for column in matrix.gene_columns if column[0] != flag), (flag, flags)]
    if flags.any():
        reading.notes.append(f"The column {flag!r} marks {flags.sum():,} of the genes.")


def _is_marked_by_plus(name: str, cells: Any) -> bool:
    """MaxQuant's flags are a plus or nothing."""
    is_flag = named([name], (*PLAIN.decoy, *PLAIN.contaminant, "Only identified by site"))
    return bool(is_flag) and isinstance(cells, pd.Categorical) and set(cells.categories) <= {"+"}


def _first(columns: Columns, declared: Names, *, numeric: bool) -> Any:
    """The first declared column that has values of the right kind."""
    fitting = (cells for cells in _declared(columns, declared) if isinstance(cells, pd.Categorical) != numeric)
    return next((cells for cells in fitting if not pd.isna(cells).all()), None)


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

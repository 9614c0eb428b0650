"""Gene sets in GMT format."""

import os
from pathlib import Path

from exprkit.errors import InputError
from exprkit.io.readers.delimited import TextRows
from exprkit.io.reading import Reading
from exprkit.io.source import as_utf8, load, naming


def read_gmt(path: str | os.PathLike[str], *, encoding: str | None = None) -> dict[str, list[str]]:
    """Read gene sets: on each line a name, a description and the genes, with tabs between them.

    Returns
    -------
    The genes of each set, in the file's order and each once.
    """
    path = Path(path).expanduser()
    sets: dict[str, list[str]] = {}
    with naming(path):
        for line, cells in TextRows(as_utf8(load(path), encoding), Reading(), "\t"):
            name = cells[0]
            genes = list(dict.fromkeys(filter(None, cells[2:])))
            if name.startswith("#") and not genes:
                continue
            if len(cells) < 2 or not name:
                raise InputError(f"Line {line} is not a set's name, description and genes with tabs between them.")
            if sets.setdefault(name, genes) != genes:
                raise InputError(f"Line {line} repeats the name {name!r} for another set. Rename one of them.")
        if not any(sets.values()):
            raise InputError("It holds no gene sets.")
    return sets

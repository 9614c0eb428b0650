"""Finding the samples of a matrix among the names in a sample sheet."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from exprkit.core.arrays import Ints

_RUN_FILE = re.compile(r"(?i)(\.(raw|d|wiff2?|mzml|mzxml|mgf|dia|htrms|cdf|bam|sam|cram|cel|idat|fastq|fq|gz))+$")
_X_BEFORE_DIGIT = re.compile("^x(?=[0-9])")
#: All punctuation but a plus, and a minus at the end.
_PUNCTUATION = re.compile(r"(?!\+|-$)[\W_]")
_FOLDERS = re.compile(r".*[\\/]")
_STARTS_PATH = re.compile(r"[A-Za-z]:[\\/]|[\\/]|\.{1,2}[\\/]|\w+://")
#: A name of more words than this is not searched for another.
_MOST_WORDS = 24


def _loosely(name: str) -> str:
    """A name without what R and typists change: case, the kind of punctuation, and an X before a digit.

    A sign at the end stays, since CD4+ and CD4- are different samples.
    """
    return _X_BEFORE_DIGIT.sub("", _PUNCTUATION.sub(".", name.casefold()))


def _as_run(name: str) -> str:
    """`_loosely`, without the folders and the ending of a run's file. WT/KO is no path."""
    stem = _RUN_FILE.sub("", name)
    return _loosely(_FOLDERS.sub("", stem) if stem != name or _STARTS_PATH.match(name) else stem)


def find_rows(cells: Sequence[str], names: Sequence[str]) -> Ints:
    """For each name its row among the cells, or -1. A match that is not exact must be the only one on both sides."""
    first = {cell: row for row, cell in reversed(list(enumerate(cells))) if cell}
    rows = np.array([first.get(name, -1) for name in names], dtype=np.int64)
    for simplify in (_loosely, _as_run):
        if (rows < 0).any():
            rows = np.where(rows < 0, _sole_matches(first, names, simplify), rows)
    return rows


def _sole_matches(first: dict[str, int], names: Sequence[str], simplify: Callable[[str], str]) -> list[int]:
    keys = list(map(simplify, names))
    in_sheet = Counter(map(simplify, first))
    in_matrix = Counter(keys)
    found = {key: row for cell, row in first.items() if in_sheet[key := simplify(cell)] == in_matrix[key] == 1}
    # R writes a dot for a plus and a minus alike.
    unsigned = Counter(simplify(re.sub("[+-]", ".", cell)) for cell in first)
    return [
        -1 if "-" not in name and unsigned[key] > 1 else found.get(key, -1)
        for name, key in zip(names, keys, strict=True)
    ]


def find_within(cells: Sequence[str], names: Sequence[str]) -> Ints:
    """`find_rows` for names that all add the same words to the sheet's: "LFQ a1", "run7.a1.sorted".

    Nothing is found unless one such addition accounts for most of the sheet, and for more than any other.
    """
    keys = {_loosely(cell): row for row, cell in enumerate(cells) if cell}
    rows = np.full(len(names), -1)
    if len(keys) < len(cells) or all(map(str.isdecimal, cells)):
        return rows
    found: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for at, name in enumerate(names):
        spans = [word.span() for word in re.finditer(r"[^\W_]+", name)]
        parts = [*spans, *((first[0], last[1]) for first, last in combinations(spans[:_MOST_WORDS], 2))]
        for start, end in parts:
            if (row := keys.get(_loosely(name[start:end]))) is not None:
                found[name[:start], name[end:]][at] = row
    best, *others = sorted(found.values(), key=len, reverse=True) or [{}]
    if len(best) > max(1, len(cells) / 2, *map(len, others)):
        rows[list(best)] = list(best.values())
    return rows

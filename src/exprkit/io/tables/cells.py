"""What the text in a cell means: a gap, a number or a word."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exprkit.core.arrays import Bools, Floats
from exprkit.errors import InputError, Option

TEXT = pa.large_string()

#: Gaps in any column, in lower case.
MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "#na", "<na>")
#: Among words these are classes all the same: a null genotype, a treatment with sodium.
_CLASS_NAMES = ("null", "Null", "NULL", "Na", "Nan")
#: Gaps among numbers. As labels, the further ones mean something: a treatment "none", a strand "-".
MISSING_NUMBERS = (*MISSING, "none", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?")

_SPACERS = "' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_SIGN = "[-+\N{MINUS SIGN}]?"
_EXPONENT = "([eE][-+]?[0-9]+)?"
_INFINITY = f"{_SIGN}(?i:inf|infinity)"
#: A number in any spelling, or what stands in a number's place: <0.01, 12%, 3 mg, #DIV/0!.
NUMBER_LIKE = (
    f"^([<>≤≥~($€£]? ?{_SIGN}[$€£]?[.,]?[0-9][0-9.,{_SPACERS}]*{_EXPONENT}([%*)€-]| [a-zµ]{{1,3}})?"
    f"|{_INFINITY}|#[A-Z/0]+[!?])$"
)
_ONE_GROUP = f"^{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}$"
_OTHER_MARK = {".": ",", ",": "."}

#: Describes the cell at a position, for a message.
Place = Callable[[int], str]


def matches(cells: Any, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def is_among(cells: Any, words: Sequence[str]) -> Bools:
    """Which cells are one of the words, in any case."""
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array([word.lower() for word in words], TEXT)))


def looks_like_number(cell: str) -> bool:
    return len(cell) < 100 and re.match(NUMBER_LIKE, cell) is not None


def _number_pattern(decimal: str) -> str:
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{_OTHER_MARK[decimal]}{_SPACERS}][0-9]{{3}})+)"
    return f"^({_SIGN}({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}|{_INFINITY})$"


def find_decimal(cells: Any, separator: str | None, place: Place) -> str | None:
    """The decimal mark that the cells prove, or None if they are all whole numbers. Doubt is an error."""
    numbers = matches(cells, NUMBER_LIKE)
    points, commas = (numbers & np.asarray(pc.match_substring(cells, mark)) for mark in ".,")
    if not (points.any() or commas.any()):
        return None
    for decimal, other in _OTHER_MARK.items():
        grouped = f"^{_SIGN}[1-9][0-9]{{0,2}}[{other}][0-9]{{3}}([{decimal}][0-9]+|([{other}][0-9]{{3}})+.*)$"
        if (commas if other == "," else points).any() and matches(cells, grouped).any():
            return decimal
    way_out = f"Name the decimal mark with {Option('decimal', '.')} or {Option('decimal', ',')}."
    if points.any() and commas.any():
        rare, common = (int(found.argmax()) for found in sorted([commas, points], key=np.count_nonzero))
        raise InputError(
            f"{place(rare)} holds {cells[rare].as_py()!r}, but other cells are written like {cells[common].as_py()!r}, "
            f"so the decimal mark is unclear. Correct the cell if it is a slip. {way_out}"
        )
    decimal, marked = (",", commas) if commas.any() else (".", points)
    if decimal == ",":
        # Only programs that write decimal commas put semicolons between cells.
        doubtful = separator != ";"
    else:
        # Values rounded to three decimals are common, but they do not stand beside whole hundreds.
        doubtful = separator == ";" or (separator not in (",", None) and bool(matches(cells, "^[1-9][0-9]{2}$").any()))
    if doubtful and matches(cells, _ONE_GROUP)[marked].all():
        first = int(marked.argmax())
        raise InputError(
            f"{place(first)} holds {cells[first].as_py()!r}, and no cell shows whether {decimal!r} marks decimals or "
            f"thousands. {way_out}"
        )
    return decimal


def parse_numbers(cells: Any, gaps: Bools, decimal: str, place: Place, missing: Sequence[str] = ()) -> Floats:
    """Correctly rounded values, with NaN at the gaps. Any other cell is an error. ``missing`` are the user's gaps."""
    wrong = ~(gaps | matches(cells, _number_pattern(decimal)))
    if wrong.any():
        first = int(wrong.argmax())
        cell = cells[first].as_py()[:80]
        raise InputError(
            f"{place(first)} holds {cell!r}, which is not a number. Correct it, or add "
            f"{Option('missing', [*missing, cell])} if it marks a gap, or name the column in {Option('annotations')} "
            "if it is not a sample."
        )
    cells = pc.replace_substring_regex(pc.if_else(gaps, None, cells), f"[{_OTHER_MARK[decimal]}{_SPACERS}]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\N{MINUS SIGN}", "-")
    return np.array(pc.cast(cells, pa.float64()))


def annotation(cells: Sequence[str], separator: str | None = None, decimal: str | None = None) -> Any:
    """An annotation column: numbers or truth values if every cell plainly is one, else categories."""
    text = pa.array(cells, TEXT)
    gaps = is_among(text, MISSING)
    if is_among(text, ["true", "false"]).all():
        return is_among(text, ["true"])
    # 007, or twenty digits, is an identifier that a number would not keep.
    has_codes = matches(text, "^(0[0-9]+|[0-9]{16,})$").any()
    if not gaps.all() and matches(text, NUMBER_LIKE)[~gaps].all() and not has_codes:
        try:
            mark = decimal or find_decimal(text, separator, str) or "."
            numbers = parse_numbers(text, gaps, mark, str)
        except InputError:
            pass  # Text is never a misreading.
        else:
            return numbers.astype(np.int64) if matches(text, "^[-+]?[0-9]{1,15}$").all() else numbers
    if not gaps.all():
        gaps = gaps & ~np.asarray(pc.is_in(text, pa.array(_CLASS_NAMES, TEXT)))
    return pd.Categorical([None if gap else unguarded(cell) for cell, gap in zip(cells, gaps, strict=True)])


_FORMULA = re.compile(r"'*([=@]|[-+](?![0-9.]*([eE][-+]?[0-9]+)?\Z))")


def guarded(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text

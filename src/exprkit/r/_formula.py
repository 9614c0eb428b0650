"""R's model formulas, as far as they only choose columns. A formula is read, never evaluated."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from exprkit.errors import InputError, quote_some

_NAME = r"`[^`]+`|[\w.]+"
_RESPONSE = re.compile(rf"\s*(?:(?:as\.)?factor\(\s*(?P<factor>{_NAME})\s*\)|(?P<plain>{_NAME}))\s*~")
_TERM = re.compile(rf"\s*(?P<sign>[+-])\s*(?P<name>{_NAME})\s*")


@dataclass(frozen=True)
class Formula:
    """Columns by position."""

    response: int
    predictors: list[int]
    #: Whether the response was written as ``factor(name)``.
    as_factor: bool


def find_columns(names: Sequence[str], columns: Sequence[str], argument: str) -> list[int]:
    """The position of each name among the columns, where it must stand exactly once."""
    position = {column: number for number, column in enumerate(columns)}
    if absent := [name for name in names if name not in position]:
        raise InputError(f"{argument} has no column {quote_some(absent)}. Its columns are {quote_some(columns)}.")
    if len(position) < len(columns):
        repeated = {column for number, column in enumerate(columns) if position[column] != number}
        if ambiguous := [name for name in names if name in repeated]:
            raise InputError(f"{argument} has several columns named {quote_some(ambiguous)}. Make the names unique.")
    return [position[name] for name in names]


def parse_formula(formula: str, columns: Sequence[str]) -> Formula:
    """Read ``y ~ a + b``, ``y ~ .`` or ``factor(y) ~ . - a``. Names with other characters go in backticks."""
    head = _RESPONSE.match(formula) if isinstance(formula, str) else None
    right = "" if head is None else "+" + formula[head.end() :]
    if head is None or _TERM.sub("", right):
        raise InputError(
            f"Cannot read the formula {formula!r}. Write it like 'y ~ a + b' or 'y ~ . - a', with backticks around "
            "unusual names. Transformations and interactions are not supported: compute such columns first."
        )
    terms = [(term["sign"], term["name"]) for term in _TERM.finditer(right)]
    if any(name in ("0", "1") for _, name in terms):
        raise InputError(
            f"The formula {formula!r} sets the intercept, which is not supported: a linear model always has one. A "
            "column named 0 or 1 goes in backticks."
        )
    named = [head["factor"] or head["plain"], *(name for _, name in terms if name != ".")]
    position = dict(zip(named, find_columns([name.strip("`") for name in named], columns, "data"), strict=True))
    chosen: dict[int, None] = {}
    for sign, name in terms:
        meant = range(len(columns)) if name == "." else [position[name]]
        if sign == "+":
            chosen |= dict.fromkeys(meant)
        else:
            for column in meant:
                chosen.pop(column, None)
    response = position[named[0]]
    chosen.pop(response, None)
    if not chosen:
        raise InputError(f"The formula {formula!r} leaves no column to predict from.")
    return Formula(response, list(chosen), head["factor"] is not None)

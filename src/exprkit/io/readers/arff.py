"""Weka's ARFF format: a row per sample, a numeric attribute per gene, and other attributes for the samples."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from exprkit.core.arrays import Floats
from exprkit.errors import InputError, quote_some
from exprkit.io.limits import check_unpacked_size
from exprkit.io.reading import Matrix, Reading
from exprkit.io.source import lines
from exprkit.io.tables.cells import TEXT, matches
from exprkit.io.tables.names import names_ids

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMBER = r"^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|(?i:inf|infinity|nan))$"
#: ARFF has no place for the names of rows, and most of Weka refuses a string attribute, so they go in comments.
SAMPLE_COMMENT = "% sample: "


class _Attribute(NamedTuple):
    name: str
    numeric: bool
    #: The declared values of a nominal attribute.
    levels: list[str] | None


def _tokens(text: str, number: int) -> list[str]:
    """The values on a line, still in their quotes."""
    if not any(mark in text for mark in "'\"%{}"):
        return text.replace(",", " ").split()
    tokens = []
    for found in _TOKEN.finditer(text):
        token = found.group()
        if token[0] in "'\"" and (len(token) < 2 or token[-1] != token[0]):
            raise InputError(f"Line {number} opens a quote and does not close it.")
        if token[0] != "%":
            tokens.append(token)
    return tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def quoted(text: str) -> str:
    escapes = {character: letter for letter, character in _ESCAPES.items()}
    if re.fullmatch(r"[\w.+-]+", text, re.ASCII):
        return text
    return "'" + re.sub(r"""[\\'"%\n\r\t]""", lambda found: "\\" + escapes.get(found[0], found[0]), text) + "'"


def _read_attributes(numbered: Iterator[tuple[int, str]]) -> list[_Attribute]:
    """Read the declarations, up to the line that starts the data."""
    attributes: list[_Attribute] = []
    for number, text in numbered:
        keyword, *rest = _tokens(text, number) or [""]
        if keyword.lower() == "@data":
            return attributes
        if keyword.lower() in ("", "@relation"):
            continue
        kind = rest[1].lower() if keyword.lower() == "@attribute" and len(rest) > 1 else ""
        if kind == "{" and rest[-1] == "}":
            attributes.append(_Attribute(_unquoted(rest[0]), False, list(dict.fromkeys(map(_unquoted, rest[2:-1])))))
        elif kind in ("numeric", "real", "integer", "string", "date"):
            attributes.append(_Attribute(_unquoted(rest[0]), kind not in ("string", "date"), None))
        else:
            raise InputError(
                f"Line {number} is not a numeric, nominal, string or date attribute: {text.strip()[:80]!r}."
            )
    raise InputError("The ARFF file has no line @data, so it is cut off.")


def _unlisted_cell(attribute: _Attribute) -> str:
    """The value of an attribute that a sparse row does not list."""
    if attribute.levels:
        return quoted(attribute.levels[0])
    return "0" if attribute.numeric else "?"


def _cells(tokens: list[str], attributes: list[_Attribute], number: int) -> list[str]:
    """A token per attribute, from a dense or a sparse row."""
    if tokens[-1] == "}" and "{" in tokens[1:]:
        raise InputError(f"Line {number} gives its sample a weight, which exprkit cannot use. Remove the weights.")
    if tokens[0] != "{":
        if len(tokens) != len(attributes):
            raise InputError(f"Line {number} has {len(tokens)} values for {len(attributes)} attributes. A gap is '?'.")
        return tokens
    cells = [_unlisted_cell(attribute) for attribute in attributes]
    positions, values = tokens[1:-1:2], tokens[2:-1:2]
    valid = all(position.isdecimal() and len(position) < 10 and int(position) < len(cells) for position in positions)
    if tokens[-1] != "}" or len(positions) != len(values) or not valid:
        raise InputError(f"Line {number} is not a sparse row of positions below {len(cells)} and their values.")
    for position, value in zip(positions, values, strict=True):
        cells[int(position)] = value
    return cells


def _numbers(cells: list[str], genes: list[str], number: int) -> Floats:
    text = pa.array(["nan" if cell == "?" else _unquoted(cell) for cell in cells], TEXT)
    try:
        return np.array(text.cast(pa.float64()))
    except pa.ArrowInvalid as error:
        wrong = int(matches(text, _NUMBER).argmin())
        raise InputError(
            f"Line {number} has {cells[wrong][:80]!r} for {genes[wrong]!r}, which is not a number."
        ) from error


def _labels(attribute: _Attribute, cells: list[str]) -> pd.Categorical:
    labels = [None if cell == "?" else _unquoted(cell) for cell in cells]
    if attribute.levels is not None and (
        unknown := {label for label in labels if label is not None} - {*attribute.levels}
    ):
        raise InputError(
            f"The attribute {attribute.name!r} has values that it does not declare: {quote_some(unknown)}."
        )
    return pd.Categorical(labels, categories=attribute.levels)


def read_arff(data: pa.Buffer, reading: Reading) -> Matrix:
    """Read the numeric attributes as genes, and the others as sample columns."""
    numbered = enumerate(lines(data), 1)
    attributes = _read_attributes(numbered)
    is_gene = [a.numeric and a.name.lower() != "class" for a in attributes]
    genes = [attribute.name for attribute, gene in zip(attributes, is_gene, strict=True) if gene]
    others = [position for position, gene in enumerate(is_gene) if not gene]
    values: list[Floats] = []
    labels, names = [], []
    for number, text in numbered:
        if text.startswith(SAMPLE_COMMENT):
            names += [_unquoted(token) for token in _tokens(text.removeprefix(SAMPLE_COMMENT), number)[:1]]
        elif tokens := _tokens(text, number):
            check_unpacked_size(8 * len(attributes) * len(values), data.size)
            cells = _cells(tokens, attributes, number)
            values.append(_numbers([cell for cell, gene in zip(cells, is_gene, strict=True) if gene], genes, number))
            labels.append([cells[position] for position in others])
    columns = [
        (attributes[at].name, _labels(attributes[at], [row[n] for row in labels])) for n, at in enumerate(others)
    ]
    if len(names) != len(values):
        ids = next((n for n, (name, column) in enumerate(columns) if names_ids(name) and not column.isna().any()), None)
        if ids is None:
            reading.notes.append("The file does not name its samples, so they are numbered from 1.")
        names = [str(row + 1) for row in range(len(values))] if ids is None else list(columns.pop(ids)[1])
    return Matrix(np.array(values).reshape(len(values), len(genes)), names, genes, columns)

"""The options of `exprkit.read` on a command line, taken from its signature and its docstring."""

import inspect
import re
import shlex
from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Sequence
from types import UnionType
from typing import Any, Union, get_args, get_origin

import exprkit as ek
from exprkit.errors import Option

_DESCRIPTION = re.compile(r"^(\w+(?:, \w+)*)\n((?: +.*\n)+)", re.MULTILINE)


def as_flag(option: Option) -> str:
    """An option as this command spells it."""
    name = option.name.replace("_", "-")
    if isinstance(option.value, bool) or option.value is None:
        return f"--no-{name}" if option.value is False else f"--{name}"
    values = option.value if isinstance(option.value, list | tuple) else [option.value]
    return " ".join(f"--{name} {shlex.quote(str(value))}" for value in values)


def _parsing(annotation: Any) -> dict[str, Any]:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    kinds = {get_origin(member) or member for member in members}
    if bool in kinds:
        return {"action": BooleanOptionalAction}
    if kinds & {Sequence, list}:
        return {"action": "append"}
    return {"type": next((kind for kind in (str, float, int) if kind in kinds), str)}


def add_reading_options(parser: ArgumentParser) -> list[str]:
    """Add a flag for each keyword of `exprkit.read`, and return their names. A list is given by repeating its flag."""
    entries = _DESCRIPTION.findall(inspect.getdoc(ek.read) or "")
    helps = {name: text.replace("%", "%%") for names, text in entries for name in names.split(", ")}
    parameters = inspect.signature(ek.read, eval_str=True).parameters.values()
    keywords = {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}
    group = parser.add_argument_group("reading the file")
    for name, annotation in keywords.items():
        group.add_argument(as_flag(Option(name)), help=helps.get(name), **_parsing(annotation))
    return list(keywords)

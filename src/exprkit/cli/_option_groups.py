"""Sharing options between commands: a parameter whose type is a dataclass stands for the dataclass's fields."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command with a flat signature, as Typer needs it."""
    own = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]

    def flat(**given: Any) -> None:
        grouped = {name: own[name].annotation(**{key: given.pop(key) for key in keys}) for name, keys in fields.items()}
        command(**grouped, **given)

    plain = [parameter for name, parameter in own.items() if name not in groups]
    shared = [parameter for keys in fields.values() for parameter in keys.values()]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*plain, *shared)]
    flat.__name__, flat.__doc__ = command.__name__, command.__doc__
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return flat

"""Giving a function that R runs the signature of exprkit's own."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def twin_of(original: Callable[P, T]) -> Callable[[Callable[[dict[str, Any]], T]], Callable[P, T]]:
    """Give a function of all arguments, as a dict, the signature and defaults of exprkit's."""

    def decorate(function: Callable[[dict[str, Any]], T]) -> Callable[P, T]:
        @wraps(function)
        def twin(*args: P.args, **named: P.kwargs) -> T:
            bound = signature(original).bind(*args, **named)
            bound.apply_defaults()
            return function({name: value for name, value in bound.arguments.items() if name != "n_jobs"})

        twin.__signature__ = signature(original)  # type: ignore[attr-defined]
        return twin

    return decorate


def dotted(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that are not None, under R's names."""
    return {name.rstrip("_").replace("_", "."): value for name, value in arguments.items() if value is not None}

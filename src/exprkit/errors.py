"""The error and the warning that exprkit raises on purpose, and the wording they share."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the way out."""


class ExprkitWarning(UserWarning):
    """The result stands, but something about it deserves attention."""


class DiffersFromRWarning(ExprkitWarning):
    """An R-shaped function gave another result than R does, because R's is wrong."""

    #: The rows of the manual's table of differences that apply.
    rows: tuple[str, ...] = ()


@dataclass(frozen=True)
class Option:
    """An option that a message names, by its Python name. As text it is spelled for the interface in use.

    ``f"Add {Option('scale', 'log10')}."`` reads ``scale='log10'`` in Python, and ``--scale log10`` in a command.
    """

    name: str
    #: The value that the message advises, if any.
    value: object = None

    def __str__(self) -> str:
        return _spelling.get()(self)


def _as_keyword(option: Option) -> str:
    return f"{option.name}=" if option.value is None else f"{option.name}={option.value!r}"


_spelling: ContextVar[Callable[[Option], str]] = ContextVar("spelling", default=_as_keyword)


@contextmanager
def options_spelled(spell: Callable[[Option], str]) -> Iterator[None]:
    """Inside this block, messages spell each `Option` by this function."""
    token = _spelling.set(spell)
    try:
        yield
    finally:
        _spelling.reset(token)


def quote_some(names: Iterable[object], limit: int = 8) -> str:
    """Names for a message: ``'a', 'b' and 3 more``."""
    texts = [repr(str(name)) for name in names]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices, listing them."""
    if not any(value is choice or (isinstance(value, str | int) and value == choice) for choice in choices):
        raise InputError(f"{option} must be one of {quote_some(choices, limit=30)}; got {value!r}.")


def require(condition: object, fault: str) -> None:
    """Refuse a stored object whose parts do not agree. The reader of the file words the error for the user."""
    if not condition:
        raise ValueError(fault)

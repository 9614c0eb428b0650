"""The error and the warning that exprkit raises on purpose, and the wording they share."""

from collections.abc import Collection, Iterable


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the way out."""


class ExprkitWarning(UserWarning):
    """The result stands, but something about it deserves attention."""


def quote_some(names: Iterable[object], limit: int = 8) -> str:
    """Names for a message: ``'a', 'b' and 3 more``."""
    texts = [repr(str(name)) for name in names]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices, listing them."""
    if not any(value is choice or (isinstance(value, str | int) and value == choice) for choice in choices):
        raise InputError(f"{option} must be one of {quote_some(choices, limit=30)}; got {value!r}.")

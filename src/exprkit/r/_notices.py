"""Saying, once for each call, that a result departs from R's because R's is wrong."""

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from exprkit.errors import DiffersFromRWarning

P = ParamSpec("P")
R = TypeVar("R")

_pending: ContextVar[dict[str, str] | None] = ContextVar("notices", default=None)


def _warn(notices: dict[str, str]) -> None:
    reasons = " ".join(f"{reason} (row {row})." for row, reason in notices.items())
    warning = DiffersFromRWarning(f"This result differs from R's; see 'Differences from R' in the manual. {reasons}")
    warning.rows = tuple(notices)
    warnings.warn(warning, stacklevel=3)


def differs_from_r(row: str, reason: str) -> None:
    """Note a departure. ``row`` is the test that its row names, without ``test_``; ``reason`` has no full stop."""
    if (pending := _pending.get()) is None:
        _warn({row: reason})
    else:
        pending.setdefault(row, reason)


def with_notices(function: Callable[P, R]) -> Callable[P, R]:
    """Gather the departures of a call, and of the calls that it makes, into one warning at the caller's line."""

    @wraps(function)
    def gathering(*args: P.args, **kwargs: P.kwargs) -> R:
        if _pending.get() is not None:
            return function(*args, **kwargs)
        notices: dict[str, str] = {}
        token = _pending.set(notices)
        try:
            result = function(*args, **kwargs)
        finally:
            _pending.reset(token)
        if notices:
            _warn(notices)
        return result

    return gathering

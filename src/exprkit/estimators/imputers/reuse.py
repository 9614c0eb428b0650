"""Fitting an imputer only once to each fold, where several steps of an analysis meet the same folds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import joblib

from exprkit.core.arrays import Floats
from exprkit.core.impute.result import Imputation

_kept: ContextVar[dict[str, Imputation] | None] = ContextVar("kept", default=None)


@contextmanager
def reusing_fills() -> Iterator[None]:
    """Inside this block, an imputer's ``fit`` takes the fills of an earlier one with the same options and data."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def reused(imputer: Any, x: Floats, impute: Callable[[], Imputation]) -> Imputation:
    """What ``impute`` gives, which must follow from the imputer's options and x."""
    if (kept := _kept.get()) is None:
        return impute()
    key = joblib.hash((type(imputer), imputer.get_params(), x))
    if key not in kept:
        kept[key] = impute()
    return kept[key]

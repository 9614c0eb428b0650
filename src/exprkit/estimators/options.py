"""Passing a function's ``**options`` on to the estimator of its method."""

from typing import TYPE_CHECKING, Any, TypeVar

from exprkit.errors import InputError, quote_some

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

E = TypeVar("E", bound="BaseEstimator")


def configure(estimator: E, method: str, options: dict[str, Any], **where_taken: Any) -> E:
    """Set the user's options. ``where_taken`` holds settings, such as a seed, that not all methods have."""
    taken = estimator.get_params()
    if unknown := sorted(options.keys() - taken.keys()):
        own = ", ".join(name for name in taken if name not in where_taken) or "none"
        raise InputError(f"Method {method!r} has no option {quote_some(unknown)}. It takes: {own}.")
    return estimator.set_params(**{name: value for name, value in where_taken.items() if name in taken} | options)

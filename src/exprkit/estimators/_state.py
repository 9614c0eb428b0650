"""Fitted estimators as nested dicts of text, numbers and arrays, which h5ad and JSON can both hold.

Anything else is a dict whose ``type`` says what it was. Reading builds only exprkit's own classes, and sets their
attributes without running their code.
"""

import math
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from exprkit import estimators
from exprkit.errors import InputError

_OWN_PACKAGES = ("exprkit.core.", "exprkit.estimators.")
_NUMBER_KINDS = "biuf"


def to_state(value: Any, owner: str = "A model") -> Any:
    """The stored form of a value. ``owner`` names what holds it, for the error."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "text": str(value)}
    if isinstance(value, bool | int | float | str):
        return value
    if value is None:
        return {"type": "none"}
    if isinstance(value, np.ndarray | pd.Index | pd.Series):
        return _array_state(np.asarray(value), owner)
    if type(value) in (list, tuple, range):
        items = {str(position): to_state(item, owner) for position, item in enumerate(value)}
        return {"type": "tuple" if isinstance(value, tuple) else "list", **items}
    if type(value) is dict:
        # Keys may be users' text, which h5ad does not take as a name.
        return {"type": "dict", "keys": to_state(list(value), owner), "values": to_state(list(value.values()), owner)}
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
        return {"type": "sparse", "shape": np.array(matrix.shape), **parts}
    kind = type(value)
    if not kind.__module__.startswith(_OWN_PACKAGES):
        raise InputError(f"{owner} that holds a {kind.__name__} cannot be saved, as that class is not exprkit's own.")
    # A public estimator goes by its name alone, so that its module may move.
    is_public = getattr(estimators, kind.__name__, None) is kind
    owner = f"A {kind.__name__}" if isinstance(value, BaseEstimator) else owner
    return {
        "type": "object",
        "class": kind.__name__ if is_public else f"{kind.__module__}.{kind.__name__}",
        "attributes": {name: to_state(entry, owner) for name, entry in _attributes(value).items()},
    }


def _attributes(value: Any) -> dict[str, Any]:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, BaseEstimator):
        # A model knows its genes by name, and hands its estimators plain arrays.
        fitted = (name for name in vars(value) if name.endswith("_") and name[0] != "_" and name != "feature_names_in_")
        return value.get_params(deep=False) | {name: getattr(value, name) for name in fitted}
    return value._asdict() if hasattr(value, "_asdict") else vars(value)


def _array_state(array: np.ndarray, owner: str) -> Any:
    if array.dtype.kind in _NUMBER_KINDS and array.ndim:
        # The order in memory decides the last bits of a matrix product.
        return {"type": "transposed", "array": array.T} if np.isfortran(array) else array
    items = array.ravel().tolist()
    is_text = array.ndim == 1 and array.size and all(isinstance(item, str) for item in items)
    if is_text:
        return array.astype(object)
    return {"type": "objects", "shape": np.array(array.shape, dtype=int), "items": to_state(items, owner)}


def from_state(state: Any) -> Any:
    """The value that `to_state` stored. A faulty state raises one of Python's usual errors."""
    if isinstance(state, np.generic):
        return state.item()
    if isinstance(state, np.ndarray):
        return np.require(state, None if state.dtype.kind in _NUMBER_KINDS else object, ["C", "W"])
    if not isinstance(state, Mapping):
        return state
    match state["type"]:
        case "none":
            return None
        case "float":
            return float(state["text"])
        case "list" | "tuple" as kind:
            items = [from_state(state[str(position)]) for position in range(len(state) - 1)]
            return tuple(items) if kind == "tuple" else items
        case "dict":
            return dict(zip(from_state(state["keys"]), from_state(state["values"]), strict=True))
        case "transposed":
            return from_state(state["array"]).T
        case "objects":
            return np.fromiter(from_state(state["items"]), dtype=object).reshape(state["shape"])
        case "sparse":
            matrix = sparse.csr_array((state["data"], state["indices"], state["indptr"]), tuple(state["shape"]))
            matrix.check_format()
            return matrix
        case "object":
            attributes = {name: from_state(entry) for name, entry in state["attributes"].items()}
            return build(_own_class(state["class"]), attributes)
    raise ValueError(f"it holds something of the unknown type {state['type']!r}")


def _own_class(path: str) -> type:
    module, _, name = path.rpartition(".")
    if not module or module.startswith(_OWN_PACKAGES):
        found = getattr(import_module(module or estimators.__name__), name, None)
        # A module also holds the classes that it imports.
        if isinstance(found, type) and found.__module__.startswith(_OWN_PACKAGES):
            return found
    raise ValueError(f"{path!r} is not one of exprkit's classes")


def build(kind: Any, attributes: Mapping[str, Any]) -> Any:
    """An object with these attributes. Options that are not among them have their defaults.

    A class whose attributes must agree with each other has a method ``check_state``, which raises a ValueError.
    """
    if issubclass(kind, tuple):
        return kind(**attributes)
    built = object.__new__(kind)
    if is_dataclass(kind):
        required = (field.name for field in fields(kind) if field.default is MISSING)
        if missing := [name for name in required if name not in attributes]:
            raise KeyError(missing[0])
    elif issubclass(kind, BaseEstimator):
        options = signature(kind).parameters.values()
        vars(built).update({option.name: option.default for option in options if option.default is not option.empty})
    for name, value in attributes.items():
        if name.startswith("__") or callable(getattr(kind, name, None)):
            raise ValueError(f"a {kind.__name__} has no attribute {name!r}")
        object.__setattr__(built, name, value)
    if hasattr(built, "check_state"):
        built.check_state()
    return built

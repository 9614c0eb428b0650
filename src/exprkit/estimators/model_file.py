"""Saving a model as JSON, and loading it. Neither uses pickle, and loading runs no code from the file."""

import base64
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from exprkit._version import FORMAT_VERSION, __version__
from exprkit.atomic import atomic_path
from exprkit.core.arrays import Names
from exprkit.errors import InputError, Option
from exprkit.estimators._format_1 import migrated
from exprkit.estimators._state import from_state, to_state
from exprkit.estimators.model import Model

#: The name of the format.
_FORMAT = "exprkit model"
#: Its name in version 1.
_FORMAT_1 = "exprkit tree model"
_MAX_BYTES = 2**30
_NOT_A_MODEL = "{} is not a model file from save_model, or it is cut short."
#: The results of an AnnData whose model is meant when none is named, in order.
_DEFAULT_KEYS = ("classify", "multistep_tree")


def as_model(fitted: Any, genes: Names | None = None) -> Model:
    """A fitted classifier of exprkit, or a pipeline that ends in one, as a `Model`. ``genes`` names its columns."""
    parts = list(_parts(fitted))
    if not parts or not hasattr(parts[-1], "__sklearn_tags__") or not is_classifier(parts[-1]):
        raise InputError(
            f"A {type(fitted).__name__} cannot be saved. Give a classifier, a pipeline that ends in one, or an AnnData "
            "with a result of exprkit.tl.classify."
        )
    # Copies, which a later fit leaves as they are.
    *steps, classifier = from_state(to_state(parts))
    if not hasattr(classifier, "classes_"):
        raise InputError(f"This {type(fitted).__name__} is not fitted yet. Call fit first.")
    n_genes = parts[0].n_features_in_
    names = getattr(parts[0], "feature_names_in_", None) if genes is None else genes
    if names is not None and len(names) != n_genes:
        raise InputError(f"The classifier was fitted on {n_genes} genes, but {len(names)} are named.")
    names = None if names is None else np.array(list(map(str, names)), dtype=object)
    model = Model(classifier.classes_, tuple(steps), classifier, n_genes, names)
    if (inputs := model.inputs) is None or not hasattr(classifier, "profile_"):
        return model
    return replace(model, profile=replace(classifier.profile_.spread_over(inputs, n_genes), log=model.log2))


def _parts(estimator: Any) -> Iterator[Any]:
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from _parts(step)
    elif estimator not in (None, "passthrough"):
        yield estimator


def model_state(model: Model) -> dict[str, Any]:
    """A model for ``uns``: the bytes of its file. As nested entries, h5ad would take seconds to write it."""
    return {"format_version": FORMAT_VERSION, "json": np.frombuffer(_content(model), dtype=np.uint8).copy()}


def _content(model: Model) -> bytes:
    state = to_state(model)
    header = {"format": _FORMAT, "version": __version__, "checksum": _checksum(state), "format_version": FORMAT_VERSION}
    return json.dumps(header | {"state": state}, default=_as_json).encode() + b"\n"


@contextmanager
def _faults_as_damage() -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, AttributeError, ImportError, LookupError, RuntimeError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"The model is damaged: {reason}.") from error


def _check_version(stored: Mapping[str, Any]) -> int:
    with _faults_as_damage():
        version = int(stored["format_version"])
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model has format {version}, but this release reads up to {FORMAT_VERSION}. Upgrade exprkit."
        )
    return version


def _from_stored(stored: Mapping[str, Any]) -> Model:
    version = _check_version(stored)
    with _faults_as_damage():
        model = migrated(stored) if version == 1 else from_state(stored["state"])
        if not isinstance(model, Model):
            raise TypeError(f"it holds a {type(model).__name__}")
        return model


def _as_json(array: np.ndarray) -> dict[str, Any]:
    """Numbers as their bytes, which is exact, holds NaN, and is half as long as digits."""
    if array.dtype == object:
        return {"texts": array.tolist()}
    portable = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return {"dtype": portable.dtype.str, "shape": array.shape, "base64": base64.b64encode(portable.tobytes()).decode()}


def _with_arrays(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    if entry.keys() == {"texts"}:
        return np.array(entry["texts"], dtype=object)
    if entry.keys() == {"dtype", "shape", "base64"}:
        return np.frombuffer(base64.b64decode(entry["base64"]), entry["dtype"]).reshape(entry["shape"])
    return {name: _with_arrays(inner) for name, inner in entry.items()}


def _checksum(state: Any) -> int:
    return zlib.crc32(json.dumps(state, sort_keys=True, default=_as_json).encode())


def save_model(
    model: Any,
    path: str | os.PathLike[str],
    *,
    key: str | None = None,
    genes: Names | None = None,
    log2: Mapping[str, Any] | None = None,
) -> None:
    """Write a model to a JSON file, from which `load_model` gives the same predictions.

    If the writing fails, an earlier file of that name stays as it was.

    Parameters
    ----------
    model
        An AnnData with a result of `exprkit.tl.classify`, `exprkit.tl.multistep_tree` or `exprkit.tl.select_genes`;
        a fitted classifier of exprkit, or a scikit-learn pipeline of exprkit's estimators; or a `Model`.
    path
        The file to write.
    key
        Which result of an AnnData to save; by default ``"classify"`` or, without that, ``"multistep_tree"``.
    genes
        The names of the columns, for a classifier that was fitted on an array. Without names, new data are matched
        by position.
    log2
        ``adata.uns["log2"]``, if `exprkit.pp.log2` prepared the training data. A result in an AnnData has it already.
    """
    if hasattr(model, "uns") or isinstance(model, Model):
        if genes is not None:
            raise InputError(f"{Option('genes')} applies only to a classifier; this model has its gene names already.")
        model = model if isinstance(model, Model) else load_model(model, key=key)
    else:
        model = as_model(model, genes)
    if log2 is not None:
        model = model.after_logs(log2)
    if len(content := _content(model)) > _MAX_BYTES:
        raise InputError(f"The model is larger than {_MAX_BYTES >> 20} MiB, the limit for a model file.")
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def load_model(source: Any, *, key: str | None = None) -> Model:
    """A model that predicts new samples, matching their genes by name.

    Parameters
    ----------
    source
        A file from `save_model`, or an AnnData with a result that holds a model.
    key
        Which result of an AnnData to load; by default ``"classify"`` or, without that, ``"multistep_tree"``.
    """
    if not hasattr(source, "uns"):
        return _from_stored(_read(source))
    for name in _DEFAULT_KEYS if key is None else (key,):
        if isinstance(result := source.uns.get(name), Mapping) and "model" in result:
            stored = result["model"]
            if "json" in stored:
                stored = _parsed(np.asarray(stored["json"]).tobytes(), f"uns[{name!r}]['model']")
            return _from_stored(stored)
    if key is None:
        raise InputError("There is no tree or other model in this AnnData. Run exprkit.tl.classify first.")
    function = key if key in (*_DEFAULT_KEYS, "select_genes") else "classify or exprkit.tl.multistep_tree"
    raise InputError(f"There is no tree or other model {key!r} in this AnnData. Run exprkit.tl.{function} first.")


def model_in(source: Any, key: str) -> Model:
    """The model of a fitted classifier or pipeline, of a model file, or of a result in an AnnData."""
    if isinstance(source, Model):
        return source
    return as_model(source) if hasattr(source, "fit") else load_model(source, key=key)


def _read(source: Any) -> Mapping[str, Any]:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected the path of a model file, or an AnnData; got {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        if not path.is_file():
            raise InputError(_NOT_A_MODEL.format(path) if path.exists() else f"There is no file {path}.")
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is larger than {_MAX_BYTES >> 20} MiB, the limit for a model file.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    return _parsed(content, str(path))


def _parsed(content: bytes, source: str) -> Mapping[str, Any]:
    not_a_model = _NOT_A_MODEL.format(source)
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(not_a_model) from error
    if not isinstance(stored, dict) or stored.get("format") not in (_FORMAT, _FORMAT_1):
        raise InputError(not_a_model)
    if _check_version(stored) == 1:
        return stored
    with _faults_as_damage():
        if _checksum(stored["state"]) != stored["checksum"]:
            raise ValueError(f"{source} has changed since it was saved")
        return _with_arrays(stored)

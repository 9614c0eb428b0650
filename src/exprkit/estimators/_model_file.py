"""Saving a fitted tree as JSON, and loading it. Neither uses pickle, and loading runs no code."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from exprkit._version import __version__
from exprkit.core.arrays import Ints, Names
from exprkit.errors import InputError
from exprkit.estimators._model_state import from_state, logs_taken, to_state
from exprkit.estimators._tree_model import TreeModel

_FORMAT = "exprkit tree model"
_MAX_BYTES = 2**28


def as_model(fitted: Any, genes: Names | None = None) -> TreeModel:
    """A fitted `MultistepTreeClassifier` or `C45Classifier` as a `TreeModel`. ``genes`` names its columns."""
    from exprkit.estimators._c45 import C45Classifier
    from exprkit.estimators._multistep import MultistepTreeClassifier

    if not isinstance(fitted, MultistepTreeClassifier | C45Classifier):
        raise InputError(
            f"A {type(fitted).__name__} cannot be saved. Give a MultistepTreeClassifier, a C45Classifier, or an "
            "AnnData with a result of exprkit.tl.multistep_tree."
        )
    if not hasattr(fitted, "classes_"):
        raise InputError(f"This {type(fitted).__name__} is not fitted yet. Call fit first.")
    names = getattr(fitted, "feature_names_in_", None) if genes is None else genes
    if names is not None and len(names) != fitted.n_features_in_:
        raise InputError(f"The classifier was fitted on {fitted.n_features_in_} genes, but {len(names)} are named.")

    positions: Ints
    if isinstance(fitted, MultistepTreeClassifier):
        c45, tree, positions = fitted.c45_, fitted.c45_.tree_, np.flatnonzero(fitted.support_)
        levels = {}
    else:
        c45, tree, positions = fitted, fitted.tree_, fitted.tree_.used_features
        tree = replace(tree, feature=np.where(tree.feature < 0, -1, np.searchsorted(positions, tree.feature)))
        every = fitted._fitted_levels()
        levels = {feature: every[position] for feature, position in enumerate(positions.tolist()) if position in every}
    return TreeModel(
        classes=fitted.classes_,
        genes=None if names is None else np.array(list(map(str, names)), dtype=object)[positions],
        positions=positions,
        n_columns=fitted.n_features_in_,
        tree=tree,
        metagenes=getattr(fitted, "metagenes_", None),
        gene_spread=getattr(fitted, "gene_spread_", 0.0),
        levels=levels,
        laplace=bool(c45.laplace),
        pruned=c45.pruning is not None,
        binary_splits=bool(c45.binary_splits),
        log2=None,
    )


def _jsonable(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise InputError(f"Classes must be text or numbers to be saved; got {value!r}.")
    if value.dtype.kind == "f" and value.ndim == 1:
        # JSON has no NaN, which is the threshold of a leaf.
        return [None if math.isnan(number) else number for number in np.asarray(value).tolist()]
    return value.tolist()


def save_model(
    model: Any,
    path: str | os.PathLike[str],
    *,
    key: str = "multistep_tree",
    genes: Names | None = None,
    log2: Mapping[str, Any] | None = None,
) -> None:
    """Write a fitted tree to a JSON file, from which `load_model` gives the same predictions.

    Parameters
    ----------
    model
        A fitted `MultistepTreeClassifier` or `C45Classifier`, a `TreeModel`, or an AnnData with a result of
        `exprkit.tl.multistep_tree`.
    path
        The file to write.
    key
        Which result of an AnnData to save.
    genes
        The names of the columns, for a classifier that was fitted on an array. Without names, new data are matched
        by position.
    log2
        ``adata.uns["log2"]``, if `exprkit.pp.log2` prepared the training data. A result in an AnnData has it already.
    """
    if hasattr(model, "uns") or isinstance(model, TreeModel):
        if genes is not None:
            raise InputError("genes= applies only to a classifier; this model has its gene names already.")
        model = model if isinstance(model, TreeModel) else load_model(model, key=key)
    else:
        model = as_model(model, genes)
    if log2 is not None:
        model = replace(model, log2=logs_taken(log2))
    text = json.dumps({"format": _FORMAT, "version": __version__, **to_state(model)}, default=_jsonable)
    try:
        Path(path).expanduser().write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def load_model(source: Any, *, key: str = "multistep_tree") -> TreeModel:
    """A tree that predicts new samples, matching their genes by name.

    Parameters
    ----------
    source
        A file from `save_model`, or an AnnData with a result of `exprkit.tl.multistep_tree`.
    key
        Which result of an AnnData to load.
    """
    if hasattr(source, "uns"):
        if not isinstance(result := source.uns.get(key), Mapping) or "model" not in result:
            raise InputError(f"There is no tree {key!r} in this AnnData. Run exprkit.tl.multistep_tree first.")
        return from_state(result["model"])
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected the path of a model file, or an AnnData; got {type(source).__name__}.")
    path = Path(source).expanduser()
    not_a_model = f"{path} is not a model file from save_model, or it is cut short."
    try:
        if not path.is_file():
            raise InputError(not_a_model if path.exists() else f"There is no file {path}.")
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is larger than {_MAX_BYTES >> 20} MiB, the limit for a model file.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    try:
        state = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(not_a_model) from error
    if not isinstance(state, dict) or state.get("format") != _FORMAT:
        raise InputError(not_a_model)
    return from_state(state)

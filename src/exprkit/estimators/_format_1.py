"""Reading a model of format 1, which held a tree and the genes that it tests, as a `Model`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from exprkit.attributes import level_counts
from exprkit.core.arrays import Bools, Floats
from exprkit.core.c45.tree import Tree
from exprkit.core.multistep.metagenes import Metagenes
from exprkit.errors import require
from exprkit.estimators._c45 import C45Classifier
from exprkit.estimators._multistep import MultistepTreeClassifier
from exprkit.estimators._state import build
from exprkit.estimators.model import Model

_WHOLE_PER_NODE = ("test", "feature", "decimals", "first_child", "n_children", "label")
_REAL_PER_NODE = ("threshold", "weight", "branch_weight", "branch_errors")
#: No matrix has had more genes.
_MOST_COLUMNS = 10**8


class FixedFills(BaseEstimator):
    """Gives a gap its gene's mean fill in training, which is all that format 1 kept of an imputer."""

    fills_gaps = True
    #: NaN for a gene that had no gap.
    fills_: Floats

    def transform(self, X: Floats, absent: Bools | None = None) -> Floats:
        return np.where(np.isnan(X), self.fills_ if absent is None else np.where(absent, np.nan, self.fills_), X)


def migrated(stored: Mapping[str, Any]) -> Model:
    """The model. Genes that format 1 did not keep have no name, and are not used."""
    classes, n_columns = np.array(stored["classes"]), int(stored["n_columns"])
    classes = classes.astype(object) if classes.dtype.kind in "UT" else classes
    positions = _array(stored, "positions", int, len(stored["positions"]))
    require(classes.ndim == 1 and n_columns <= _MOST_COLUMNS, "it has no classes, or too many genes")
    in_order = (np.diff(positions, prepend=-1, append=n_columns) > 0).all()
    require(in_order, "a gene lies outside the training data")

    def widened(name: str, dtype: type, blank: Any) -> Any:
        wide: Any = np.full(n_columns, blank, dtype=dtype)
        wide[positions] = _array(stored, name, dtype, positions.size)
        return wide

    fills = (build(FixedFills, {"fills_": widened("low_fills", float, np.nan)}),) if "low_fills" in stored else ()
    genes = widened("genes", object, "").astype(str).astype(object) if "genes" in stored else None
    if "metagenes" in stored:
        classifier = _multistep(stored, classes, np.isin(np.arange(n_columns), positions))
        model = Model(classes, fills, classifier, n_columns, genes, profile=classifier.profile_)
    else:
        model = Model(classes, fills, _c45(stored, classes, positions, n_columns), n_columns, genes)
    return model.after_logs(stored["log2"]) if "log2" in stored else model


def _array(entries: Mapping[str, Any], name: str, dtype: type, *shape: int) -> Any:
    array: Any = np.array(entries[name], dtype=dtype)
    require(array.size == np.prod(shape), f"{name!r} has the wrong size")
    require(dtype is not float or name in ("threshold", "low_fills") or np.isfinite(array).all(), f"{name!r} has gaps")
    return array.reshape(shape)


def _c45(stored: Mapping[str, Any], classes: Any, columns: Any, n_columns: int) -> C45Classifier:
    """The tree, whose feature i becomes the column ``columns[i]``."""
    nodes, n_nodes = stored["tree"], len(stored["tree"]["test"])
    tree = Tree(
        class_weights=_array(nodes, "class_weights", float, n_nodes, classes.size),
        **{name: _array(nodes, name, int, n_nodes) for name in _WHOLE_PER_NODE},
        **{name: _array(nodes, name, float, n_nodes) for name in _REAL_PER_NODE},
    )
    levels = dict(sorted((columns[int(feature)], list(labels)) for feature, labels in stored.get("levels", {}).items()))
    attributes = {
        "laplace": bool(stored["laplace"]),
        "pruning": "pessimistic" if stored["pruned"] else None,
        "binary_splits": bool(stored["binary_splits"]),
        "tree_": replace(tree, feature=np.append(columns, -1)[tree.feature]),
        "classes_": classes,
        "n_features_in_": n_columns,
        "n_levels_": level_counts(levels, n_columns),
        "levels_": np.array([label for labels in levels.values() for label in labels], dtype=str),
    }
    return build(C45Classifier, attributes)


def _multistep(stored: Mapping[str, Any], classes: Any, support: Bools) -> MultistepTreeClassifier:
    """Rebuild the multistep classifier from its stored entries."""
    entries, n_genes = stored["metagenes"], int(support.sum())
    count = len(entries["metagene_clusters"])
    metagenes = {
        "clusters": _array(entries, "clusters", int, n_genes),
        "means": _array(entries, "means", float, n_genes),
        "loadings": _array(entries, "loadings", float, n_genes, count),
        "metagene_clusters": _array(entries, "metagene_clusters", int, count),
    }
    attributes = {
        "classes_": classes,
        "n_features_in_": support.size,
        "support_": support,
        "metagenes_": build(Metagenes, metagenes),
        "gene_spread_": float(entries["gene_spread"]),
        "c45_": _c45(stored, classes, np.arange(count), max(count, 1)),
    }
    return build(MultistepTreeClassifier, attributes)

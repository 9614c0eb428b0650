"""The stored form of a `TreeModel`: nested dicts of numbers, text and arrays, the same in a file and in ``uns``."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from exprkit.attributes import level_counts
from exprkit.core.c45.tree import EACH_LEVEL, LEAF, ONE_LEVEL, THRESHOLD, Tree
from exprkit.core.logs import Log2
from exprkit.core.multistep.metagenes import Metagenes
from exprkit.errors import InputError
from exprkit.estimators._tree_model import TreeModel

#: Raise it only together with a migration and a new fixture.
MODEL_VERSION = 1

_WHOLE_PER_NODE = ("test", "feature", "decimals", "first_child", "n_children", "label")
_REAL_PER_NODE = ("threshold", "weight", "branch_weight", "branch_errors")
_SWITCHES = ("laplace", "pruned", "binary_splits")


def to_state(model: TreeModel) -> dict[str, Any]:
    """Entries that do not apply to the model are left out."""
    state = {
        "format_version": MODEL_VERSION,
        "classes": model.classes,
        "genes": model.genes,
        "positions": model.positions,
        "n_columns": model.n_columns,
        "tree": {name: getattr(model.tree, name) for name in (*_WHOLE_PER_NODE, *_REAL_PER_NODE, "class_weights")},
        **{name: getattr(model, name) for name in _SWITCHES},
        "metagenes": model.metagenes and asdict(model.metagenes) | {"gene_spread": model.gene_spread},
        "levels": {str(feature): list(labels) for feature, labels in model.levels.items()} or None,
        "log2": model.log2 and asdict(model.log2),
        "low_fills": model.low_fills,
    }
    return {key: value for key, value in state.items() if value is not None}


def from_state(state: Any) -> TreeModel:
    """The model, after checking that the state is whole and consistent."""
    try:
        if (version := int(state["format_version"])) > MODEL_VERSION:
            raise InputError(
                f"The model has format {version}, but this release reads up to {MODEL_VERSION}. Upgrade exprkit."
            )
        model = _built(state)
        _check_tree(model)
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"The model is damaged: {reason}.") from error
    return model


def logs_taken(record: Mapping[str, Any] | None) -> Log2 | None:
    """The transformation in a record of `exprkit.pp.log2`, if it made one."""
    if record is None or not record.get("applied", True):
        return None
    if record.get("kind") not in ("plain", "zeros_missing", "offset", "floor", "generalized"):
        raise InputError(f"The record of the logs has the unknown kind {record.get('kind')!r}.")
    return Log2(record["kind"], float(record.get("constant", 0.0)))


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _array(entries: Mapping[str, Any], name: str, dtype: type, *shape: int) -> Any:
    array: Any = np.array(entries[name], dtype=dtype)
    _require(array.size == np.prod(shape), f"{name!r} has the wrong size")
    _require(dtype is not float or name in ("threshold", "low_fills") or np.isfinite(array).all(), f"{name!r} has gaps")
    return array.reshape(shape)


def _built(state: Mapping[str, Any]) -> TreeModel:
    classes, nodes = np.array(state["classes"]), state["tree"]
    n_genes, n_nodes, n_columns = len(state["positions"]), len(nodes["test"]), int(state["n_columns"])
    positions = _array(state, "positions", int, n_genes)
    _require(classes.ndim == 1 and n_nodes, "it has no classes or no nodes")
    _require(((positions >= 0) & (positions < n_columns)).all(), "a gene lies outside the training data")
    metagenes = state.get("metagenes")
    return TreeModel(
        classes=classes.astype(object) if classes.dtype.kind in "UT" else classes,
        genes=_array(state, "genes", object, n_genes).astype(str).astype(object) if "genes" in state else None,
        positions=positions,
        n_columns=n_columns,
        tree=Tree(
            class_weights=_array(nodes, "class_weights", float, n_nodes, classes.size),
            **{name: _array(nodes, name, int, n_nodes) for name in _WHOLE_PER_NODE},
            **{name: _array(nodes, name, float, n_nodes) for name in _REAL_PER_NODE},
        ),
        metagenes=None if metagenes is None else _metagenes(metagenes, n_genes),
        gene_spread=0.0 if metagenes is None else float(metagenes["gene_spread"]),
        levels={int(feature): list(map(str, labels)) for feature, labels in state.get("levels", {}).items()},
        log2=logs_taken(state.get("log2")),
        low_fills=_array(state, "low_fills", float, n_genes) if "low_fills" in state else None,
        **{name: bool(state[name]) for name in _SWITCHES},
    )


def _metagenes(entries: Mapping[str, Any], n_genes: int) -> Metagenes:
    count = len(entries["metagene_clusters"])
    clusters, owners = _array(entries, "clusters", int, n_genes), _array(entries, "metagene_clusters", int, count)
    numbers = np.arange(np.unique(clusters).size)
    _require(all(np.array_equal(np.unique(of), numbers) for of in (clusters, owners)), "its clusters do not match")
    means, loadings = _array(entries, "means", float, n_genes), _array(entries, "loadings", float, n_genes, count)
    return Metagenes(clusters, means, loadings, owners)


def _check_tree(model: TreeModel) -> None:
    """Refuse what would make a prediction fail, or never end."""
    tree, n_features = model.tree, len(model.feature_names)
    _require(not model.levels or (model.metagenes is None and min(model.levels) >= 0), "its levels do not match")
    n_levels = level_counts(model.levels, n_features)
    _require(((tree.label >= 0) & (tree.label < model.classes.size)).all(), "a node has an unknown class")
    _require(((tree.decimals >= 0) & (tree.decimals <= 400)).all(), "a threshold has too many decimals")
    _require((tree.feature[tree.test == LEAF] == -1).all(), "a leaf has a test")
    reached: list[int] = []
    for node in np.flatnonzero(tree.test != LEAF).tolist():
        test, feature, threshold = tree.test[node], tree.feature[node], tree.threshold[node]
        _require(0 <= feature < n_features, "a node tests an unknown feature")
        levels = n_levels[feature]
        suits = {
            THRESHOLD: not levels and np.isfinite(threshold),
            EACH_LEVEL: levels,
            ONE_LEVEL: 0 <= threshold < levels,
        }
        _require(suits.get(test) and tree.weight[node] > 0, "a node has an impossible test")
        branches = levels if test == EACH_LEVEL else 2
        _require(tree.n_children[node] == branches and tree.first_child[node] > node, "its nodes do not form a tree")
        reached += tree.children(node)
    _require(sorted(reached) == list(range(1, tree.test.size)), "its nodes do not form a tree")

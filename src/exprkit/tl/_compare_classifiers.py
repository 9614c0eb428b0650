"""Comparing classifiers by repeated cross-validation."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator, clone, is_classifier

from exprkit.core.arrays import check_count
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.errors import InputError, quote_some
from exprkit.estimators._c45 import C45Classifier
from exprkit.estimators._multistep import MultistepTreeClassifier
from exprkit.estimators._multistep_rivals import fit_after_forest, fit_after_sam
from exprkit.study.contrast import Groups, contrast_classes
from exprkit.study.task import Task
from exprkit.study.view import GeneAxis, expression_view
from exprkit.tl._cross_validation import METRICS, Learner, cross_validate, fit_copy

DEFAULT_METHODS = ("multistep", "sam_c45", "forest50_c45", "forest100_c45", "forest200_c45", "forest300_c45")


def compare_classifiers(
    adata: AnnData,
    groupby: str,
    methods: Sequence[Any] | Mapping[str, Any] = DEFAULT_METHODS,
    *,
    groups: Groups = None,
    reference: str | None = None,
    n_folds: int | None = None,
    repeats: int = 3,
    subject: str | None = None,
    fdr: float = 0.05,
    nperms: int = 100,
    min_samples_leaf: float = 0.1,
    n_trees: int = 500,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Cross-validate classifiers on the same folds. The AnnData is not changed.

    Imputation, gene selection and every other step are fitted anew to the training samples of each fold.

    Parameters
    ----------
    adata
        The data. Earlier fills count as gaps.
    groupby
        The sample column of classes. Samples without one take no part.
    methods
        A list, or a mapping from names of your choice, of: ``"multistep"``; ``"sam_c45"``, which is C4.5 on SAM's
        genes; ``"forestN_c45"``, which is C4.5 on the top N genes of a random forest; and scikit-learn classifiers or
        pipelines. Those are given arrays and classes numbered from 0, and ``rng`` for any ``random_state`` left unset.
    groups, reference, n_folds, subject
        As in `exprkit.tl.multistep_tree`, whose folds are those of the first repeat.
    repeats
        How often to draw the folds.
    fdr, nperms, min_samples_leaf, n_trees
        Options of SAM, C4.5 and the forest in the methods given by name.
    layer, gene_axis, rng, n_jobs
        As in `exprkit.pp.impute`.

    Returns
    -------
    One row per ``method`` and ``repeat``, with fractions:

    ``accuracy``, ``balanced_accuracy``
        The share of samples predicted correctly, and its mean over the classes.
    ``sensitivity``, ``specificity``
        With two classes, for the second as the positive one. With more, the mean of each class against the rest.
    ``information_score``
        The relative score of Kononenko and Bratko: 0 for knowing only the class frequencies, 1 for perfection.
    ``accuracy_sd``, and likewise for the others
        The SD over the repeats. It shows the luck of the folds, not the uncertainty from having few samples.
    """
    view = expression_view(adata, layer, gene_axis)
    classes = contrast_classes(view.groups(groupby), groupby, groups, reference)
    seed = as_integer_seed(rng)
    named = _named(methods)
    sam = {"fdr": fdr, "nperms": nperms, "random_state": seed, "n_jobs": n_jobs}
    tree = C45Classifier(min_samples_leaf=min_samples_leaf, n_jobs=n_jobs)
    learners = _learners(named, sam, tree, check_count("n_trees", n_trees), seed)
    task = Task.of(view, classes.codes, subject, seed, n_jobs)
    threads = 1 if any(map(_runs_its_own_jobs, named.values())) else n_jobs
    outcome = cross_validate(task, learners, list(named), n_folds, check_count("repeats", repeats), seed, threads)

    table = pd.DataFrame(
        {"method": name, "repeat": repeat, **predictions[name].metrics(task.codes)}
        for name in named
        for repeat, predictions in enumerate(outcome, 1)
    )
    table = table.join(table.groupby("method")[list(METRICS)].transform("std").add_suffix("_sd"))
    table.attrs = {
        "classes": list(classes.categories),
        "majority_share": float(classes.value_counts().max() / classes.notna().sum()),
        "n_folds": int(outcome[0][next(iter(named))].folds.max()) + 1,
        "rng": seed,
    }
    return table


def _named(methods: Any) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        pairs = [(str(name), method) for name, method in methods.items()]
    else:
        listed = [methods] if isinstance(methods, str) or hasattr(methods, "fit") else methods
        pairs = [(method if isinstance(method, str) else _estimator_name(method), method) for method in listed]
    names = pd.Index([name for name, _ in pairs])
    if names.empty:
        raise InputError("Give at least one method.")
    if names.has_duplicates:
        repeated = quote_some(names[names.duplicated()])
        raise InputError(f"Several methods are called {repeated}. Give them as a dict, to name them yourself.")
    return dict(pairs)


def _estimator_name(estimator: Any) -> str:
    steps = getattr(estimator, "steps", [("", estimator)])
    return " + ".join(type(step).__name__ for _, step in steps)


def _learners(
    methods: Mapping[str, Any], sam: dict[str, Any], tree: C45Classifier, n_trees: int, seed: int
) -> list[Learner]:
    learners: list[Learner] = []
    forest_sizes = {}
    for name, method in methods.items():
        if isinstance(method, BaseEstimator) and is_classifier(method):
            learners.append(partial(fit_copy, name, _seeded(method, seed)))
        elif method == "multistep":
            options: dict[str, Any] = sam | {"min_samples_leaf": tree.min_samples_leaf}
            learners.append(partial(fit_copy, name, MultistepTreeClassifier(**options, warn_if_empty=False)))
        elif method == "sam_c45":
            learners.append(partial(fit_after_sam, name, sam, tree))
        elif size := re.fullmatch(r"forest([1-9]\d*)_c45", str(method)):
            forest_sizes[name] = int(size[1])
        else:
            raise InputError(
                "A method must be 'multistep', 'sam_c45', 'forestN_c45' with a number for N, or a scikit-learn "
                f"classifier; got {method!r}."
            )
    if forest_sizes:
        learners.append(partial(fit_after_forest, forest_sizes, n_trees, seed, tree))
    return learners


def _runs_its_own_jobs(method: Any) -> bool:
    """scikit-learn's parallel loop resets the process's warning filters, so two of them must not run on threads."""
    parts = [] if isinstance(method, str) else [method, *method.get_params().values()]
    return any(hasattr(part, "n_jobs") and not type(part).__module__.startswith("exprkit.") for part in parts)


def _seeded(estimator: Any, seed: int) -> Any:
    """A copy that does not draw from numpy's global random state."""
    params = estimator.get_params()
    unset = [name for name, value in params.items() if name.split("__")[-1] == "random_state" and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed % 2**32))

"""Comparing classifiers by repeated cross-validation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator, clone, is_classifier

from exprkit.core.arrays import check_count
from exprkit.core.classify.forest_ranking import forest_ranking
from exprkit.core.classify.scores import SCORES
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.errors import InputError, quote_some
from exprkit.estimators import C45Classifier, MultistepTreeClassifier
from exprkit.estimators.classifiers import CLASSIFIERS, make_classifier
from exprkit.study.contrast import Groups
from exprkit.study.design import read_design
from exprkit.study.evaluation import Guess, Learner, cross_validate_all, guess, learn
from exprkit.study.folds import Fold, Folds
from exprkit.study.view import GeneAxis, expression_view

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
    folds: Folds | None = None,
    covariates: str | Sequence[str] | None = None,
    batch: str | None = None,
    subject: str | None = None,
    pairs: str | None = None,
    blocks: str | None = None,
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
        A list, or a mapping from names of your choice, of: ``"linear"``, the default of `exprkit.tl.classify`;
        ``"multistep"``; ``"sam_c45"``, which is C4.5 on SAM's genes; ``"forestN_c45"``, which is C4.5 on the top N
        genes of a random forest; and scikit-learn classifiers or pipelines. Those are given arrays and classes
        numbered from 0, and ``rng`` for any ``random_state`` left unset.
    groups, reference, covariates, batch, subject, pairs, blocks, n_folds, folds
        As in `exprkit.tl.classify`, whose folds are those of the first repeat.
    repeats
        How often to draw the folds, unless they are given.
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
    ``auc``, ``brier``
        The area under the ROC curve, and the Brier score with classes weighted equally.
    ``information_score``
        The relative score of Kononenko and Bratko: 0 for knowing only the class frequencies, 1 for perfection.
    ``accuracy_sd``, and likewise for the others
        The SD over the repeats. It shows the luck of the folds, not the uncertainty from having few samples.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> table = ek.tl.compare_classifiers(adata, "group", ["linear", "sam_c45"], repeats=1)
    >>> table[["method", "balanced_accuracy"]].round(2)
        method  balanced_accuracy
    0   linear               1.00
    1  sam_c45               0.95
    """
    view = expression_view(adata, layer, gene_axis)
    adjusting: dict[str, Any] = {"batch": batch, "subject": subject, "pairs": pairs, "blocks": blocks}
    design = read_design(view, groupby, groups=groups, reference=reference, covariates=covariates, **adjusting)
    design.check_classes("A classifier")
    seed = as_integer_seed(rng)
    named = _named(methods)
    sam = {"fdr": fdr, "nperms": nperms, "random_state": seed, "n_jobs": n_jobs}
    tree = C45Classifier(min_samples_leaf=min_samples_leaf, n_jobs=n_jobs)
    learners = _learners(named, sam, tree, check_count("n_trees", n_trees), seed)
    if folds is None:
        count = None if n_folds is None else check_count("n_folds", n_folds, minimum=2)
        folds = Folds.of(view, design, count, repeats=check_count("repeats", repeats), seed=seed, n_jobs=n_jobs)
    if not folds.checked(view, design).n_folds:
        raise InputError("Classifiers cannot be compared without folds.")
    if any(map(_runs_its_own_jobs, named.values())):
        folds = replace(folds, n_jobs=1)
    outcome = cross_validate_all(folds, learners, list(named))

    table = pd.DataFrame(
        {"method": name, "repeat": repeat, **held_out[name].predictions.scores()}
        for name in named
        for repeat, held_out in enumerate(outcome, 1)
    )
    table = table.join(table.groupby("method")[list(SCORES)].transform("std").add_suffix("_sd"))
    table.attrs = {
        "classes": design.class_names,
        "majority_share": float(np.bincount(design.codes[design.samples]).max() / design.samples.size),
        "n_folds": int(folds.assignments[0].max()) + 1,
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
    """What fits and applies each of these methods within a fold."""
    learners: list[Learner] = []
    forest_sizes = {}
    multistep = MultistepTreeClassifier(**sam, min_samples_leaf=tree.min_samples_leaf, warn_if_empty=False)
    for name, method in methods.items():
        if isinstance(method, BaseEstimator) and is_classifier(method):
            learners.append(partial(learn, name, _seeded(method, seed)))
        elif method == "multistep":
            learners.append(partial(learn, name, multistep))
        elif method == "sam_c45":
            learners.append(partial(_after_sam, name, multistep, tree))
        elif isinstance(method, str) and method in CLASSIFIERS:
            learners.append(partial(learn, name, make_classifier(method, **sam, warn_if_empty=False)))
        elif size := re.fullmatch(r"forest([1-9]\d*)_c45", str(method)):
            forest_sizes[name] = int(size[1])
        else:
            raise InputError(
                f"A method must be {quote_some(CLASSIFIERS)}, 'multistep', 'sam_c45', 'forestN_c45' with a number for "
                f"N, or a scikit-learn classifier; got {method!r}."
            )
    if forest_sizes:
        learners.append(partial(_after_forest, forest_sizes, n_trees, seed, tree))
    return learners


def _after_sam(name: str, multistep: Any, tree: C45Classifier, fold: Fold) -> dict[str, Guess]:
    """C4.5 on the very genes that the multistep tree starts from."""
    return {name: guess(fold, tree, np.flatnonzero(fold.fit(multistep).support_))}


def _after_forest(sizes: Mapping[str, int], n_trees: int, seed: int, tree: Any, fold: Fold) -> dict[str, Guess]:
    """C4.5 on the top genes of one forest, for each named size. They keep their order, which settles its ties."""
    ranking = forest_ranking(fold.X_train, fold.y, n_trees, seed)
    return {name: guess(fold, tree, np.sort(ranking[:size])) for name, size in sizes.items()}


def _runs_its_own_jobs(method: Any) -> bool:
    """scikit-learn's parallel loop resets the process's warning filters, so two of them must not run on threads."""
    parts = [] if isinstance(method, str) else [method, *method.get_params().values()]
    return any(hasattr(part, "n_jobs") and not type(part).__module__.startswith("exprkit.") for part in parts)


def _seeded(estimator: Any, seed: int) -> Any:
    """A copy that does not draw from numpy's global random state."""
    params = estimator.get_params()
    unset = [name for name, value in params.items() if name.split("__")[-1] == "random_state" and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed % 2**32))

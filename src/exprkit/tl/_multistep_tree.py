"""The multistep decision tree on an AnnData."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import clone

from exprkit.core.arrays import Floats, Ints
from exprkit.core.logscale import LARGEST_LOGGED, why_unlogged
from exprkit.core.multistep.metagenes import cluster_name
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.errors import ExprkitWarning, InputError, quote_some
from exprkit.estimators._model_file import as_model
from exprkit.estimators._model_state import logs_taken, to_state
from exprkit.estimators._multistep import MultistepTreeClassifier
from exprkit.estimators._tree_model import TreeModel
from exprkit.study.contrast import Groups, contrast_classes
from exprkit.study.record import check_key, own_data, record
from exprkit.study.task import Task
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from exprkit.tl._cross_validation import Predictions, class_rates, cross_validate, fit_copy

_DEFAULT_KEY = "multistep_tree"


def multistep_tree(
    adata: AnnData,
    groupby: str,
    *,
    groups: Groups = None,
    reference: str | None = None,
    fdr: float = 0.05,
    nperms: int = 100,
    n_clusters: int = 6,
    variance: float = 0.5,
    min_samples_leaf: float = 0.1,
    observed_thresholds: bool = True,
    n_folds: int | None = None,
    subject: str | None = None,
    layer: str | None = None,
    key_added: str | None = None,
    gene_axis: GeneAxis = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> None:
    """Grow a decision tree on metagenes of the differential genes, and cross-validate the whole procedure.

    If no gene is significant it warns, and stores a tree of one leaf.

    Parameters
    ----------
    adata
        The data, on a log scale if they are intensities. Any gaps are imputed for the fit, but not in the AnnData.
    groupby
        The sample column of classes. Samples without one are left out of the fit, and get a prediction.
    groups
        The classes to tell apart; all by default. A mapping pools classes: ``{"tumour": ["early", "advanced"]}``.
    reference
        The class to contrast them with, or ``"rest"``. Of two classes it is the negative one; by default the first.
    fdr, nperms
        SAM's false discovery rate and number of permutations.
    n_clusters, variance
        The number of gene clusters, and the share of each cluster's variance that its metagenes must reach.
    min_samples_leaf
        The fewest samples in a leaf: a number, or a fraction of the samples.
    observed_thresholds
        Put each threshold on a training sample, as Weka does. False leaves it midway between two.
    n_folds
        Folds of cross-validation; 0 for none. By default 10, or the size of the largest class if that is less.
    subject
        A sample column. Samples that share a value in it are kept in one fold.
    layer, gene_axis, rng, n_jobs
        As in `exprkit.pp.impute`.
    key_added
        Store the result under this name in ``uns``, and put it before the other names, to keep several trees.

    Returns
    -------
    Nothing. It stores:

    ``obsm["X_metagenes"]``
        Samples x metagenes.
    ``var["gene_cluster"]``, ``varm["metagene_loadings"]``
        The cluster (A, B, ...) of each significant gene, and a DataFrame of genes x metagenes.
    ``obs["tree_prediction"]``, ``obsm["tree_probabilities"]``
        What the tree says of each sample, except those of classes outside the contrast.
    ``obs["tree_cv_prediction"]``, ``obs["tree_cv_fold"]``
        The class predicted for each sample while it was held out, and its fold from 1; 0 if it was in none.
    ``uns["multistep_tree"]``
        ``tree`` as text, ``classes``, ``n_genes``, ``metagenes`` (their names), ``used`` (those in the tree),
        ``linkage``, ``explained_variance_ratio`` (clusters x components), ``keys`` (the names above), ``params``,
        and the ``model`` that `exprkit.estimators.load_model` opens.
    ``uns["multistep_tree"]["cv"]``
        ``accuracy``, ``balanced_accuracy``, ``sensitivity``, ``specificity`` and ``information_score`` as fractions,
        the ``majority_share`` to hold them against, ``class_sensitivity``, ``class_specificity``, ``confusion`` (true
        x predicted), ``n_folds`` and the ``n_genes`` of each fold.
    """
    view = expression_view(adata, layer, gene_axis)
    key = _DEFAULT_KEY if key_added is None else check_key(key_added)
    labels = view.groups(groupby)
    classes = contrast_classes(labels, groupby, groups, reference)
    names = list(classes.categories)
    if np.count_nonzero((sizes := np.bincount(classes.codes[classes.codes >= 0])) > 1) < 2:
        raise InputError(
            f"The tree needs two classes with at least 2 samples each, but {quote_some(classes.categories[sizes < 2])} "
            f"of {groupby!r} have only one."
        )
    seed = as_integer_seed(rng)
    options: dict[str, Any] = {"fdr": fdr, "nperms": nperms, "n_clusters": n_clusters, "variance": variance}
    options |= {"min_samples_leaf": min_samples_leaf, "observed_thresholds": observed_thresholds}
    classifier = MultistepTreeClassifier(**options, warn_if_empty=False, random_state=seed, n_jobs=n_jobs)
    task = Task.of(view, classes.codes, subject, seed, n_jobs)

    train = np.flatnonzero(task.codes >= 0)
    genes = task.measured_in(train)
    X = _complete_matrix(view, task, train, genes)
    fitted = clone(classifier).fit(X[train], task.codes[train])
    model = _standalone(fitted, view, genes, names)
    outside = labels.notna() & classes.isna()
    samples = {"tree_prediction": pd.Categorical.from_codes(np.where(outside, -1, fitted.predict(X)), names)}
    cv = None
    if n_folds != 0:
        learner = partial(fit_copy, key, classifier)
        held_out = cross_validate(task, [learner], [key], n_folds, 1, seed, n_jobs)[0][key]
        cv = _summary(held_out, task.codes)
        samples["tree_cv_prediction"] = pd.Categorical.from_codes(held_out.codes, names)
        samples["tree_cv_fold"] = held_out.folds + 1
    clusters, loadings = _per_gene(fitted, model.positions, view.genes.index)
    sample_arrays = {
        "X_metagenes": fitted.metagene_scores(X),
        "tree_probabilities": np.where(outside[:, None], np.nan, fitted.predict_proba(X)),
    }
    _warn_of_missing_genes(model.positions.size, cv, fdr)

    own_data(adata)
    keys = {name: _stored_name(name, key) for name in (*samples, *sample_arrays, "gene_cluster", "metagene_loadings")}
    for name in ("tree_cv_prediction", "tree_cv_fold"):
        if name not in samples and (stale := adata.uns.get(key, {}).get("keys", {}).get(name)) in view.samples:
            del view.samples[stale]
    for name, column in samples.items():
        view.samples[keys[name]] = column
    view.sample_arrays.update({keys[name]: array for name, array in sample_arrays.items()})
    view.genes[keys["gene_cluster"]] = clusters
    view.gene_arrays[keys["metagene_loadings"]] = loadings
    # Each of the user's classes beside the class of the tree that it went into.
    members = pd.DataFrame({"labels": labels, "classes": classes}).dropna().drop_duplicates().sort_values("labels")
    adata.uns[key] = record(
        {"groupby": groupby, "contrast": {name: list(column) for name, column in members.items()}}
        | options
        | {"n_folds": n_folds, "subject": subject, "layer": layer, "rng": seed},
        tree=model.export_text(),
        classes=names,
        n_genes=model.positions.size,
        metagenes=np.array(model.feature_names, dtype=object),
        used=np.array(model.feature_names, dtype=object)[model.tree.used_features],
        linkage=fitted.linkage_,
        explained_variance_ratio=fitted.explained_variance_ratio_,
        cv=cv,
        keys=keys,
        model=to_state(model),
    )


def _complete_matrix(view: ExpressionView, task: Task, train: Ints, genes: Ints) -> Floats:
    """All samples x these genes, with the user's own fills if the matrix has them."""
    X = task.X if task.imputer is None else view.values().T[:, genes]
    if task.imputer is not None and np.isnan(X).any():
        others = np.flatnonzero(task.codes < 0)
        X[train], X[others] = task.completed(train, others)
    return X


def _standalone(fitted: MultistepTreeClassifier, view: ExpressionView, genes: Ints, classes: list[str]) -> TreeModel:
    model, logs = as_model(fitted, view.genes.index[genes]), logs_taken(view.adata.uns.get("log2"))
    return replace(
        model,
        classes=np.array(classes, dtype=object),
        positions=genes[model.positions],
        n_columns=len(view.genes),
        log2=None if logs is None or _is_unlogged_layer(view) else logs,
        low_fills=_low_fills(view, genes[model.positions]),
    )


def _is_unlogged_layer(view: ExpressionView) -> bool:
    """Whether the matrix is a layer from before any logs were taken of X."""
    if view.layer is None:
        return False
    values = view.values()
    if "unlogged" not in view.adata.layers:
        return why_unlogged(values) is not None
    before = replace(view, layer="unlogged").source()[:]
    return bool(((values == before) | np.isnan(before)).all() or np.nanmax(values) > LARGEST_LOGGED)


def _low_fills(view: ExpressionView, genes: Ints) -> Floats | None:
    """The mean fill of each of these genes, if the imputer found a detection limit. A gap then says "low"."""
    filled = view.was_missing()
    if filled is None or not (view.imputation or {}).get("info", {}).get("intensity_dependent"):
        return None
    return pd.DataFrame(view.values()[genes]).where(filled[genes]).mean(axis=1).to_numpy()


def _per_gene(fitted: MultistepTreeClassifier, positions: Ints, genes: pd.Index) -> tuple[pd.Categorical, pd.DataFrame]:
    """The clusters and the loadings, spread over all genes."""
    metagenes = fitted.metagenes_
    clusters, loadings = np.full(genes.size, -1), np.zeros((genes.size, metagenes.loadings.shape[1]))
    clusters[positions], loadings[positions] = metagenes.clusters, metagenes.loadings
    names = pd.Index([cluster_name(cluster) for cluster in range(clusters.max() + 1)], dtype=object)
    return pd.Categorical.from_codes(clusters, names), pd.DataFrame(loadings, genes, metagenes.names)


def _summary(held_out: Predictions, truth: Ints) -> dict[str, Any]:
    confusion = held_out.confusion(truth)
    sensitivity, specificity = class_rates(confusion)
    return held_out.metrics(truth) | {
        "majority_share": confusion.sum(axis=1).max() / confusion.sum(),
        "class_sensitivity": sensitivity,
        "class_specificity": specificity,
        "confusion": confusion,
        "n_genes": held_out.n_genes,
        "n_folds": held_out.folds.max() + 1,
    }


def _warn_of_missing_genes(n_genes: int, cv: dict[str, Any] | None, fdr: float) -> None:
    if not n_genes:
        message = f"No gene is significant at an FDR of {fdr:g}, so the tree is one leaf with the majority class."
    elif cv is not None and 2 * (empty := np.count_nonzero(cv["n_genes"] == 0)) > cv["n_folds"]:
        message = (
            f"In {empty} of {cv['n_folds']} folds no gene was significant, and the majority class was predicted. The "
            "samples are too few, or their differences too weak, for cross-validation to confirm the tree."
        )
    else:
        return
    warnings.warn(message, ExprkitWarning, stacklevel=3)


def _stored_name(name: str, key: str) -> str:
    """The name, with the key of a further tree in front. ``X_`` stays first, where scanpy looks for it."""
    if key == _DEFAULT_KEY:
        return name
    return f"X_{key}_{name[2:]}" if name.startswith("X_") else f"{key}_{name}"

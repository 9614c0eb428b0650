"""The multistep decision tree on an AnnData."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core.arrays import Ints
from exprkit.core.multistep.metagenes import cluster_name
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.errors import ExprkitWarning
from exprkit.estimators import MultistepTreeClassifier
from exprkit.estimators.model_file import model_state
from exprkit.estimators.tree_view import TreeView
from exprkit.study.contrast import Groups
from exprkit.study.design import read_design
from exprkit.study.folds import Folds
from exprkit.study.models import model_of
from exprkit.study.record import check_key, store
from exprkit.study.view import GeneAxis, expression_view
from exprkit.tl._classification import Classification, check_class_sizes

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
    covariates: str | Sequence[str] | None = None,
    batch: str | None = None,
    subject: str | None = None,
    pairs: str | None = None,
    blocks: str | None = None,
    n_folds: int | None = None,
    folds: Folds | None = None,
    gene_symbols: str | None = None,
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
    groups, reference
        As in `exprkit.tl.classify`.
    fdr, nperms
        SAM's false discovery rate and number of permutations.
    n_clusters, variance
        The number of gene clusters, and the share of each cluster's variance that its metagenes must reach.
    min_samples_leaf
        The fewest samples in a leaf: a number, or a fraction of the samples.
    observed_thresholds
        Put each threshold on a training sample, as Weka does. False leaves it midway between two.
    covariates, batch, subject, pairs, blocks
        The design, which SAM allows for. Samples of one subject, pair or block are kept in one fold.
    n_folds, folds, gene_symbols
        As in `exprkit.tl.classify`.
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
        The scores of :doc:`/methods/evaluation`, with ``intervals`` and a ``verdict``, and each fold's ``n_genes``.

    References
    ----------
    The method is that of Ma et al.; see :doc:`/methods/multistep-tree`.
    SAM is that of Tusher, Tibshirani and Chu (2001), and C4.5 that of Quinlan (1993).

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> ek.tl.multistep_tree(adata, "group")
    >>> print(f"{adata.uns['multistep_tree']['cv']['accuracy']:.2f}")
    0.85
    """
    view, seed = expression_view(adata, layer, gene_axis), as_integer_seed(rng)
    key = _DEFAULT_KEY if key_added is None else check_key(key_added)
    adjusting: dict[str, Any] = {"batch": batch, "subject": subject, "pairs": pairs, "blocks": blocks}
    design = read_design(view, groupby, groups=groups, reference=reference, covariates=covariates, **adjusting)
    check_class_sizes(design, "The tree")
    options: dict[str, Any] = {"fdr": fdr, "nperms": nperms, "n_clusters": n_clusters, "variance": variance}
    options |= {"min_samples_leaf": min_samples_leaf, "observed_thresholds": observed_thresholds}
    classifier = MultistepTreeClassifier(**options, warn_if_empty=False, random_state=seed, n_jobs=n_jobs)
    if folds is None:
        folds = Folds.of(view, design, n_folds, seed=seed, gene_symbols=gene_symbols, n_jobs=n_jobs)
    found = Classification.of(view, folds.checked(view, design), classifier)

    fitted, cv = found.fitted, found.scores()
    model = model_of(view, folds, found.whole, fitted)
    tree, significant = TreeView.of(model), found.whole.genes[fitted.support_]
    clusters, loadings = _per_gene(fitted, significant, view.genes.index)
    outputs: dict[str, dict[str, Any]] = {
        "samples": found.sample_columns("tree"),
        "sample_arrays": {"X_metagenes": fitted.metagene_scores(found.X), "tree_probabilities": found.probabilities()},
        "genes": {"gene_cluster": clusters},
        "gene_arrays": {"metagene_loadings": loadings},
    }
    keys = {name: _stored_name(name, key) for named in outputs.values() for name in named}
    # Each of the user's classes beside the class of the tree that it went into.
    members = pd.DataFrame({"labels": view.groups(groupby), "classes": design.classes})
    contrast = members.dropna().drop_duplicates().sort_values("labels").to_dict("list")
    _warn_of_missing_genes(significant.size, cv, fdr)
    store(
        view,
        key,
        {**design.params, "contrast": contrast, **options, "n_folds": folds.n_folds, "layer": layer, "rng": seed},
        **{place: {keys[name]: value for name, value in named.items()} for place, named in outputs.items()},
        tree=tree.text,
        classes=design.class_names,
        n_genes=significant.size,
        metagenes=np.array(tree.feature_names, dtype=object),
        used=np.array(tree.feature_names, dtype=object)[tree.tree.used_features],
        linkage=fitted.linkage_,
        explained_variance_ratio=fitted.explained_variance_ratio_,
        cv=cv,
        keys=keys,
        model=model_state(model),
    )


def _per_gene(fitted: MultistepTreeClassifier, positions: Ints, genes: pd.Index) -> tuple[pd.Categorical, pd.DataFrame]:
    """The clusters and the loadings, spread over all genes."""
    metagenes = fitted.metagenes_
    clusters = np.full(genes.size, -1)
    loadings = np.zeros((genes.size, metagenes.loadings.shape[1]))
    clusters[positions], loadings[positions] = metagenes.clusters, metagenes.loadings
    names = pd.Index([cluster_name(cluster) for cluster in range(clusters.max() + 1)], dtype=object)
    return pd.Categorical.from_codes(clusters, names), pd.DataFrame(loadings, genes, metagenes.names)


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

"""Fitting and cross-validating a classifier on an AnnData."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.estimators.classifiers import DEFAULT_CLASSIFIER, make_classifier
from exprkit.study.contrast import Groups
from exprkit.study.design import read_design
from exprkit.study.folds import Folds
from exprkit.study.models import stored_model
from exprkit.study.record import check_key, store
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from exprkit.tl._classification import Classification, check_class_sizes

_GENES_PER_CLASS = 25


def classify(
    adata: AnnData,
    groupby: str,
    *,
    classifier: str = DEFAULT_CLASSIFIER,
    groups: Groups = None,
    reference: str | None = None,
    covariates: str | Sequence[str] | None = None,
    batch: str | None = None,
    subject: str | None = None,
    pairs: str | None = None,
    blocks: str | None = None,
    n_folds: int | None = None,
    folds: Folds | None = None,
    gene_symbols: str | None = None,
    layer: str | None = None,
    key_added: str = "classify",
    gene_axis: GeneAxis = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> None:
    """Fit a classifier, cross-validate it with every preparation step refitted in each fold, and keep it as a model.

    Parameters
    ----------
    adata
        The data, on a log scale if they are intensities. Any gaps are imputed for the fit, but not in the AnnData.
    groupby
        The sample column of classes. Samples without one are left out of the fit, and get a prediction.
    classifier
        ``"linear"`` for `exprkit.estimators.ExpressionClassifier`, or ``"tree"`` for the multistep tree.
    groups
        The classes to tell apart; all by default. A mapping pools classes: ``{"tumour": ["early", "advanced"]}``.
    reference
        The class to contrast them with, or ``"rest"``. Of two classes it is the negative one; by default the first.
    covariates, batch
        Sample columns that the tree's SAM allows for. The batch is also corrected in each fold and in the model, as by
        `exprkit.pp.correct_batches`.
    subject, pairs, blocks
        Sample columns. Samples that share a value in one are kept in one fold.
    n_folds
        Folds of cross-validation; 0 for none. By default 5, or the size of the largest class if that is less.
    folds
        Prepared folds of the same design, to share with other analyses, in place of ``n_folds``.
    gene_symbols
        The gene column of symbols, which the model keeps for matching; by default one that is named so.
    layer, gene_axis, rng, n_jobs
        As in `exprkit.pp.impute`.
    key_added
        The name of the record, which also stands first in the names below.

    Returns
    -------
    Nothing. It stores:

    ``obs["classify_prediction"]``, ``obsm["classify_probabilities"]``
        What the model says of each sample, except pools and samples of classes that take no part.
    ``obs["classify_cv_prediction"]``, ``obsm["classify_cv_probabilities"]``, ``obs["classify_cv_fold"]``
        What was said of each sample while it was held out, and its fold from 1; 0 if it was in none.
    ``varm["classify_weights"]``
        Genes x classes: the weights of a linear classifier.
    ``uns["classify"]``
        ``classes``, their ``n_samples``, ``genes`` (a table of those that carry each class, with their ``share`` and
        ``direction``), ``cv`` (the scores of :doc:`/methods/evaluation`, with ``intervals`` and a ``verdict``),
        a ``description``, ``params``, and the ``model`` that `exprkit.estimators.save_model` writes.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> ek.tl.classify(adata, "group")
    >>> print(f"{adata.uns['classify']['cv']['balanced_accuracy']:.2f}")
    1.00
    """
    view = expression_view(adata, layer, gene_axis)
    key = check_key(key_added)
    seed = as_integer_seed(rng)
    adjusting: dict[str, Any] = {"batch": batch, "subject": subject, "pairs": pairs, "blocks": blocks}
    design = read_design(view, groupby, groups=groups, reference=reference, covariates=covariates, **adjusting)
    check_class_sizes(design, "A classifier")
    estimator = make_classifier(classifier, random_state=seed, n_jobs=n_jobs, warn_if_empty=False)
    if folds is None:
        folds = Folds.of(view, design, n_folds, seed=seed, gene_symbols=gene_symbols, n_jobs=n_jobs)
    found = Classification.of(view, folds.checked(view, design), estimator)

    sample_arrays = {f"{key}_probabilities": found.probabilities()}
    if found.held_out is not None:
        sample_arrays[f"{key}_cv_probabilities"] = found.held_out.probabilities
    gene_arrays, genes = {}, None
    if hasattr(found.fitted, "contributions_"):
        weights = gene_arrays[f"{key}_weights"] = np.zeros((len(view.genes), len(design.class_names)))
        weights[found.whole.genes] = found.fitted.coef_.T
        genes = _carrying_genes(view, found)
    options = {"classifier": classifier, "n_folds": folds.n_folds, "gene_symbols": gene_symbols}
    store(
        view,
        key,
        {**design.params, **options, "layer": layer, "rng": seed},
        samples=found.sample_columns(key),
        sample_arrays=sample_arrays,
        gene_arrays=gene_arrays,
        classes=design.class_names,
        n_samples=np.bincount(found.whole.y),
        description=_description(found),
        genes=genes,
        cv=found.scores(),
        model=stored_model(view, folds, found.whole, found.fitted),
    )


def _carrying_genes(view: ExpressionView, found: Classification) -> pd.DataFrame:
    """For each class, the genes that add most to its score."""
    shares, names, symbols = found.fitted.contributions_, found.folds.design.class_names, found.folds.symbols
    best = np.argsort(-shares, axis=1, kind="stable")[:, :_GENES_PER_CLASS]
    codes, ranks = np.nonzero(np.take_along_axis(shares, best, axis=1) > 0)
    columns = best[codes, ranks]
    genes = found.whole.genes[columns]
    return pd.DataFrame(
        {
            "class": pd.Categorical.from_codes(codes, names),
            "gene": view.genes.index[genes].astype(str),
            "symbol": "" if symbols is None else symbols[genes],
            "share": shares[codes, columns],
            "direction": np.where(found.fitted.coef_[codes, columns] > 0, "up", "down"),
        }
    )


def _description(found: Classification) -> str:
    what = getattr(found.fitted, "description", f"a {type(found.fitted).__name__}")
    if found.held_out is None:
        return f"The classifier is {what}."
    return (
        f"The classifier is {what}. It was assessed by {found.held_out.n_genes.size}-fold cross-validation, with every "
        "preparation step refitted in each fold; intervals are from a Bayesian bootstrap of the held-out predictions."
    )

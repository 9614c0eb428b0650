"""A signature as a model: the default classifier on its genes, cross-validated at each size, and saved."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from exprkit import estimators
from exprkit.core.arrays import Ints
from exprkit.estimators.pipeline import call_with
from exprkit.estimators.signature import SignatureSelector
from exprkit.study.evaluation import Guess, HeldOut, guess, pooled
from exprkit.study.folds import Fold, Folds
from exprkit.study.models import stored_model
from exprkit.study.view import ExpressionView
from exprkit.tl._signature_search import CURVE_SIZES, Choice, Search

#: Stands for the signature itself among the sizes.
_OWN = 0
#: What a fold chose, and what each size of signature predicted.
Trial = tuple[Choice, dict[int, Guess]]


def _trial(choice: Choice, seed: int, fold: Fold) -> Trial:
    if not np.ptp(fold.y):
        return choice, {}
    signatures = {size: choice.ranking[:size] for size in CURVE_SIZES} | {_OWN: choice.signature}
    classifier = partial(estimators.ExpressionClassifier, random_state=seed)
    return choice, {
        size: guess(fold, classifier(calibrate=size == _OWN), np.searchsorted(fold.genes, np.sort(genes)))
        for size, genes in signatures.items()
    }


def _choose_and_try(search: Search, seed: int, fold: Fold) -> Trial:
    return _trial(search.choose(search.in_fold(fold), fold.genes), seed, fold)


def trials_in(folds: Folds, search: Search) -> list[Trial]:
    """Choose genes in each fold, and predict its held-out samples by them."""
    return folds.map(partial(_choose_and_try, search, folds.seed), label="Signatures of the folds")


def trials_of(choices: Sequence[Choice], folds: Folds, genes: Ints) -> list[Trial]:
    """The same for choices already made, and folds of only these genes."""
    return [
        (choice, _trial(choice.within(genes), folds.seed, folds.fold(*split))[1])
        for choice, split in zip(choices, folds.splits, strict=True)
    ]


def accuracy_record(folds: Folds, trials: Sequence[Trial], n_genes: int) -> dict[str, Any]:
    """``cv``, the scores of the signature, which has so many genes; and ``curve``, a few scores for each size."""

    def held_out(size: int) -> HeldOut:
        return pooled(folds, folds.assignments[0], [guesses.get(size) for _, guesses in trials])

    longest = max(choice.ranking.size for choice, _ in trials)
    own = held_out(_OWN)
    cv = own.summary(folds)
    others = {size: held_out(size) for size in CURVE_SIZES if size <= longest and size != n_genes}
    rows = [_curve_row(size, found, found.band(folds)) for size, found in others.items()]
    if n_genes:
        rows.append(_curve_row(n_genes, own, cv["intervals"].loc["balanced_accuracy", ["low", "high"]]))
    return {"cv": cv, "curve": pd.DataFrame(sorted(rows, key=lambda row: row["n_genes"])) if rows else None}


def _curve_row(size: int, found: HeldOut, limits: Any) -> dict[str, float]:
    scores, (low, high) = found.predictions.scores(), limits
    chosen = {name: scores[name] for name in ("accuracy", "balanced_accuracy", "auc")}
    return {"n_genes": size, **chosen, "low": low, "high": high}


def signature_model(view: ExpressionView, folds: Folds, selector: SignatureSelector, genes: Ints) -> dict[str, Any]:
    """The stored model of the steps, these genes of the view, and the default classifier."""
    whole = folds.whole()
    step = clone(selector).keeping(np.searchsorted(whole.genes, genes), whole.genes.size)
    training = whole.training.keeping(step.get_support())
    classifier = estimators.ExpressionClassifier(random_state=folds.seed)
    return stored_model(view, folds, whole, step, call_with(classifier.fit, training.X, whole.y, **training.context))
